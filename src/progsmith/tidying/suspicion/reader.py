"""Goes forwards through what is needed of a function, with the facts that hold at each point."""

from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, Node, Operator, Statement, UnaryOperator, written
from progsmith.syntax.traversal import children
from progsmith.tidying.constants import folded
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
from progsmith.tidying.suspicion.facts import Facts
from progsmith.tidying.suspicion.repeats import repeats_operand

_DECIDED = "the condition is already decided"
_DIRECTIONS = {
    Operator.LESS: 1,
    Operator.LESS_EQUAL: 1,
    Operator.GREATER: -1,
    Operator.GREATER_EQUAL: -1,
}
_STEPS = {Operator.ADD: 1, Operator.SUBTRACT: -1}


class Reader:
    def __init__(self, liveness: Liveness) -> None:
        self._liveness, self._variables = liveness, liveness.variables
        self._written: dict[Node, int] = {}
        self.flaws: list[Flaw] = []
        self.evaluated: list[Expression] = []
        """The full expressions, in the order in which control first comes to them."""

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
                    self._note(selector, _DECIDED)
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
        if constant is not None:
            return facts.knowing(declarator.symbol, constant)
        if self._variables.bits(declarator) & self._liveness.total.writes:
            return facts
        if facts.is_held(value):
            self._note(declarator, "another variable already holds the value")
        return facts.holding(declarator)

    def _full_expression(self, node: Expression, facts: Facts) -> Facts:
        if node not in self._liveness.needed:
            return facts
        self.evaluated.append(node)
        after = facts.after_writing(self._writes(node))
        match node:
            case nodes.Assignment(target, value, operator):
                is_plain = self._variables.footprint(value).is_pure
                self._expression(node, facts if is_plain else after)
                constant = facts.value(value) if is_plain and not operator else None
                if constant is not None and isinstance(target, nodes.Reference):
                    return after.knowing(target.symbol, constant)
            case _:
                self._expression(node, after)
        return after

    def _if(self, node: nodes.If, facts: Facts) -> Facts:
        facts = facts.after_writing(self._writes(node.condition))
        self.evaluated.append(node.condition)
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
        step, condition, tests_first = None, loop.condition, not isinstance(loop, nodes.DoWhile)
        if isinstance(loop, nodes.For):
            facts, step = self.statement(loop.start, facts), loop.step
        writes = 0
        for part in filter(None, (condition, step, loop.body)):
            writes |= self._writes(part)
        inside = outside = facts.after_writing(writes)
        if condition and folded(condition) is None:
            self._loop_test(loop, condition, facts, writes)
            if _counts_away(condition, step):
                self._note(loop, "the loop counts away from its end")
            self._condition(condition, outside)
        elif not condition or folded(condition):
            if not is_left_early(loop):
                self._note(loop, "the loop never ends")
        elif tests_first:
            self._note(loop, "the loop never runs")
        else:  # `do ... while (0)` is only a block.
            self.statement(loop.body, facts)
            return outside
        if not can_repeat(loop):
            self._note(loop, "the loop never repeats")
        if condition and tests_first:
            self.evaluated.append(condition)
            inside = outside.assuming(condition, True)
        self.statement(loop.body, inside)
        self.statement(step, outside)
        if condition and not tests_first:
            self.evaluated.append(condition)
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
            self._note(node, _DECIDED)
        self._expression(node, facts)

    def _expression(self, node: Expression, facts: Facts) -> None:
        if isinstance(node, nodes.Reference | nodes.Literal):
            return
        if repeats_operand(node, self._variables):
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
                self._note(node, _DECIDED)
            case nodes.Cast(operand) if _is_float_to_bool(node):
                self._note(operand, "a float serves as a condition")
            case _:
                parts = node.arguments or () if isinstance(node, nodes.Macro) else children(node)
                for part in parts:
                    if isinstance(part, Expression):
                        self._expression(part, facts)


def _counts_away(condition: Expression, step: Expression | None) -> bool:
    """Tell whether a signed counter moves away from its bound, as in `i < n; i--`."""
    by: float
    match step:
        case nodes.Increment(nodes.Reference(counter), by):
            pass
        case nodes.Assignment(nodes.Reference(counter), value, operator) if operator in _STEPS:
            by = _STEPS[operator] * (folded(value) or 0)
        case _:
            return False
    match written(condition):
        case nodes.Comparison(operator, left, _) if operator in _DIRECTIONS:
            is_counter = (
                isinstance(left := written(left), nodes.Reference) and left.symbol is counter
            )
            is_signed = not counter.type.plain.is_unsigned
            return is_counter and (is_signed or by > 0) and by * _DIRECTIONS[operator] < 0
    return False


def _is_negation(node: Expression) -> bool:
    return isinstance(node, nodes.Unary) and node.operator is UnaryOperator.NOT


def _is_float_to_bool(cast: nodes.Cast) -> bool:
    is_float = isinstance(cast.operand.type.plain, types.Floating)
    return is_float and cast.is_implicit and isinstance(cast.type.plain, types.Bool)
