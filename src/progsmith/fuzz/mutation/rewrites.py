"""Rewrites expressions and statements, so that they do the same under the values that were seen."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

from progsmith.contracts.c.faults import Fault
from progsmith.contracts.c.numbers import promoted
from progsmith.fuzz.mutation.known import (
    OPERATORS,
    Known,
    KnownValues,
    holds,
    literal,
    operate,
    random_value,
    some_of,
)
from progsmith.syntax import nodes
from progsmith.syntax.effects import is_pure, unchanged_parameters
from progsmith.syntax.nodes import Compound, Expression, Node, Operator, Statement, TranslationUnit
from progsmith.syntax.traversal import rewrite_pairs, walk
from progsmith.syntax.types import INT, Floating, Type, Variable
from progsmith.tidying import statements
from progsmith.tidying.statements import Loop

Values = Mapping[Node, Sequence[Any]]
"""Each value that a parameter is given, or that an expression takes which may be rewritten."""

_RARELY_EVALUATED = 4
_IDENTITIES = {"+": 0, "-": 0, "*": 1, "/": 1, "|": 0, "^": 0, "<<": 0, ">>": 0}


class Mutator:
    """`fillers` are statements that may go anywhere, at the risk of the program's proof."""

    def __init__(
        self, known: KnownValues, fillers: Sequence[Statement] = (), *, has_goto: bool = False
    ) -> None:
        self._random, self._known, self._fillers = known.random, known, fillers
        self._of_expressions = some_of(self._random, _OF_EXPRESSIONS)
        self._of_statements = some_of(
            self._random, [*_OF_STATEMENTS, *[Mutator._with_a_jump] * has_goto]
        )
        self._numbers = count(1)

    def mutate(
        self,
        tree: TranslationUnit,
        values: Values,
        rewrites: int,
        costly: Sequence[Known] = (),
    ) -> TranslationUnit:
        """The `costly` are further leaves, which are kept out of loops."""
        scopes: dict[Node, KnownValues] = {}
        sites: list[Node] = []
        whole: set[Node] = set()  # the sites that are statements
        for function in tree.declarations:
            if isinstance(function, nodes.FunctionDeclaration) and function.body:
                known = self._known.with_leaves(_constant_parameters(function, values))
                own = list(_rewritable_statements(function.body))
                whole.update(own)
                inner = [n for n in walk(function.body) if n in values and n not in whole]
                sites += [*own, *inner]
                scopes |= dict.fromkeys([*own, *inner], known)
        chosen = set(self._random.sample(sites, min(rewrites, len(sites))))

        def rule(old: Node, new: Any) -> Node:
            if old not in chosen:
                return new
            if old in whole:
                return self._random.choice(self._of_statements)(self, new, scopes[old])
            assert isinstance(old, Expression)
            seen = values[old]
            known = scopes[old].with_leaves(costly if len(seen) <= _RARELY_EVALUATED else ())
            return self._random.choice(self._of_expressions)(self, new, seen, known)

        return rewrite_pairs(tree, rule)

    # Expressions keep their value and their promoted type.

    def _through_a_type(self, node: Expression, seen: Sequence[Any], known: KnownValues) -> Node:
        fitting = [of for of in known.types if holds(of, seen)] or [node.type.plain]
        return _as(nodes.Cast(node, type=self._random.choice(fitting)), node.type.plain)

    def _with_an_identity(self, node: Expression, seen: Sequence[Any], known: KnownValues) -> Node:
        of = promoted(node.type.plain)
        signs = [sign for sign in _IDENTITIES if min(seen) >= 0 or sign not in ("<<", ">>")]
        sign = self._random.choice("-*/" if isinstance(of, Floating) else signs)
        other = known.equal_to(_IDENTITIES[sign], INT)
        return nodes.Arithmetic(Operator(sign), node, other.node, type=of)

    def _as_a_choice(self, node: Expression, seen: Sequence[Any], known: KnownValues) -> Node:
        of, is_first = promoted(node.type.plain), self._random.random() < 0.5
        other = known.equal_to(random_value(self._random, of), of).node
        then, otherwise = (node, other) if is_first else (other, node)
        return nodes.Conditional(known.truth(is_first), then, otherwise, type=of)

    def _after_a_comma(self, node: Expression, seen: Sequence[Any], known: KnownValues) -> Node:
        return nodes.Comma(Operator.COMMA, known.any().node, node, type=node.type)

    def _as_a_logical(self, node: Expression, seen: Sequence[Any], known: KnownValues) -> Node:
        if not (node.type.plain == INT and set(seen) <= {0, 1}):
            return self._from_other_values(node, seen, known)
        operator = self._random.choice((Operator.AND, Operator.OR))
        left, right = self._random.sample([node, known.truth(operator is Operator.AND)], 2)
        return nodes.Logical(operator, left, right, type=INT)

    def _from_other_values(self, node: Expression, seen: Sequence[Any], known: KnownValues) -> Node:
        if not (_is_constant(seen) and is_pure(node)):
            return self._with_an_identity(node, seen, known)
        itself = Known(node, seen[0])
        return known.with_leaves([itself] * 2).equal_to(seen[0], promoted(itself.type)).node

    # Statements still run exactly once.

    def _dead(self, node: Statement) -> Statement:
        copy = Compound() if statements.can_be_entered(node) else node  # A label must be unique.
        return self._random.choice([copy, *self._fillers])

    def _under_an_if(self, node: Statement, known: KnownValues) -> Statement:
        if self._random.random() < 0.5:
            return nodes.If(known.truth(False), self._dead(node), node)
        return nodes.If(known.truth(True), node)

    def _beside_dead_code(self, node: Statement, known: KnownValues) -> Statement:
        test, dead = known.truth(False), self._dead(node)
        other = nodes.If(test, dead) if _breaks_out(node) else nodes.While(test, dead)
        return Compound(tuple(self._random.sample([node, other], 2)))

    def _beside_a_filler(self, node: Statement, known: KnownValues) -> Statement:
        if not self._fillers:
            return self._under_an_if(node, known)
        filler = self._random.choice(self._fillers)
        if self._random.random() < 0.5:
            filler = self._random.choice(self._of_statements)(self, filler, known)
        return Compound(tuple(self._random.sample([node, filler], 2)))

    def _in_a_loop(self, node: Statement, known: KnownValues) -> Statement:
        if _breaks_out(node):
            return self._under_an_if(node, known)
        if self._random.random() < 0.3:
            return nodes.DoWhile(node, known.truth(False))
        if self._random.random() < 0.3:
            return nodes.While(known.truth(True), Compound((node, nodes.Break())))
        of = self._random.choice([each for each in known.types if holds(each, [2])])
        declaration, counter = self._variable(literal(0, of), of)
        test = nodes.Comparison(Operator.LESS, counter, known.equal_to(1, of).node, type=INT)
        return nodes.For(declaration, test, nodes.Increment(counter, 1, True, type=of), node)

    def _in_a_switch(self, node: Statement, known: KnownValues) -> Statement:
        if _breaks_out(node):
            return self._under_an_if(node, known)
        selector = known.integer()
        of, taken = promoted(selector.type), selector.value
        near = [taken + step for step in range(-3, 4) if holds(of, [taken + step])]
        labels = sorted({*some_of(self._random, near), random_value(self._random, of)} - {taken})
        arms: list[tuple[Any, Statement]] = [(label, nodes.Break()) for label in labels[1:]]
        arms += [(label, self._dead(node)) for label in labels[:1]]
        arms.append((self._random.choice((taken, taken, None)), node))
        self._random.shuffle(arms)
        body: list[Statement] = []
        for label, statement in arms:
            text = None if label is None else literal(label, of).node
            body += [nodes.Case(text, label, statement), *[nodes.Break()] * (statement is node)]
        return nodes.Switch(selector.node, Compound(tuple(body)))

    def _after_updates(self, node: Statement, known: KnownValues) -> Statement:
        """Guard it by the value that a new variable has after some compound assignments."""
        of = self._random.choice(known.types)
        first = known.equal_to(random_value(self._random, of), of)
        declaration, variable = self._variable(first, of)
        now, updates = Known(variable, first.value), []
        for operator in self._random.choices(OPERATORS, k=4):
            with suppress(Fault):
                operand = known.any()
                now = Known(variable, operate(operator, now, operand).value_as(of))
                updates.append(nodes.Assignment(variable, operand.node, operator, type=of))
        test = operate(Operator.EQUAL, now, literal(now.value, promoted(of)))
        return Compound((declaration, *updates, nodes.If(test.node, node)))

    def _with_a_jump(self, node: Statement, known: KnownValues) -> Statement:
        """Add a `goto` that is never taken. One that enters a loop makes that irreducible."""
        if any(isinstance(part, nodes.Declarator) and part.lengths for part in walk(node)):
            return node
        name, whole = f"label{next(self._numbers)}", Compound((node,))
        jump, label = nodes.If(known.truth(False), nodes.Goto(name)), nodes.Label(name, Compound())
        inner, outer = self._random.sample([jump, label], 2)
        # What has a dead copy would be marked twice.
        counts = Counter(_rewritable_statements(whole))
        site = self._random.choice([each for each in counts if counts[each] == 1] or [node])
        marked = rewrite_pairs(whole, lambda old, new: (inner, new) if old is site else new)
        return Compound(tuple(self._random.sample([marked, outer], 2)))

    def _variable(self, first: Known, of: Type) -> tuple[nodes.Declaration, nodes.Reference]:
        symbol = Variable(f"t{next(self._numbers)}", of)
        declaration = nodes.Declaration(None, (nodes.Declarator(symbol, first.node),))
        return declaration, nodes.Reference(symbol, type=of)


