"""Keeps what earlier tests and assignments have settled, so that a repeated test can be told.

A fact bounds an expression, or the difference of two, by their spelling. It ignores overflow and
NaN, as a reader would, so it serves remarks and not rewrites.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, Operator, UnaryOperator, written
from progsmith.tidying.constants import folded
from progsmith.tidying.liveness import Liveness

_LESS, _EQUAL, _GREATER = 1, 2, 4
_ANY = _LESS | _EQUAL | _GREATER
_ORDERS = {
    Operator.LESS: _LESS,
    Operator.LESS_EQUAL: _LESS | _EQUAL,
    Operator.EQUAL: _EQUAL,
    Operator.NOT_EQUAL: _LESS | _GREATER,
    Operator.GREATER_EQUAL: _GREATER | _EQUAL,
    Operator.GREATER: _GREATER,
}

_Spelling = tuple[str, ...]
_Subject = tuple[_Spelling, _Spelling]


class _Range(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    excluded: frozenset[float] = frozenset()
    reads: int = 0

    def orders(self, bound: float) -> int:
        """Give the ways in which a value of the range may compare with the bound."""
        may_equal = self.low <= bound <= self.high and bound not in self.excluded
        return _LESS * (self.low < bound) | _EQUAL * may_equal | _GREATER * (self.high > bound)


class _Test(NamedTuple):
    """It holds if the subject compares with the bound in one of these orders."""

    subject: _Subject
    orders: int
    bound: float
    known: _Range


@dataclass(frozen=True)
class Facts:
    liveness: Liveness
    ranges: dict[_Subject, _Range] = field(default_factory=dict)

    def value(self, expression: Expression) -> float | None:
        return folded(expression, self._value_of)

    def decide(self, condition: Expression) -> bool | None:
        """Give the outcome of a comparison or of a number as a test, if that is settled."""
        if not (test := self._test(condition)):
            return None
        possible = test.known.orders(test.bound)
        return (
            None
            if possible & test.orders and possible & ~test.orders
            else bool(possible & test.orders)
        )

    def assuming(self, condition: Expression, holds: bool) -> "Facts":
        match written(condition):
            case nodes.Unary(UnaryOperator.NOT, operand):
                return self.assuming(operand, not holds)
            case nodes.Logical(operator, left, right):
                is_of_both = holds == (operator is Operator.AND)
                return self.assuming(left, holds).assuming(right, holds) if is_of_both else self
        if not (test := self._test(condition)) or not test.subject[0]:
            return self
        orders, known = test.orders if holds else _ANY & ~test.orders, test.known
        narrowed = _Range(
            known.low if orders & _LESS else max(known.low, test.bound),
            known.high if orders & _GREATER else min(known.high, test.bound),
            known.excluded if orders & _EQUAL else known.excluded | {test.bound},
            known.reads,
        )
        return Facts(self.liveness, self.ranges | {test.subject: narrowed})

    def after_writing(self, locations: int) -> "Facts":
        locations = self.liveness.aliases(locations)
        kept = {
            subject: each for subject, each in self.ranges.items() if not each.reads & locations
        }
        return self if len(kept) == len(self.ranges) else Facts(self.liveness, kept)

    def knowing(self, variable: types.Symbol, value: float) -> "Facts":
        if not (bits := self.liveness.variables.footprints.variables.get(variable)):
            return self
        known = _Range(value, value, reads=self.liveness.aliases(bits))
        return Facts(self.liveness, self.ranges | {((variable.name,), ()): known})

    def holding(self, declarator: nodes.Declarator) -> "Facts":
        """Note that a variable keeps its first value, for as long as that would come out alike."""
        variables, value = self.liveness.variables, declarator.initialiser
        assert value
        if not (footprint := variables.footprint(value)).is_pure or not isinstance(
            declarator.symbol.type.plain, types.Builtin | types.Pointer
        ):
            return self
        reads = self.liveness.aliases(footprint.reads | variables.bits(declarator))
        return Facts(self.liveness, self.ranges | {self._held(value): _Range(reads=reads)})

    def is_held(self, value: Expression) -> bool:
        return self._held(value) in self.ranges

    def _held(self, value: Expression) -> _Subject:
        return (), self.liveness.variables.source.spelling(value)

    def _value_of(self, variable: types.Symbol) -> float | None:
        known = self.ranges.get(((variable.name,), ()))
        return known.low if known and known.low == known.high else None

    def _test(self, condition: Expression) -> _Test | None:
        variables, node = self.liveness.variables, written(condition)
        footprint = variables.footprint(node)
        if not footprint.is_pure or isinstance(node.type.plain, types.Vector):
            return None
        left, right, orders = node, None, _LESS | _GREATER
        if isinstance(node, nodes.Comparison):
            left, right, orders = node.left, node.right, _ORDERS[node.operator]
        value, bound = self.value(left), self.value(right) if right else 0
        if value is not None and bound is not None:
            return _Test(((), ()), orders, bound, _Range(value, value))
        spelling = variables.source.spelling
        if right and (value is not None or (bound is None and spelling(right) < spelling(left))):
            left, right, bound = right, left, value
            orders = (
                orders & _EQUAL | _GREATER * bool(orders & _LESS) | _LESS * bool(orders & _GREATER)
            )
        subject = spelling(left), spelling(right) if right and bound is None else ()
        is_unsigned = bound is not None and written(left).type.plain.is_unsigned
        unknown = _Range(
            0 if is_unsigned else -math.inf, reads=self.liveness.aliases(footprint.reads)
        )
        return _Test(subject, orders, bound or 0, self.ranges.get(subject, unknown))
