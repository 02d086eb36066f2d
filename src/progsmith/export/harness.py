"""Prints a C function with a `main` that calls it on its inputs and checks what it computes.

Each buffer is allocated at its exact size, so that the address sanitizer sees any access beyond
it. The interpreter says what each call writes, and so what the checksum must be.
"""

import math
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from textwrap import TextWrapper
from typing import Any

from progsmith.contracts.c.faults import Fault
from progsmith.contracts.c.inputs import runs
from progsmith.contracts.c.layout import BYTE, designator
from progsmith.contracts.c.memory import NULL, Block, Storage
from progsmith.contracts.c.numbers import Rough
from progsmith.contracts.c.program import Program
from progsmith.contracts.c.running import Outcome, extent
from progsmith.export.names import unused_name
from progsmith.languages.c.words import include_lines
from progsmith.syntax.lexer import lex
from progsmith.syntax.printer import type_name
from progsmith.syntax.types import Array, Pointer
from progsmith.syntax.wrapping import WIDTH

_PREFIX = "progsmith_"
_FACTOR, _MASK = 0x9E3779B97F4A7C15, 2**64 - 1
_WRAPPER = TextWrapper(WIDTH, "  ", "      ", break_long_words=False, break_on_hyphens=False)

_BEFORE = """\
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#endif
"""
_AFTER = f"""
/* What follows calls the function, and was written by progsmith. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

unsigned long long progsmith_checksum = 1;
double progsmith_rough_sum; /* of the results whose last bits depend on the C library */

void progsmith_add(unsigned long long bits) {{
  progsmith_checksum = (progsmith_checksum ^ progsmith_checksum >> 29 ^ bits) * {_FACTOR:#x}u;
}}

void progsmith_add_real(double value) {{
  unsigned long long bits = 0;
  if (value != 0) memcpy(&bits, &value, sizeof bits);
  progsmith_add(bits);
}}
"""
_MAIN = """
int main(void) {{
{calls}  printf("checksum %016llx\\n", progsmith_checksum);
  if (progsmith_checksum == {checksum:#x}u &&
      progsmith_rough_sum >= {low!r} && progsmith_rough_sum <= {high!r})
    return 0;
  fputs("the results are not those that were expected\\n", stderr);
  return 1;
}}
"""


def with_main(text: str, program: Program, outcomes: Sequence[Outcome]) -> str:
    """Give the program's text, and a `main` that makes the calls that had these outcomes."""
    if _PREFIX in text:
        raise Fault(f"has a name with '{_PREFIX}', which is reserved", text.index(_PREFIX))
    includes = include_lines(lex(text)).splitlines(keepends=True)
    parts = [_BEFORE, *(line for line in includes if line not in text), "\n", text, _AFTER]
    words = set(re.findall(r"\w+", text))
    sums, names = _Sums(), [f"progsmith_call_{number + 1}" for number in range(len(outcomes))]
    for name, outcome in zip(names, outcomes, strict=True):
        statements = _CallPrinter(program, outcome, sums, words).statements()
        lines = [f"{_WRAPPER.fill(statement)}\n" for statement in statements]
        parts += [f"\nstatic void {name}(void) {{\n", *lines, "}\n"]
    if not math.isfinite(sums.high - sums.low):
        raise Fault("gives results that are too large to add up")
    calls = "".join(f"  {name}();\n" for name in names)
    return "".join(parts) + _MAIN.format(calls=calls, **vars(sums))


class _Sums:
    """Works out what the printed program will, as it is printed."""

    def __init__(self) -> None:
        self.checksum, self.low, self.high = 1, 0.0, 0.0

    def add(self, value: Any) -> None:
        if isinstance(value, Rough):
            self.low, self.high = self.low + value.low, self.high + value.high
            return
        if isinstance(value, float):
            [value] = struct.unpack("Q", struct.pack("d", value or 0.0))
        elif isinstance(value, tuple):
            value = value is not NULL
        self.checksum = (self.checksum ^ self.checksum >> 29 ^ value) * _FACTOR & _MASK


def _adder(value: Any) -> str:
    """Give the statement that adds a value like this one to its sum."""
    match value:
        case Rough():
            return "progsmith_rough_sum += {};"
        case float():
            return "progsmith_add_real({});"
        case tuple():
            return "progsmith_add({} != NULL);"
    return "progsmith_add({});"


