"""Rewrites a kernel as another person might have written it, with the same meaning.

Only the order of the kernel's parameters, and where a product is fused with a sum, may differ.
No name may be declared twice in a function, which holds for the programs of a corpus.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import count
from random import Random

from effects import Effects, always_evaluated, is_number, mentions

from progsmith.languages.clike.brackets import closing
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Compound, Expression, Node, Operator, Statement, written
from progsmith.syntax.printer import to_source
from progsmith.syntax.traversal import are_equal, rewrite, walk
from progsmith.syntax.types import Qualifier
from progsmith.tidying.footprints import pointee
from progsmith.tidying.source import Source

_OPPOSITES = {
    Operator(one): Operator(other)
    for pair in (("<", ">="), (">", "<="), ("==", "!="), ("&&", "||"))
    for one, other in (pair, pair[::-1])
}
_ACCUMULATING = (Operator.ADD, Operator.SUBTRACT, Operator.MULTIPLY)
_NAMEABLE = (nodes.Arithmetic, nodes.Subscript, nodes.Call, nodes.CompoundLiteral)
_WHOLE_FLOAT = re.compile(r"(\d+)\.0?f")


@dataclass
class Habits:
    """An author's chance of making each change where it can be made.

    The defaults are the shares of authors who have each habit. Those in `_OCCASIONAL` follow it
    only now and then.
    """

    turns_guards: float = 0.4
    adds_const: float = 0.3
    drops_const: float = 0.35
    adds_braces: float = 0.25
    drops_braces: float = 0.3
    turns_increments: float = 0.3
    spells_zeros: float = 0.5
    omits_zeros: float = 0.15
    splits_declarations: float = 0.6
    moves_buffers: float = 0.5
    fuses: float = 0.08
    turns_choices: float = 0.35
    turns_accumulations: float = 0.25
    commutes: float = 0.5
    swaps: float = 0.6
    inlines: float = 0.5
    names: float = 0.6

    @classmethod
    def drawn(cls, random: Random) -> "Habits":
        has = {each.name: random.random() < each.default for each in fields(cls)}
        return cls(**{name: has[name] * _OCCASIONAL.get(name, 1.0) for name in has})


_OCCASIONAL = {"commutes": 0.3, "swaps": 0.2, "inlines": 0.6, "names": 0.35, "turns_choices": 0.7}


class Rewriter:
    def __init__(self, text: str, tree: nodes.TranslationUnit) -> None:
        self._tree = _with_named_samplers(tree)
        self._effects = Effects(self._tree)
        source = Source(text, 0)
        self._bracketed = {
            node.span
            for node in walk(tree)
            if isinstance(node, nodes.Binary | nodes.Conditional) and _is_bracketed(node, source)
        }

    def rewritten(self, random: Random, habits: Habits | None = None) -> str:
        self._random, self._habits, self._numbers = random, habits or Habits.drawn(random), count()
        text = to_source(rewrite(rewrite(self._tree, self._restructure), self._restyle))
        return re.sub(r"\bunsigned (?=char|short|int|long)", "u", text.replace("private ", ""))

    def _does(self, chance: float) -> bool:
        return self._random.random() < chance

    def _restructure(self, node: Node) -> Node:
        habits = self._habits
        match node:
            case nodes.Arithmetic():
                return self._arithmetic(node)
            case nodes.Assignment() if self._does(habits.turns_accumulations):
                return self._accumulation(node)
            case Compound(statements):
                return Compound(tuple(self._block(statements)))
            case nodes.For(body=Compound() as body) if self._does(habits.turns_guards):
                return replace(node, body=_with_guard_turned(body, nodes.Continue()))
            case nodes.FunctionDeclaration(body=Compound() as body) if _is_kernel(node):
                if self._does(habits.turns_guards):
                    return replace(node, body=_with_guard_turned(body, nodes.Return()))
        return node

    def _arithmetic(self, node: nodes.Arithmetic) -> Expression:
        left, right, is_sum = node.left, node.right, node.operator is Operator.ADD
        if not (is_sum or node.operator is Operator.MULTIPLY) or pointee(node.type):
            return node
        is_real = isinstance(node.type.scalar, types.Floating)
        if is_sum and is_real and self._does(self._habits.fuses):
            for product, addend in ((left, right), (right, left)):
                if isinstance(product, nodes.Arithmetic) and product.operator is Operator.MULTIPLY:
                    terms = product.left, product.right, addend
                    if all(written(term).type.plain == node.type.plain for term in terms):
                        fused = nodes.Reference(types.Function("mad", types.VOID), type=types.VOID)
                        return nodes.Call(fused, terms, type=node.type)
        # People write neither `1 + i` nor `c + (a + b)`.
        is_odd = is_sum and isinstance(written(right), nodes.Literal)
        is_chain = isinstance(written(left), nodes.Arithmetic) and (
            not is_sum or written(left).operator is not Operator.MULTIPLY
        )
        if not (is_odd or is_chain) and self._does(self._habits.commutes):
            return replace(node, left=right, right=left) if self._effects.is_pure(node) else node
        return node

    def _accumulation(self, node: nodes.Assignment) -> Expression:
        """Turn `a += b` into `a = a + b`, or back."""
        target, value = node.target, node.value
        if not self._effects.operands(node):
            return node
        if node.operator in _ACCUMULATING and written(value).type.plain == target.type.plain:
            total = nodes.Arithmetic(node.operator, target, value, type=target.type)
            return replace(node, value=total, operator=None)
        is_plain = not node.operator and isinstance(value, nodes.Arithmetic)
        if is_plain and are_equal(value.left, target):
            return replace(node, value=value.right, operator=value.operator)
        return node

    def _block(self, given: Sequence[Statement]) -> list[Statement]:
        """Go backwards, so that all uses of a variable are known when it is declared."""
        habits, rest = self._habits, list[Statement]()
        if self._does(habits.splits_declarations):
            given = [part for statement in given for part in _split(statement)]
        for statement in reversed(given):
            if self._does(habits.inlines) and (inlined := self._inlined(statement, rest)):
                rest = inlined
            elif rest and self._does(habits.swaps) and self._may_follow(statement, rest[0]):
                rest.insert(1, statement)
            elif self._does(habits.names) and (named := self._with_name(statement)):
                rest[:0] = named
            else:
                turns = self._does(habits.turns_choices)
                rest.insert(0, self._choice_turned(statement) if turns else statement)
        return rest

    def _may_follow(self, statement: Statement, later: Statement) -> bool:
        effects = self._effects
        if not (own := effects.sets(statement)) or own in mentions(later):
            return False
        if isinstance(later, nodes.If) and not later.otherwise:  # The value is lost at a return.
            is_guard = are_equal(_unbraced(later.then), nodes.Return())
            return is_guard and effects.is_pure(later.condition)
        other = effects.sets(later)
        return bool(other) and other is not own and other not in mentions(statement)

    def _inlined(self, statement: Statement, rest: list[Statement]) -> list[Statement] | None:
        """Put a variable's value in place of its only use."""
        effects = self._effects
        symbol = effects.sets(statement) if isinstance(statement, nodes.Declaration) else None
        if not symbol or not effects.is_fixed(symbol) or not is_number(symbol.type):
            return None
        value = statement.declarators[0].initialiser
        is_converted = written(value).type.plain != symbol.type.plain
        if is_converted or isinstance(value, nodes.InitialiserList) or not mentions(value):
            return None
        users = [at for at, each in enumerate(rest) for used in mentions(each) if used is symbol]
        if len(users) != 1 or _has_array(rest):  # The tree does not show the names in a length.
            return None
        [at] = users
        if not (effects.is_stable(value) or (at == 0 and effects.operands(rest[0]))):
            return None
        use = nodes.Reference(symbol, type=symbol.type)
        return [*rest[:at], _substituted(rest[at], use, value), *rest[at + 1 :]]

    def _with_name(self, statement: Statement) -> list[Statement] | None:
        """Compute a part of a statement before it, in a new variable."""
        operands = self._effects.operands(statement) or []
        barred = list(operands) if isinstance(statement, nodes.Declaration) else []
        if isinstance(statement, nodes.Assignment):
            target = statement.target
            barred = [node for node in walk(target) if isinstance(node, nodes.Subscript)]
            barred += operands if isinstance(target, nodes.Reference) else []
        parts = [
            part
            for operand in operands
            for part in always_evaluated(operand)
            if isinstance(part, _NAMEABLE) and is_number(part.type) and mentions(part)
            if not any(are_equal(part, written(other)) for other in barred)
        ]
        if not parts:
            return None
        part = self._random.choice(parts)
        of = part.type if isinstance(part.type, types.Typedef) else part.type.plain
        symbol = types.Variable(f"t{next(self._numbers)}", of.plain if of.qualifiers else of)
        return [
            nodes.Declaration(None, (nodes.Declarator(symbol, part),)),
            _substituted(statement, part, nodes.Reference(symbol, type=symbol.type)),
        ]

    def _choice_turned(self, statement: Statement) -> Statement:
        """Turn `a = b ? c : d` into an `if` or back, or else exchange the branches of an `if`."""
        match statement:
            case nodes.Assignment(_, nodes.Conditional(test, then, otherwise)):
                is_scalar = isinstance(test.type.plain, types.Integer)
                are_alike = written(then).type.plain == written(otherwise).type.plain
                if is_scalar and are_alike and self._effects.operands(statement):
                    arms = (replace(statement, value=arm) for arm in (then, otherwise))
                    return nodes.If(test, *arms)
            case nodes.If(test, then, Statement() as otherwise):
                one, other = _unbraced(then), _unbraced(otherwise)
                if isinstance(one, nodes.Assignment) and isinstance(other, nodes.Assignment):
                    values = written(one.value), written(other.value)
                    if (
                        are_equal(one, replace(other, value=one.value))
                        and values[0].type.plain == values[1].type.plain
                        and isinstance(test, nodes.Comparison | nodes.Logical)
                        and all(map(self._effects.is_pure, (test, one.target, *values)))
                    ):
                        return replace(
                            one, value=nodes.Conditional(test, *values, type=values[0].type)
                        )
                if not isinstance(other, nodes.If) and (opposite := _negated(test)):
                    return nodes.If(opposite, otherwise, then)
        return statement

    def _restyle(self, node: Node) -> Node:
        """Change what other rules do not look at. A new type gives a declarator a new symbol."""
        habits = self._habits
        match node:
            case nodes.Binary(_, left, right):
                return replace(node, left=self._as_written(left), right=self._as_written(right))
            case nodes.Conditional(test):
                return replace(node, condition=self._as_written(test))
            case nodes.Literal(_, spelling) if whole := _WHOLE_FLOAT.fullmatch(spelling):
                if habits.omits_zeros or habits.spells_zeros:
                    return replace(
                        node, spelling=whole[1] + (".f" if habits.omits_zeros else ".0f")
                    )
            case nodes.For(step=step, body=body):
                if isinstance(step, nodes.Increment) and habits.turns_increments:
                    step = replace(step, is_postfix=not step.is_postfix)
                return replace(node, step=step, body=self._braced(body))
            case nodes.If(test, then, otherwise):
                if otherwise and not isinstance(otherwise, nodes.If):
                    otherwise = self._braced(otherwise)
                return nodes.If(test, self._braced(then), otherwise)
            case Compound(statements):
                return Compound(tuple(map(self._with_const, statements)))
            case nodes.FunctionDeclaration(_, parameters) if _is_kernel(node):
                parameters = tuple(map(self._parameter, parameters))
                return replace(node, parameters=self._in_order(parameters))
        return node

    def _as_written(self, operand: Expression) -> Expression:
        """Keep the parentheses that the tree has lost, as those of a macro without a name."""
        inner = written(operand)
        if isinstance(inner, nodes.Binary | nodes.Conditional) and inner.span in self._bracketed:
            is_comma = isinstance(inner, nodes.Comma)
            return operand if is_comma else nodes.Macro("", inner, (inner,), type=inner.type)
        return operand

    def _braced(self, body: Statement) -> Statement:
        if self._habits.adds_braces:
            return body if isinstance(body, Compound) else Compound((body,))
        inner = _unbraced(body)
        is_simple = isinstance(inner, Expression | nodes.Return | nodes.Break | nodes.Continue)
        return inner if is_simple and self._habits.drops_braces else body

    def _with_const(self, statement: Statement) -> Statement:
        match statement:
            case nodes.Declaration(
                None, (nodes.Declarator(symbol, Expression() as value) as only,)
            ):
                if is_number(symbol.type) and (mentions(value) or self._habits.adds_const):
                    of = self._const(symbol.type, self._effects.is_fixed(symbol))
                    return nodes.Declaration(None, (_retyped(only, of),))
        return statement

    def _parameter(self, parameter: nodes.Declarator) -> nodes.Declarator:
        symbol = parameter.symbol
        if is_number(symbol.type):
            return _retyped(parameter, self._const(symbol.type, self._effects.is_fixed(symbol)))
        pointer = symbol.type.plain
        is_input = isinstance(pointer, types.Pointer) and symbol in self._effects.only_loaded
        if is_input and Qualifier.GLOBAL in pointer.element.qualifiers:
            return _retyped(parameter, types.Pointer(self._const(pointer.element, True)))
        return parameter

    def _const(self, of: types.Type, may_be_const: bool) -> types.Type:
        if self._habits.adds_const and may_be_const:
            return types.qualified(of, Qualifier.CONST)
        if self._habits.drops_const and isinstance(of, types.Qualified):
            return types.qualified(of.type, of.added & ~Qualifier.CONST)
        return of

    def _in_order(self, parameters: tuple[nodes.Declarator, ...]) -> tuple[nodes.Declarator, ...]:
        """Group the inputs, the outputs, the local memory and the scalars."""
        if not self._does(self._habits.moves_buffers):
            return parameters
        order = self._random.choice(("iols", "iosl", "iosl", "oisl", "siol"))

        def rank(parameter: nodes.Declarator) -> int:
            of = parameter.symbol.type
            if isinstance(of.plain, types.Image):
                return order.index("o" if of.plain.is_writable else "i")
            if not (element := pointee(of)):
                return order.index("s")
            is_input = element.qualifiers & (Qualifier.CONST | Qualifier.CONSTANT) or any(
                symbol.name == parameter.symbol.name for symbol in self._effects.only_loaded
            )
            return order.index(
                "l" if Qualifier.LOCAL in element.qualifiers else "oi"[bool(is_input)]
            )

        return tuple(sorted(parameters, key=rank))


