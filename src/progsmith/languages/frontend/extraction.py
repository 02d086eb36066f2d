"""Turns a source file into programs: one for each entry point, with only what it needs."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from progsmith.config import CorpusSettings
from progsmith.languages.frontend.binding import Item
from progsmith.languages.frontend.compiling import Compiled, compile_unit
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.frontend.rejecting import Rejected, cause_of
from progsmith.languages.protocol import Extraction, Language, Program, Rejection, Repair, Unit
from progsmith.languages.repair.preamble import SIBLING

# Given a file's items, gives what writes the program of one entry point or raises Rejected.
Normaliser = Callable[[Sequence[Item]], Callable[[Item], str]]
_Key = tuple[str, str, int]
_UNSOUND = "unsound: "


class _Entry(NamedTuple):
    item: Item
    name: str
    place: str
    """For messages."""
    key: _Key
    """The same in every reading of the file: its path, its name, and which overload it is."""


def extract(
    unit: Unit,
    settings: CorpusSettings,
    language: Language,
    dialect: Dialect,
    normaliser: Normaliser,
) -> Extraction:
    """Extract programs. One that the fullest repair loses is taken from a plainer repair."""
    programs: dict[_Key, Program] = {}
    repairs: list[Repair] = []
    faults: list[Rejection] = []
    refusals: list[Rejection] = []
    for number, compiled in enumerate(compile_unit(unit, settings, dialect)):
        entries = [e for e in _entry_points(compiled, unit, dialect) if e.key not in programs]
        found, refused = _programs(entries, compiled, language, normaliser)
        if found or not number:
            kept = {program.name for program in programs.values()}
            faults = [fault.rejection for fault in compiled.faults if fault.function not in kept]
            refusals = refused
            programs |= found
            repairs += compiled.repairs
        has_imports = any(repair.kind == SIBLING for repair in compiled.repairs)
        if not faults and not any(has_imports or r.cause.startswith(_UNSOUND) for r in refusals):
            break
    rejections = (*faults, *refusals)
    if not programs and not rejections:
        rejections = (Rejection(f"the file defines no {dialect.entry_point}", unit.path),)
    return Extraction(
        not faults, tuple(programs.values()), rejections, tuple(dict.fromkeys(repairs))
    )


def _programs(
    entries: Sequence[_Entry], compiled: Compiled, language: Language, normaliser: Normaliser
) -> tuple[dict[_Key, Program], list[Rejection]]:
    if not entries:
        return {}, []
    write = normaliser(compiled.items)
    drafts, rejections = {}, []
    for entry in entries:
        try:
            drafts[entry] = language.format(write(entry.item))
        except Rejected as rejected:
            cause, detail = rejected.rejection.cause, rejected.rejection.detail
            rejections.append(Rejection(cause, f"{entry.place}: {detail}"))
    texts = list(dict.fromkeys(drafts.values()))
    problems = dict(zip(texts, language.check(texts), strict=True))
    programs = {}
    for entry, text in drafts.items():
        if problem := problems[text]:
            prefix = _UNSOUND if problem.compiles else "does not compile once normalised: "
            cause = cause_of(problem.message)
            detail = _as_in_source(cause, entry, compiled) or f"{entry.place}: {problem.message}"
            rejections.append(Rejection(prefix + cause, detail))
        else:
            programs[entry.key] = Program(entry.name, text)
    return programs, rejections


def _as_in_source(cause: str, entry: _Entry, compiled: Compiled) -> str | None:
    """Find the same warning in the source, which has the names and lines that the user knows."""
    assert entry.item.function
    extent = entry.item.function.definition or ()
    inside = (warning for offset, warning in compiled.warnings.items() if offset in extent)
    return next((warning.detail for warning in inside if warning.cause == cause), None)


def _entry_points(compiled: Compiled, unit: Unit, dialect: Dialect) -> Iterator[_Entry]:
    seen: Counter[tuple[str, str]] = Counter()
    for item in compiled.items:
        if item.function and dialect.is_entry_point(item.tokens):
            name, offset = item.function.name, item.offset - len(dialect.prelude)
            where = compiled.expanded.where(offset)
            path = where.rpartition(":")[0]
            is_helper = path != unit.path and path.lower().endswith(dialect.header_suffixes)
            if not is_helper and not compiled.expanded.imported_for(offset):
                seen[path, name] += 1
                place = f"{where}: {dialect.entry_point} {name}"
                yield _Entry(item, name, place, (path, name, seen[path, name]))