_OF_EXPRESSIONS: list[Callable[[Mutator, Expression, Sequence[Any], KnownValues], Node]] = [
    *(Mutator._through_a_type, Mutator._with_an_identity, Mutator._as_a_choice),
    *(Mutator._after_a_comma, Mutator._as_a_logical, Mutator._from_other_values),
]
_OF_STATEMENTS: list[Callable[[Mutator, Statement, KnownValues], Statement]] = [
    *(Mutator._under_an_if, Mutator._beside_dead_code, Mutator._beside_a_filler),
    *(Mutator._in_a_loop, Mutator._in_a_switch, Mutator._after_updates),
]


def _as(node: Expression, of: Type) -> Expression:
    is_alike = promoted(node.type.plain) == promoted(of)
    return node if is_alike else nodes.Cast(node, type=promoted(of))


def _breaks_out(node: Statement) -> bool:
    return statements.holds(node, nodes.Break | nodes.Continue, Loop)


def _rewritable_statements(body: Compound) -> Iterator[Statement]:
    for node in statements.nested(body):
        is_fixed = node is body or isinstance(node, nodes.Declaration | nodes.FunctionDeclaration)
        if not (is_fixed or statements.can_be_entered(node)):
            yield node


def _constant_parameters(function: nodes.FunctionDeclaration, values: Values) -> list[Known]:
    return [
        Known(nodes.Reference(parameter.symbol, type=parameter.symbol.type), values[parameter][0])
        for parameter in unchanged_parameters(function)
        if _is_constant(values.get(parameter, ()))
    ]


def _is_constant(seen: Sequence[Any]) -> bool:
    return len(set(map(repr, seen))) == 1  # 0.0 equals -0.0
