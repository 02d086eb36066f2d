"""Prints a function that calls another on its inputs, and returns a hash of the results.

Unlike an exported `main`, it keeps its data in plain arrays, which the interpreter can follow and
a compiler can see through.
"""

import math
import re
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from progsmith.contracts.c.faults import NotModelled
from progsmith.contracts.c.layout import BYTE, CHAR, designator
from progsmith.contracts.c.memory import NULL, Block, Storage
from progsmith.contracts.c.numbers import Rough, ends
from progsmith.contracts.c.program import Program
from progsmith.contracts.c.running import Outcome, extent
from progsmith.export.names import unused_name
from progsmith.fuzz.mutation.known import Known, literal
from progsmith.syntax.printer import to_source, type_name
from progsmith.syntax.types import NUMBERS, Array, Builtin, Floating, Pointer, Symbol, Type, layers

FACTOR, MASK = 1_000_003, 2**64 - 1
_MOST_BYTES, _MOST_VALUES, _MOST_SINGLE_CELLS = 1 << 16, 400, 24
_PRECISIONS = (24, 12, 6)  # The last bits of a library's results differ.
PRELUDE = """\
static unsigned long long bits_of(double value) {
  unsigned long long bits;
  memcpy(&bits, &value, sizeof(bits));
  return bits;
}
"""

Spelling = Callable[[Any, Type], str]
"""Gives an expression that has this value and type."""


def can_be_driven(outcome: Outcome) -> bool:
    blocks = outcome.buffers
    return (
        not outcome.handed_over
        and all(block.is_alive for block in blocks)
        and sum(block.stop - block.start for block in blocks) <= _MOST_BYTES
        and len(outcome.values) <= _MOST_VALUES
    )


def driver(
    name: str,
    program: Program,
    outcomes: Sequence[Outcome],
    spell: Spelling,
    extras: Sequence[Known] = (),
) -> tuple[str, int]:
    """Give its text, and what it returns. The values of the `extras` go into that too."""
    lines, total = ["unsigned long long sum = 0;"], _Sum()
    for outcome in outcomes:
        call = _Call(program, outcome, spell, total)
        lines += ["{", *(f"  {line}" for line in call.lines()), "}"]
    for extra in extras:
        lines += total.add(f"({to_source(extra.node)})", extra.type, [extra.value])
    body = "".join(f"  {line}\n" for line in [*lines, "return sum;"])
    return f"static unsigned long long {name}(void) {{\n{body}}}\n", total.value


def plainly(value: Any, of: Type) -> str:
    """An assignment or a call converts this to the type."""
    if not isinstance(of, Floating):
        of = NUMBERS["int" if abs(value) < 2**31 else "long" if value < 2**63 else "unsigned long"]
    return to_source(literal(value, of).node)


class _Sum:
    """Works out the hash as its statements are printed."""

    def __init__(self) -> None:
        self.value = 0

    def add(self, term: str, of: Type, values: Sequence[Any]) -> list[str]:
        """Give a statement that adds each value in turn, or none if they differ between targets."""
        if isinstance(of, Pointer) or (of == CHAR and min(values) < 0):
            return []
        if isinstance(of, Floating) and not any(isinstance(value, Rough) for value in values):
            term = f"bits_of({term})"
            values = [struct.unpack("<Q", struct.pack("<d", value))[0] for value in values]
        elif isinstance(of, Floating):
            if (power := _scale(values)) is None:
                return []
            term = f"(long long)({term} * 0x1p{power})"
            values = [int(ends(value)[0] * 2.0**power) for value in values]
        for value in values:
            self.value = (self.value * FACTOR + value) & MASK
        return [f"sum = sum * {FACTOR} + {term};"]


