"""The part of the C library that is modelled: mathematics, allocation, memory and strings."""

import math
import string
import struct
from collections.abc import Callable
from functools import partial
from itertools import count, product
from typing import Any

from progsmith.contracts.c import layout, numbers
from progsmith.contracts.c.faults import Fault, NotModelled
from progsmith.contracts.c.layout import BYTE
from progsmith.contracts.c.memory import (
    NULL,
    Address,
    Block,
    Memory,
    Storage,
    alive,
    cast,
    first_element,
    reach,
    zero,
)
from progsmith.contracts.c.numbers import DOUBLE, FLOAT, Real, Rough, ends, spanning
from progsmith.syntax.nodes import Operator
from progsmith.syntax.types import INT, NUMBERS, Integer, Type

MAX_ALLOCATION = 1 << 20
_LONG = NUMBERS["long"]

# Mathematics. Each function is monotonic in each argument on either side of zero, unless it is
# periodic or jumps.


def _whole(rounded: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(rounded(x), x)


def _extreme(choose: Callable[[float, float], float], x: float, y: float) -> float:
    if x == y and math.copysign(1, x) != math.copysign(1, y):
        raise Fault("leaves the sign of a zero to the library")
    return choose(x, y)


_EXACT: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in "sqrt fabs copysign fmod remainder ldexp".split()},
    **{name: _whole(getattr(math, name)) for name in "floor ceil trunc".split()},
    **dict.fromkeys(("rint", "nearbyint"), _whole(round)),
    "round": _whole(lambda x: int(x) + int(2 * math.fmod(x, 1))),
    "fmax": partial(_extreme, max),
    "fmin": partial(_extreme, min),
}
_INEXACT: dict[str, Callable[..., float]] = {
    name: getattr(math, name)
    for name in """acos asin atan atan2 cos sin tan acosh asinh atanh cosh sinh tanh exp exp2 expm1
    log log10 log1p log2 cbrt hypot pow erf erfc""".split()
}
_JUMPING, _PERIODIC = {"tan", "fmod", "remainder"}, {"sin", "cos"}
_TURNING_AT_ZERO = {"fabs", "copysign", "cosh", "hypot", "pow", "atan2"}
# A library may be off by this share of the result, which is 64 units in the last place or more,
# and by the least normal number.
_ERRORS = {FLOAT: (2.0**-17, 2.0**-126), DOUBLE: (2.0**-46, 2.0**-1022)}


def _mathematical(name: str, of: Type) -> Callable[..., Real]:
    function, fit = (_EXACT | _INEXACT)[name], numbers.rounding(of)
    share, least = _ERRORS[of]

    def compute(*arguments: Real) -> Real:
        rough = [argument for argument in arguments if isinstance(argument, Rough)]
        may_turn = name in _TURNING_AT_ZERO and any(x.low <= 0 <= x.high for x in rough)
        has_gaps = name == "pow" and isinstance(arguments[1], Rough) and ends(arguments[0])[0] < 0
        if may_turn or has_gaps or (rough and name in _JUMPING):
            raise Fault("depends on how the mathematical library rounds")
        try:
            results = [function(*corner) for corner in product(*map(ends, arguments))]
        except (ValueError, OverflowError):
            raise Fault(f"calls '{name}' outside its domain or range") from None
        if name in _INEXACT:
            slack = least + (rough[0].high - rough[0].low if rough and name in _PERIODIC else 0)
            results = [r + side * (abs(r) * share + slack) for r in results for side in (-1, 1)]
        return spanning([fit(result) for result in results])

    return compute


def _to_long(rounded: Callable[[Real], Real]) -> Callable[[Real], int]:
    convert = numbers.conversion(DOUBLE, _LONG)
    assert convert
    return lambda x: convert(rounded(x))


def _absolute(of: Type) -> Callable[[int], int]:
    subtract = numbers.operation(Operator.SUBTRACT, of)
    return lambda n: subtract(0, n) if n < 0 else n


def _sign_bit(x: Real) -> bool:
    return x < 0.0 if isinstance(x, Rough) else math.copysign(1, x) < 0


