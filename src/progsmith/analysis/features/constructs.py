"""Counts the constructs of a normalised program in a language with C's syntax, from its lexemes."""

import re
from collections.abc import Sequence

from progsmith.languages.clike.brackets import closing
from progsmith.languages.clike.outline import statement_end

# Patterns over the lexemes, with a space on either side of each.
_COMMON = {
    "branch": r"if|switch|\?",
    "member": r"(?:\.|->) m[a-z]{1,2}",
    "array": r"(?:u?(?:char|short|int|long)|half|float|double)\d* \w+ \[",
    "floating_point": r"(?:half|float|double)\d*",
    "maths_call": r"(?:native_|half_)?(?:r?sqrt|exp|log|pow|sin|cos|tan|fabs|floor|ceil)f? \(",
    "bit_operation": r"(?:<<|>>|\^|\|)=?|&=|~|(?<=[\w)\]] )&",
}
_OPENCL = {
    "work_item_id": r"get_(?:global|local|group)_id",
    "vector": r"(?:u?(?:char|short|int|long)|half|float|double)(?:2|3|4|8|16)",
    "local_memory": r"local",
    "barrier": r"barrier",
    "atomic": r"atom(?:ic)?_\w+",
    "image": r"(?:read|write)_image\w+",
}
_OPERATIONS = {
    "statement": r";",
    "assignment": r"[-+*/%]?=|\+\+|--",
    "addition": r"[-+]=?",
    "product": r"[*/%]=?",  # and the stars of pointers
    "comparison": r"[<>]=?|[=!]=",
    "subscript": r"\[",
    "number": r"\.?\d\S*",
}


def count_constructs(lexemes: Sequence[str], language: str) -> dict[str, int]:
    """Count the things that a program may have or lack."""
    depths = _loop_depths(lexemes)
    loops = {"loop": len(depths), "nested_loop": sum(depth > 0 for depth in depths)}
    return loops | _count(_COMMON | (_OPENCL if language == "opencl" else {}), lexemes)


def count_operations(lexemes: Sequence[str]) -> dict[str, int]:
    """Count the things that nearly every program has."""
    return _count(_OPERATIONS, lexemes)


def _count(patterns: dict[str, str], lexemes: Sequence[str]) -> dict[str, int]:
    text = " ".join(["", *(lexeme for lexeme in lexemes if " " not in lexeme), ""])  # no prose
    return {name: len(re.findall(f" (?:{each})(?= )", text)) for name, each in patterns.items()}


def _loop_depths(lexemes: Sequence[str]) -> list[int]:
    """Return the number of loops around each loop."""
    depths, ends = [], list[int]()
    for at, lexeme in enumerate(lexemes):
        if lexeme in ("for", "while", "do"):
            body = at + 1 if lexeme == "do" else closing(lexemes, at + 1) + 1
            if lexeme != "while" or ";" not in lexemes[body : body + 1]:  # which ends a `do`
                ends = [end for end in ends if end > at]
                depths.append(len(ends))
                ends.append(statement_end(lexemes, body))
    return depths
