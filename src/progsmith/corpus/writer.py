"""Drops the duplicates among mined programs, counts what is left, and stores it as a corpus."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from progsmith.errors import SourceError
from progsmith.formats.corpus import Corpus, new_corpus
from progsmith.formats.corpus_records import (
    UNKNOWN_LICENCE,
    CorpusProgram,
    FileRecord,
    RejectionGroup,
    Summary,
)
from progsmith.languages.protocol import Language, Program

_REASONS_SHOWN = 5


@dataclass(frozen=True)
class Mined:
    """Holds a file, its text if that may be kept, and its programs, duplicates included."""

    record: FileRecord
    text: str | None = None
    programs: tuple[Program, ...] = ()


def write_corpus(
    mined: Iterable[Mined], language: Language, corpora: Path, keep_duplicates: bool
) -> Corpus:
    """Store the first of each distinct program, or all, in `corpora/<digest>`."""
    with new_corpus(corpora) as draft:
        summary = _summarise(draft.write(_distinct(mined, keep_duplicates)))
        if not summary.programs:
            raise SourceError(_why_empty(summary, language.name))
        return draft.publish(language.name, language.suffix, summary)


def reopen(corpus: Corpus) -> Iterator[Mined]:
    """Yield a built corpus's files as they were mined, for merging into another."""
    programs = corpus.programs()
    for record in corpus.files():
        own = tuple(Program(kept.name, kept.text) for kept in islice(programs, record.programs))
        yield Mined(record, corpus.source_text(record), own)


def _distinct(
    mined: Iterable[Mined], keep_duplicates: bool
) -> Iterator[tuple[FileRecord, str | None, list[CorpusProgram]]]:
    seen: set[bytes] = set()
    for file in mined:
        kept = [found for found in file.programs if keep_duplicates or _is_new(found, seen)]
        duplicates = file.record.duplicates + len(file.programs) - len(kept)
        record = replace(file.record, programs=len(kept), duplicates=duplicates)
        yield record, file.text, [_with_origin(found, record) for found in kept]


def _is_new(program: Program, seen: set[bytes]) -> bool:
    before = len(seen)
    seen.add(hashlib.sha256(program.text.encode()).digest())
    return len(seen) > before


def _with_origin(program: Program, file: FileRecord) -> CorpusProgram:
    where = {"revision": file.revision, "licence": file.licence}
    return CorpusProgram(file.source, file.file, program.name, program.text, **where)


def _summarise(records: Iterable[FileRecord]) -> Summary:
    totals: Counter[str] = Counter()
    causes: Counter[str] = Counter()
    repairs: Counter[str] = Counter()
    licences: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for record in records:
        totals.update(
            files=1,
            candidates=int(record.outcome != "skipped"),
            files_with_programs=int(record.programs + record.duplicates > 0),
            files_accepted=int(record.outcome == "accepted"),
            programs=record.programs,
            duplicates=record.duplicates,
            files_repaired=int(bool(record.repairs)),
        )
        repairs.update(repair.kind for repair in record.repairs)
        licences[record.licence or UNKNOWN_LICENCE] += record.programs
        for rejection in record.rejections if record.outcome != "skipped" else ():
            causes[rejection.cause] += 1
            examples.setdefault(rejection.cause, _example(record, rejection.detail))
    groups = (RejectionGroup(cause, n, examples[cause]) for cause, n in causes.most_common())
    return Summary(
        **totals,
        rejections=tuple(groups),
        repairs=dict(repairs.most_common()),
        licences=dict((+licences).most_common()),
    )


def _example(record: FileRecord, detail: str) -> str:
    if not f"{detail}:".startswith(f"{record.file}:"):
        detail = f"{record.file}: {detail}" if detail else record.file
    return f"{record.source}/{detail}".encode(errors="replace").decode()


def _why_empty(summary: Summary, language: str) -> str:
    counts = f"files: {summary.files:,}, candidates: {summary.candidates:,}"
    message = f"the sources hold no valid {language} program ({counts})"
    if not summary.rejections:
        return f"{message}: no file defines one"
    reasons = (
        f"\n  {group.count:,} x {group.cause}, such as {group.example}"
        for group in summary.rejections[:_REASONS_SHOWN]
    )
    return f"{message}. The commonest reasons:{''.join(reasons)}"