class _CallPrinter:
    def __init__(self, program: Program, outcome: Outcome, sums: _Sums, words: set[str]) -> None:
        """Its variables avoid the words of the program, so that they hide nothing."""
        self._taken = set(words)
        self._program, self._outcome, self._sums = program, outcome, sums
        self._structs = [each for each in outcome.arguments if isinstance(each, Block)]
        self._index = self._fresh("at")
        self._names = {b: self._fresh(f"in_{b.name}") for b in (*self._structs, *outcome.buffers)}
        self._names |= {block: self._fresh("allocated") for block in outcome.handed_over}
        if outcome.result:
            self._names[outcome.result] = self._fresh("result")

    def _fresh(self, wish: str) -> str:
        name = unused_name("_".join(re.findall(r"\w+", wish)), self._taken)
        self._taken.add(name)
        return name

    def statements(self) -> Iterator[str]:
        outcome, entry = self._outcome, self._program.entry
        for block in self._structs:
            yield f"static {self._declared(block)};"
        for block in outcome.buffers:
            (start, stop), name = extent(block), self._names[block]
            yield f"{self._declared(block)} = calloc({stop - start}, sizeof *{name});"
            if start:
                yield f"{name} += {-start};"
        for block in (*self._structs, *outcome.buffers):
            yield from self._fill(block)
        call = f"{entry.symbol.name}({', '.join(map(self._value, outcome.arguments))});"
        if outcome.result:
            cast = "(void*)" * isinstance(outcome.result.type, Pointer)
            call = f"{self._declared(outcome.result)} = {cast}{call}"
        yield call
        for block, (holder, offset) in outcome.handed_over.items():
            yield f"{self._declared(block)} = (void*){self._cell(holder, offset)};"
        for block, cells in outcome.written.items():
            yield from self._add(block, cells)
        for block in (*outcome.buffers, *outcome.handed_over):
            start = extent(block)[0]
            if block.is_alive:
                yield f"free({self._names[block]}{f' - {-start}' if start else ''});"

    def _declared(self, block: Block) -> str:
        of = block.type or Array(BYTE, None)
        if block.storage != Storage.AUTOMATIC and isinstance(of, Array):
            of = Pointer(of.element)
        return type_name(self._program.spelled(of), self._names[block])

    def _cell(self, block: Block, offset: int) -> str:
        assert block.type
        return self._names.get(block, block.name) + designator(block.type, offset)[0]

    def _value(self, value: Any) -> str:
        if isinstance(value, Block):
            return self._names[value]
        if isinstance(value, tuple):
            return "NULL" if value is NULL else f"(void*){self._names[value[0]]}"
        if isinstance(value, int) and not -(2**63) < value < 2**63:
            return f"{value & _MASK}u"
        return repr(value)

    def _fill(self, block: Block) -> Iterator[str]:
        named = ((self._cell(block, at), value) for at, value in sorted(block.initial.items()))
        for name, first, values in runs(pair for pair in named if pair[1] not in (0, NULL)):
            listed = ", ".join(map(self._value, values))
            of = {float: "double", tuple: "void*"}.get(type(values[0]), "long long")
            source = f"({of}[]){{{listed}}}[{self._index}]" if values[1:] else listed
            yield self._for_each(name, first, len(values), "{} = ") + f"{source};"

    def _add(self, block: Block, cells: Mapping[int, Any]) -> Iterator[str]:
        kinds: dict[str, list[tuple[str, Any]]] = {}
        for offset, value in sorted(cells.items()):
            kinds.setdefault(_adder(value), []).append((self._cell(block, offset), value))
        for adder, named in kinds.items():
            for name, first, values in runs(named):
                yield self._for_each(name, first, len(values), adder)
                for value in values:
                    self._sums.add(value)

    def _for_each(self, name: str, first: int | None, length: int, statement: str) -> str:
        """Put each cell of a run into a statement."""
        if first is None or length == 1:
            return statement.format(name if first is None else f"{name}[{first}]")
        at = self._index
        cell = f"{name}[{first} + {at}]" if first else f"{name}[{at}]"
        return f"for (int {at} = 0; {at} < {length}; {at}++) {statement.format(cell)}"
