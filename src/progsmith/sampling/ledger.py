"""Accepts samples in the order they were started, and keeps the accounts."""

import math
from collections import Counter, deque

from progsmith.config import SamplingSettings
from progsmith.errors import SamplingError
from progsmith.models.novelty import NoveltyIndex
from progsmith.sampling.emitter import Emitter
from progsmith.sampling.filters import Filters
from progsmith.sampling.outcomes import Candidate, RejectedSample
from progsmith.sampling.rejections import commonest, kind_of
from progsmith.sampling.report import STAGES

_WINDOW, _FIRST_LOOK = 1000, 300  # samples over which acceptance is judged


class Ledger:
    """However samples overtake one another, the same ones are emitted in the same order."""

    def __init__(
        self,
        emitter: Emitter,
        filters: Filters,
        novelty: NoveltyIndex,
        settings: SamplingSettings,
    ) -> None:
        self._emitter, self._filters, self._novelty = emitter, filters, novelty
        self._settings = settings
        self._first = self._next_to_settle = self._next_to_start = emitter.first_sample
        self._waiting: dict[int, Candidate | None] = {}
        self._candidates = 0
        self._recent: deque[RejectedSample | None] = deque(maxlen=_WINDOW)
        self._lost: Counter[RejectedSample] = Counter()
        self.emitted = self.tokens_emitted = 0
        self.example = ""
        self.target_distances: dict[str, float] = {}

    @property
    def started(self) -> int:
        return self._next_to_start - self._first

    def wants_more(self) -> bool:
        """Tell whether the samples under way are unlikely to be enough."""
        under_way = self._next_to_start - self._next_to_settle - len(self._waiting)
        kept = self.emitted + self._candidates
        acceptance = (kept + 8) / (kept + self._lost.total() + 8)
        expected = self._emitter.count + self._candidates + under_way * acceptance
        return expected < self._emitter.wanted

    def open(self) -> int:
        """Return the number of a new sample."""
        self._next_to_start += 1
        return self._next_to_start - 1

    def close(self, number: int, outcome: Candidate | RejectedSample) -> None:
        if isinstance(outcome, RejectedSample):
            self._waiting[number] = None
            self._record(outcome)
        else:
            self._waiting[number] = outcome
            self._candidates += 1
        while self._next_to_settle in self._waiting and not self._emitter.is_done:
            if candidate := self._waiting.pop(self._next_to_settle):
                self._candidates -= 1
                self._settle(self._next_to_settle, candidate)
            self._next_to_settle += 1

    def funnel(self) -> dict[str, int]:
        """Samples that were still under way at the end did not finish."""
        lost = Counter({"finished": self._unfinished(), "emitted": self._candidates})
        for loss, times in self._lost.items():
            lost[loss.stage] += times
        left = self.started
        stages = (stage for stage in STAGES if stage != "runs" or self._settings.runnable)
        return {stage: (left := left - lost[stage]) for stage in stages}

    def losses(self) -> dict[str, int]:
        reasons = Counter({"not needed": self._unfinished() + self._candidates}) + self.lost()
        return dict(reasons.most_common())

    def lost(self) -> Counter[str]:
        """Count the samples that failed, by reason."""
        reasons: Counter[str] = Counter()
        for loss, times in self._lost.items():
            reasons[loss.reason] += times
        return reasons

    def _unfinished(self) -> int:
        return self.started - self.emitted - self._candidates - self._lost.total()

    def _settle(self, number: int, candidate: Candidate) -> None:
        loss = self._filters.admit(candidate.review)
        if not loss:
            self._emit(number, candidate)
        self._record(loss)

    def _emit(self, number: int, candidate: Candidate) -> None:
        review, settings = candidate.review, self._settings
        facts = {
            "tokens": review.size,
            "compiles": review.compiles if settings.compiles else None,
            "rewinds": candidate.rewinds,
            "ended_by": candidate.ended_by,
            "nearest": self._novelty.nearest(function.grams for function in review.entry_points),
        }
        self._emitter.emit(candidate, number, {**facts, **candidate.facts})
        self.emitted += 1
        self.tokens_emitted += candidate.tokens_drawn
        self.example = self.example or review.text
        if target := candidate.facts.get("target"):
            nearest = self.target_distances.get(target, math.inf)
            self.target_distances[target] = min(nearest, candidate.facts["distance"])

    def _record(self, loss: RejectedSample | None) -> None:
        self._recent.append(loss)
        if loss is None:
            return
        self._lost[RejectedSample(loss.stage, kind_of(loss.reason))] += 1
        kept = self._recent.count(None) + self._candidates
        judged = len(self._recent) >= (_WINDOW if kept else _FIRST_LOOK)
        if judged and kept < self._settings.min_acceptance * len(self._recent):
            raise SamplingError(self._explain_collapse(kept))

    def _explain_collapse(self, kept: int) -> str:
        listed = commonest(Counter(loss.reason for loss in self._recent if loss))
        wanted = f" of {self._emitter.wanted}" if self._emitter.wanted < math.inf else ""
        return (
            f"acceptance has collapsed: {kept} of the last {len(self._recent)} samples were kept. "
            f"The commonest reasons: {listed}. {self._emitter.count}{wanted} programs are "
            "written. Against copies, raise the temperature or train on more code; against "
            "errors, train for longer or change the prompt; or relax the filter in question"
        )
