"""Examines a whole program: its functions, their parameters, and what it declares around them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from progsmith.languages.frontend.trees import ParsedProgram
from progsmith.syntax import nodes, types
from progsmith.syntax.graphs import reachable
from progsmith.syntax.nodes import FunctionDeclaration, Specifier, Statement
from progsmith.syntax.traversal import deep_recursion, walk
from progsmith.tidying.dialects import DIALECTS, Dialect
from progsmith.tidying.footprints import MEMORY, Callee, NotModelled
from progsmith.tidying.liveness import Liveness
from progsmith.tidying.naming import rename
from progsmith.tidying.pruning import Pruner, count_statements
from progsmith.tidying.results import Examined, Flaw, FlawReport
from progsmith.tidying.source import Source
from progsmith.tidying.suspicion import WARNINGS, suspicious_code
from progsmith.tidying.variables import Variables

_WORK_ITEM_IDS = frozenset({"get_global_id", "get_local_id", "get_group_id"})


@deep_recursion()
def examine_all(language: str, texts: Sequence[str], fixed: int) -> list[Examined | None]:
    dialect = DIALECTS[language]
    return [
        _Program(parsed, Source(text, fixed), dialect).examine() if parsed else None
        for text, parsed in zip(texts, dialect.parse(texts, WARNINGS), strict=True)
    ]


class _Program:
    def __init__(self, parsed: ParsedProgram, source: Source, dialect: Dialect) -> None:
        if "errno" in source.names:  # Then even `sqrt` has an effect.
            dialect = replace(dialect, may_be_pure=lambda name: False)
        self._parsed, self._source, self._dialect = parsed, source, dialect
        self._items = [d for d in parsed.tree.declarations if not isinstance(d, nodes.Directive)]
        self._functions = [d for d in self._items if isinstance(d, FunctionDeclaration) and d.body]
        kernels = [f for f in self._functions if Specifier.KERNEL in f.specifiers]
        self._entry_points = kernels if dialect.has_kernels else self._functions[-1:]
        self._pinned = {f.symbol.name for f in self._functions if not self._is_plainly_called(f)}
        self._flaws: list[Flaw] = []

    def examine(self) -> Examined:
        source, marked = self._source, self._mark()
        for liveness in marked:
            pruner = Pruner(liveness)
            pruner.prune(liveness.variables.body)
            self._flaws += [*pruner.flaws, *self._prune_parameters(liveness)]
        kept = self._prune_items()
        for liveness in marked:
            if liveness.variables.function in kept:
                self._flaws += suspicious_code(liveness)
        self._flaws += self._warnings()
        rename(source, self._parsed.tree, self._dialect.reserved)
        flaws = tuple(sorted(self._flaws, key=lambda flaw: flaw.offset))
        statements = sum(count_statements(f.body) for f in self._functions if f.body)
        lexemes = [lexeme for lexeme in source.kept if lexeme]
        origins = [at for at, lexeme in zip(source.offsets, source.kept, strict=True) if lexeme]
        return Examined(FlawReport(flaws, statements), lexemes, origins, source.fixed_end)

    def _is_plainly_called(self, function: FunctionDeclaration) -> bool:
        """Tell whether each mention of a function is its own, with one item for each parameter."""
        source, name = self._source, function.symbol.name
        return name != "main" and all(
            source.lexemes[at + 1] == "(" and len(source.listed(at + 1)) == len(function.parameters)
            for at in source.places_of(name)
        )

    def _mark(self) -> list[Liveness]:
        """Mark each function in turn, and again if a caller turns out to need its arguments."""
        while True:
            callees = {function.symbol.name: Callee() for function in self._functions}
            marked = []
            for function in self._functions:
                with suppress(NotModelled):
                    marked.append(self._mark_function(function, callees))
            pinned = {name for name, callee in callees.items() if callee.is_pinned}
            modelled = [liveness.variables.function for liveness in marked]
            for function in self._functions:
                if function not in modelled:
                    pinned |= callees.keys() & self._source.names_in(self._source.extent(function))
            if pinned <= self._pinned:
                return marked
            self._pinned |= pinned

    def _mark_function(self, function: FunctionDeclaration, callees: dict[str, Callee]) -> Liveness:
        source, name = self._source, function.symbol.name
        places = list(source.places_of(name))
        is_launched = Specifier.KERNEL in function.specifiers and len(places) == 1
        liveness = Liveness(Variables(function, source, self._dialect, callees, is_launched))
        liveness.mark()
        total, summary = liveness.total, callees[name]
        summary.reads = (total.reads | total.writes) & MEMORY
        summary.acts = liveness.acts
        # Earlier callers have been marked as if it needed all its arguments.
        is_called_earlier = any(
            at in source.extent(caller)
            for caller in self._functions[: self._functions.index(function) + 1]
            for at in places
            if caller.body and source.offsets[at] > caller.body.span.start
        )
        if is_called_earlier or sum(at < source.fixed for at in places) > source.is_fixed(function):
            self._pinned.add(name)
        if name not in self._pinned:
            parameters = enumerate(function.parameters)
            summary.dropped = {n for n, each in parameters if each not in liveness.needed}
        return liveness

    def _prune_parameters(self, liveness: Liveness) -> Iterator[Flaw]:
        source, function = self._source, liveness.variables.function
        stays = [parameter in liveness.needed for parameter in function.parameters]
        is_removable = function.symbol.name not in self._pinned
        for parameter, is_needed in zip(function.parameters, stays, strict=True):
            if not is_needed:
                message = f"unused parameter '{parameter.symbol.name}'"
                yield Flaw("unused", parameter.span.start, message, is_removable)
        if all(stays) or not is_removable:
            return
        for at in source.places_of(function.symbol.name):
            source.cut_from_list(items := source.listed(at + 1), stays)
            is_declaration = not any(at in source.extent(f.body) for f in self._functions if f.body)
            if is_declaration and not any(stays):
                source.cut(items[0], leaving="void")

    def _prune_items(self) -> set[Statement]:
        """Cut the functions, constants and types that nothing names any more. Give the others."""
        source = self._source
        extents = {item: source.statement_extent(item) for item in self._items}
        names = {item: list(_declared_names(item)) for item in self._items}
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
        kept = reachable(roots or self._items, named_by)
        for item in self._items:
            if item not in kept:
                source.cut(extents[item])
                message = f"unused declaration of '{next(iter(names[item]), '')}'"
                self._flaws.append(Flaw("unused", item.span.start, message, is_removable=True))
        return kept

    def _warnings(self) -> Iterator[Flaw]:
        source = self._source
        for warning in self._parsed.warnings:
            if source.kept[min(source.index(warning.offset), len(source.kept) - 1)]:
                yield Flaw("suspicious", warning.offset, warning.message)
        if self._dialect.has_kernels and _WORK_ITEM_IDS.isdisjoint(source.kept):
            for kernel in self._entry_points:
                assert kernel.body
                body = source.extent(kernel.body)
                start = source.offsets[min(max(body.start + 1, source.fixed), body.stop - 1)]
                yield Flaw("suspicious", start, "the kernel never asks which work-item it is")


def _declared_names(item: Statement) -> Iterator[str]:
    for node in [item] if isinstance(item, FunctionDeclaration) else walk(item):
        match node:
            case nodes.TagDeclaration(tag) if tag.name:
                yield tag.name
            case nodes.Declarator(symbol) | FunctionDeclaration(symbol):
                if not isinstance(symbol, types.Field):
                    yield symbol.name