# Characters, in the "C" locale


def _character(code: int) -> str:
    if not -1 <= code <= 255:
        raise Fault("classifies what is no character")
    return chr(code) if 0 <= code < 128 else "\x80"


def _is_among(members: str) -> Callable[[int], bool]:
    return lambda code: _character(code) in members


def _recased(letters: str, step: int) -> Callable[[int], int]:
    return lambda code: code + step * (_character(code) in letters)


CLASSES = {
    "isalpha": string.ascii_letters,
    "isalnum": string.ascii_letters + string.digits,
    "isdigit": string.digits,
    "isxdigit": string.hexdigits,
    "islower": string.ascii_lowercase,
    "isupper": string.ascii_uppercase,
    "isspace": string.whitespace,
    "ispunct": string.punctuation,
}
PREDICATES: dict[str, Callable[..., bool]] = {
    **{name: _is_among(members) for name, members in CLASSES.items()},
    "isnan": lambda x: False,
    "isinf": lambda x: math.isinf(ends(x)[0]),
    "isfinite": lambda x: math.isfinite(ends(x)[0]),
    "signbit": _sign_bit,
}
"""Only the truth of their results is specified."""
ORDERINGS = {"strcmp", "strncmp", "memcmp"}
"""Only the sign of their results is specified."""

_PRECISIONS = {"": DOUBLE, "f": FLOAT}
PURE: dict[str, Callable[..., Any]] = {
    **{n + f: _mathematical(n, of) for n in _EXACT | _INEXACT for f, of in _PRECISIONS.items()},
    **{
        f"{width}{name}{suffix}": _to_long(_mathematical(name, of))
        for width, name, (suffix, of) in product(
            ("l", "ll"), ("round", "rint"), _PRECISIONS.items()
        )
    },
    **PREDICATES,
    "abs": _absolute(INT),
    "labs": _absolute(_LONG),
    "llabs": _absolute(_LONG),
    "toupper": _recased(string.ascii_lowercase, -32),
    "tolower": _recased(string.ascii_uppercase, 32),
    "__builtin_inff": lambda: math.inf,
}

# Allocation. It is taken to succeed.


def _malloc(memory: Memory, size: int) -> Address:
    if not 0 < size <= MAX_ALLOCATION:
        raise Fault("allocates nothing, or too much")
    memory.allocated.append(block := Block(Storage.ALLOCATED, None, size))
    return first_element(block, None)


def _calloc(memory: Memory, length: int, size: int) -> Address:
    pointer = _malloc(memory, length * size)
    pointer[0].default = zero
    return pointer


def _free(memory: Memory, pointer: Address) -> None:
    if pointer is NULL:
        return
    block = alive(pointer)[0]
    if pointer[1] or block.start or block.storage not in (Storage.ALLOCATED, Storage.INPUT):
        raise Fault("frees what was not allocated")
    if memory.log is not None:
        memory.log |= {(block, offset): True for offset in block.initial | block.cells}
    block.end()


