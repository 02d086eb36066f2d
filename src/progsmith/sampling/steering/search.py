"""Brings each sample nearer to its target by drawing the end of its best attempt again."""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from progsmith.analysis.features.vectors import GreweCounts
from progsmith.languages.protocol import Language
from progsmith.sampling.batch import Batch
from progsmith.sampling.outcomes import Candidate, RejectedSample
from progsmith.sampling.steering.bias import FeatureBias, announced_size, planned_length
from progsmith.sampling.steering.targets import Target, Targets
from progsmith.tokens.vocabulary import Ids, Vocabulary

_SPARE_ATTEMPTS = 8  # for a sample that has nothing to show yet
_FAR_OFF = 0.3  # of the target's length: an attempt this far off is not worth mending


@dataclass(frozen=True)
class _Best:
    candidate: Candidate
    distance: float
    ids: Ids
    spelling: list[str]


@dataclass
class _Attempts:
    target: Target
    random: np.random.Generator
    count: int = 0
    best: _Best | None = None


class TargetSearch:
    """Every attempt at a sample uses that sample's slot and random stream."""

    def __init__(
        self,
        targets: Targets,
        attempts: int,
        batch: Batch,
        bias: FeatureBias | None,
        vocabulary: Vocabulary,
        language: Language,
    ) -> None:
        self._targets, self._attempts = targets, attempts
        self._batch, self._bias, self._language = batch, bias, language
        self._sizes = [announced_size(vocabulary.labels[ids[:2][-1]]) for ids in batch.openings]
        self._by_slot: dict[int, _Attempts] = {}

    def start(self, slot: int, seed: int, number: int) -> None:
        """Call it after the batch has started the sample."""
        random = np.random.default_rng([seed, number, 1])
        self._by_slot[slot] = _Attempts(self._targets.for_sample(number), random)
        self._start_over(slot)

    def consider(
        self, slot: int, outcome: Candidate | RejectedSample
    ) -> Candidate | RejectedSample | None:
        """Give the sample's final outcome, or None if another attempt has begun."""
        tried = self._by_slot[slot]
        tried.count += 1
        if isinstance(outcome, Candidate) and outcome.review.counts:
            self._keep_if_nearer(slot, outcome, GreweCounts(*outcome.review.counts))
        if not (best := tried.best):
            return None if self.try_again(slot) else outcome
        if best.distance == 0 or tried.count >= self._attempts:
            return best.candidate
        if best.distance > _FAR_OFF * math.hypot(*tried.target.counts.vector()) and (
            tried.random.random() < 0.5
        ):
            self._start_over(slot)
        else:
            self._batch.go_on_from(slot, best.ids[: self._cut(best, tried.random)])
        return None

    def try_again(self, slot: int) -> bool:
        """Forget the best attempt, which a later check refused, and start anew if allowed."""
        tried = self._by_slot[slot]
        if tried.count >= self._attempts + _SPARE_ATTEMPTS:
            return False
        tried.best = None
        self._start_over(slot)
        return True

    def _keep_if_nearer(self, slot: int, candidate: Candidate, counts: GreweCounts) -> None:
        tried = self._by_slot[slot]
        distance = math.dist(tried.target.counts.vector(), counts.vector())
        if tried.best and distance >= tried.best.distance:
            return
        facts = {
            "target": tried.target.name,
            "distance": round(distance, 3),
            "features": counts._asdict(),
        }
        kept = replace(candidate, facts=facts)
        tried.best = _Best(kept, distance, self._batch.ids(slot), self._batch.spelling(slot))
        if self._bias:  # What the bias miscounted is likely to stay, so its target moves as much.
            missed = np.subtract(tried.target.counts, counts)
            self._bias.set_target(slot, missed + self._bias.counts[slot])

    def _start_over(self, slot: int) -> None:
        counts = self._by_slot[slot].target.counts
        if self._bias:
            self._bias.set_target(slot, counts)
        choice = max(bisect_right(self._sizes, planned_length(counts)) - 1, 0)
        self._batch.go_on_from(slot, self._batch.openings[choice])

    def _cut(self, best: _Best, random: np.random.Generator) -> int:
        """Count the tokens before a random statement, more often a late one."""
        ends = list(accumulate(map(len, best.spelling)))
        offset = int(ends[-1] * random.triangular(0.2, 0.9, 0.95))
        length = bisect_right(ends, self._language.statement_start("".join(best.spelling), offset))
        return max(min(length, len(ends) - 1), self._batch.opening_length)
