"""Makes the functions that reach a barrier resumable, so that one thread can run a work-group.

Such a function keeps its variables in a struct for each work-item. It returns at a barrier, and in
the work-item's next turn jumps back to the call. `common/kernel.h` takes the turns.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from progsmith.export.names import unused_name
from progsmith.export.translation.helpers import Helpers, Untranslatable, call, named
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, FunctionDeclaration, Node, Operator, Statement
from progsmith.syntax.printer import to_source, type_name
from progsmith.syntax.traversal import rewrite, walk
from progsmith.syntax.types import Type

_SIMPLE = (Expression, nodes.Return)
_UNORDERED = (nodes.Conditional, nodes.Logical, nodes.Comma)


def reaching_barriers(functions: Sequence[FunctionDeclaration]) -> set[str]:
    """Give the names of those that do, with that of `barrier` itself."""
    names = {"barrier"}
    while more := {f.symbol.name for f in functions if any(_calls(f, names))} - names:
        names |= more
    return names


def resumable(
    function: FunctionDeclaration, waiting: Collection[str], helpers: Helpers
) -> tuple[Statement, FunctionDeclaration]:
    """Give the definition of the structs, and the function that uses them."""
    return _Resumable(function, waiting, helpers).result


class _Resumable:
    def __init__(
        self, function: FunctionDeclaration, waiting: Collection[str], helpers: Helpers
    ) -> None:
        assert function.body
        self._waiting, self._fields = waiting, {"resume_at": types.INT}
        self._handled: list[Node] = []
        returned = function.symbol.type.plain
        assert isinstance(returned, types.FunctionType)
        result = returned.result
        is_struct = isinstance(result.plain, types.Record | types.Vector)
        zero = named(f"({type_name(result)}){{0}}" if is_struct else "0", result)
        self._nothing = None if result.plain == types.VOID else zero
        copies = [replace(p, symbol=replace(p.symbol)) for p in function.parameters]
        saving = [
            self._initialised(replace(own, initialiser=named(own.symbol.name, own.symbol.type)))
            for own in function.parameters
        ]
        body = rewrite(function.body, self._without_variables)
        body = self._block(rewrite(body, self._with_places).statements)
        if stray := next((c for c in _calls(body, waiting) if c not in self._handled), None):
            raise Untranslatable("a barrier within a condition", stray)
        items = helpers.fresh(f"{function.symbol.name}_items")
        jumps = [
            nodes.If(named(f"self->resume_at == {n}", types.INT), nodes.Goto(f"resume_{n}"))
            for n in range(1, len(self._handled) + 1)
        ]
        own = named(f"struct {items}* self = &{items}[turn.item]", types.VOID)
        body = nodes.Compound((own, *jumps, *filter(None, saving), *body.statements))
        fields = "".join(f"  {type_name(of, name)};\n" for name, of in self._fields.items())
        struct = nodes.Directive(f"static struct {items} {{\n{fields}}} {items}[MOST_ITEMS];")
        self.result = struct, replace(function, parameters=tuple(copies), body=body)

    def _field(self, wish: str, of: Type) -> str:
        self._fields[name := unused_name(wish, self._fields)] = assignable(of)
        return f"self->{name}"

    def _initialised(self, declarator: nodes.Declarator) -> Expression | None:
        """Move a variable into the struct, and give the expression that initialises it there."""
        symbol, value = declarator.symbol, declarator.initialiser
        of = symbol.type
        if isinstance(value, nodes.Reference) and isinstance(array := of.plain, types.Array):
            of = types.Pointer(array.element)  # A parameter's array is a pointer.
        symbol.name = self._field(symbol.name, of)
        target = nodes.Reference(symbol, type=of)
        if isinstance(value, nodes.InitialiserList):
            value = nodes.CompoundLiteral(value, type=assignable(of))
            if isinstance(of.plain, types.Array):
                return call("memcpy", [target, value, named(f"sizeof {symbol.name}", of)], of)
        return value and nodes.Assignment(target, value, type=of)

    def _without_variables(self, node: Node) -> Node | tuple[Node, ...]:
        if isinstance(node, nodes.For) and isinstance(node.start, nodes.Compound):
            parts = [each for each in node.start.statements if isinstance(each, Expression)]
            return replace(node, start=reduce(_comma, parts) if parts else None)
        if not isinstance(node, nodes.Declaration):
            return node
        moved = [each for each in node.declarators if _is_automatic(each)]
        kept = tuple(each for each in node.declarators if each not in moved)
        left = [replace(node, declarators=kept)] if kept or node.tag else []
        return (
            (*left, *filter(None, [self._initialised(each) for each in moved])) if moved else node
        )

    def _with_places(self, node: Node) -> Node:
        """Give each statement of the node a place to go on from, if it may have to wait."""
        if isinstance(node, nodes.Compound):
            return self._block(node.statements)
        blocks: dict[str, Any] = {
            name: nodes.Compound(parts)
            for name in (() if isinstance(node, Expression) else ("then", "otherwise", "body"))
            if (part := getattr(node, name, None)) and len(parts := self._placed(part)) > 1
        }
        return replace(node, **blocks) if blocks else node

    def _block(self, statements: Sequence[Statement]) -> nodes.Compound:
        return nodes.Compound(tuple(part for each in statements for part in self._placed(each)))

    def _placed(self, statement: Statement) -> tuple[Statement, ...]:
        """The call comes first and alone, since it is made again in each turn."""
        calls = list(_calls(statement, self._waiting)) if isinstance(statement, _SIMPLE) else []
        if not calls:
            return (statement,)
        waited, *others = calls
        changes = any(isinstance(n, nodes.Assignment | nodes.Increment) for n in walk(waited))
        inner = set(walk(waited))
        if (
            others
            or changes
            or any(isinstance(n, _UNORDERED) for n in set(walk(statement)) - inner)
        ):
            raise Untranslatable(f"the barrier within `{to_source(waited)}`", waited)
        self._handled.append(waited)
        place = len(self._handled)
        first: Expression = waited
        rest: list[Statement] = []
        if statement is not waited:
            result = named(self._field("result", waited.type), waited.type)
            first = nodes.Assignment(result, waited, type=waited.type)
            rest.append(rewrite(statement, lambda part: result if part is waited else part))
        waits = named(f"must_wait(&self->resume_at, {place})", types.INT)
        pause = nodes.If(waits, nodes.Return(self._nothing))
        return nodes.Label(f"resume_{place}", first), pause, *rest


def assignable(of: Type) -> Type:
    """Give the type without the qualifiers of the object itself."""
    if isinstance(plain := of.plain, types.Array):
        return replace(plain, element=assignable(plain.element))
    while isinstance(of, types.Qualified):
        of = of.type
    return of.plain if of.qualifiers else of


def _is_automatic(declarator: nodes.Declarator) -> bool:
    is_variable = type(declarator.symbol) is types.Variable
    return is_variable and nodes.Specifier.STATIC not in declarator.specifiers


def _comma(left: Expression, right: Expression) -> Expression:
    return nodes.Comma(Operator.COMMA, left, right, type=right.type)


def _calls(root: Node, names: Collection[str]) -> Iterator[nodes.Call]:
    for node in walk(root):
        match node:
            case nodes.Call(nodes.Reference(callee)) if callee.name in names:
                yield node
