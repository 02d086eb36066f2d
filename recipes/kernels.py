"""Passes that clean up and choose the kernels that the ready-made model learns from."""

import re
from collections import Counter

from progsmith.config import Settings
from progsmith.languages import get_language
from progsmith.languages.clike.outline import outlined
from progsmith.tidying import examine

_ID = re.compile(r"get_(?:global|local|group)_id")
_BYTE_CAST = re.compile(r"\( global (?:const )?char \* \)")


def cleaned(text: str) -> str:
    """Remove dead code and unused names. Much of either shows that repair has guessed wrong."""
    language = get_language("opencl", Settings())
    [examined] = examine(language, [text])
    if not examined:
        raise ValueError("cannot be examined")
    flaws = Counter(flaw.kind for flaw in examined.report.flaws)
    if 3 * flaws["dead"] > examined.report.statements or flaws["suspicious"] > 2:
        raise ValueError("has much idle code")
    return language.format(" ".join(examined.lexemes))


def is_typical(text: str) -> str:
    """Keep a kernel that is mostly its own work."""
    lexemes, functions = outlined(text)
    entry = functions[-1]
    faults = {
        "is too long": len(lexemes) > 2000,
        "starts too late to be seen": entry.body > 420,
        "has too many parameters": lexemes[entry.start : entry.body].count(",") >= 20,
        "never asks which work-item it is": not any(map(_ID.fullmatch, lexemes)),
        "addresses its buffers by the byte": len(_BYTE_CAST.findall(" ".join(lexemes))) > 1,
        "needs half precision": any("half" in word and "half_" not in word for word in lexemes),
        "holds repair's stand-in for a built-in": "overloadable" in lexemes,
        "prints": "printf" in lexemes,
    }
    if fault := next((fault for fault, holds in faults.items() if holds), None):
        raise ValueError(fault)
    return text
