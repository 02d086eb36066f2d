"""Turns a unit into preprocessed text and the items of it that compile, by repair if need be."""

from contextlib import suppress
from dataclasses import dataclass

from progsmith.config import CorpusSettings
from progsmith.languages.frontend.binding import Item
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.frontend.preprocessing import Expanded, expand
from progsmith.languages.frontend.rejecting import Hopeless, Rejected
from progsmith.languages.protocol import Rejection, Repair, Unit
from progsmith.languages.repair.mending import mend
from progsmith.languages.repair.trials import Trial
from progsmith.toolchain.symbols import Kind, Symbol


@dataclass(frozen=True)
class Compiled:
    expanded: Expanded
    items: list[Item]
    """Free of errors. Their offsets count the dialect's prelude."""
    accepted: bool = True
    """Whether the file compiled as a whole, repaired or not."""
    repairs: tuple[Repair, ...] = ()
    rejections: tuple[Rejection, ...] = ()
    """Of the parts that were left out."""


def compile_unit(unit: Unit, settings: CorpusSettings, dialect: Dialect) -> Compiled:
    """Raises Rejected if nothing of the unit can be used."""
    try:
        trial = Trial(expand(unit, settings, dialect), dialect)
    except Rejected as rejected:
        if isinstance(rejected, Hopeless) or not settings.repair:
            raise
        return _repaired(unit, settings, dialect, None)
    if trial.errors:
        if settings.repair:
            return _repaired(unit, settings, dialect, trial)
        fault = trial.rejection(trial.errors[0])
        raise Rejected(fault.cause, fault.detail)
    compiled = Compiled(trial.expanded, _items(trial))
    has_entry_point = any(item.function and dialect.is_entry_point(item) for item in compiled.items)
    may_gain = not has_entry_point or trial.has_mendable_warning or _calls_sibling(compiled, unit)
    if may_gain and settings.repair:
        with suppress(Rejected):
            if (repaired := _repaired(unit, settings, dialect, trial)).repairs:
                return repaired
    return compiled


def _repaired(
    unit: Unit, settings: CorpusSettings, dialect: Dialect, plain: Trial | None
) -> Compiled:
    trial, repairs, rejections = mend(unit, settings, dialect, plain)
    return Compiled(trial.expanded, _items(trial), not rejections, repairs, rejections)


def _calls_sibling(compiled: Compiled, unit: Unit) -> bool:
    """Whether a function that is only declared here is defined in another file."""
    return bool(unit.siblings) and any(
        isinstance(token, Symbol)
        and (token.kind, token.definition) == (Kind.FUNCTION, None)
        and token.name in unit.siblings
        for item in compiled.items
        for token in item.tokens
    )


def _items(trial: Trial) -> list[Item]:
    return trial.dialect.find_items(trial.dialect.prelude + trial.expanded.text, trial.parsed)
