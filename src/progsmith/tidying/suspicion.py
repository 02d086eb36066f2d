"""Finds code that a reviewer would stop at, and that cannot simply be deleted.

Each kind is rare in people's programs. What clang already warns of is left to clang.
"""

from collections.abc import Iterator

from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, Node, Operator, Statement, UnaryOperator, written
from progsmith.syntax.traversal import children
from progsmith.tidying.facts import Facts
from progsmith.tidying.footprints import MEMORY
from progsmith.tidying.liveness import Liveness
from progsmith.tidying.results import Flaw
from progsmith.tidying.statements import (
    Loop,
    can_complete,
    can_repeat,
    is_left_early,
    operands,
    substatements,
)

WARNINGS = tuple(
    f"-W{name}"
    for name in """bool-operation constant-conversion constant-logical-operand int-in-bool-context
    literal-conversion logical-not-parentheses pointer-bool-conversion shift-count-negative
    tautological-bitwise-compare tautological-compare tautological-constant-compare
    tautological-constant-out-of-range-compare tautological-overlap-compare
    tautological-pointer-compare unsequenced unused-comparison unused-value""".split()
)
_IDEMPOTENT = {Operator.AND, Operator.OR, Operator.BIT_AND, Operator.BIT_OR, Operator.BIT_XOR}
_SUMS = {Operator.ADD, Operator.SUBTRACT}
_MAY_REPEAT = {Operator.MULTIPLY, Operator.COMMA, None}
# The arguments of these functions are pointless if the first two are the same.
_OF_DISTINCT_VALUES = frozenset(
    """min max fmin fmax fminf fmaxf clamp mix select fdim fmod fmodf atan2 distance cross abs_diff
    step native_divide strcmp strncmp strcpy strncpy memcmp memcpy memmove""".split()
)


def suspicious_code(liveness: Liveness) -> list[Flaw]:
    reader = _Reader(liveness)
    reader.statement(liveness.variables.body, Facts(liveness))
    return [*reader.flaws, *_idle_variables(liveness)]


def _idle_variables(liveness: Liveness) -> Iterator[Flaw]:
    variables, total = liveness.variables, liveness.total
    for declarator in variables.declarators:
        symbol, start = declarator.symbol, declarator.span.start
        bits = variables.footprints.buffers.get(symbol) or variables.bits(declarator)
        if declarator not in liveness.needed or bits & total.escapes:
            continue
        is_given = (
            declarator in variables.function.parameters and not bits & variables.in_local_memory
        )
        if not bits & total.reads:
            yield Flaw("unused", start, f"'{symbol.name}' is never read")
        elif not (bits & total.reads & total.writes or is_given):
            source = variables.source
            places = (source.offsets[at] for at in source.places_of(symbol.name) if source.kept[at])
            first = next((place for place in places if place >= declarator.span.end), start)
            yield Flaw("suspicious", first, f"'{symbol.name}' is read but never written")


