"""Cuts source text into numbered lines, so that its first error or match is among them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from markupsafe import Markup

from progsmith.dashboard.highlighting import highlight

CONTEXT_LINES = 6


@dataclass(frozen=True)
class Listing:
    lines: list[tuple[int, Markup]]
    """Each line has its number, and its line break if it has one."""
    total: int
    is_whole: bool


def listing(
    text: str,
    language: str,
    most: int,
    coloured: int,
    query: str = "",
    errors: Mapping[int, str] | None = None,
) -> Listing:
    """List at most `most` characters. Around the error or match, `coloured` are in colour."""
    match = re.search(re.escape(query), text, re.IGNORECASE) if query else None
    focus = match.start() if match else _line_start(text, next(iter(errors or ()), 1))
    start = _start_before(text, focus, most)
    colour = max(_start_before(text, focus, coloured), start)
    end = start + most
    markup = highlight(text[start:colour], language, 0, query)
    markup += highlight(text[colour:end], language, coloured, query)
    return _numbered(markup, text, start, end)


def excerpts(text: str, language: str, most: int, lines: Iterable[int]) -> list[Listing]:
    """List the surroundings of each of these lines, unless an earlier excerpt shows it."""
    found: list[Listing] = []
    for line in sorted(lines):
        if not (found and found[-1].lines and line <= found[-1].lines[-1][0]):
            focus = _line_start(text, line)
            start = max(_line_start(text, line - CONTEXT_LINES), _start_before(text, focus, most))
            end = min(_line_start(text, line + CONTEXT_LINES + 1), start + most)
            found.append(_numbered(highlight(text[start:end], language, most), text, start, end))
    return found


def _numbered(markup: Markup, text: str, start: int, end: int) -> Listing:
    lines = map(Markup, re.findall(r"[^\n]*\n|[^\n]+", markup))
    total = text.count("\n", 0, -1) + 1
    first = text.count("\n", 0, start) + 1
    return Listing(list(enumerate(lines, first)), total, start == 0 and end >= len(text))


def _line_start(text: str, line: int) -> int:
    """A line past the last one starts at the end of the text."""
    pieces = text.split("\n", max(line - 1, 0))
    return len(text) - len(pieces[-1]) if len(pieces) >= line else len(text)


def _start_before(text: str, focus: int, size: int) -> int:
    """Find where a window of this size begins, at a line if it can, with `focus` well inside."""
    if len(text) <= size or focus <= size * 3 // 4:
        return 0
    earliest = focus - size // 4
    return text.find("\n", earliest, focus) + 1 or earliest
