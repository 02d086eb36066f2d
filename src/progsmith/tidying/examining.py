"""Examines a whole program: its functions, their parameters, and what it declares around them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from progsmith.languages.clike.names import Role
from progsmith.languages.frontend.trees import ParsedProgram
from progsmith.syntax import nodes
from progsmith.syntax.graphs import reachable
from progsmith.syntax.nodes import FunctionDeclaration, Specifier, Statement
from progsmith.syntax.traversal import deep_recursion
from progsmith.syntax.types import Symbol
from progsmith.tidying.dialects import DIALECTS, Dialect
from progsmith.tidying.footprints import MEMORY, Callee
from progsmith.tidying.liveness import Liveness
from progsmith.tidying.naming import declared_names, rename
from progsmith.tidying.pruning import Pruner, count_statements
from progsmith.tidying.results import Examined, Flaw, FlawReport
from progsmith.tidying.source import Source
from progsmith.tidying.suspicion import WARNINGS, suspicious_code
from progsmith.tidying.variables import NotModelled, Variables

_WORK_ITEM_IDS = frozenset({"get_global_id", "get_local_id", "get_group_id"})


@deep_recursion()
def examine_all(
    language: str, texts: Sequence[str], fixed: int, renames: bool
) -> list[Examined | None]:
    dialect = DIALECTS[language]
    return [
        _Program(parsed, Source(text, fixed), dialect).examine(renames) if parsed else None
        for text, parsed in zip(texts, dialect.parse(texts, WARNINGS), strict=True)
    ]


class _Program:
    def __init__(self, parsed: ParsedProgram, source: Source, dialect: Dialect) -> None:
        if "errno" in source.names:  # Then even `sqrt` has an effect.
            dialect = replace(dialect, may_be_pure=lambda name: False)
        self._parsed, self._source, self._dialect = parsed, source, dialect
        items = (d for d in parsed.tree.declarations if not isinstance(d, nodes.Directive))
        self._items = {item: list(declared_names(item)) for item in items}
        self._bodies = {
            item: source.extent(item.body)
            for item in self._items
            if isinstance(item, FunctionDeclaration) and item.body
        }
        kernels = [f for f in self._bodies if Specifier.KERNEL in f.specifiers]
        self._entry_points = kernels if dialect.has_kernels else list(self._bodies)[-1:]
        self._pinned: set[Symbol] = {
            f.symbol for f in self._bodies if not self._may_lose_parameters(f)
        }
        self._flaws: list[Flaw] = []

    def examine(self, renames: bool) -> Examined:
        source, marked = self._source, self._mark()
        for liveness in marked:
            pruner = Pruner(liveness)
            pruner.prune(liveness.variables.body)
            self._flaws += [*pruner.flaws, *self._prune_parameters(liveness)]
        kept = self._prune_items()
        remarks = [*self._warnings()]
        for liveness in marked:
            remarks += suspicious_code(liveness) if liveness.variables.function in kept else []
        self._flaws += [flaw for flaw in remarks if source.is_kept(flaw.offset)]
        self._flaws += self._lack_of_ids()
        if renames:
            rename(source, self._items, self._dialect.reserved)
        flaws = tuple(sorted(self._flaws, key=lambda flaw: flaw.offset))
        statements = sum(count_statements(f.body) for f in self._bodies if f.body)
        lexemes = [lexeme for lexeme in source.kept if lexeme]
        origins = [at for at, lexeme in zip(source.offsets, source.kept, strict=True) if lexeme]
        tree = self._parsed.tree if lexemes == list(source.lexemes) else None
        return Examined(FlawReport(flaws, statements), lexemes, origins, source.fixed_end, tree)

    def _may_lose_parameters(self, function: FunctionDeclaration) -> bool:
        """Each mention must be of this function and list one item for each parameter.

        No call may come before its end, as a caller is marked knowing which arguments will go.
        """
        source, name = self._source, function.symbol.name
        others = [role for names in self._items.values() for other, role in names if other == name]
        namesakes = [f for f in self._bodies if f.symbol.name == name]
        if name == "main" or len(namesakes) > 1 or set(others) != {Role.FUNCTION}:
            return False
        return all(
            source.lexemes[at + 1] == "("
            and len(source.listed(at + 1)) == len(function.parameters)
            and (at >= source.fixed or at in source.extent(function))
            and (at >= self._bodies[function].stop or not self._is_in_a_body(at))
            for at in source.places_of(name)
        )

    def _is_in_a_body(self, at: int) -> bool:
        return any(at in body for body in self._bodies.values())

    def _mark(self) -> list[Liveness]:
        """Mark each function in turn, and again if a caller turns out to need its arguments."""
        while True:
            callees: dict[Symbol, Callee] = {f.symbol: Callee() for f in self._bodies}
            marked = []
            for function, body in self._bodies.items():
                try:
                    marked.append(self._mark_function(function, callees))
                except NotModelled:
                    for symbol, callee in callees.items():
                        callee.is_pinned |= symbol.name in self._source.names_in(body)
            pinned = {symbol for symbol, callee in callees.items() if callee.is_pinned}
            if pinned <= self._pinned:
                return marked
            self._pinned |= pinned

    def _mark_function(
        self, function: FunctionDeclaration, callees: Mapping[Symbol, Callee]
    ) -> Liveness:
        is_called = any(map(self._is_in_a_body, self._source.places_of(function.symbol.name)))
        is_launched = Specifier.KERNEL in function.specifiers and not is_called
        liveness = Liveness(Variables(function, self._source, self._dialect, callees, is_launched))
        liveness.mark()
        total, summary = liveness.total, callees[function.symbol]
        summary.reads, summary.acts = (total.reads | total.writes) & MEMORY, liveness.acts
        if function.symbol not in self._pinned:
            parameters = enumerate(function.parameters)
            summary.dropped = {n for n, each in parameters if each not in liveness.needed}
        return liveness

    def _prune_parameters(self, liveness: Liveness) -> Iterator[Flaw]:
        source, function = self._source, liveness.variables.function
        stays = [parameter in liveness.needed for parameter in function.parameters]
        is_removable = function.symbol not in self._pinned
        for parameter, is_needed in zip(function.parameters, stays, strict=True):
            if not is_needed:
                message = f"unused parameter '{parameter.symbol.name}'"
                yield Flaw("unused", parameter.span.start, message, is_removable)
        if all(stays) or not is_removable:
            return
        for at in source.places_of(function.symbol.name):
            source.cut_from_list(items := source.listed(at + 1), stays)
            if not (any(stays) or self._is_in_a_body(at)):
                source.cut(items[0], leaving="void")

    def _prune_items(self) -> set[Statement]:
        """Cut the functions, constants and types that nothing names any more. Give the others."""
        source = self._source
        extents = {item: source.statement_extent(item) for item in self._items}
        names = {item: self._outer_names(item) for item in self._items}
        declaring: dict[str, list[Statement]] = {}
        for item in self._items:
            for name in names[item]:
                declaring.setdefault(name, []).append(item)

        def named_by(item: Statement) -> Iterator[Statement]:
            for name in declaring.keys() & source.kept[extents[item].start : extents[item].stop]:
                yield from declaring[name]

        roots = [*self._entry_points, *filter(source.is_fixed, self._items)]
        for one, other in pairwise(self._items):  # as in `int f(void), g(void);`
            roots += [one, other] * (extents[one].stop > extents[other].start)
        has_more = "_Static_assert" in source.names  # which is not in the tree
        kept = reachable(self._items if has_more or not roots else roots, named_by)
        for item in self._items:
            if item not in kept:
                source.cut(extents[item])
                message = f"unused declaration of '{next(iter(names[item]), '')}'"
                self._flaws.append(Flaw("unused", item.span.start, message, is_removable=True))
        return kept

    def _outer_names(self, item: Statement) -> list[str]:
        declared = self._items[item][: 1 if isinstance(item, FunctionDeclaration) else None]
        return [name for name, role in declared if name and role != Role.FIELD]

    def _warnings(self) -> Iterator[Flaw]:
        return (Flaw("suspicious", each.offset, each.message) for each in self._parsed.warnings)

    def _lack_of_ids(self) -> Iterator[Flaw]:
        source = self._source
        if self._dialect.has_kernels and _WORK_ITEM_IDS.isdisjoint(source.kept):
            for body in map(self._bodies.__getitem__, self._entry_points):
                start = source.offsets[min(max(body.start + 1, source.fixed), body.stop - 1)]
                yield Flaw("suspicious", start, "the kernel never asks which work-item it is")
