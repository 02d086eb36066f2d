"""Explains what became of a corpus's file, and why.

A record's own `outcome` says whether the file compiled as a whole. One that did may still have
given no program, and one that did not may have given some.
"""

import re
from dataclasses import dataclass
from functools import cache

from progsmith.formats.corpus import Corpus
from progsmith.formats.corpus_records import FileRecord, Rejection
from progsmith.languages import get_language

OUTCOMES = {
    "accepted": "Accepted: gave a program",
    "rejected": "Rejected: gave none",
    "skipped": "Skipped: holds none",
}
_ENTRY_POINTS = {"opencl": "kernel", "cuda": "kernel", "java": "method"} | dict.fromkeys(
    ("c", "c++", "python", "rust"), "function"
)
_BORROWED = "borrowed from another file"
_PLACE = r"(?P<path>{})(?::(?P<line>\d{{1,9}})(?::\d+)?){}(?:: |\Z)"
_BLANK = re.compile(r"'_'|…|\bN\b")
# A message that begins with its entry point's name is about the program, and not the source.
_ONCE_NORMALISED = re.compile(r"(?:unsound|does not compile once normalised): .*\n\w+ [\w$]+: ")
_MAY_BE_A_CLASH = re.compile(
    r"redefinition|redeclar|conflicting|arguments to function call|no matching function|ambiguous"
)


@dataclass(frozen=True)
class Annotation:
    """Describes a rejection or a repair, with its place taken out of its message."""

    kind: str
    message: str
    line: int | None = None
    other_file: str = ""
    """The file that the line is in, if it is not the record's own."""
    remark: str = ""

    @property
    def text(self) -> str:
        """A cause that is only its message with the names blanked out is not repeated."""
        if self.message and (self.kind in self.message or _BLANK.search(self.kind)):
            return self.message
        return f"{self.kind}: {self.message}" if self.message else self.kind


def outcome_of(record: FileRecord) -> str:
    if record.programs or record.duplicates:
        return "accepted"
    return "skipped" if record.outcome == "skipped" else "rejected"


def rejections_of(record: FileRecord, corpus: Corpus) -> tuple[Rejection, ...]:
    """A file that gave no program has at least one rejection, even if none was recorded."""
    if record.rejections or outcome_of(record) == "accepted":
        return record.rejections
    suffixes = _mined_suffixes(corpus.language)
    if record.outcome == "skipped" and suffixes and not record.file.lower().endswith(suffixes):
        return (Rejection(f"its suffix is not {' or '.join(suffixes)}"),)
    if corpus.language in _ENTRY_POINTS:
        return (Rejection(f"no {_ENTRY_POINTS[corpus.language]} was found in it"),)
    # Which suffixes were mined as plain text was a setting, and the corpus has only the first.
    if record.outcome == "skipped" and not record.file.lower().endswith(corpus.suffix):
        return (Rejection("it is blank, or its suffix was not chosen"),)
    return (Rejection("no program was found in it"),)


def errors_of(record: FileRecord, corpus: Corpus) -> list[Annotation]:
    lenders, errors = borrowed_from(record), []
    # Corpora that do not name what was borrowed are from when a clash was recorded as an error.
    may_clash = any(not re.match(r"[\w$]+: ", detail) for detail in _borrowings(record))
    for rejection in rejections_of(record, corpus):
        message, line, other_file = _parsed(rejection.detail, record.file)
        remark = ""
        if other_file in lenders:
            remark = "This is not in the file itself, but in text that repair borrowed."
        elif other_file:
            remark = "This is not in the file itself, but in one that was compiled with it."
        elif may_clash and _MAY_BE_A_CLASH.search(message):
            names = ", ".join(lenders)
            remark = f"This may be a clash with the text that repair borrowed from {names}."
        elif _ONCE_NORMALISED.match(f"{rejection.cause}\n{message}"):
            remark = "This was found in the normalised program, whose names may differ."
        errors.append(Annotation(rejection.cause, message, line, other_file, remark))
    return errors


def repairs_of(record: FileRecord) -> list[Annotation]:
    """Only repairs that name a line of the file have a place. The others quote code."""
    return [
        Annotation(repair.kind, *_parsed(repair.detail, record.file))
        if repair.detail.startswith(f"{record.file}:")
        else Annotation(repair.kind, repair.detail)
        for repair in record.repairs
    ]


def borrowed_from(record: FileRecord) -> list[str]:
    """List the files of the same source whose text repair compiled along with this one."""
    return list(dict.fromkeys(re.split("[;:] ", detail)[-1] for detail in _borrowings(record)))


def _borrowings(record: FileRecord) -> list[str]:
    return [repair.detail for repair in record.repairs if repair.kind == _BORROWED]


def _parsed(detail: str, file: str) -> tuple[str, int | None, str]:
    place = re.match(_PLACE.format(re.escape(file), "?"), detail) or re.match(
        _PLACE.format(r"[^:\n]+", ""), detail
    )
    if not place:
        return detail, None, ""
    line = int(place["line"]) if place["line"] else None
    return detail[place.end() :], line, place["path"] if place["path"] != file else ""


@cache
def _mined_suffixes(language: str) -> tuple[str, ...]:
    return get_language(language).suffixes if language in _ENTRY_POINTS else ()
