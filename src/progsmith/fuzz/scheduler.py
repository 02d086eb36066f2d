"""Shares the workers between new tests and the reduction of failures, until time is up."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from progsmith.errors import ProgsmithError, SourceError, ToolchainError
from progsmith.formats.campaign import Campaign, Suspect
from progsmith.fuzz import triage
from progsmith.fuzz.findings import Findings
from progsmith.fuzz.languages import Undefined
from progsmith.fuzz.plans import Plan
from progsmith.fuzz.supply import Supply
from progsmith.progress import Progress
from progsmith.workers import Pool, WorkerLost

logger = logging.getLogger(__name__)

MOST_WAITING = 3
"""Of one compiler's failures with one symptom. A common fault would otherwise take all the time."""
MOST_REDUCTION_SECONDS, LEAST_OVERTIME_SECONDS = 900, 180
_SLICE_SECONDS, _SAVE_SECONDS, _LABEL_SECONDS = 20, 2, 9
_MOST_REASONS, _MOST_DISCARDED_IN_A_ROW = 20, 20


@dataclass(frozen=True)
class Clock:
    """The times of one start of a campaign. `started` is by `time.monotonic`."""

    started: float
    earlier: float
    """The seconds that the campaign had before."""
    allowed: float
    """The seconds for which it tests, in all."""

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def overtime(self) -> float:
        """Give the seconds since testing ended, which are negative until it has."""
        return self.elapsed - max(self.allowed - self.earlier, 0)

    @property
    def is_over(self) -> bool:
        return self.overtime > max(self.allowed / 2, LEAST_OVERTIME_SECONDS)