def _realloc(memory: Memory, pointer: Address, size: int) -> Address:
    old, new = pointer[0], _malloc(memory, size)[0]
    _free(memory, pointer)
    if old.storage == Storage.INPUT:
        raise NotModelled("'realloc' of an input")
    memory.spend(len(old.cells) // 8)
    new.type, new.cells = old.type, {at: value for at, value in old.cells.items() if at < size}
    if new.type and any(at + layout.designator(new.type, at)[1].size > size for at in new.cells):
        raise NotModelled("the bytes of an object")
    return first_element(new, None)


# Memory


def _cells(memory: Memory, pointer: Address, size: int) -> list[tuple[int, Type]]:
    """List the cells in the bytes at a pointer that has a type."""
    _, offset, low, _, element = reach(alive(pointer), 0, size)
    memory.spend(size // 64)
    cells = []
    for start in range(0, size, element.size):
        for at, of in layout.cells_of(element, start):
            if at >= size:
                break
            cells.append((at, of))
    if (offset - low) % element.size or (cells and cells[-1][0] + cells[-1][1].size > size):
        raise NotModelled("the bytes of an object")
    return cells


def _typed(pointer: Address, element: Type | None = None) -> Address:
    return pointer if pointer[4] else cast(pointer, element or BYTE)


def _format(cells: list[tuple[int, Type]], size: int) -> str:
    """Describe cells to `struct`, if they are numbers that fill the bytes."""
    codes = "<"
    for _, of in cells:
        if isinstance(of, Integer) and of.size <= 8:
            codes += ("BH.I...Q" if of.is_unsigned else "bh.i...q")[of.size - 1]
        elif of in (FLOAT, DOUBLE):
            codes += "f" if of == FLOAT else "d"
    if struct.calcsize(codes) != size:
        raise NotModelled("the bytes of an object")
    return codes


def _encoded(memory: Memory, pointer: Address, size: int) -> bytes:
    values = memory.load_all(pointer, cells := _cells(memory, pointer, size))
    if any(isinstance(value, Rough) for value in values):
        raise Fault("depends on how the mathematical library rounds")
    return struct.pack(_format(cells, size), *values)


def _decoded(data: bytes, cells: list[tuple[int, Type]]) -> list[Any]:
    values = list(struct.unpack(_format(cells, len(data)), data))
    if not all(map(math.isfinite, values)):
        raise Fault("computes an infinity or a NaN")
    return values


def _memmove(memory: Memory, target: Address, source: Address, size: int) -> Address:
    source = _typed(source, target[4])
    target = _typed(target, source[4])
    if (cells := _cells(memory, target, size)) == _cells(memory, source, size):
        values = memory.load_all(source, cells)
    else:
        values = _decoded(_encoded(memory, source, size), cells)
    memory.store_all(target, cells, values)
    return target


def _memcpy(memory: Memory, target: Address, source: Address, size: int) -> Address:
    if target[0] is source[0] and abs(target[1] - source[1]) < size:
        raise Fault("copies between ranges that overlap")
    return _memmove(memory, target, source, size)


def _memset(memory: Memory, target: Address, byte: int, size: int) -> Address:
    cells = _cells(memory, target := _typed(target), size)
    if byte & 255:
        memory.store_all(target, cells, _decoded(bytes([byte & 255]) * size, cells))
    else:
        memory.store_all(target, cells, [zero(target[0], at, of) for at, of in cells])
    return target


def _memcmp(memory: Memory, one: Address, other: Address, size: int) -> int:
    return _order(_encoded(memory, _typed(one), size), _encoded(memory, _typed(other), size))


def _order(one: bytes, other: bytes) -> int:
    return (one > other) - (one < other)


# Strings


def _text(memory: Memory, pointer: Address, most: int | None = None) -> bytes:
    """Read a string without its terminator, but no more than `most` characters."""
    text, pointer = bytearray(), reach(pointer, 0, 0)
    for at in count() if most is None else range(most):
        memory.spend(1)
        if not (code := memory.load(reach(pointer, at, 1), BYTE)):
            break
        text.append(code)
    return bytes(text)


def _strncmp(memory: Memory, one: Address, other: Address, most: int | None = None) -> int:
    return _order(_text(memory, one, most), _text(memory, other, most))


def _strcpy(memory: Memory, target: Address, source: Address) -> Address:
    return _memcpy(memory, target, source, len(_text(memory, source)) + 1)


def _strchr(memory: Memory, pointer: Address, code: int) -> Address:
    at = (_text(memory, pointer) + b"\0").find(code & 255)
    return NULL if at < 0 else reach(pointer, at, 0)


WITH_MEMORY: dict[str, Callable[..., Any]] = {
    "malloc": _malloc,
    "calloc": _calloc,
    "realloc": _realloc,
    "free": _free,
    "memcpy": _memcpy,
    "memmove": _memmove,
    "memset": _memset,
    "memcmp": _memcmp,
    "strlen": lambda memory, pointer: len(_text(memory, pointer)),
    "strcmp": _strncmp,
    "strncmp": _strncmp,
    "strcpy": _strcpy,
    "strchr": _strchr,
}
"""These take the memory first."""
