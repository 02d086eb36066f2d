"""Gives the names of the corpus's series again, in order and without gaps."""

import re
from bisect import bisect_right
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from progsmith.languages.clike.names import Namer, Role
from progsmith.syntax import nodes, types
from progsmith.syntax.traversal import walk
from progsmith.tidying.source import Source

_SERIES = {
    Role.VARIABLE: re.compile("[a-z]{1,2}"),
    Role.FUNCTION: re.compile("[A-Z]{1,2}"),
    Role.GLOBAL: re.compile("G[a-z]{1,2}"),
    Role.TYPE: re.compile("T[a-z]{1,2}"),
    Role.FIELD: re.compile("m[a-z]{1,2}"),
    Role.ENUMERATOR: re.compile("E[a-z]{1,2}"),
    Role.LABEL: re.compile("L[a-z]{1,2}"),
}
_ROLES = {
    types.Variable: Role.VARIABLE,
    types.Function: Role.FUNCTION,
    types.Typedef: Role.TYPE,
    types.Field: Role.FIELD,
    types.Enumerator: Role.ENUMERATOR,
}


@dataclass(frozen=True)
class _Taken:
    reserved: Container[str]
    kept: set[str]

    def __contains__(self, name: object) -> bool:
        return name in self.kept or name in self.reserved


def rename(
    source: Source,
    items: Mapping[nodes.Statement, Sequence[tuple[str, Role]]],
    reserved: Container[str],
) -> None:
    """Swap spellings one for one, which cannot change what any of them refers to.

    A name stays if the user wrote it, or if it is not of the series for what it declares.
    """
    roles: dict[str, Role | None] = {}
    for name, declared in chain.from_iterable(items.values()):
        fits = _SERIES[declared].fullmatch(name) and roles.get(name, declared) == declared
        roles[name] = declared if fits else None
    roles |= dict.fromkeys(source.lexemes[: source.fixed])
    taken = _Taken(reserved, {name for name in source.names if roles.get(name) is None})
    starts = [item.span.start for item in items]
    namers: dict[int, Namer] = {}
    given: dict[tuple[int, str], str] = {}
    for at, name in enumerate(source.kept):
        role = roles.get(name)
        if role is None or not (source.names[at] or role == Role.FIELD):
            continue
        scope = bisect_right(starts, source.offsets[at]) if role == Role.VARIABLE else -1
        if (scope, name) not in given:
            given[scope, name] = namers.setdefault(scope, Namer(taken)).fresh(role)
        source.kept[at] = given[scope, name]


def declared_names(item: nodes.Statement) -> Iterator[tuple[str, Role]]:
    """Yield all that a declaration or a function at file scope declares, within it too."""
    for node in walk(item):
        if isinstance(node, nodes.Declarator | nodes.FunctionDeclaration):
            role = _ROLES[type(node.symbol)]
            is_outer = isinstance(item, nodes.Declaration) and role == Role.VARIABLE
            yield node.symbol.name, Role.GLOBAL if is_outer else role
        elif isinstance(node, nodes.TagDeclaration):
            yield node.tag.name, Role.TYPE
        elif isinstance(node, nodes.Label):
            yield node.name, Role.LABEL
