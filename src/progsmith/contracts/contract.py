"""A contract states the launches under which a kernel is proved to be defined.

They form a family with one parameter, `n`. Sizes, lengths and scalars are polynomials in it.
"""

import math
from bisect import bisect_right
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, PositiveInt, model_validator

from progsmith.config.section import Section
from progsmith.contracts.launch import Argument, Described, Integer, Launch, Shape

MAX_DEGREE, MAX_N = 8, 1 << 28

Coefficients = Annotated[tuple[Integer, ...], Field(min_length=1, max_length=MAX_DEGREE + 1)]
"""A polynomial in `n`, with its constant first: `(2, 64)` is 2 + 64n."""


def value_at(coefficients: tuple[int, ...], n: int) -> int:
    return sum(factor * n**power for power, factor in enumerate(coefficients))


class Requirement(Section):
    """What the contract asks of one argument."""

    argument: Argument
    """Its type, and the ranges within which its data must lie."""
    shape: Annotated[tuple[Coefficients, ...], Field(max_length=3)] = ()
    """The least number of elements of a buffer, or the sides of an image."""
    value: Coefficients | None = None
    """The value of each integer in an argument that is passed by value."""

    def at(self, n: int) -> Argument:
        changes: dict[str, Any] = {}
        if self.shape:
            changes["shape"] = tuple(value_at(side, n) for side in self.shape)
        if self.value:
            changes["integers"] = (value_at(self.value, n),) * 2
        return Argument.model_validate(dict(self.argument) | changes)


class Contract(Described):
    FORMAT: ClassVar[str] = "progsmith-contract"

    kernel: str
    least_n: PositiveInt
    most_n: Annotated[int, Field(le=MAX_N)]
    global_size: Annotated[tuple[Coefficients, ...], Field(min_length=1, max_length=3)]
    local_size: Shape
    steps: Coefficients
    """No work-item carries out more statements than this."""
    requirements: tuple[Requirement, ...]

    def launch(self, n: int, seed: int = 0) -> Launch:
        if not self.least_n <= n <= self.most_n:
            raise ValueError(f"the contract holds from n = {self.least_n} to {self.most_n}")
        return Launch(
            kernel=self.kernel,
            global_size=tuple(value_at(side, n) for side in self.global_size),
            local_size=self.local_size,
            seed=seed,
            arguments=tuple(each.at(n) for each in self.requirements),
        )

    def work_items(self, n: int) -> int:
        return math.prod(value_at(side, n) for side in self.global_size)

    def n_for(self, work_items: int) -> int:
        """Give the greatest `n` that has no more work-items than this, or else the least."""
        every = range(self.least_n, self.most_n + 1)
        return every[max(bisect_right(every, work_items, key=self.work_items) - 1, 0)]

    @model_validator(mode="after")
    def _has_launches(self) -> Self:
        self.launch(self.least_n)
        self.launch(self.most_n)
        return self
