"""Renames what programs declare. A symbol is renamed in place, and so in every use."""

from progsmith.languages.c.words import RESERVED
from progsmith.languages.clike.names import Namer, Role
from progsmith.syntax import nodes
from progsmith.syntax.nodes import TranslationUnit
from progsmith.syntax.traversal import walk
from progsmith.syntax.types import Enumerator, Symbol, Tag, Variable


def add_suffix(tree: TranslationUnit, suffix: str) -> None:
    """Keep all that a program declares at file scope apart from the others in a test."""
    named: set[Symbol | Tag] = set()
    for item in tree.declarations:
        if isinstance(item, nodes.FunctionDeclaration):
            named.add(item.symbol)
        elif isinstance(item, nodes.Declaration):
            named.update(declarator.symbol for declarator in item.declarators)
            for node in walk(item):
                if isinstance(node, nodes.TagDeclaration) and node.tag.name:
                    named.add(node.tag)
                elif isinstance(node, nodes.Declarator) and isinstance(node.symbol, Enumerator):
                    named.add(node.symbol)
    for each in named:
        each.name += suffix


def with_short_names(tree: TranslationUnit) -> TranslationUnit:
    """Give each variable and helper a name of its own. A launch knows the entry point's names."""
    *_, entry = functions = [
        f for f in tree.declarations if isinstance(f, nodes.FunctionDeclaration)
    ]
    kept = {entry.symbol, *(parameter.symbol for parameter in entry.parameters)}
    namer = Namer({*RESERVED, *(symbol.name for symbol in kept)})
    for symbol in dict.fromkeys(function.symbol for function in functions):
        if symbol not in kept:
            symbol.name = namer.fresh(Role.FUNCTION)
    for node in walk(tree):
        match node:
            case nodes.Declarator(Variable() as variable) if variable not in kept:
                variable.name = namer.fresh(Role.VARIABLE)
    return tree
