"""Reads from the text what libclang's cursors leave out."""

import re
from collections.abc import Sequence
from itertools import pairwise

from progsmith.syntax.lexer import lex_with_offsets
from progsmith.syntax.nodes import Attribute, Span, Specifier

_SPECIFIERS = {
    "kernel": Specifier.KERNEL,
    "__kernel": Specifier.KERNEL,
    "_Noreturn": Specifier.NORETURN,
}
_DEPTHS = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


def separators(lexemes: Sequence[str], opening: int, separator: str = ",") -> list[int]:
    """Return the indices of a bracket, of the separators directly in it, and of its partner."""
    found, depth = [opening], 0
    for index in range(opening, len(lexemes)):
        depth += _DEPTHS.get(lexemes[index], 0)
        if not depth:
            return [*found, index]
        if depth == 1 and lexemes[index] == separator:
            found.append(index)
    return found


def invocation(text: str, within: Span) -> tuple[int, list[Span] | None]:
    """Read `name` or `name(arguments)`, and return its end and where its arguments lie."""
    lexemes, offsets = lex_with_offsets(text[within.start : within.end])
    starts = [within.start + offset for offset in offsets]
    ends = [start + len(lexeme) for start, lexeme in zip(starts, lexemes, strict=True)]
    if lexemes[1:2] != ["("]:
        return ends[0], None
    found = separators(lexemes, 1)
    return ends[found[-1]], [
        Span(starts[a + 1], ends[b - 1]) for a, b in pairwise(found) if b > a + 1
    ]


def decorations(printed: str) -> tuple[list[Specifier], list[Attribute]]:
    """Return the keywords that clang holds as attributes, and the attributes, of a declaration.

    The text is clang's own printing, which has no macros and one attribute to each bracket.
    """
    lexemes, offsets = lex_with_offsets(printed)
    specifiers, attributes, index = [], [], 0

    def arguments(opening: int) -> tuple[str, ...]:
        places = pairwise(separators(lexemes, opening) if lexemes[opening] == "(" else ())
        return tuple(printed[offsets[a] + 1 : offsets[b]].strip() for a, b in places)

    while index < len(lexemes):
        if (word := lexemes[index]) in _SPECIFIERS:
            specifiers.append(_SPECIFIERS[word])
        elif word == "__attribute__":
            attributes.append(Attribute(lexemes[index + 3], arguments(index + 4)))
        elif word in ("_Alignas", "alignas"):
            attributes.append(Attribute("aligned", arguments(index + 1)))
        elif word == "(":
            index = separators(lexemes, index)[-1]
        index += 1
    return specifiers, attributes


class OwnMacros:
    """The macros that a text defines. The tree has none, so none may be printed."""

    _DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)((?:.*\\\r?\n)*.*)", re.MULTILINE)
    _SEVERAL_LANES = re.compile(r"(?:\.|->)\s*(?:[xyzwrgba]{2,4}|[sS][\da-fA-F]{2,})\b")

    def __init__(self, text: str) -> None:
        definitions = self._DEFINITION.findall(text)
        self._names = {name for name, _ in definitions}
        self.may_permute = any(self._SEVERAL_LANES.search(body) for _, body in definitions)
        """Whether one may swizzle a vector into its own type, which looks like reading it."""

    def occur_in(self, text: str) -> bool:
        return bool(self._names) and not self._names.isdisjoint(re.findall(r"\w+", text))