def _is_kernel(function: nodes.FunctionDeclaration) -> bool:
    return nodes.Specifier.KERNEL in function.specifiers


def _with_named_samplers(tree: nodes.TranslationUnit) -> nodes.TranslationUnit:
    """Clang puts the value of a sampler at file scope in place of its name."""
    names = {
        written(node.initialiser).span: nodes.Reference(node.symbol, type=node.symbol.type)
        for node in walk(tree)
        if isinstance(node, nodes.Declarator) and node.initialiser
        if isinstance(node.symbol.type.plain, types.SamplerType)
    }

    def named(node: Node) -> Node:
        if not isinstance(node, nodes.Call):
            return node
        return replace(node, arguments=tuple(names.get(written(a).span, a) for a in node.arguments))

    return rewrite(tree, named) if names else tree


def _is_bracketed(node: Node, source: Source) -> bool:
    extent = source.extent(node)
    pairs = ((extent.start, extent.stop - 1), (extent.start - 1, extent.stop))
    return any(source.lexemes[a] == "(" and closing(source.lexemes, a) == b for a, b in pairs)


def _has_array(statements: Sequence[Statement]) -> bool:
    declared = (d for s in statements for d in walk(s) if isinstance(d, nodes.Declarator))
    return any(isinstance(each.symbol.type.plain, types.Array) for each in declared)


