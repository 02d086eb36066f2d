"""Gathers what the templates show of a corpus and its files."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from progsmith.dashboard.corpora import Cause, CorpusIndex
from progsmith.dashboard.loader import Loader
from progsmith.dashboard.outcomes import OUTCOMES, Annotation, borrowed_from, errors_of, repairs_of
from progsmith.dashboard.views import View, page_of
from progsmith.errors import FormatError
from progsmith.formats.corpus import read_corpus, source_names

FILES_PER_PAGE, CAUSES_SHOWN, OTHER_FILES_SHOWN = 50, 100, 8


@dataclass(frozen=True)
class MarkedFile:
    """Holds a file's text, and by line the errors to mark in it."""

    path: str
    number: int | None
    errors: dict[int, str]
    text: str | None = None
    problem: str = ""
    is_borrowed: bool = False


def corpus_view(loader: Loader, path: Path) -> View:
    corpus, index = read_corpus(path), loader.corpus_index(path)
    summary = corpus.summary
    counts = {
        "accepted": summary.files_with_programs,
        "rejected": summary.candidates - summary.files_with_programs,
        "skipped": summary.files - summary.candidates,
    }
    causes = index.value.causes[:CAUSES_SHOWN] if index.value else []
    return {
        "corpus": corpus,
        "sources": source_names(path),
        "outcomes": [(label, counts[name], name) for name, label in OUTCOMES.items()],
        "causes": [(cause, _example(index.value, cause)) for cause in causes if index.value],
        "runs": [run for run in loader.catalog.runs() if run.corpus.digest == corpus.digest],
        "index": index,
    }


def findings_view(index: CorpusIndex, number: int) -> View:
    """Gather a file's errors and repairs, its text, and the other files that they speak of."""
    record = index.file(number)
    errors, lenders = errors_of(record, index.corpus), borrowed_from(record)
    paths = dict.fromkeys([*(error.other_file for error in errors if error.other_file), *lenders])
    others = {}
    for path in list(paths)[:OTHER_FILES_SHOWN]:
        found = index.beside(record, path)
        text, problem = (None, "") if found is None else _text(index, found)
        marks = _by_line([(e.line, e.text) for e in errors if e.other_file == path])
        others[path] = MarkedFile(path, found, marks, text, problem, path in lenders)
    text, problem = _text(index, number)
    own = _by_line([_mark(error, text or "") for error in errors])
    return {
        "row": index.rows[number],
        "record": record,
        "errors": errors,
        "repairs": repairs_of(record),
        "source": MarkedFile(record.file, number, own, text, problem),
        "others": others,
    }


def file_view(loader: Loader, index: CorpusIndex, number: int, program: int, store: str) -> View:
    """`program` counts the file's own, from 1. `store` chooses among the corpus's token stores."""
    row, stores = index.rows[number], loader.catalog.token_stores(index.corpus.digest)
    store = store if store in stores else next(iter(stores), "")
    own = page_of(range(row.first_program, row.first_program + row.programs), program, 1)
    return findings_view(index, number) | {
        "corpus": index.corpus,
        "stores": stores,
        "store": store,
        "programs": own,
        "program": index.program(own.items[0]) if own.items else None,
        "tokens": loader.tokens(index, stores.get(store), own.items[0]) if own.items else None,
    }


def _example(index: CorpusIndex, cause: Cause) -> Annotation:
    errors = errors_of(index.file(cause.example.number), index.corpus)
    return next(error for error in errors if error.kind == cause.name)


def _text(index: CorpusIndex, number: int) -> tuple[str | None, str]:
    try:
        return index.corpus.source_text(index.file(number)), ""
    except FormatError as error:
        return None, str(error)


def _mark(error: Annotation, text: str) -> tuple[int | None, str]:
    """An error in a header is marked where the file includes that header."""
    if not error.other_file:
        return error.line, f"{error.text}\n{error.remark}".strip()
    name = re.escape(posixpath.basename(error.other_file))
    include = re.search(rf'^[ \t]*#[ \t]*include[ \t]*["<](?:.*[/\\])?{name}[">]', text, re.M)
    line = text.count("\n", 0, include.start()) + 1 if include else None
    return line, f"In {error.other_file}, line {error.line}: {error.text}"


def _by_line(marks: Sequence[tuple[int | None, str]]) -> dict[int, str]:
    merged: dict[int, list[str]] = {}
    for line, message in dict.fromkeys(marks):
        if line:
            merged.setdefault(line, []).append(message)
    return {line: "\n".join(messages) for line, messages in merged.items()}