class Scheduler:
    def __init__(
        self, campaign: Campaign, out: Path, plan: Plan, pool: Pool, supply: Supply, clock: Clock
    ) -> None:
        self._campaign, self._out, self._plan = campaign, out, plan
        self._pool, self._supply, self._clock = pool, supply, clock
        self._findings = Findings(out, campaign)
        self._running: dict[Future[Any], Callable[[Any], None]] = {}
        self._busy: list[Suspect] = []
        self._reducing_seconds, self._discarded_in_a_row = 0.0, 0
        self._owes_a_test = clock.earlier < clock.allowed  # even if the start took all the time

    def run(self, progress: Progress) -> None:
        clock, label, saved, labelled = self._clock, "", -math.inf, -math.inf
        try:
            while True:
                while len(self._running) < self._pool.workers and self._start_something():
                    pass
                if not self._running:
                    return
                for future in wait(self._running, 1, FIRST_COMPLETED).done:
                    self._finish(future)
                if clock.elapsed > saved + _SAVE_SECONDS:
                    saved = self._save()
                if clock.elapsed > labelled + _LABEL_SECONDS:
                    label, labelled = self._status(), clock.elapsed
                progress(label, int(min(self._campaign.seconds, clock.allowed)), int(clock.allowed))
        finally:
            self._save()

    def _save(self) -> float:
        self._campaign.seconds = self._clock.earlier + (elapsed := self._clock.elapsed)
        self._campaign.write(self._out)
        return elapsed

    def _status(self) -> str:
        campaign = self._campaign
        minutes = f"{campaign.seconds / 60:.1f} of {self._clock.allowed / 60:g} minutes"
        counts = {"tests": campaign.tests, "findings": len(campaign.findings)}
        counts |= {"to reduce": len(campaign.suspects)} if campaign.suspects else {}
        return ", ".join([minutes, *(f"{name}: {count:,}" for name, count in counts.items())])

    def _start_something(self) -> bool:
        clock, is_late = self._clock, self._clock.overtime > 0 and not self._owes_a_test
        waiting = [each for each in self._campaign.suspects if not _is_among(each, self._busy)]
        urgent = list(filter(self._is_first_of_its_kind, waiting))
        has_share = 2 * self._reducing_seconds < clock.elapsed * self._pool.workers
        if is_late and clock.is_over:
            # These are reported as they stand, and a rerun goes on with them.
            for suspect in urgent[:1]:
                self._examine(suspect, is_complete=False, stays=True)
            return bool(urgent)
        if urgent or (waiting and (has_share or is_late)):
            suspect = (urgent or waiting)[0]
            self._busy.append(suspect)
            then = partial(self._reduced, suspect)
            self._submit(then, triage.reduce, self._plan, suspect, _SLICE_SECONDS)
            return True
        if is_late:
            return False
        batch, self._owes_a_test = next(self._supply), False
        self._campaign.drawn += 1
        seed = f"{self._plan.seed} {self._campaign.drawn}"
        known = {finding.message for finding in self._campaign.findings} - {""}
        task = (triage.run_test, self._plan, batch.sources, seed, known)
        self._submit(partial(self._tested, batch.fresh), *task)
        return True

    def _is_first_of_its_kind(self, suspect: Suspect) -> bool:
        first = next(each for each in self._campaign.suspects if _kind(each) == _kind(suspect))
        return first is suspect and not self._findings.has_any_like(suspect)

    def _submit(self, then: Callable[[Any], None], *task: Any) -> None:
        self._running[self._pool.submit(*task)] = then

    def _finish(self, future: Future[Any]) -> None:
        """Hand on the task's result, or else what went wrong with it."""
        then, error = self._running.pop(future), future.exception()
        if isinstance(error, ProgsmithError | OSError) and not isinstance(error, WorkerLost):
            raise error
        then(error or future.result())

    def _tested(self, fresh: int, tested: triage.Tested | Exception) -> None:
        campaign = self._campaign
        if isinstance(tested, Exception):
            reason = self._discard(tested)
            self._discarded_in_a_row += 1
            if self._discarded_in_a_row >= _MOST_DISCARDED_IN_A_ROW:
                raise SourceError(f"no test can be made of these programs: {reason}")
            return
        self._discarded_in_a_row = 0
        campaign.tests += 1
        campaign.flaky += tested.flaky
        campaign.functions += sum(position < fresh for position in tested.used)
        for suspect in tested.suspects:
            if suspect.testbed in campaign.left_out or self._findings.count_again(suspect):
                continue
            alike = sum(_kind(each) == _kind(suspect) for each in campaign.suspects)
            if alike < (1 if suspect.message else MOST_WAITING):
                campaign.suspects.append(suspect)
            else:
                campaign.unexamined += 1

    def _reduced(self, suspect: Suspect, answer: tuple[Suspect, bool] | Exception) -> None:
        self._release(suspect)
        if not _is_among(suspect, self._campaign.suspects):  # Its testbed was left out.
            return
        if isinstance(answer, Exception):
            logger.debug("a reduction failed: %r", answer, exc_info=answer)
            self._examine(suspect, is_complete=False)
            return
        later, is_complete = answer
        self._reducing_seconds += later.seconds - suspect.seconds
        suspect.smallest, suspect.position = later.smallest, later.position
        suspect.seconds, suspect.ends = later.seconds, later.ends
        if is_complete or suspect.seconds > MOST_REDUCTION_SECONDS:
            self._examine(suspect, is_complete=is_complete)

    def _examine(self, suspect: Suspect, *, is_complete: bool, stays: bool = False) -> None:
        def then(evidence: triage.Evidence | Exception | None) -> None:
            if isinstance(evidence, triage.Evidence):
                suspect.folder = self._findings.add(
                    suspect, evidence, self._plan, is_reduced=is_complete
                )
                if stays:
                    return  # It counts as busy, so nothing takes it up again.
            elif isinstance(evidence, triage.BrokenTestbed):
                self._leave_out(*evidence.args)
            elif evidence:
                self._discard(evidence)
            else:
                self._campaign.flaky += 1
            self._release(suspect)
            self._campaign.suspects = [s for s in self._campaign.suspects if s is not suspect]
            self._save()

        self._busy.append(suspect)
        self._submit(then, triage.examine, self._plan, suspect)

    def _release(self, suspect: Suspect) -> None:
        self._busy = [each for each in self._busy if each is not suspect]

    def _leave_out(self, name: str, complaint: str) -> None:
        campaign = self._campaign
        if name not in campaign.left_out:
            logger.warning(
                "%s is left out: on a program that is known to be good, it %s", name, complaint
            )
        campaign.left_out[name] = complaint
        campaign.suspects = [s for s in campaign.suspects if name not in (s.testbed, s.witness)]
        self._plan = replace(
            self._plan, testbeds=tuple(t for t in self._plan.testbeds if t.name != name)
        )
        if not self._plan.testbeds:
            raise ToolchainError("no testbed is left that works")

    def _discard(self, error: Exception) -> str:
        """Whatever is wrong with one test, the campaign goes on."""
        logger.debug("a test is discarded: %r", error, exc_info=error)
        reason = f"progsmith failed with {error!r}"
        if isinstance(error, Undefined | WorkerLost):
            reason = f"{'its worker ' * isinstance(error, WorkerLost)}{error}"
        counts, reason = self._campaign.discarded, reason[:200]
        key = reason if reason in counts or len(counts) < _MOST_REASONS else "other reasons"
        counts[key] = counts.get(key, 0) + 1
        return reason


def _kind(suspect: Suspect) -> tuple[str, ...]:
    return suspect.compiler, suspect.symptom, suspect.message


def _is_among(suspect: Suspect, suspects: list[Suspect]) -> bool:
    return any(each is suspect for each in suspects)
