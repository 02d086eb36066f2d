"""OpenCL's built-in functions."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from progsmith.contracts.prover.arithmetic import limits, same
from progsmith.contracts.prover.effects import Program
from progsmith.contracts.prover.evaluation import likely_function
from progsmith.contracts.prover.expressions import Expressions
from progsmith.contracts.prover.inequalities import Solver
from progsmith.contracts.prover.memory import ANY_INTEGER, scalars
from progsmith.contracts.prover.polynomials import ZERO, Polynomial
from progsmith.contracts.prover.trace import Address, Fault, Phases, Region, Scalar, Value
from progsmith.contracts.signature import PIXELS
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Operator
from progsmith.syntax.types import Type

HOST_SAMPLER = 0x12  # CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST
_NORMALISED, _ADDRESSING, _NEAREST, _LINEAR = 1, 0xE, 0x10, 0x20
_CLAMPING, _REPEATING = (2, 4), (6, 8)
_LOCAL_FENCE, _GLOBAL_FENCE = 1, 2
_IMAGE_SIDES = ("get_image_width", "get_image_height", "get_image_depth")
_VECTOR_ACCESS = re.compile(r"v(?:load|store)(\d+)")
_IMAGE_ACCESS = re.compile(r"(read|write)_image(f|u?i)")
_ATOMIC = re.compile(r"atom(?:ic)?_(?:add|sub|inc|dec|(min|max|and|or|xor))")
_WITH_SECOND_RESULT = ("fract", "frexp", "lgamma_r", "modf", "remquo", "sincos")
_NOT_PURE = re.compile(r"get_|(sub|work)_group_|atom|__(?!builtin_(inf|huge_val)f?$)")
_ACROSS_LANES = re.compile(r"(fast_)?normalize|cross|shuffle2?")


class Library(Expressions):
    def __init__(
        self, solver: Solver, program: Program, queries: Mapping[str, Sequence[Polynomial]]
    ) -> None:
        """`queries` gives the results of the work-item functions, by name and dimension."""
        super().__init__(solver, program)
        self._queries = queries
        self.pixels: dict[Region, str] = {}
        """The type of channel that each image is used with."""

    def call_builtin(self, name: str, call: nodes.Call, values: list[Value]) -> Value:
        of = call.type
        if name in self._queries:
            axis = self.integer(values[0]).constant if values else 0
            return self._queries[name][axis] if axis in (0, 1, 2) else self.refuse()
        if name == "barrier":
            return self._barrier(self.integer(values[0]).constant)
        if name.endswith("mem_fence"):
            return None
        if found := _VECTOR_ACCESS.fullmatch(name):
            return self._vector_access(int(found[1]), call, values)
        if found := _ATOMIC.fullmatch(name):
            address = self.address(values[0])
            operand = self.scalar(values[1]) if values[1:] else ZERO + 1
            self.access(address, of.size, operand, atomic=found[1] or "add")
            self.widen(address.region, ANY_INTEGER)
            return None  # Its result depends on the schedule, so it must not be used.
        if found := _IMAGE_ACCESS.fullmatch(name):
            return self._image_access(found[1], PIXELS[found[2]], call, values)
        if name in _IMAGE_SIDES:
            sides, axis = self.address(values[0]).region.sides, _IMAGE_SIDES.index(name)
            return self.convert(sides[axis], of.plain) if axis < len(sides) else self.refuse()
        if _NOT_PURE.match(name) or of.plain == types.VOID:
            self.refuse()
        if name in _WITH_SECOND_RESULT and isinstance(
            pointer := call.arguments[-1].type.plain, types.Pointer
        ):
            address, second = self.address(values.pop()), pointer.element
            self.store(address, second, self.function_of(second, same, values))
        return self._pure(name, call, values)

    def _barrier(self, flags: int | None) -> Value:
        if flags is None:
            self.refuse()
        if not all(fact.is_uniform for fact in self.state.path):
            self.refuse(Fault.DIVERGENT_BARRIER)
        self.trace.barriers.append(self.place)
        old, new = self.state.phases, len(self.trace.barriers)
        self.state.phases = Phases(
            new if flags & _LOCAL_FENCE else old.local, new if flags & _GLOBAL_FENCE else old.shared
        )
        return None

    def _vector_access(self, lanes: int, call: nodes.Call, values: list[Value]) -> Value:
        *stored, index, pointer = values
        of, (region, start) = (call.arguments[0] if stored else call).type, self.address(pointer)
        size = lanes * of.scalar.size
        address = Address(region, start + self.integer(index) * size)
        if not stored:
            self.access(address, size)
            return self.content(address, of)
        self.note_contents(region, stored[0])
        self.access(address, size, stored[0])
        return None

    def _image_access(self, verb: str, pixel: str, call: nodes.Call, values: list[Value]) -> Value:
        image, is_read = self.address(values[0]).region, verb == "read"
        if self.pixels.setdefault(image, pixel) != pixel or not image.argument:
            self.refuse()
        position = [self.scalar(each) for each in scalars(values[-1 if is_read else 1])]
        is_sampled = is_read and len(values) == 3
        is_free = is_sampled and self._tolerates(values[1], pixel, position[0])
        offset = ZERO
        for coordinate, side in reversed(list(zip(position, image.sides, strict=False))):
            if not isinstance(coordinate, Polynomial):
                coordinate = self.integer(self.convert(coordinate, types.INT))
            if not is_free:
                self.require(coordinate, Fault.OUT_OF_BOUNDS)
                self.require(side - coordinate - 1, Fault.OUT_OF_BOUNDS)
            offset = offset * side + coordinate
        address = Address(image, offset * image.argument.stride)
        if is_read:  # OpenCL 1.2 lets no kernel both read and write one image.
            self.widen(image, (0, 0))  # the colour of the border
            return self.content(address, call.type)
        self.note_contents(image, values[2])
        self.access(address, image.argument.stride, values[2])
        return None

    def _tolerates(self, sampler: Value, pixel: str, coordinate: Scalar) -> bool:
        """Tell whether a sampler allows any position. Refuse one that does not suit the call."""
        if (flags := self.integer(sampler).constant) is None:
            self.refuse()
        addressing, is_normalised = flags & _ADDRESSING, flags & _NORMALISED
        is_whole = isinstance(coordinate, Polynomial)
        filters = (_NEAREST,) if is_whole or pixel != "float32" else (_NEAREST, _LINEAR)
        if (
            flags & (_NEAREST | _LINEAR) not in filters
            or (is_normalised and is_whole)
            or (addressing in _REPEATING and not is_normalised)
        ):
            self.refuse(Fault.BAD_ARGUMENT)
        return addressing in _CLAMPING + _REPEATING

    def _pure(self, name: str, call: nodes.Call, values: list[Value]) -> Value:
        of, compute = call.type, likely_function(name)
        is_vector = isinstance(of.plain, types.Vector)
        if _ACROSS_LANES.fullmatch(name) or (
            not is_vector and any(isinstance(value, list) for value in values)
        ):
            return self.function_of(of, compute, values)
        operation: Callable[..., Scalar] = partial(self.unknown, of.scalar, compute)
        if all(isinstance(each, Polynomial) for each in scalars(values)):
            operation = partial(self._on_integers, name, of.scalar, compute)
        return self.lanewise(of, operation, *values)

    def _on_integers(
        self, name: str, of: Type, compute: Callable[..., Any], *values: Polynomial
    ) -> Scalar:
        match name, values:
            case "min", (a, b):
                return self.smaller(a, b)
            case "max", (a, b):
                return self.larger(a, b)
            case "abs", (a,):
                return self.larger(self.larger(a, -a), ZERO)
            case "clamp", (a, low, high):
                self.require(high - low, Fault.BAD_ARGUMENT)
                return self.smaller(self.larger(a, low), high)
            case "mul24" | "mad24", (a, b, *more):
                least, most = limits(types.Integer("", 3, of.is_unsigned))
                for margin in (a - least, -a + most, b - least, -b + most):
                    self.require(margin, Fault.BAD_ARGUMENT)
                product = self.calculate(Operator.MULTIPLY, a, b, of)
                return self.calculate(Operator.ADD, product, more[0] if more else ZERO, of)
            case _, (a,) if name.startswith("convert_"):
                if "_sat" in name:
                    low, high = map(Polynomial.of, limits(of))
                    a = self.smaller(self.larger(a, low), high)
                return self.convert(a, of)
            case "clz" | "popcount", _:
                return self.between(0, 8 * of.size, lambda x: np.abs(x) % 8, *values)
        return self.unknown(of, compute, *values)
