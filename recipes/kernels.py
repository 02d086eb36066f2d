"""A pass that chooses the kernels that the ready-made model learns from."""

import re
from collections import Counter
from itertools import pairwise

from progsmith.languages.clike.outline import outlined

_VARIABLE = re.compile(r"[a-z]{1,2}")
_ID = re.compile(r"get_(?:global|local|group)_id")
# A test of constants, an empty statement, or a value that is thrown away.
_IDLE = re.compile(
    r"(?:if \(|&&|\|\|) (?:! )?\d+ (?:[)?]|&&|\|\||[=!<>]=? \d)|; ; (?!\))|\( void \)"
)
_BYTE_CAST = re.compile(r"\( global (?:const )?char \* \)")


def is_typical(text: str) -> str:
    """Keep a kernel that is mostly its own work, and in which little is idle."""
    lexemes, functions = outlined(text)
    entry, spaced = functions[-1], " ".join(lexemes)
    pairs = pairwise(lexemes[entry.start : entry.end])
    uses = Counter(b for a, b in pairs if _VARIABLE.fullmatch(b) and a not in (".", "->"))
    unused = sum(count == 1 and name not in ("if", "do") for name, count in uses.items())
    faults = {
        "is too long": len(lexemes) > 2000,
        "starts too late to be seen": entry.body > 420,
        "has too many parameters": lexemes[entry.start : entry.body].count(",") >= 30,
        "never asks which work-item it is": not any(map(_ID.fullmatch, lexemes)),
        "leaves names unused": unused > 3,
        "has idle code": bool(_IDLE.search(spaced)),
        "addresses its buffers by the byte": len(_BYTE_CAST.findall(spaced)) > 4,
        "holds repair's stand-in for a built-in": "overloadable" in lexemes,
        "prints": "printf" in lexemes,
    }
    if fault := next((fault for fault, holds in faults.items() if holds), None):
        raise ValueError(fault)
    return text
