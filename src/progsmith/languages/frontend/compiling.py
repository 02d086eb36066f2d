"""Turns a unit into preprocessed text and the items of it that compile, by repair if need be."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from progsmith.config import CorpusSettings
from progsmith.languages.frontend.binding import Item
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.frontend.preprocessing import Expanded, expand
from progsmith.languages.frontend.rejecting import Rejected, Unrepairable
from progsmith.languages.protocol import Rejection, Repair, Unit
from progsmith.languages.repair.compilation import Compilation
from progsmith.languages.repair.pruning import Fault
from progsmith.languages.repair.steps import Repaired, repair_unit
from progsmith.toolchain.symbols import DeclaredName, Kind


@dataclass(frozen=True)
class Compiled:
    expanded: Expanded = field(default_factory=lambda: Expanded("", ()))
    items: list[Item] = field(default_factory=list)
    """Free of errors. Their offsets count the dialect's prelude."""
    repairs: tuple[Repair, ...] = ()
    faults: tuple[Fault, ...] = ()
    """Of the parts that were left out. With none, the file compiled as a whole."""
    warnings: Mapping[int, Rejection] = field(default_factory=dict)
    """Of unsound code in the file's own text, by offset."""


def compile_unit(unit: Unit, settings: CorpusSettings, dialect: Dialect) -> Iterator[Compiled]:
    """Yield the best reading of a unit, and then on demand those that need less repair."""
    try:
        trial = Compilation(expand(unit, settings, dialect), dialect)
    except Rejected as rejected:
        if isinstance(rejected, Unrepairable) or not settings.repair:
            yield Compiled(faults=(Fault(rejected.rejection),))
        else:
            yield from map(_compiled, repair_unit(unit, settings, dialect, None))
        return
    if trial.errors:
        if settings.repair:
            yield from map(_compiled, repair_unit(unit, settings, dialect, trial))
        else:
            yield Compiled(faults=(Fault(trial.rejection(trial.errors[0])),))
        return
    compiled = _compiled(Repaired(trial))
    has_entry_point = any(i.function and dialect.is_entry_point(i.tokens) for i in compiled.items)
    lacks_body = dialect.needs_bodies and _calls_sibling(compiled, unit)
    if settings.repair and (not has_entry_point or trial.has_fixable_warning or lacks_body):
        repaired = next(repair_unit(unit, settings, dialect, trial))
        if repaired.repairs and not (repaired.faults and has_entry_point):
            yield _compiled(repaired)
    yield compiled


def _compiled(repaired: Repaired) -> Compiled:
    trial, repairs, faults = repaired
    if not trial:
        return Compiled(faults=tuple(faults))
    prelude = trial.dialect.prelude
    items = trial.dialect.find_items(prelude + trial.expanded.text, trial.parsed)
    own = (warning for warning in trial.diagnostics if trial.is_own(warning.offset))
    warnings = {len(prelude) + warning.offset: trial.rejection(warning) for warning in own}
    return Compiled(trial.expanded, items, tuple(repairs), tuple(faults), warnings)


def _calls_sibling(compiled: Compiled, unit: Unit) -> bool:
    """Tell whether a function that is only declared here is defined in another file."""
    return bool(unit.siblings) and any(
        isinstance(token, DeclaredName)
        and (token.kind, token.definition) == (Kind.FUNCTION, None)
        and token.name in unit.siblings
        for item in compiled.items
        for token in item.tokens
    )
