"""Passes that make declarations shorter."""

from copy import copy
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from progsmith.fuzz.languages import Edits
from progsmith.fuzz.reduction.editing import (
    Replacement,
    substituted,
)
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Node, TranslationUnit
from progsmith.syntax.traversal import children, rewrite, walk


def joined(tree: TranslationUnit) -> Edits:
    """Put neighbours of one type on one line. A fault may need many members, for their size."""
    for node in walk(tree):
        for _, group in groupby(children(node), _type_declared_by):
            first, *others = group
            if others and _type_declared_by(first):
                declarators = tuple(
                    d
                    for each in (first, *others)
                    for d in children(each)
                    if isinstance(d, nodes.Declarator)
                )
                changes: dict[Node, Replacement] = dict.fromkeys(others, ())
                changes[first] = nodes.Declaration(None, declarators)
                yield partial(substituted, tree, changes)


def without_typedefs(tree: TranslationUnit) -> Edits:
    for each in walk(tree):
        if isinstance(each, nodes.Declarator) and isinstance(each.symbol, types.Typedef):
            yield partial(rewrite, tree, partial(_with_type_written_out, each.symbol))


def _type_declared_by(node: Node) -> types.Type | None:
    match node:
        case nodes.Declaration(None, (nodes.Declarator(symbol), *_)):
            return [*types.layers(symbol.type)][-1]
    return None


def _with_type_written_out(name: types.Typedef, node: Node) -> Node:
    def expanded(of: types.Type) -> types.Type:
        match of:
            case types.Pointer(element) | types.Array(element):
                return replace(of, element=expanded(element))
            case types.Qualified(inner, added):
                return types.qualified(expanded(inner), added)
            case types.FunctionType(result):
                return replace(of, result=expanded(result))
        return name.type if of is name else of

    match node:
        case nodes.Declarator(symbol) | nodes.FunctionDeclaration(symbol):
            other: Any = copy(symbol)  # The tree is only printed, so its references may stay.
            other.type = expanded(symbol.type)
            return node if other.type == symbol.type else replace(node, symbol=other)
        case nodes.Cast(is_implicit=False):
            return replace(node, type=expanded(node.type))
    return node
