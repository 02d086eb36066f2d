"""Chooses plausible values for a missing constant, likeliest first."""

from collections.abc import Iterator, Sequence

from progsmith.languages.repair.code import Code
from progsmith.languages.repair.infer_types import Use, needs_integer, scalar_of
from progsmith.languages.repair.scanning import words_of

_SIZES = (16, 4, 1, 64, 256, 1024, 2, 3, 8)
_SPELLED = {"false": "0", "zero": "0", "true": "1", "one": "1", "two": "2"}


def plausible_values(code: Code, name: str, uses: Sequence[int], serial: int) -> Iterator[str]:
    if spelled := _SPELLED.get("".join(words_of(name)[-1:])):
        yield spelled
    spans = [Use(use, use + 1) for use in uses]
    neighbours = {code[use + side] for use in uses for side in (-1, 1)}
    if any(neighbour.startswith('"') for neighbour in neighbours):
        yield '""'
    if all(code[use - 1] in ("case", "==", "!=") or code[use + 1] == "==" for use in uses):
        yield str(serial)
    if any(code[use - 1] in ("<<", ">>", "<<=", ">>=") for use in uses):
        yield "4"
    is_integer = any(needs_integer(code, span) for span in spans) or any(
        code.call_around(use)[0] == "for" for use in uses
    )
    is_real = (scalar_of(code, spans) or "").startswith(("float", "double"))
    if not is_integer:
        yield from _reals(name, serial if is_real else None)
    if all(_is_condition(code, use) for use in uses):
        yield "1"
    if all(code[use - 1] == "[" and not code.declared_type(use - 2) for use in uses):
        yield from (str(serial % 3), "0")
    yield from map(str, _loop_bounds(code, uses))
    yield from map(str, _SIZES)
    yield f'"{name}"'


def _is_condition(code: Code, use: int) -> bool:
    is_whole = code[use - 1] in ("(", "&&", "||", "!", "=") and code[use + 1] in ("?", "&&", "||")
    return is_whole or (code[use - 2], code[use + 1]) == ("if", ")")


def _reals(name: str, serial: int | None) -> Iterator[str]:
    words = set(words_of(name))
    if "pi" in words:
        yield "3.14159265f"
    elif any(word.startswith(("eps", "tol")) for word in words):
        yield "1e-6f"
    elif serial is not None:
        # Values differ, so that a difference of two is no zero to divide by.
        yield f"{0.5 + serial / 4}f"


def _loop_bounds(code: Code, uses: Sequence[int]) -> list[int]:
    """Return the length of the shortest small array that a loop up to the name walks over."""
    lengths = [
        int(code[declared + 2])
        for use in uses
        if code[use - 1] == "<" and code.call_around(use)[0] == "for"
        for index in code.uses(code[use - 2], range(use, code.item_at(use).end))
        if (code[index - 1], code[index + 1]) == ("[", "]")
        if (declared := code.declaration(code[index - 2], index)) is not None
        if (code[declared + 1], code[declared + 3]) == ("[", "]") and code[declared + 2].isdecimal()
    ]
    return sorted(length for length in lengths if 0 < length < _SIZES[0])[:1]
