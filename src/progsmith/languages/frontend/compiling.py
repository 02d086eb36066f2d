"""Turns a unit into preprocessed text and the items of it that compile, by repair if need be."""

import re
from dataclasses import dataclass

from progsmith.config import CorpusSettings
from progsmith.languages.frontend.binding import Item
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.frontend.preprocessing import Expanded, expand
from progsmith.languages.frontend.rejecting import Rejected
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
        if trial.errors:
            fault = trial.rejection(trial.errors[0])
            raise Rejected(fault.cause, fault.detail)
    except Rejected as rejected:
        # A failure without a line is a crash or a limit, and would only recur.
        has_line = re.search(r":\d+: ", rejected.rejection.detail)
        if has_line and (repaired := _repaired(unit, settings, dialect)):
            return repaired
        raise
    compiled = Compiled(trial.expanded, _items(trial))
    has_entry_point = any(item.function and dialect.is_entry_point(item) for item in compiled.items)
    if has_entry_point and not trial.has_mendable_warning and not _calls_sibling(compiled, unit):
        return compiled
    try:
        repaired = _repaired(unit, settings, dialect)
    except Rejected:
        return compiled
    return repaired if repaired and repaired.repairs else compiled


def _repaired(unit: Unit, settings: CorpusSettings, dialect: Dialect) -> Compiled | None:
    if not settings.repair or not (mended := mend(unit, settings, dialect)):
        return None
    trial, repairs, rejections = mended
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
