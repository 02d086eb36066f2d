"""Writing a corpus: dropping duplicates, counting, and naming the folder by its content."""

import hashlib
import json
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

from progsmith.corpus.folder import FILES, PROGRAMS, Corpus, seal
from progsmith.corpus.records import CorpusProgram, FileRecord, RejectionGroup, Summary
from progsmith.errors import FormatError, SourceError
from progsmith.languages.protocol import Language, Program
from progsmith.store import atomic_write

Mined = tuple[FileRecord, Sequence[Program]]
"""A file and its programs, before duplicates are dropped."""

_REASONS_SHOWN = 5


def write_corpus(mined: Iterable[Mined], language: Language, corpora: Path) -> Corpus:
    """Store the first of each distinct program in `corpora/<digest>`."""
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=corpora) as scratch:
        draft = Path(scratch, "corpus")
        draft.mkdir()
        summary = _summarise(_write_records(mined, draft))
        if not summary.programs:
            raise SourceError(_why_empty(summary, language.name))
        return _publish(draft, corpora / seal(draft, language.name, language.suffix, summary))


def reopen(corpus: Corpus) -> Iterator[Mined]:
    """A built corpus as it was mined, for merging into another."""
    programs = corpus.programs()
    for record in corpus.files():
        yield record, [Program(kept.name, kept.text) for kept in islice(programs, record.programs)]


def _write_records(mined: Iterable[Mined], folder: Path) -> Iterator[FileRecord]:
    seen: set[bytes] = set()
    with (folder / PROGRAMS).open("wb") as programs, (folder / FILES).open("wb") as files:
        for record, found in mined:
            before = len(seen)
            for program in found:
                digest = hashlib.sha256(program.text.encode()).digest()
                if digest not in seen:
                    seen.add(digest)
                    kept = CorpusProgram(record.source, record.file, program.name, program.text)
                    programs.write(_line(kept))
            new = len(seen) - before
            counted = replace(record, programs=new, duplicates=record.duplicates + len(found) - new)
            files.write(_line(counted))
            yield counted


def _line(record: CorpusProgram | FileRecord) -> bytes:
    # File names, and messages that quote them, may hold bytes that are not UTF-8.
    return json.dumps(asdict(record), ensure_ascii=False).encode(errors="replace") + b"\n"


def _summarise(records: Iterable[FileRecord]) -> Summary:
    totals: Counter[str] = Counter()
    causes: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for record in records:
        totals.update(
            files=1,
            candidates=int(record.outcome != "skipped"),
            files_with_programs=int(record.programs + record.duplicates > 0),
            files_accepted=int(record.outcome == "accepted"),
            programs=record.programs,
            duplicates=record.duplicates,
        )
        for rejection in record.rejections:
            causes[rejection.cause] += 1
            examples.setdefault(rejection.cause, _example(record, rejection.detail))
    groups = (RejectionGroup(cause, n, examples[cause]) for cause, n in causes.most_common())
    return Summary(**totals, rejections=tuple(groups))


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


def _publish(draft: Path, path: Path) -> Corpus:
    import filelock

    # Builds of the same corpus may finish together; a sound copy may be in use, and stays.
    with filelock.FileLock(path.with_name(".lock")):
        try:
            return Corpus.open(path)
        except FormatError:
            with atomic_write(path) as temporary:
                draft.rename(temporary)
            return Corpus.open(path)
