"""Notes how a kernel uses its integer parameters, in one pass that ignores the flow of control.

Nothing here needs to be right: it only suggests launches, which must then be proved.
"""

from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum, auto
from typing import NamedTuple

from progsmith.contracts.prover.effects import Program
from progsmith.contracts.prover.geometry import Geometry, WorkItem
from progsmith.contracts.prover.inequalities import Solver
from progsmith.contracts.prover.polynomials import ONE, ZERO, Atom, Polynomial
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, Node, Operator, UnaryOperator
from progsmith.syntax.traversal import children
from progsmith.syntax.types import Symbol

_DATUM, _DIVISOR, _FEW_TRIPS = Polynomial.of(16), Polynomial.of(8), 4
_MOST_TERMS, _MOST_CALLS = 24, 16
_JUMPS = (nodes.Return, nodes.Break, nodes.Continue)
_RISING, _FALLING = (Operator.LESS, Operator.LESS_EQUAL), (Operator.GREATER, Operator.GREATER_EQUAL)

Sketch = Polynomial | list["Sketch"]
"""An integer, the offset of a pointer, or the lanes of a vector. A float is taken as zero."""


class Role(IntEnum):
    """Of the roles that a parameter has, the first in this list decides its value."""

    GUARD = auto()
    STORE_STRIDE = auto()
    LOOP_BOUND = auto()
    FLAG = auto()
    DIVIDEND = auto()
    DIVISOR = auto()
    LOAD_STRIDE = auto()
    GUARD_FACTOR = auto()


class Use(NamedTuple):
    """The parameter, times the factor, should just cover the range of `covered`."""

    role: Role
    factor: Polynomial
    covered: Polynomial


