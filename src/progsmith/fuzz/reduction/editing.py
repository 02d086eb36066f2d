"""Finds the parts of a tree, and replaces them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Declarator, Expression, Node, Statement, TranslationUnit
from progsmith.syntax.traversal import children, rewrite, rewrite_pairs, walk
from progsmith.tidying.statements import substatements

Replacement = Node | tuple[Node, ...]
Declared = types.Symbol | types.Tag


def substituted(tree: TranslationUnit, changes: Mapping[Node, Replacement]) -> TranslationUnit:
    return rewrite_pairs(tree, lambda old, new: changes.get(old, new))


def functions_in(tree: TranslationUnit) -> list[nodes.FunctionDeclaration]:
    return [f for f in tree.declarations if isinstance(f, nodes.FunctionDeclaration) and f.body]


def statements_in(tree: TranslationUnit) -> Iterator[Statement]:
    """Yield those within the functions' bodies, each before those that it holds."""
    pending = [s for f in reversed(functions_in(tree)) if f.body for s in f.body.statements[::-1]]
    while pending:
        yield (statement := pending.pop())
        pending += reversed(substatements(statement))


def expressions_of(statement: Statement) -> Iterator[Expression]:
    """Yield a statement's own expressions as they are written, each before its operands."""
    inner = set(substatements(statement))
    pending: list[Node] = [statement]
    while pending:
        node = pending.pop()
        if isinstance(node, Expression) and node is nodes.written(node):
            yield node
        if not isinstance(node, nodes.Macro):
            pending += [child for child in reversed(children(node)) if child not in inner]


def mentioned(root: Node) -> set[Declared]:
    """Find the variables, functions, fields and types that the code needs."""
    found: set[Declared] = set()
    for node in walk(root):
        written: list[types.Type] = []
        match node:
            case nodes.Reference(symbol) | nodes.MemberAccess(_, symbol):
                found.add(symbol)
            case Declarator(symbol) | nodes.FunctionDeclaration(symbol):
                written.append(symbol.type)
            case nodes.SizeOf(_, types.Type() as of) | nodes.Cast(is_implicit=False, type=of):
                written.append(of)
        layers = (layer for of in written for layer in types.layers(of))
        found.update(layer for layer in layers if isinstance(layer, types.Tag | types.Typedef))
    return found


def without_unused(tree: TranslationUnit, among: set[Declared] | None = None) -> TranslationUnit:
    """Remove the declarations that nothing needs, or only such of them as are among these."""
    functions = functions_in(tree)
    kept = {functions[-1].symbol, *(p.symbol for f in functions for p in f.parameters)}

    def rule(node: Node) -> Replacement:
        match node:
            case nodes.FunctionDeclaration(symbol) if is_unused(symbol):
                return ()
            case nodes.Declaration(tag, declarators):
                left = tuple(each for each in declarators if not is_unused(each.symbol))
                constants = (
                    [m for m in tag.members or () if isinstance(m, Declarator)] if tag else []
                )
                has_type = tag and not is_unused(tag.tag)
                if not (left or has_type or any(each.symbol in needed for each in constants)):
                    return ()
                return replace(node, declarators=left) if left != declarators else node
        return node

    def is_unused(declared: Declared) -> bool:
        is_field = isinstance(declared, types.Field)  # Its place may matter to the others.
        return not (declared in needed or is_field) and (among is None or declared in among)

    while True:
        needed = mentioned(tree) | kept
        if (smaller := rewrite(tree, rule)) is tree:
            return tree
        tree = smaller
