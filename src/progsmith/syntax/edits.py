"""Applies edits to source text."""

from collections.abc import Iterable
from typing import AnyStr


def replace_spans(text: AnyStr, edits: Iterable[tuple[int, int, AnyStr]]) -> AnyStr:
    """Replace `text[start:end]` for each edit. The spans must not overlap."""
    parts: list[AnyStr] = []
    done = 0
    for start, end, new in sorted(edits):
        parts += (text[done:start], new)
        done = end
    return text[:0].join(parts) + text[done:]
