"""Finds kernels in C and C++ strings: adjacent and raw literals, arrays of lines, STRINGIFY."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from progsmith.corpus.hosts.holes import close_holes, defines_kernel, hole
from progsmith.syntax.lexer import COMMENT, RAW_STRING

_QUOTED = r""""(?P<quoted>(?:[^"\\\n]|\\(?s:.))*+)"?|'(?:[^'\\\n]|\\.){1,8}'"""
_BRACKET = re.compile(rf"{COMMENT}|{_QUOTED}|[()]")
_QUOTING_MACRO = re.compile(r"define\s+(\w+)\([^()\n]*\)\s*#")
_CODE_AS_ARGUMENT = re.compile(r"\(\s*(?:(?:__)?kernel\s+void|typedef)\b")
_STRINGIFY = re.compile(r"(?i)\b\w{0,30}stringi?fy\w{0,30}")
_ESCAPE = re.compile(r"(?s)\\(?:x([0-9a-fA-F]{1,2})|([0-7]{1,3})|(.))")
_ESCAPED = {"n": "\n", "t": "\t", "r": "", "\n": "", "f": " ", "v": " "}
_JOINER = r"(?:\+|<<)"
# What may stand between two parts of one string: nothing, an operator, a value, or `s +=`.
_GAP = re.compile(
    rf"(?:{_JOINER}?(?P<value>[A-Za-z_][\w:.]*(?:\([^;\"]*\))?))?{_JOINER}?"
    r"|\)?;[\w.]+(?:\+=|<<|\.append\()"
)
_LONGEST_GAP = 2000
_MAX_MACROS = 100


class _Literal(NamedTuple):
    offset: int
    text: str
    gap: str
    """The code since the last literal, without comments."""


def split(
    text: str, is_wanted: Callable[[str], bool] = defines_kernel
) -> tuple[str, dict[int, str]]:
    """Return the code without its strings, and the wanted strings by line."""
    macros = _stringifiers(text)
    if not macros and '"' not in text:
        return text, {}
    literals = list(_literals(text, macros))
    kernels: dict[int, str] = {}
    line, counted = 1, 0
    for offset, parts in _joined(literals):
        if is_wanted(string := close_holes("".join(parts))):
            line, counted = line + text.count("\n", counted, offset), offset
            kernels[line] = kernels.get(line, "") + string
    return " ".join(literal.gap for literal in literals), kernels


def _stringifiers(text: str) -> list[str]:
    """Return the macros that make strings of their arguments. A header may have defined them."""
    names = set(_QUOTING_MACRO.findall(text))
    for call in _CODE_AS_ARGUMENT.finditer(text):
        names.update(re.findall(r"\b(\w+)\s*$", text[max(0, call.start() - 80) : call.start()]))
    if "string" in text.lower():
        names.update(_STRINGIFY.findall(text))
    return sorted(names)[:_MAX_MACROS]


def _literals(text: str, macros: list[str]) -> Iterator[_Literal]:
    """Yield the literals, and last an empty one whose gap holds the rest of the code."""
    call = rf"|\b(?P<macro>{'|'.join(macros)})\s*\(" if macros else ""
    pattern = re.compile(f"{COMMENT}|{RAW_STRING}|{_QUOTED}{call}")
    position, gap = 0, []
    while found := pattern.search(text, position):
        gap.append(text[position : found.start()])
        position, string = found.end(), found["raw"]
        if found["quoted"] is not None:
            string = _ESCAPE.sub(_unescape, found["quoted"])
        elif found.lastgroup == "macro":
            end = _closing_bracket(text, position)
            # A directive in a macro's argument is written between two `\n`.
            position, string = end + 1, text[position:end].replace("\\n", "\n")
        if string is not None:
            yield _Literal(found.start(), string, " ".join(gap))
            gap = []
    yield _Literal(len(text), "", " ".join([*gap, text[position:]]))


def _joined(literals: list[_Literal]) -> Iterator[tuple[int, list[str]]]:
    start, in_array = 0, False
    parts: list[str] = []
    for literal in literals:
        gap = re.sub(r"[\s\\]+", "", literal.gap[-_LONGEST_GAP:])
        if parts and in_array and gap == ",":
            parts += ["" if parts[-1].endswith("\n") else "\n", literal.text]
        elif parts and (between := _GAP.fullmatch(gap)):
            parts += [hole(between["value"]) if between["value"] else "", literal.text]
        else:
            yield start, parts
            start, parts, in_array = literal.offset, [literal.text], gap.endswith("{")
    yield start, parts


def _closing_bracket(text: str, start: int) -> int:
    depth = 1
    for found in _BRACKET.finditer(text, start):
        depth += {"(": 1, ")": -1}.get(found[0], 0)
        if not depth:
            return found.start()
    return len(text)


def _unescape(escape: re.Match[str]) -> str:
    hexadecimal, octal, character = escape.groups()
    if character is None:
        return chr(int(hexadecimal, 16) if hexadecimal else int(octal, 8))
    return _ESCAPED.get(character, character)