def _retyped(declarator: nodes.Declarator, of: types.Type) -> nodes.Declarator:
    return replace(declarator, symbol=types.Variable(declarator.symbol.name, of))


def _split(statement: Statement) -> list[Statement]:
    match statement:
        case nodes.Declaration(None, declarators) if any(each.initialiser for each in declarators):
            return [nodes.Declaration(None, (each,)) for each in declarators]
    return [statement]


def _substituted(statement: Statement, old: Expression, new: Expression) -> Statement:
    """Children are replaced first, but no node can equal one of its own parts."""
    return rewrite(statement, lambda node: new if are_equal(node, old) else node)


def _unbraced(statement: Statement) -> Statement:
    is_alone = isinstance(statement, Compound) and len(statement.statements) == 1
    return statement.statements[0] if is_alone else statement


def _negated(test: Expression) -> Expression | None:
    """Floats are left alone, as no comparison holds for a NaN."""
    match test := written(test):
        case nodes.Comparison(operator, left) if isinstance(left.type.plain, types.Integer):
            return replace(test, operator=_OPPOSITES[operator])
        case nodes.Logical(operator, left, right):
            if (left := _negated(left)) and (right := _negated(right)):
                return replace(test, operator=_OPPOSITES[operator], left=left, right=right)
    return None


def _with_guard_turned(block: Compound, leave: Statement) -> Compound:
    """Turn `if (a) return; b;` into `if (!a) { b; }`, or back."""
    for at, statement in enumerate(block.statements):
        before, rest = block.statements[:at], block.statements[at + 1 :]
        if isinstance(statement, nodes.If) and not statement.otherwise:
            then, opposite = statement.then, _negated(statement.condition)
            if opposite and rest and are_equal(_unbraced(then), leave) and not _has_local(rest):
                return Compound((*before, nodes.If(opposite, Compound(rest))))
            if opposite and not rest and all(isinstance(s, nodes.Declaration) for s in before):
                rest = then.statements if isinstance(then, Compound) else (then,)
                if not isinstance(_unbraced(then), nodes.Break | nodes.Return | nodes.Continue):
                    return Compound((*before, nodes.If(opposite, leave), *rest))
    return block


def _has_local(statements: Sequence[Statement]) -> bool:
    """Local and constant variables must be declared in the kernel's outermost block."""
    declared = (d for s in statements if isinstance(s, nodes.Declaration) for d in s.declarators)
    return any(d.symbol.type.qualifiers & (Qualifier.LOCAL | Qualifier.CONSTANT) for d in declared)
