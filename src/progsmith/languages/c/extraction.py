"""Writes the program of each function of a file, with only what that function needs."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from progsmith.languages.c.checking import WITH_EVERY_HEADER
from progsmith.languages.c.compiler import MINED_C
from progsmith.languages.c.declarations import Declarations
from progsmith.languages.c.slicing import helpers_of, slice_of
from progsmith.languages.c.words import HEADER_OF, KEYWORDS, NORMALISED_TYPE_WORDS
from progsmith.languages.clike.parentheses import without_redundant_parentheses
from progsmith.languages.frontend.binding import Item, Token
from progsmith.languages.frontend.rejecting import Rejected
from progsmith.languages.frontend.renaming import own_names, renamed
from progsmith.syntax.lexer import is_name
from progsmith.toolchain.symbols import DeclaredName

_TAG = re.compile(r"(?:struct|union) (\w+)")


def normaliser(items: Sequence[Item], normalises: bool = True) -> Callable[[Item], str]:
    return partial(_write, Declarations(items), normalises)


def _write(file: Declarations, normalises: bool, item: Item) -> str:
    assert item.function
    helpers = [
        helper
        for helper in helpers_of(item.function, file)
        if not _extension_in(file.definition(helper) or ())
    ]
    complete: set[DeclaredName] = set()
    while True:
        tokens = slice_of([*helpers, item.function], file, complete)
        if extension := _extension_in(tokens):
            raise Rejected("a compiler extension, or a name that nothing declares", extension)
        tokens = [
            t.name if isinstance(t, DeclaredName) and file.is_standard(t) else t for t in tokens
        ]
        lexemes = renamed(tokens, MINED_C.reserved) if normalises else own_names(tokens)
        plain = without_redundant_parentheses(lexemes, NORMALISED_TYPE_WORDS)
        text = " ".join(plain if normalises else lexemes)
        tags = {
            name: token
            for name, token, following in zip(lexemes, tokens, lexemes[1:], strict=False)
            if following == ";" and token in file.records
        }
        # Only types tell that `a[1]` or `sizeof *a` needs the struct, so clang is asked.
        wanted = {tags[name] for name in tags.keys() & _incomplete_in(text)} if tags else set()
        if wanted <= complete:
            return text
        complete |= wanted


def _extension_in(tokens: Sequence[Token]) -> str | None:
    words = (token for token in dict.fromkeys(tokens) if isinstance(token, str) and is_name(token))
    return next((word for word in words if word not in KEYWORDS and word not in HEADER_OF), None)


def _incomplete_in(text: str) -> set[str]:
    errors = WITH_EVERY_HEADER.parse(text + "\n").diagnostics()
    return {
        name
        for error in errors
        if "incomplete" in error.message
        for name in _TAG.findall(error.message)
    }
