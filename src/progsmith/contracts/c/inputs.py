"""The stored form of the calls for which a C function is defined."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, StrictInt, model_validator

from progsmith.config.section import Section
from progsmith.contracts.c import running
from progsmith.contracts.c.faults import Fault
from progsmith.contracts.c.interpreter import Interpreter
from progsmith.contracts.c.running import Outcome
from progsmith.contracts.launch import Described
from progsmith.syntax.types import Type

MAX_CALLS, MAX_STEPS = 8, 8000

Number = Annotated[StrictInt, Field(ge=-(2**63), lt=2**64)] | float
Extent = tuple[Annotated[StrictInt, Field(le=0)], Annotated[StrictInt, Field(ge=1)]]
_ELEMENT = re.compile(r"(.+)\[(-?\d{1,9})\]")


def runs(values: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, int | None, list[Any]]]:
    """Gather named values into runs of neighbours in an array, each after its name and first index.

    A value that is no element has None for its index.
    """
    arrays: dict[str, dict[int, Any]] = {}
    for name, value in values:
        if element := _ELEMENT.fullmatch(name):
            arrays.setdefault(element[1], {})[int(element[2])] = value
        else:
            yield name, None, [value]
    for name, elements in arrays.items():
        for first in sorted(index for index in elements if index - 1 not in elements):
            stop = first + 1
            while stop in elements:
                stop += 1
            yield name, first, [elements[index] for index in range(first, stop)]


class Call(Section):
    """Names are C expressions that start at a parameter. What is left out is zero or null."""

    buffers: dict[str, Extent] = Field(default_factory=dict)
    """For each pointer, the first index in its buffer and the index after the last."""
    values: dict[str, Number | tuple[Number, ...]] = Field(default_factory=dict)
    """A list goes on with the elements after the one that is named."""

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        values: dict[str, Any] = {}
        for name, first, run in runs(outcome.values.items()):
            values[name if first is None else f"{name}[{first}]"] = run if run[1:] else run[0]
        return cls(buffers={b.name: running.extent(b) for b in outcome.buffers}, values=values)

    @model_validator(mode="after")
    def _lists_start_at_elements(self) -> Self:
        for name, value in self.values.items():
            if isinstance(value, tuple) and not _ELEMENT.fullmatch(name):
                raise ValueError(f"{name} has a list of values, but is no element of an array")
        return self


class Inputs(Described):
    """Calls that are made in turn, in one run of the program."""

    FORMAT: ClassVar[str] = "progsmith-inputs"

    function: str
    calls: Annotated[tuple[Call, ...], Field(min_length=1, max_length=MAX_CALLS)]

    def replay(self, interpreter: Interpreter) -> list[Outcome]:
        """Make the calls again. It raises a Fault unless they are defined."""
        if interpreter.program.entry.symbol.name != self.function:
            raise Fault(f"does not end with the function '{self.function}'")
        outcomes = [running.call(interpreter, _Stored(each), MAX_STEPS) for each in self.calls]
        if any(outcome.changes_statics for outcome in outcomes[:-1]):
            raise Fault("changes a static variable before its last call")
        return outcomes


class _Stored:
    def __init__(self, call: Call) -> None:
        self._buffers, self._values = call.buffers, dict(_one_by_one(call.values))

    def number(self, name: str, of: Type) -> float:
        return self._values.get(name, 0)

    def room(self, name: str) -> tuple[int, int] | None:
        return self._buffers.get(name)


def _one_by_one(values: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    for name, value in values.items():
        if isinstance(value, tuple) and (element := _ELEMENT.fullmatch(name)):
            for index, each in enumerate(value, int(element[2])):
                yield f"{element[1]}[{index}]", each
        else:
            yield name, value
