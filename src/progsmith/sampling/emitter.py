"""Hands each emitted program to the output folder, if there is one, and to the observers."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

from progsmith.formats.samples import ManifestEntry, SampleWriter, open_output
from progsmith.observers import Observer, Sample
from progsmith.sampling.outcomes import Candidate


class Emitter:
    """Emits programs until there are `count`, or until an observer has had enough."""

    def __init__(
        self, output: SampleWriter | None, observers: Sequence[Observer], count: int | None
    ) -> None:
        self._output, self._observers = output, observers
        self.wanted = count or math.inf
        self.count = self.first_sample = 0
        self._stopped = self.has_unproved = False
        self._previous_at = time.time()

    @property
    def is_done(self) -> bool:
        return self._stopped or self.count >= self.wanted

    def earlier_programs(self) -> Iterator[tuple[str, ManifestEntry]]:
        """Give what an interrupted run left in the folder. Call it once, before `emit`."""
        if self._output:
            yield from self._output.earlier_programs()
            self.count, self.first_sample = self._output.count, self._output.next_sample
            self.has_unproved = self._output.has_unproved
        self._previous_at = time.time()

    def emit(self, candidate: Candidate, number: int, facts: Mapping[str, Any]) -> None:
        text, now = candidate.review.text, time.time()
        if self._output:
            self._output.write(text, number, facts)
        self.count += 1
        times = (candidate.started_at, now - candidate.started_at, now - self._previous_at)
        sample = Sample(text, candidate.length, candidate.ended_by, *times, facts)
        self._previous_at = now
        for observer in self._observers:
            self._stopped |= observer(sample) is False


@contextmanager
def open_emitter(
    out: Path | None,
    observers: Sequence[Observer],
    count: int | None,
    suffix: str,
    run: str,
) -> Iterator[Emitter]:
    with ExitStack() as stack:
        output = stack.enter_context(open_output(out, suffix, run)) if out else None
        for observer in observers:
            if isinstance(observer, AbstractContextManager):
                stack.enter_context(observer)
        yield Emitter(output, observers, count)
