"""Passes that choose what the ready-made models learn from."""

import re
from collections import Counter

from progsmith.languages.clike.outline import outlined

_ARITHMETIC = {"[", "+", "-", "/", "%", "<<", ">>", "^", "+=", "-=", "*=", "/=", "|=", "^="}
_RUN = 6


def has_loop(text: str) -> str:
    """Spare the compiler a file that cannot hold much numeric code."""
    if not re.search(r"\bfor\s*\(", text):
        raise ValueError("has no for loop")
    return text


def computes(text: str, least: int, most: int) -> str:
    """Keep a program of `least` to `most` lexemes that is mostly its entry point's own work."""
    lexemes, functions = outlined(text)
    entry = functions[-1]
    body = lexemes[entry.body : entry.end]
    declarations = len(lexemes) - sum(function.end - function.start for function in functions)
    runs = Counter(tuple(map(_kind, body[i : i + _RUN])) for i in range(len(body) - _RUN))
    faults = {
        "is too short": len(lexemes) < least,
        "is too long": len(lexemes) > most,
        "is mostly declarations": declarations > 0.45 * len(lexemes),
        "starts too late to be seen": entry.body > 300,
        "computes little": sum(word in _ARITHMETIC for word in body) < 0.025 * len(body),
        "is mostly numbers": sum(word[0].isdigit() for word in lexemes) > 0.18 * len(lexemes),
        "is unrolled or generated": len(runs) < 0.3 * runs.total(),
        "prints": sum(word.endswith('"') for word in lexemes) > 2,
        "has complex numbers": "_Complex" in lexemes,
        "jumps about": body.count("goto") > 2,
    }
    if fault := next((fault for fault, holds in faults.items() if holds), None):
        raise ValueError(fault)
    return text


def _kind(lexeme: str) -> str:
    return "0" if lexeme[0].isdigit() else "a" if len(lexeme) <= 2 and lexeme.isalpha() else lexeme
