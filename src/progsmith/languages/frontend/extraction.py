"""Turns a source file into programs: one for each entry point, with only what it needs."""

from collections.abc import Callable, Iterator, Sequence

from progsmith.config import CorpusSettings
from progsmith.languages.frontend.binding import Item
from progsmith.languages.frontend.compiling import Compiled, compile_unit
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.frontend.rejecting import Rejected, cause_of
from progsmith.languages.protocol import Extraction, Language, Program, Rejection, Unit

# Given a file's items, gives what writes the program of one entry point or raises Rejected.
Normaliser = Callable[[Sequence[Item]], Callable[[Item], str]]


def extract(
    unit: Unit,
    settings: CorpusSettings,
    language: Language,
    dialect: Dialect,
    normaliser: Normaliser,
) -> Extraction:
    try:
        compiled = compile_unit(unit, settings, dialect)
    except Rejected as rejected:
        return Extraction(accepted=False, rejections=(rejected.rejection,))
    write = normaliser(compiled.items)
    drafts, rejections = [], list(compiled.rejections)
    for item, name, place in _entry_points(compiled, unit, dialect):
        try:
            drafts.append((Program(name, language.format(write(item))), place))
        except Rejected as rejected:
            cause, detail = rejected.rejection.cause, rejected.rejection.detail
            rejections.append(Rejection(cause, f"{place}: {detail}"))
    if not drafts and not rejections:
        rejections.append(Rejection(f"the file defines no {dialect.entry_point}", unit.path))

    texts = list({program.text: None for program, _ in drafts})
    problems = dict(zip(texts, language.check(texts), strict=True))
    programs = []
    for program, place in drafts:
        if problem := problems[program.text]:
            prefix = "unsound: " if problem.compiles else "does not compile once normalised: "
            cause = prefix + cause_of(problem.message)
            rejections.append(Rejection(cause, f"{place}: {problem.message}"))
        else:
            programs.append(program)
    return Extraction(compiled.accepted, tuple(programs), tuple(rejections), compiled.repairs)


def _entry_points(
    compiled: Compiled, unit: Unit, dialect: Dialect
) -> Iterator[tuple[Item, str, str]]:
    """Each with its name, and its place for messages."""
    for item in compiled.items:
        if item.function and dialect.is_entry_point(item):
            where = compiled.expanded.where(item.offset - len(dialect.prelude))
            path = where.rpartition(":")[0]
            if path == unit.path or not path.lower().endswith(dialect.header_suffixes):
                yield (
                    item,
                    item.function.name,
                    f"{where}: {dialect.entry_point} {item.function.name}",
                )
