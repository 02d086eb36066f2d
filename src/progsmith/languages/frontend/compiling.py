"""Turns a unit into preprocessed text and the items of it that compile."""

from dataclasses import dataclass

from progsmith.config import CorpusSettings
from progsmith.languages.frontend.binding import Item
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.frontend.preprocessing import Expanded, expand
from progsmith.languages.frontend.rejecting import Rejected, cause_of
from progsmith.languages.protocol import Rejection, Repair, Unit
from progsmith.toolchain.libclang import CompilerCrashed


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
    expanded = expand(unit, settings, dialect)
    try:
        parsed = dialect.parse(expanded.text)
    except CompilerCrashed as crash:
        raise Rejected("the compiler crashed", expanded.where(0)) from crash
    if error := next(parsed.diagnostics(), None):
        where = expanded.where(error.offset - len(dialect.prelude))
        raise Rejected(cause_of(error.message), f"{where}: {error.message}")
    return Compiled(expanded, dialect.find_items(dialect.prelude + expanded.text, parsed))
