"""Edits preprocessed code by the index of its lexemes, and leaves each line where it was."""

from collections.abc import Iterable
from typing import NamedTuple

from progsmith.languages.repair.code import Code


class Edit(NamedTuple):
    """Replaces the lexemes from `start` up to `end` with the text."""

    start: int
    end: int
    text: str


def insert(index: int, text: str) -> Edit:
    return Edit(index, index, text)


def cast(expression: range, type_name: str) -> list[Edit]:
    if len(expression) == 1:
        return [insert(expression.start, f"({type_name})")]
    return [insert(expression.start, f"({type_name})("), insert(expression.stop, ")")]


def apply_edits(code: Code, edits: Iterable[Edit]) -> str:
    """Return the edited text. Of two edits that overlap, the first counts."""
    parts, done = [], 0
    for start, end, text in sorted(set(edits)):
        first = code.offsets[start] if start < len(code.offsets) else len(code.text)
        last = code.extent(start, end)[1] if end > start else first
        if first >= done:
            parts += [code.text[done:first], f" {text} ", "\n" * code.text.count("\n", first, last)]
            done = last
    return "".join(parts) + code.text[done:]
