"""Sending findings to the extractor, and handing on what became of them in their own order."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import replace

from progsmith.corpus.extractor import Extractor
from progsmith.corpus.finder import Finding
from progsmith.corpus.spool import Spool, Ticket
from progsmith.corpus.units import SOURCE_ROOT
from progsmith.corpus.writer import Mined
from progsmith.languages.protocol import Extraction, Rejection
from progsmith.progress import Progress


class Miner:
    """Results arrive in any order. Those that are early wait in the spool, not in memory."""

    def __init__(self, extractor: Extractor, spool: Spool, progress: Progress) -> None:
        self._extractor = extractor
        self._spool = spool
        self._progress = progress
        self._running: dict[int, Finding] = {}
        self._early: dict[int, Ticket] = {}
        self._next = 0

    def mine(self, findings: Iterable[Finding]) -> Iterator[Mined]:
        for number, finding in enumerate(findings, self._next):
            unit, origin = finding.unit, finding.record.origin
            found = self._extractor.submit(number, unit, origin) if unit else None
            if unit and not found:
                self._running[number] = finding
            else:
                yield from self._in_order(number, finding, found)
            yield from self._finished(drain=False)
        yield from self._finished(drain=True)

    def _finished(self, drain: bool) -> Iterator[Mined]:
        for number, found in self._extractor.finished(drain):
            yield from self._in_order(number, self._running.pop(number), found)

    def _in_order(self, number: int, finding: Finding, found: Extraction | None) -> Iterator[Mined]:
        mined = _settled(finding, found) if found else Mined(finding.record, finding.text)
        if number != self._next:
            self._early[number] = self._spool.put(pickle.dumps((mined, finding.advance)))
            return
        yield self._handed_on(mined, finding.advance)
        while ticket := self._early.pop(self._next, None):
            yield self._handed_on(*pickle.loads(self._spool.get(ticket)))

    def _handed_on(self, mined: Mined, advance: tuple[str, int, int | None] | None) -> Mined:
        self._next += 1
        if advance:
            self._progress(*advance)
        return mined


def _settled(finding: Finding, found: Extraction) -> Mined:
    def as_in_source(detail: str) -> str:
        if finding.unit and detail.startswith(finding.unit.path):
            return finding.record.file + detail.removeprefix(finding.unit.path)
        return detail.removeprefix(f"{SOURCE_ROOT}/")

    record = replace(
        finding.record,
        outcome="accepted" if found.accepted and found.programs else "rejected",
        rejections=tuple(Rejection(r.cause, as_in_source(r.detail)) for r in found.rejections),
        repairs=found.repairs,
    )
    return Mined(record, finding.text, found.programs)
