"""Random expressions that are defined on every implementation, each with its value."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from random import Random
from typing import Any, NamedTuple, Self, TypeVar

from progsmith.contracts.c import portable
from progsmith.contracts.c.faults import Fault
from progsmith.contracts.c.numbers import limits, promoted, rounding
from progsmith.syntax import nodes
from progsmith.syntax.nodes import Expression, Operator, UnaryOperator
from progsmith.syntax.operations import COMPARISONS
from progsmith.syntax.types import INT, NUMBERS, Floating, Integer, Symbol, Type

INTEGERS: tuple[Type, ...] = (
    Integer("signed char", 1),
    *(NUMBERS[name] for name in ("unsigned char", "short", "unsigned short")),
    *(NUMBERS[name] for name in ("int", "unsigned int", "long", "unsigned long")),
)
ON_REALS = (Operator.ADD, Operator.SUBTRACT, Operator.MULTIPLY, Operator.DIVIDE)
SHIFTS = (Operator.SHIFT_LEFT, Operator.SHIFT_RIGHT)
OPERATORS = (*ON_REALS, *SHIFTS, *map(Operator, "%&|^"))
_REALS = (0.0, 0.5, 1.0, 1.5, 2.0, 100.0, 255.75, 2.0**24, 2.0**31, 2.0**32, 2.0**63)
_TRIES, _LATEST = 4, 4

Item = TypeVar("Item")


class Known(NamedTuple):
    """An expression without side effects, and its value."""

    node: Expression
    value: Any

    @property
    def type(self) -> Type:
        return self.node.type.plain

    def value_as(self, of: Type) -> Any:
        convert = portable.conversion(self.type, of)
        return convert(self.value) if convert else self.value


def some_of(random: Random, items: Sequence[Item]) -> list[Item]:
    """Tests that each leave out half of the features find more (swarm testing)."""
    return [item for item in items if random.random() < 0.5] or [random.choice(items)]


def literal(value: Any, of: Type) -> Known:
    if isinstance(of, Floating):
        return Known(nodes.Literal(float(value), type=of), float(value))
    if of != promoted(of):
        return cast(literal(value, INT), of)
    if value < 0 and value == limits(of)[0]:  # Its digits alone would need a wider type.
        return operate(Operator.SUBTRACT, literal(value + 1, of), literal(1, INT))
    return Known(nodes.Literal(int(value), type=of), int(value))


def cast(operand: Known, of: Type) -> Known:
    return Known(nodes.Cast(operand.node, type=of), operand.value_as(of))


def common_type(one: Type, other: Type) -> Type:
    """Apply the usual arithmetic conversions."""
    return max(
        map(promoted, (one, other)),
        key=lambda of: (isinstance(of, Floating), of.size, of.is_unsigned),
    )


def operate(operator: Operator, left: Known, right: Known) -> Known:
    """Raise a Fault unless the operation is valid and defined."""
    of = common_type(left.type, right.type)
    if operator in COMPARISONS:
        holds = COMPARISONS[operator](left.value_as(of), right.value_as(of))
        return Known(nodes.Comparison(operator, left.node, right.node, type=INT), int(holds))
    if isinstance(of, Floating) and operator not in ON_REALS:
        raise Fault("needs integers")
    if operator in SHIFTS:
        of = promoted(left.type)
    second = right.value if operator in SHIFTS else right.value_as(of)
    value = portable.operation(operator, of)(left.value_as(of), second)
    return Known(nodes.Arithmetic(operator, left.node, right.node, type=of), value)


def holds(of: Type, values: Sequence[Any]) -> bool:
    """Tell whether a conversion to the type would leave each value as it is."""
    if isinstance(of, Floating):
        return all(abs(value) < 2**24 and rounding(of)(value) == value for value in values)
    low, high = limits(of)
    return all(isinstance(value, int) and low <= value <= high for value in values)


def random_value(random: Random, of: Type) -> Any:
    """Compilers go wrong near zero, near powers of two and at the ends of a type."""
    if isinstance(of, Floating):
        return random.choice(_REALS) * random.choice((1, 1, -1))
    low, high = limits(of)
    near = random.choice((0, -1, low, high, random.choice((1, -1)) << random.randint(0, 63)))
    value = near + random.choice((0, 0, 0, 1, -1, random.randint(-9, 9)))
    return value if low <= value <= high else random.randint(low, high)


class KnownValues:
    """`converters` are functions that return their argument, by its type."""

    def __init__(
        self, random: Random, types: Sequence[Type], converters: Mapping[Type, Symbol] | None = None
    ) -> None:
        self.random, self.types = random, [INT, *some_of(random, types)]
        self._converters, self._leaves = converters or {}, list[Known]()
        self._depth, self._share_of_constants = random.randint(1, 4), random.choice((0.1, 0.3, 0.9))
        self._operators = some_of(random, [*OPERATORS, *COMPARISONS])
        self._forms = some_of(random, _FORMS)

    def with_leaves(self, leaves: Sequence[Known]) -> Self:
        other = copy(self)
        other._leaves = [*self._leaves, *leaves]
        return other

    def any(self, depth: int | None = None) -> Known:
        depth = self.random.randint(0, self._depth) if depth is None else depth
        if depth <= 0:
            return self._leaf()
        operand = self.any(depth - 1)
        for _ in range(_TRIES):
            with suppress(Fault):
                return self.random.choice(self._forms)(self, operand, depth - 1)
        return operand

    def integer(self) -> Known:
        known = self.any()
        return self._compared(known, True) if isinstance(known.type, Floating) else known

    def equal_to(self, value: Any, of: Type) -> Known:
        """Give an expression of this value, whose type is `of` once it is promoted."""
        wanted, known = literal(value, of), self.any()
        made = self._moved(known, value) if value else None  # A difference loses the sign of 0.0.
        if not value and not isinstance(of, Floating):
            made = operate(Operator.SUBTRACT, known, literal(known.value, known.type))
        if not made:
            test, other = self._compared(known, True), literal(random_value(self.random, of), of)
            node = nodes.Conditional(test.node, wanted.node, other.node, type=promoted(of))
            made = Known(node, wanted.value)
        return made if made.type == promoted(of) else cast(made, of)

    def truth(self, wanted: bool) -> Expression:
        known = self.any()
        is_fit = bool(known.value) == wanted and self.random.random() < 0.7
        return (known if is_fit else self._compared(known, wanted)).node

    def _leaf(self) -> Known:
        of = self.random.choice(self.types)
        if self._leaves and self.random.random() > self._share_of_constants:
            alike = [leaf for leaf in self._leaves if leaf.type == of]
            latest = self._leaves[-_LATEST:]  # These are the most local.
            return self.random.choice(alike if alike and self.random.random() < 0.7 else latest)
        return literal(random_value(self.random, of), of)

    def _moved(self, known: Known, value: Any) -> Known | None:
        """Add a constant that turns the one value into the other, if there is one."""
        of, step = promoted(known.type), abs(value - known.value)
        if holds(of, [step]):
            operator = Operator.ADD if value > known.value else Operator.SUBTRACT
            with suppress(Fault):
                if (moved := operate(operator, known, literal(step, of))).value == value:
                    return moved
        return None

    def _compared(self, known: Known, wanted: bool) -> Known:
        near = known.value + self.random.choice((0, 0, 1, -1))
        of = promoted(known.type)
        other = literal(near if holds(of, [near]) else known.value, of)
        tests = [operate(operator, known, other) for operator in COMPARISONS]
        return self.random.choice([test for test in tests if test.value == wanted])

    def _below(self, depth: int) -> Known:
        return self.any(self.random.randint(0, depth))

    def _cast(self, operand: Known, depth: int) -> Known:
        return cast(operand, self.random.choice(self.types))

    def _call(self, operand: Known, depth: int) -> Known:
        of = self.random.choice(self.types)
        if not (function := self._converters.get(of)):
            return cast(operand, of)
        callee = nodes.Reference(function, type=function.type)
        return Known(nodes.Call(callee, (operand.node,), type=of), operand.value_as(of))

    def _unary(self, operand: Known, depth: int) -> Known:
        operator, of = UnaryOperator(self.random.choice("--~!+")), promoted(operand.type)
        value = operand.value
        if operator is UnaryOperator.NOT:
            value, of = int(not value), INT
        elif operator is UnaryOperator.COMPLEMENT:
            ones = limits(of)[1] if of.is_unsigned else -1
            value = operate(Operator.BIT_XOR, operand, literal(ones, of)).value
        elif operator is UnaryOperator.NEGATE and isinstance(of, Floating):
            value = -value
        elif operator is UnaryOperator.NEGATE:
            value = operate(Operator.SUBTRACT, literal(0, of), operand).value
        return Known(nodes.Unary(operator, operand.node, type=of), value)

    def _binary(self, operand: Known, depth: int) -> Known:
        operator, other = self.random.choice(self._operators), self._below(depth)
        if operator in SHIFTS and not 0 <= other.value < 32:
            other = literal(self.random.randrange(8 * promoted(operand.type).size), INT)
        elif self.random.random() < 0.5:
            operand, other = other, operand
        return operate(operator, operand, other)

    def _logical(self, operand: Known, depth: int) -> Known:
        left, right = self.random.sample([operand, self._below(depth)], 2)
        operator = self.random.choice((Operator.AND, Operator.OR))
        value = (all if operator is Operator.AND else any)([left.value, right.value])
        return Known(nodes.Logical(operator, left.node, right.node, type=INT), int(value))

    def _conditional(self, operand: Known, depth: int) -> Known:
        test, then, other = self.random.sample([operand, self._below(depth), self._below(depth)], 3)
        of = common_type(then.type, other.type)
        node = nodes.Conditional(test.node, then.node, other.node, type=of)
        return Known(node, (then if test.value else other).value_as(of))

    def _comma(self, operand: Known, depth: int) -> Known:
        node = nodes.Comma(Operator.COMMA, self._below(depth).node, operand.node, type=operand.type)
        return Known(node, operand.value)


_FORMS: list[Callable[[KnownValues, Known, int], Known]] = [
    *[KnownValues._cast, KnownValues._binary] * 2,
    *(KnownValues._call, KnownValues._unary, KnownValues._logical),
    *(KnownValues._conditional, KnownValues._comma),
]