class _Call:
    def __init__(self, program: Program, outcome: Outcome, spell: Spelling, total: _Sum) -> None:
        self._program, self._outcome, self._spell, self._total = program, outcome, spell, total
        self._names: dict[Block, str] = {}
        structs = [each for each in outcome.arguments if isinstance(each, Block)]
        for block in (*structs, *outcome.buffers):
            wish = "_".join(["in", *re.findall(r"\w+", block.name)])
            self._names[block] = unused_name(wish, self._names.values())

    def lines(self) -> Iterator[str]:
        outcome, entry = self._outcome, self._program.entry
        yield from map(self._declaration, self._names)
        for block in self._names:
            for offset, value in sorted(() if _is_dense(block) else block.initial.items()):
                if value is not NULL and value != 0:
                    cell, of = self._cell(block, offset)
                    yield f"{cell} = {self._value(value, of)};"
        pairs = zip(entry.parameters, outcome.arguments, strict=True)
        call = f"{entry.symbol.name}({', '.join(self._argument(p.symbol, v) for p, v in pairs)})"
        if not (result := outcome.result) or not result.type or isinstance(result.type, Pointer):
            yield f"{call};"
        else:
            self._names[result] = "result"
            yield f"{type_name(self._program.spelled(result.type), 'result')} = {call};"
        for block, cells in outcome.written.items():
            if element := _number_in(block):
                yield from self._hash_row(block, element, cells)
            else:
                yield from self._hash(block, cells)

    def _declaration(self, block: Block) -> str:
        of, (start, stop), values = block.type or Array(BYTE, None), extent(block), ["0"]
        if block.storage == Storage.INPUT and isinstance(of, Array):
            of = Array(of.element, stop - start)
        if (element := _number_in(block)) and _is_dense(block):
            offsets = range(block.start, max(block.initial) + 1, element.size)
            values = [self._value(block.initial.get(at, 0), element) for at in offsets]
        if Pointer(CHAR) in layers(of):  # The interpreter takes `signed char*` for the same type.
            raise NotModelled("a buffer of pointers to characters")
        declared = type_name(self._program.spelled(of), self._names[block])
        return f"{declared} = {{{', '.join(values)}}};"

    def _cell(self, block: Block, offset: int) -> tuple[str, Type]:
        assert block.type
        start = extent(block)[0] * block.type.element.size if isinstance(block.type, Array) else 0
        path, of = designator(block.type, offset - start)
        return self._names.get(block, block.name) + path, of

    def _value(self, value: Any, of: Type) -> str:
        if isinstance(value, tuple):
            return "0" if value is NULL else f"(void*){self._address(value[0])}"
        if of == CHAR and value < 0:
            raise NotModelled("a negative character")
        return plainly(value, of)

    def _address(self, block: Block) -> str:
        return (
            f"&{self._names[block]}[{-start}]"
            if (start := extent(block)[0])
            else self._names[block]
        )

    def _argument(self, parameter: Symbol, value: Any) -> str:
        if isinstance(value, Block):
            return self._names[value]
        if not isinstance(value, tuple):
            return self._spell(value, parameter.type.plain)
        of, element = parameter.type.plain, _number_in(value[0])
        assert isinstance(of, Pointer | Array)
        is_alike = element and element.name == type_name(of.element).removeprefix("const ")
        return self._address(value[0]) if is_alike else self._value(value, of)

    def _hash(self, block: Block, cells: Mapping[int, Any]) -> Iterator[str]:
        for offset, value in sorted(cells.items())[:_MOST_SINGLE_CELLS]:
            yield from self._total.add(*self._cell(block, offset), [value])

    def _hash_row(self, block: Block, of: Type, cells: Mapping[int, Any]) -> Iterator[str]:
        offsets = range(min(cells), max(cells) + 1, of.size)
        if len(offsets) == 1 or len(offsets) > _MOST_VALUES:
            yield from self._hash(block, cells)
            return
        values = [cells.get(at, block.initial.get(at, 0)) for at in offsets]
        first = (offsets[0] - block.start) // of.size
        for statement in self._total.add(f"{self._names[block]}[i]", of, values):
            yield f"for (int i = {first}; i < {first + len(offsets)}; i++) {statement}"


def _scale(values: Sequence[Any]) -> int | None:
    """Find a power of two by which each number has one whole part, on any C library."""
    largest = max(abs(end) for value in values for end in ends(value))
    for bits in _PRECISIONS if math.isfinite(largest) else ():
        power = min(bits - math.frexp(largest)[1], 1000)
        if all(len({int(end * 2.0**power) for end in ends(value)}) == 1 for value in values):
            return power
    return None


def _number_in(block: Block) -> Builtin | None:
    """Give the type of its elements, if it is a buffer of plain numbers."""
    match block.type:
        case Array(Builtin() as element) if block.storage == Storage.INPUT:
            return element
    return None


def _is_dense(block: Block) -> bool:
    """Tell whether a list of its elements is shorter than an assignment to each that is read."""
    element, cells = _number_in(block), block.initial
    return bool(element and cells and max(cells) - block.start < 8 * element.size * len(cells))
