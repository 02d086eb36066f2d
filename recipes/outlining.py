"""Moves a part of a kernel into a helper, because the corpus has few small kernels with one."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from random import Random

from effects import Effects, is_number, mentions

from progsmith.analysis.traits import assignments, is_access
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Compound, Expression, Node, Statement
from progsmith.syntax.printer import to_source
from progsmith.syntax.traversal import are_equal, rewrite, walk

_FORMULAS = (nodes.Arithmetic, nodes.Call, nodes.Conditional)
_MOST_PARAMETERS = 5


def outlined(tree: nodes.TranslationUnit, random: Random) -> str | None:
    """Give the program with a formula, or a loop that computes one value, as a function."""
    effects, kernel = Effects(tree), tree.declarations[-1]
    choices = [*_loops(kernel)] if random.random() < 0.6 else []
    if not (choices := choices or [*_formulas(kernel, effects)]):
        return None
    helper, changed = random.choice(choices)
    return to_source(nodes.TranslationUnit((*tree.declarations[:-1], helper, changed)))


def _formulas(kernel: Statement, effects: Effects) -> Iterator[tuple[Statement, Statement]]:
    for formula in walk(kernel):
        if not (isinstance(formula, _FORMULAS) and is_number(formula.type)):
            continue
        loads: list[tuple[Expression, types.Symbol]] = []
        body = formula
        for load in [each for each in walk(formula) if isinstance(each, nodes.Subscript)]:
            if is_number(load.type) and any(are_equal(load, each) for each in walk(body)):
                loads.append((load, symbol := types.Variable(f"p{len(loads)}", load.type.plain)))
                body = _replaced(body, load, nodes.Reference(symbol, type=load.type))
        operations = sum(isinstance(each, _FORMULAS) for each in walk(body))
        is_plain = effects.is_pure(formula) and not _asks_for_ids(body)
        if operations >= 2 and is_plain and not any(map(is_access, walk(body))):
            given = {symbol: load for load, symbol in loads}
            for helper, call in _function([nodes.Return(body)], formula.type.plain, given):
                yield helper, _replaced(kernel, formula, call)


def _loops(kernel: Statement) -> Iterator[tuple[Statement, Statement]]:
    for block in (each for each in walk(kernel) if isinstance(each, Compound)):
        for at, (first, loop) in enumerate(pairwise(block.statements)):
            match first, loop:
                case nodes.Declaration(None, (nodes.Declarator(total, Expression()),)), nodes.For():
                    changed = {symbol for symbol, _ in assignments(loop)} - _declared([loop])
                    is_left = any(isinstance(each, nodes.Return) for each in walk(loop))
                    if changed != {total} or is_left or not is_number(total.type):
                        continue
                    result = nodes.Return(nodes.Reference(total, type=total.type))
                    for helper, call in _function([first, loop, result], total.type.plain, {}):
                        short = nodes.Declaration(None, (nodes.Declarator(total, call),))
                        new = Compound((*block.statements[:at], short, *block.statements[at + 2 :]))
                        yield helper, _replaced(kernel, block, new)


def _function(
    body: Sequence[Statement], result: types.Type, given: dict[types.Symbol, Expression]
) -> Iterator[tuple[Statement, Expression]]:
    """Yield a function whose parameters are the free variables of its body, and a call of it."""
    used = dict.fromkeys(symbol for statement in body for symbol in mentions(statement))
    free = [each for each in used if isinstance(each, types.Variable)]
    free = [each for each in free if each not in _declared(body)]
    free.sort(key=lambda each: not isinstance(each.type.plain, types.Pointer))
    has_array = any(isinstance(each.type.plain, types.Array) for each in free)
    if 0 < len(free) <= _MOST_PARAMETERS and not has_array:
        symbol = types.Function("part", types.FunctionType(result, tuple(f.type for f in free)))
        arguments = tuple(given.get(each) or nodes.Reference(each, type=each.type) for each in free)
        yield (
            nodes.FunctionDeclaration(
                symbol, tuple(map(nodes.Declarator, free)), Compound(tuple(body))
            ),
            nodes.Call(nodes.Reference(symbol, type=symbol.type), arguments, type=result),
        )


def _declared(statements: Sequence[Statement]) -> set[types.Symbol]:
    return {n.symbol for each in statements for n in walk(each) if isinstance(n, nodes.Declarator)}


def _asks_for_ids(root: Node) -> bool:
    return any(symbol.name.startswith("get_") for symbol in mentions(root))


def _replaced(root: Statement, old: Node, new: Node) -> Statement:
    return rewrite(root, lambda node: new if are_equal(node, old) else node)
