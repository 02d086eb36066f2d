"""Accepts samples in the order they were started, and keeps the accounts."""

import logging
import math
from collections import Counter, deque

from progsmith.config import SamplingSettings
from progsmith.contracts.proving import Prover
from progsmith.errors import SamplingError
from progsmith.models.novelty import NoveltyIndex
from progsmith.sampling.emitter import Emitter
from progsmith.sampling.filters import Filters
from progsmith.sampling.outcomes import Candidate, Outcome, RejectedSample
from progsmith.sampling.rejections import commonest, kind_of
from progsmith.sampling.report import STAGES

logger = logging.getLogger(__name__)

_WINDOW, _FIRST_LOOK = 1000, 300  # samples over which acceptance is judged
# Proofs are given up when they take more samples each than this, beyond a few to allow for chance.
_SAMPLES_PER_PROOF, _SPARE_SAMPLES = 64, 192
_SPARE_WITH_HOLES = 24  # Most of the text is then given, and each sample has tried several fills.


class Ledger:
    """However samples overtake one another, the same ones are emitted in the same order."""

    def __init__(
        self,
        emitter: Emitter,
        filters: Filters,
        novelty: NoveltyIndex,
        settings: SamplingSettings,
        prover: Prover | None = None,
        in_order: bool = True,
    ) -> None:
        """Without `in_order` samples are taken as they end, and more are always wanted.

        That suits a large model, whose step for one slow sample costs nearly as much as for many.
        """
        self._in_order = in_order
        self._emitter, self._filters, self._novelty = emitter, filters, novelty
        self._settings, self._unproved = settings, prover.unproved if prover else {}
        has_given_up = emitter.has_unproved and not settings.sound
        self.needs_proofs = bool(prover and settings.proves and not has_given_up)
        self._first = self._next_to_settle = self._next_to_start = emitter.first_sample
        self._waiting: dict[int, Outcome] = {}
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
        return not self._in_order or expected < self._emitter.wanted

    def open(self) -> int:
        """Return the number of a new sample."""
        self._next_to_start += 1
        return self._next_to_start - 1

    def close(self, number: int, outcome: Outcome) -> None:
        self._waiting[number] = outcome
        self._count(outcome.final, 1)
        if isinstance(outcome.final, RejectedSample):
            self._judge_acceptance(outcome.final)
        if not (self._in_order or self._emitter.is_done):
            self._settle(number, *self._waiting.pop(number))
        while self._next_to_settle in self._waiting and not self._emitter.is_done:
            self._settle(self._next_to_settle, *self._waiting.pop(self._next_to_settle))
            self._next_to_settle += 1

    def funnel(self) -> dict[str, int]:
        """Samples that were still under way at the end did not finish."""
        lost = Counter({"finished": self._unfinished(), "emitted": self._candidates})
        for loss, times in self._lost.items():
            lost[loss.stage] += times
        left = self.started
        is_shown = {"runs": self._settings.runnable, "proved": self.needs_proofs or lost["proved"]}
        is_shown["traits"] = bool(self._settings.traits)
        stages = (stage for stage in STAGES if is_shown.get(stage, True))
        return {stage: (left := left - lost[stage]) for stage in stages}

    def losses(self) -> dict[str, int]:
        reasons = Counter({"not needed": self._unfinished() + self._candidates}) + self.lost()
        return dict(reasons.most_common())

    def lost(self) -> Counter[str]:
        """Count the samples that failed, by reason."""
        reasons: Counter[str] = Counter()
        for loss, times in self._lost.items():
            reasons[loss.reason] += times
        return +reasons

    def _unfinished(self) -> int:
        return self.started - self.emitted - self._candidates - self._lost.total()

    def _count(self, outcome: Candidate | RejectedSample, change: int) -> None:
        if isinstance(outcome, Candidate):
            self._candidates += change
        else:
            self._lost[RejectedSample(outcome.stage, kind_of(outcome.reason))] += change

    def _settle(
        self,
        number: int,
        final: Candidate | RejectedSample,
        unproved: Candidate | RejectedSample | None,
    ) -> None:
        # This depends on numbers alone, so that a run that is stopped and continued does the same.
        spare = _SPARE_WITH_HOLES if self._settings.has_holes else _SPARE_SAMPLES
        is_late = number >= _SAMPLES_PER_PROOF * self._emitter.count + spare
        if unproved and is_late:
            self._give_up_proofs()
        if unproved and not self.needs_proofs:
            self._count(final, -1)
            self._count(final := unproved, 1)
        if isinstance(final, Candidate):
            self._count(final, -1)
            if loss := self._filters.admit(final.review):
                self._count(loss, 1)
            else:
                self._emit(number, final)
            self._judge_acceptance(loss)

    def _give_up_proofs(self) -> bool:
        """Go on without them, unless the user has insisted. Tell whether that is a change."""
        # If traits are asked for, it is those that the model fails at.
        if not self.needs_proofs or self._settings.sound or self._settings.traits:
            return False
        doubts = {loss.reason: n for loss, n in self._lost.items() if loss.stage == "proved"}
        logger.warning(
            "Hardly any sample of this model and prompt can be proved sound (%s). Sampling goes "
            "on without proofs, and the manifest has null for a program's %s. To insist on "
            "proofs, give --sound.",
            commonest(doubts) or "rewinds did not help",
            " and ".join(self._unproved),
        )
        self.needs_proofs = False
        self._recent.clear()
        return True

    def _emit(self, number: int, candidate: Candidate) -> None:
        review, settings = candidate.review, self._settings
        facts = {
            "tokens": review.size,
            "compiles": review.compiles if settings.compiles else None,
            "rewinds": candidate.rewinds,
            "ended_by": candidate.ended_by,
            "nearest": self._novelty.nearest(function.grams for function in review.entry_points),
        } | ({"ir": review.ir} if review.ir else {})
        self._emitter.emit(
            candidate, number, {**facts, **(review.proof or self._unproved), **candidate.facts}
        )
        self.emitted += 1
        self.tokens_emitted += candidate.tokens_drawn
        self.example = self.example or review.text
        if target := candidate.facts.get("target"):
            nearest = self.target_distances.get(target, math.inf)
            self.target_distances[target] = min(nearest, candidate.facts["distance"])

    def _judge_acceptance(self, loss: RejectedSample | None) -> None:
        self._recent.append(loss)
        if loss is None:
            return
        kept = self._recent.count(None) + self._candidates
        judged = len(self._recent) >= (_WINDOW if kept else _FIRST_LOOK)
        if judged and kept < self._settings.min_acceptance * len(self._recent):
            is_doubted = any(each and each.stage == "proved" for each in self._recent)
            if not (is_doubted and self._give_up_proofs()):
                raise SamplingError(self._explain_collapse(kept))

    def _explain_collapse(self, kept: int) -> str:
        listed = commonest(Counter(loss.reason for loss in self._recent if loss))
        wanted = f" of {self._emitter.wanted}" if self._emitter.wanted < math.inf else ""
        if self._settings.traits:
            return (
                f"this model and prompt hardly ever give the traits that were asked for: {kept} "
                f"of the last {len(self._recent)} samples were kept ({listed}). "
                f"{self._emitter.count}{wanted} programs are written. Ask for fewer traits"
                + ", or give --no-sound"
                * self.needs_proofs
            )
        return (
            f"acceptance has collapsed: {kept} of the last {len(self._recent)} samples were kept. "
            f"The commonest reasons: {listed}. {self._emitter.count}{wanted} programs are "
            "written. Against copies, raise the temperature or train on more code; against "
            "errors, train for longer or change the prompt; or relax the filter in question"
        )