class Uses:
    def __init__(
        self, program: Program, kernel: nodes.FunctionDeclaration, geometry: Geometry
    ) -> None:
        self._program, self._solver, self._calls = program, Solver(1, 1), 0
        work_item = WorkItem(self._solver, geometry, program.knows_groups)
        self._queries = work_item.queries
        self.ranges = {atom: (atom.highs[0] + 1, ONE) for atom in work_item.ids}
        """What varies in a launch takes about as many values as the first over the second."""
        self.trips = self._solver.atom(None)
        """Stands for the trips that a loop should make."""
        self.depth = self._depth = 0
        """That of the deepest loop."""
        self.of: defaultdict[Atom, list[Use]] = defaultdict(list)
        self.parameters: dict[Symbol, Atom] = {}
        self._values: dict[Symbol, Sketch] = {}
        for each in kernel.parameters:
            if isinstance(each.symbol.type.scalar, types.Integer | types.Record):
                self.parameters[each.symbol] = atom = self._solver.atom(None)
                self._values[each.symbol] = Polynomial.of(atom)
        self._unknown = set(self.parameters.values())
        self._result: Sketch = ZERO
        for declaration in program.declarations:
            if declaration is kernel or isinstance(declaration, nodes.Declaration):
                self._visit(declaration)

    def _visit(self, node: Node | None) -> Sketch:
        match node:
            case None:
                pass
            case nodes.Reference(symbol):
                return self._values.get(symbol, ZERO)
            case nodes.Literal(value):
                return Polynomial.of(value) if isinstance(value, int) else ZERO
            case nodes.Cast(operand) | nodes.Macro(_, operand) | nodes.CompoundLiteral(operand):
                return self._visit(operand)
            case nodes.Arithmetic(op, left, right):
                return self._calculate(op, self._visit(left), self._visit(right), node)
            case nodes.Declarator(symbol, Expression() as initialiser):
                self._values[symbol] = self._visit(initialiser)
            case nodes.Subscript() | nodes.Unary(UnaryOperator.DEREFERENCE):
                self._index(self._address(node), Role.LOAD_STRIDE)
                return self._varying(_DATUM) if _is_whole(node) else ZERO
            case nodes.Unary(op, operand):
                is_address, sign = op is UnaryOperator.ADDRESS, op is UnaryOperator.NEGATE
                return (
                    self._address(operand) if is_address else self._number(operand) * (-1) ** sign
                )
            case nodes.Assignment(target, value, op):
                return self._assign(target, op, self._visit(value))
            case nodes.Increment(target, step):
                return self._assign(target, Operator.ADD, Polynomial.of(step))
            case nodes.Call(nodes.Reference(callee), arguments):
                return self._call(callee, [self._visit(each) for each in arguments])
            case nodes.InitialiserList(elements):
                return [self._visit(each) for each in elements]
            case nodes.MemberAccess(base):
                return self._visit(base)
            case nodes.Swizzle(base, accessor):
                whole, lane = (
                    self._visit(base),
                    max("xyzw".find(accessor), "0123".find(accessor[1:])),
                )
                return whole[lane % len(whole)] if isinstance(whole, list) and whole else whole
            case nodes.If(test, then, otherwise) | nodes.Conditional(test, then, otherwise):
                for margin in self._margins(test, is_wanted=not _leaves(then)):
                    self._guard(margin)
                return max(self._visit(then), self._visit(otherwise), key=lambda v: v != ZERO)
            case nodes.For(start, test, step, body):
                self._visit(start)
                self._loop(test, step, body)
            case nodes.While(test, body) | nodes.DoWhile(body, test):
                self._loop(test, None, body)
            case nodes.Return(value):
                self._result = self._visit(value)
            case _:
                for child in children(node):
                    self._visit(child)
        return ZERO

    def _number(self, node: Node) -> Polynomial:
        return _first(self._visit(node))

    def _varying(self, extent: Polynomial, step: Polynomial = ONE) -> Polynomial:
        self.ranges[atom := self._solver.atom(None)] = extent, step
        return Polynomial.of(atom)

    def _varies(self, value: Polynomial) -> bool:
        return any(atom in self.ranges for atom in value.atoms)

    def _parts(self, value: Polynomial) -> Iterator[tuple[Atom, Polynomial, Polynomial]]:
        """Yield each parameter in a polynomial, with its factor and the rest."""
        for atom in value.atoms:
            if atom in self._unknown:
                yield atom, *value.split(atom)

    def _calculate(self, op: Operator, left: Sketch, right: Sketch, node: Expression) -> Sketch:
        if isinstance(node.type.scalar, types.Floating):
            return ZERO
        a, b = _first(left), _first(right)
        if op in (Operator.SHIFT_LEFT, Operator.SHIFT_RIGHT):
            op = Operator.MULTIPLY if op is Operator.SHIFT_LEFT else Operator.DIVIDE
            b = Polynomial.of(2 ** ((b.constant or 0) % 32))
        if op in (Operator.DIVIDE, Operator.REMAINDER):
            return self._divide(a, b, is_remainder=op is Operator.REMAINDER)
        if op is Operator.BIT_AND:
            return self._varying(b + 1)
        result = a * b if op is Operator.MULTIPLY else a - b if op is Operator.SUBTRACT else a + b
        return result if _is_small(result) else a

    def _divide(self, a: Polynomial, b: Polynomial, is_remainder: bool) -> Polynomial:
        for atom, _, _ in self._parts(b):
            self.of[atom].append(Use(Role.DIVISOR, ONE, _DIVISOR))
        if is_remainder or self._varies(a):
            return self._varying(b) if is_remainder else self._varying(a, b)
        if not self._unknown.intersection(a.atoms):
            return a.divided(b)[0] if b.constant else a
        self._unknown.add(quotient := self._solver.atom(None))  # It gets roles of its own.
        for atom, factor, _ in self._parts(a):
            self.of[atom].append(Use(Role.DIVIDEND, factor, b * quotient))
        return Polynomial.of(quotient)

    def _address(self, place: Expression) -> Polynomial:
        match place:
            case nodes.Subscript(base, index):
                return self._number(base) + self._number(index)
            case nodes.Unary(UnaryOperator.DEREFERENCE, pointer):
                return self._number(pointer)
            case nodes.MemberAccess(base) | nodes.Swizzle(base):
                return self._address(base)
        return ZERO

    def _assign(self, target: Expression, op: Operator | None, value: Sketch) -> Sketch:
        if not isinstance(target, nodes.Reference):
            self._index(self._address(target), Role.STORE_STRIDE)
            return value
        if op:
            value = self._calculate(op, self._visit(target), value, target)
        self._values[target.symbol] = value
        return value

    def _index(self, offset: Polynomial, role: Role) -> None:
        for atom, factor, rest in self._parts(offset):
            if strides := [m for m in factor.terms if any(each in self.ranges for each in m)]:
                least = min(strides, key=lambda m: (len(m), abs(factor.terms[m])))
                others = tuple(each for each in least if each not in self.ranges)
                if rest.terms:
                    stride = Polynomial({others: abs(factor.terms[least])})
                    self.of[atom].append(Use(role, stride, rest + 1))

    def _call(self, callee: Symbol, values: list[Sketch]) -> Sketch:
        if (function := self._program.functions.get(callee)) and self._calls < _MOST_CALLS:
            self._calls += 1
            self._values |= {p.symbol: v for p, v in zip(function.parameters, values, strict=False)}
            self._visit(function.body)
            return self._result
        match name := callee.name, [_first(each) for each in values]:
            case _, [axis] if name in self._queries:
                return self._queries[name][(axis.constant or 0) % 3]
            case "mul24" | "mad24", [a, b, *more]:
                return result if _is_small(result := sum(more, a * b)) else a
            case ("min", [a, high]) | ("clamp", [a, _, high]):
                a, high = (a, high) if self._varies(a) else (high, a)
                self._guard(high - a)
                return a
            case _, [*stored, index, pointer] if name.startswith(("vload", "vstore")):
                lanes = int("0" + "".join(filter(str.isdigit, name)))
                self._index(
                    pointer + index * lanes, Role.STORE_STRIDE if stored else Role.LOAD_STRIDE
                )
                return ZERO
        return values[0] if values else ZERO

    def _margins(self, test: Expression, is_wanted: bool) -> list[Polynomial]:
        """Give what should not be negative, for a test to come out as wanted."""
        match test := nodes.written(test):
            case nodes.Unary(UnaryOperator.NOT, operand):
                return self._margins(operand, not is_wanted)
            case nodes.Logical(_, left, right):
                return self._margins(left, is_wanted) + self._margins(right, is_wanted)
            case nodes.Comparison(op, left, right):
                margin = self._number(right) - self._number(left)
                if op in _RISING + _FALLING:
                    return [margin if (op in _RISING) == is_wanted else -margin]
                if (op is Operator.EQUAL) == is_wanted and not self._varies(margin):
                    self._flag(margin)
                return [margin, -margin]
        if not is_wanted:
            self._flag(self._number(test))
        return [self._number(test)]

    def _flag(self, zero: Polynomial) -> None:
        for atom, factor, rest in self._parts(zero):
            if factor.constant in (1, -1):
                self.of[atom].append(Use(Role.FLAG, ONE, -rest * factor))

    def _guard(self, margin: Polynomial) -> None:
        for atom, factor, rest in self._parts(margin):
            below = Polynomial({m: -c for m, c in rest.terms.items() if c < 0 and m})
            if min(factor.terms.values()) < 0 or self._varies(factor):
                continue
            if self._varies(below):
                self.of[atom].append(
                    Use(Role.GUARD if factor.constant else Role.GUARD_FACTOR, factor, below)
                )
            elif (short := -rest + 1).terms and min(short.terms.values()) > 0 and short != ONE:
                self.of[atom].append(Use(Role.GUARD_FACTOR, factor, short))

    def _loop(self, test: Expression | None, step: Expression | None, body: Node) -> None:
        gaps, before = self._margins(test, True) if test else [], self._values.copy()
        self._visit(step)
        paces = [
            a - b for a, b in zip(gaps, self._margins(test, True) if test else [], strict=True)
        ]
        after, self._values = self._values, before
        gap, pace = next(((g, p) for g, p in zip(gaps, paces, strict=True) if p.terms), (ZERO, ONE))
        for each in gaps:
            if each is not gap and self._varies(each):
                self._guard(each)
                continue
            pace = pace if pace.latest not in self.ranges else ONE
            covered = pace * (_FEW_TRIPS if self._varies(each) else self.trips)
            for atom, factor, _ in self._parts(each):
                if min(factor.terms.values()) > 0 and not self._varies(factor):
                    self.of[atom].append(Use(Role.LOOP_BOUND, factor, covered))
        counter = self._varying(gap, pace)
        for variable, value in after.items():
            if (old := before.get(variable, value)) is not value:
                before[variable] = _first(old) + (_first(value) - _first(old)) * counter
        self._depth += 1
        self.depth = max(self.depth, self._depth)
        self._visit(body)
        self._depth -= 1


def _first(value: Sketch) -> Polynomial:
    while isinstance(value, list):
        value = value[0] if value else ZERO
    return value


def _is_small(value: Polynomial) -> bool:
    """Repeated squaring would otherwise take exponential time."""
    terms = value.terms.items()
    return len(terms) <= _MOST_TERMS and all(len(m) < 16 and abs(c) < 2**64 for m, c in terms)


def _is_whole(node: Expression) -> bool:
    return isinstance(node.type.scalar, types.Integer)


def _leaves(statement: Node) -> bool:
    if isinstance(statement, nodes.Compound):
        return bool(statement.statements) and _leaves(statement.statements[-1])
    return isinstance(statement, _JUMPS)
