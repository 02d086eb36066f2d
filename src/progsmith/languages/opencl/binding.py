"""Ties each name in a file to its declaration, and cuts the file into top-level items."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from progsmith.languages.clike.lexer import is_name, lex_with_offsets
from progsmith.toolchain.symbols import Kind, Symbol

# A name that the file declares, or any other lexeme.
Token = Symbol | str

# Clang's cursors do not reach all the names between the parentheses of these.
_OPAQUE = frozenset({"__attribute__", "__attribute", "__builtin_astype", "__builtin_convertvector"})


@dataclass(eq=False)
class Item:
    """A declaration or a function definition at file scope."""

    tokens: list[Token]
    declares: set[Symbol]
    function: Symbol | None
    offset: int


def closing(tokens: Sequence[Token], opening: int) -> int:
    """The index of the parenthesis that matches the one at `opening`."""
    depth = 0
    for index in range(opening, len(tokens)):
        depth += (tokens[index] == "(") - (tokens[index] == ")")
        if depth == 0:
            return index
    return len(tokens) - 1


def split_into_items(source: str, symbols: Sequence[Symbol]) -> list[Item]:
    """The items of a source that compiles, without its function prototypes."""
    lexemes, offsets = lex_with_offsets(source)
    index_at = {offset: index for index, offset in enumerate(offsets)}
    tokens: list[Token] = list(lexemes)
    declared: dict[int, Symbol] = {}
    for symbol in symbols:
        # A cursor without a name of its own, such as an anonymous struct, sits on another lexeme.
        for offset in (*symbol.declarations, *symbol.uses):
            if (index := index_at.get(offset)) is not None and lexemes[index] == symbol.name:
                tokens[index] = symbol
        for offset in symbol.declarations:
            if (index := index_at.get(offset)) is not None and tokens[index] is symbol:
                declared[index] = symbol
    if not _OPAQUE.isdisjoint(lexemes):
        _bind_opaque_names(tokens, declared)

    function_ends = {
        bisect_left(offsets, symbol.definition.start): (symbol, symbol.definition.stop)
        for symbol in symbols
        if symbol.definition
    }
    bounds = {at: (f, bisect_left(offsets, stop)) for at, (f, stop) in function_ends.items()}
    places = sorted(declared)
    items, start = [], 0
    while start < len(tokens):
        function, end = _item_end(lexemes, start, bounds)
        inside = places[bisect_left(places, start) : bisect_left(places, end)]
        prototypes = [
            index
            for index in inside
            if declared[index].kind == Kind.FUNCTION and declared[index] is not function
        ]
        kept = _without_prototypes(tokens[start:end], [index - start for index in prototypes])
        if len(kept) > 1:
            declares = {declared[index] for index in inside}.intersection(kept)
            items.append(Item(kept, declares, function, offsets[start]))
        start = end
    return items


def _item_end(
    lexemes: Sequence[str], start: int, functions: dict[int, tuple[Symbol, int]]
) -> tuple[Symbol | None, int]:
    depth = 0
    for index in range(start, len(lexemes)):
        if index in functions:
            return functions[index]
        depth += (lexemes[index] == "{") - (lexemes[index] == "}")
        if depth == 0 and lexemes[index] == ";":
            return None, index + 1
    return None, len(lexemes)


def _without_prototypes(tokens: list[Token], names: Sequence[int]) -> list[Token]:
    """Drop the declarations that hold the given function names."""
    dropped: set[int] = set()
    for name in names:
        start = end = name
        while start and tokens[start - 1] not in (";", "{", "}"):
            start -= 1
        while end < len(tokens) - 1 and tokens[end] != ";":
            end += 1
        dropped.update(range(start, end + 1))
    return (
        [token for index, token in enumerate(tokens) if index not in dropped] if names else tokens
    )


def _bind_opaque_names(tokens: list[Token], declared: dict[int, Symbol]) -> None:
    """Bind the names that clang's cursors miss to the latest declaration that is still in scope."""
    scope_ends = _scope_ends(tokens)
    candidates: dict[str, list[int]] = {}
    for index, symbol in sorted(declared.items()):
        if symbol.kind not in (Kind.FIELD, Kind.LABEL, Kind.FUNCTION):
            candidates.setdefault(symbol.name, []).append(index)
    for start in [index for index, token in enumerate(tokens) if token in _OPAQUE]:
        depth, is_attribute = 0, str(tokens[start]).startswith("__attribute")
        for index in range(start + 1, closing(tokens, start + 1)):
            name, previous = tokens[index], tokens[index - 1]
            depth += (name == "(") - (name == ")")
            if not isinstance(name, str) or not is_name(name) or previous in (".", "->"):
                continue
            if (is_attribute and depth < 3) or tokens[index + 1] == "(":
                continue
            places = candidates.get(name, [])
            for place in reversed(places[: bisect_right(places, index)]):
                is_tag = declared[place].kind == Kind.TAG
                if scope_ends[place] > index and is_tag == (previous in _TAG_KEYWORDS):
                    tokens[index] = declared[place]
                    break


_TAG_KEYWORDS = ("struct", "union", "enum")


def _scope_ends(tokens: Sequence[Token]) -> list[int]:
    """For each token, the end of the block or function that a name declared there belongs to."""
    ends = [len(tokens)] * len(tokens)
    blocks: list[int] = []
    for index, token in enumerate(tokens):
        if token == "{":
            is_record = any(word in _TAG_KEYWORDS for word in tokens[max(index - 2, 0) : index])
            blocks.append(-1 if is_record else _head_start(tokens, index))
        elif token == "}" and blocks and (start := blocks.pop()) >= 0:
            ends[start:index] = [min(end, index) for end in ends[start:index]]
    return ends


def _head_start(tokens: Sequence[Token], brace: int) -> int:
    """Where the parameters or the `for` header before a block begin."""
    index, depth = brace, 0
    while index and (depth or (index == brace and tokens[index - 1] == ")")):
        index -= 1
        depth += (tokens[index] == ")") - (tokens[index] == "(")
    return index