class _Reader:
    """Goes forwards through what is needed of a function, with the facts that hold there."""

    def __init__(self, liveness: Liveness) -> None:
        self._liveness, self._variables = liveness, liveness.variables
        self._spelling = liveness.variables.source.spelling
        self._written: dict[Node, int] = {}
        self.flaws: list[Flaw] = []

    def statement(self, node: Statement | None, facts: Facts) -> Facts:
        """Give the facts that hold after a statement."""
        if node is None or node not in self._liveness.needed:
            return facts
        match node:
            case Expression():
                for operand in operands(node):
                    facts = self._full_expression(operand, facts)
            case nodes.Declaration(_, declarators):
                for each in declarators:
                    facts = self._declarator(each, facts)
            case nodes.If():
                return self._if(node, facts)
            case nodes.For() | nodes.While() | nodes.DoWhile():
                return self._loop(node, facts)
            case nodes.Switch(selector, body):
                if facts.value(selector) is not None:
                    self._note(selector, "the condition is already decided")
                facts = self._full_expression(selector, facts).after_writing(self._writes(body))
                self.statement(body, facts)
            case nodes.Case(body=body) | nodes.Label(body=body):
                return self.statement(body, Facts(self._liveness))
            case nodes.Return(value) if value:
                self._full_expression(value, facts)
            case _:
                for inner in substatements(node):
                    facts = self.statement(inner, facts)
        return facts

    def _note(self, node: Node, message: str) -> None:
        self.flaws.append(Flaw("suspicious", node.span.start, message))

    def _writes(self, node: Node) -> int:
        if node not in self._liveness.needed:
            return 0
        if isinstance(node, Expression):
            footprint = self._variables.footprint(node)
            return footprint.writes | MEMORY * footprint.acts
        if node not in self._written:
            own = self._variables.bits(node) if isinstance(node, nodes.Declarator) else 0
            for child in children(node):
                own |= self._writes(child)
            self._written[node] = own
        return self._written[node]

    def _declarator(self, declarator: nodes.Declarator, facts: Facts) -> Facts:
        value = declarator.initialiser
        facts = facts.after_writing(self._variables.bits(declarator))
        if value is None or value not in self._liveness.needed:
            return facts
        constant, facts = facts.value(value), self._full_expression(value, facts)
        return facts if constant is None else facts.knowing(declarator.symbol, constant, constant)

    def _full_expression(self, node: Expression, facts: Facts) -> Facts:
        if node not in self._liveness.needed:
            return facts
        after = facts.after_writing(self._writes(node))
        match node:
            case nodes.Assignment(target, value, operator):
                is_plain = self._variables.footprint(value).is_pure
                self._expression(node, facts if is_plain else after)
                constant = facts.value(value) if is_plain and not operator else None
                if constant is not None and isinstance(target, nodes.Reference):
                    return after.knowing(target.symbol, constant, constant)
            case _:
                self._expression(node, after)
        return after

    def _if(self, node: nodes.If, facts: Facts) -> Facts:
        facts = facts.after_writing(self._writes(node.condition))
        self._condition(node.condition, facts)
        then = self.statement(node.then, facts.assuming(node.condition, True))
        otherwise = self.statement(node.otherwise, facts.assuming(node.condition, False))
        if node.otherwise and self._kept(node.then) == self._kept(node.otherwise):
            self._note(node.otherwise, "both branches are the same")
        if not can_complete(node.then):
            return otherwise
        if node.otherwise and not can_complete(node.otherwise):
            return then
        return facts.after_writing(self._writes(node))

    def _kept(self, node: Statement) -> list[str]:
        extent = self._variables.source.statement_extent(node)
        kept = self._variables.source.kept[extent.start : extent.stop]
        return [lexeme for lexeme in kept if lexeme not in ("", "{", "}")]

    def _loop(self, loop: Loop, facts: Facts) -> Facts:
        step, condition = None, loop.condition
        if isinstance(loop, nodes.For):
            facts, step = self.statement(loop.start, facts), loop.step
        writes = 0
        for part in filter(None, (condition, step, loop.body)):
            writes |= self._writes(part)
        inside = outside = facts.after_writing(writes)
        if condition and Facts(self._liveness).value(condition) is None:
            self._loop_test(loop, condition, facts, writes)
            self._condition(condition, outside)
            if not isinstance(loop, nodes.DoWhile):
                inside = outside.assuming(condition, True)
        elif not is_left_early(loop) and not (condition and not facts.value(condition)):
            self._note(loop, "the loop never ends")
        elif condition and not facts.value(condition) and not isinstance(loop, nodes.DoWhile):
            self._note(loop, "the loop never runs")
        if not can_repeat(loop):
            self._note(loop, "the loop never repeats")
        self.statement(loop.body, inside)
        self.statement(step, outside)
        return outside

    def _loop_test(self, loop: Loop, condition: Expression, before: Facts, writes: int) -> None:
        footprint = self._variables.footprint(condition)
        aliases = self._liveness.aliases
        if footprint.is_pure and not aliases(footprint.reads) & aliases(writes):
            self._note(loop, "the loop's test cannot change")
        elif not isinstance(loop, nodes.DoWhile) and before.decide(condition) is False:
            self._note(loop, "the loop never runs")

    def _condition(self, node: Expression, facts: Facts) -> None:
        inner = written(node)
        is_compound = isinstance(inner, nodes.Logical | nodes.Comparison) or _is_negation(inner)
        if isinstance(inner.type.plain, types.Floating):
            self._note(node, "a float serves as a condition")
        elif not is_compound and facts.decide(node) is not None:
            self._note(node, "the condition is already decided")
        self._expression(node, facts)

    def _expression(self, node: Expression, facts: Facts) -> None:
        if isinstance(node, nodes.Reference | nodes.Literal):
            return
        if self._repeats_operand(node):
            self._note(node, "an operand is repeated")
            return
        match node:
            case nodes.Logical(operator, left, right):
                self._condition(left, facts)
                self._condition(right, facts.assuming(left, operator is Operator.AND))
            case nodes.Conditional(condition, then, otherwise):
                self._condition(condition, facts)
                self._expression(then, facts.assuming(condition, True))
                self._expression(otherwise, facts.assuming(condition, False))
            case nodes.Unary(UnaryOperator.NOT, operand):
                self._condition(operand, facts)
            case nodes.Comparison() if facts.decide(node) is not None:
                self._note(node, "the condition is already decided")
            case nodes.Cast(operand) if _is_float_to_bool(node):
                self._note(operand, "a float serves as a condition")
            case _:
                parts = node.arguments or () if isinstance(node, nodes.Macro) else children(node)
                for part in parts:
                    if isinstance(part, Expression):
                        self._expression(part, facts)

    def _repeats_operand(self, node: Expression) -> bool:
        match node:
            case nodes.Binary(operator, left, right) if operator not in _MAY_REPEAT:
                return any(self._are_same(term, right) for term in _rivals(operator, left))
            case nodes.Assignment(left, right, operator) if operator not in _MAY_REPEAT:
                return operator is not Operator.ADD and self._are_same(left, right)
            case nodes.Conditional(_, left, right):
                return self._are_same(left, right)
            case nodes.Call(nodes.Reference(symbol), (left, right, *rest)):
                return symbol.name in _OF_DISTINCT_VALUES and (
                    self._are_same(left, right)
                    or (symbol.name == "clamp" and self._are_same(right, rest[0]))
                )
        return False

    def _are_same(self, one: Expression, other: Expression) -> bool:
        one, other = written(one), written(other)
        if type(one) is not type(other) or self._spelling(one) != self._spelling(other):
            return False
        return self._variables.footprint(one).is_pure


def _rivals(operator: Operator, left: Expression) -> Iterator[Expression]:
    """Yield the operands on the left that an equal one on the right repeats or cancels."""
    yield left
    is_sum = operator in _SUMS
    while isinstance(left := written(left), nodes.Binary):
        if not (
            left.operator in _SUMS
            if is_sum
            else left.operator is operator and operator in _IDEMPOTENT
        ):
            break
        if not is_sum or left.operator is not operator:
            yield left.right
        left = left.left
    if operator is not Operator.ADD:
        yield left


def _is_negation(node: Expression) -> bool:
    return isinstance(node, nodes.Unary) and node.operator is UnaryOperator.NOT


def _is_float_to_bool(cast: nodes.Cast) -> bool:
    is_float = isinstance(cast.operand.type.plain, types.Floating)
    return is_float and cast.is_implicit and isinstance(cast.type.plain, types.Bool)
