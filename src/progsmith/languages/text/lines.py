"""Finds the structure that lines and indentation show in any language."""

import re
from collections import Counter
from itertools import pairwise

from progsmith.languages.text.shapes import lex, shape

MOST_ALIKE = 3

CONTINUATION = r"[{})\]]|(?:end|else|elif|elsif|elseif|except|finally|fi|done|esac|until)\b"
"""Matches the start of an unindented line that carries on or closes what came before."""
_BLOCK_START = re.compile(rf"\n\n(?!\s|{CONTINUATION})")
_INDENTED = re.compile(r"^[ \t]+\S", re.MULTILINE)
_DEFINED_NAME = re.compile(r"\b(?:class|def|fn|func|function|proc|sub)[ \t]+(\w+)|\b(\w+) ?\(")
_BLANK_LINES = re.compile(r"\n{4,}")


def tidy(text: str) -> str:
    """Strip trailing spaces and outer blank lines, and end the text with one line break."""
    lines = (line.rstrip() for line in text.split("\n"))
    tidied = _BLANK_LINES.sub("\n\n\n", "\n".join(lines)).strip("\n")
    return tidied and tidied + "\n"


def blocks(text: str) -> list[str]:
    """Return the top-level parts of a tidy text that have an indented body."""
    cuts = [0, *(match.end() for match in _BLOCK_START.finditer(text)), len(text)]
    parts = (text[start:end] for start, end in pairwise(cuts))
    return [tidy(part) for part in parts if _INDENTED.search(part)]


def defined_name(text: str) -> str | None:
    match = _DEFINED_NAME.search(text)
    return match[1] or match[2] if match else None


def line_start(text: str, offset: int) -> int:
    """Return where the line that holds `offset` begins. A blank line joins the one before."""
    line_end = text.find("\n", offset)
    written = text[: len(text) if line_end < 0 else line_end].rstrip()
    return min(written.rfind("\n") + 1, max(offset, 0))


def offset_of_line(text: str, line: int) -> int:
    """Return where a line starts, counting from 1. A line past the end gives the end."""
    return min(sum(len(before) + 1 for before in text.split("\n")[: max(line - 1, 0)]), len(text))


def without_repeats(text: str) -> str:
    """Keep only the first few and the last of a run of lines that differ only in literals."""
    lines = text.split("\n")
    forms = [_form(line) for line in lines]
    kept, run = [], 0
    for line, before, form, after in zip(
        lines, ["", *forms], forms, [*forms[1:], ""], strict=False
    ):
        run = run + 1 if form == before else 1
        if not form or run < MOST_ALIKE or form != after:
            kept.append(line)
    return "\n".join(kept)


def _form(line: str) -> str:
    """Return a line without its literals, or "" if it may open or close something."""
    lexemes = lex(line)
    counts = Counter(lexemes)
    is_whole = all(counts[opening] == counts[closing] for opening, closing in ("()", "[]", "{}"))
    shapes = shape(lexemes)
    if not is_whole or "0" not in shapes or '"""' in line or "'''" in line:
        return ""
    return line[: len(line) - len(line.lstrip())] + " ".join(shapes)
