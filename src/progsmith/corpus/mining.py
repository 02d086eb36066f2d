"""Sends the files that were found to the extractor, and puts the results back in order."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import replace

from progsmith.corpus.extractor import Extractor
from progsmith.corpus.finder import FoundFile
from progsmith.corpus.spool import Spool, SpoolRange
from progsmith.corpus.units import SOURCE_ROOT
from progsmith.corpus.writer import Mined
from progsmith.languages.protocol import Extraction, Rejection
from progsmith.progress import Progress


def mine(
    files: Iterable[FoundFile], extractor: Extractor, spool: Spool, progress: Progress
) -> Iterator[Mined]:
    """Yield what became of each file. Results that are early wait in the spool, not in memory."""
    early: dict[int, SpoolRange] = {}
    due = 0
    for index, file, found in extractor.as_completed(files):
        result = _outcome(file, found) if found else Mined(file.record, file.text), file.advance
        if index != due:
            early[index] = spool.put(pickle.dumps(result))
        while index == due or due in early:
            mined, advance = result if index == due else pickle.loads(spool.get(early.pop(due)))
            due += 1
            if advance:
                progress(*advance)
            yield mined


def _outcome(file: FoundFile, found: Extraction) -> Mined:
    def as_in_source(detail: str) -> str:
        if file.unit and detail.startswith(file.unit.path):
            return file.record.file + detail.removeprefix(file.unit.path)
        return detail.removeprefix(f"{SOURCE_ROOT}/")

    record = replace(
        file.record,
        outcome="accepted" if found.accepted and found.programs else "rejected",
        rejections=tuple(Rejection(r.cause, as_in_source(r.detail)) for r in found.rejections),
        repairs=found.repairs,
    )
    return Mined(record, file.text, found.programs)
