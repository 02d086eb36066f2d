"""Brings each sample nearer to its target by drawing the end of its best attempt again."""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from progsmith.analysis.features.vectors import GreweCounts
from progsmith.languages.protocol import Language
from progsmith.sampling.batch import Batch
from progsmith.sampling.outcomes import Candidate, Loss
from progsmith.sampling.steering.targets import Target, Targets
from progsmith.sampling.steering.tilt import Tilt, announced_size, planned_length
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
class _Quest:
    target: Target
    random: np.random.Generator
    attempts: int = 0
    best: _Best | None = None


class Search:
    """Every attempt at a sample uses that sample's slot and random stream."""

    def __init__(
        self,
        targets: Targets,
        attempts: int,
        batch: Batch,
        tilt: Tilt | None,
        vocabulary: Vocabulary,
        language: Language,
    ) -> None:
        self._targets, self._attempts = targets, attempts
        self._batch, self._tilt, self._language = batch, tilt, language
        self._sizes = [announced_size(vocabulary.labels[ids[:2][-1]]) for ids in batch.openings]
        self._quests: dict[int, _Quest] = {}

    def start(self, slot: int, seed: int, number: int) -> None:
        """Call it after the batch has started the sample."""
        random = np.random.default_rng([seed, number, 1])
        self._quests[slot] = _Quest(self._targets.for_sample(number), random)
        self._start_over(slot)

    def consider(self, slot: int, outcome: Candidate | Loss) -> Candidate | Loss | None:
        """The sample's final outcome, or None if another attempt has begun."""
        quest = self._quests[slot]
        quest.attempts += 1
        if isinstance(outcome, Candidate) and outcome.review.counts:
            self._keep_if_nearer(slot, outcome, GreweCounts(*outcome.review.counts))
        if not (best := quest.best):
            return None if self.try_again(slot) else outcome
        if best.distance == 0 or quest.attempts >= self._attempts:
            return best.candidate
        if best.distance > _FAR_OFF * math.hypot(*quest.target.counts.vector()) and (
            quest.random.random() < 0.5
        ):
            self._start_over(slot)
        else:
            self._batch.go_on_from(slot, best.ids[: self._cut(best, quest.random)])
        return None

    def try_again(self, slot: int) -> bool:
        """Forget the best attempt, which a later check refused, and start anew if allowed."""
        quest = self._quests[slot]
        if quest.attempts >= self._attempts + _SPARE_ATTEMPTS:
            return False
        quest.best = None
        self._start_over(slot)
        return True

    def _keep_if_nearer(self, slot: int, candidate: Candidate, counts: GreweCounts) -> None:
        quest = self._quests[slot]
        distance = math.dist(quest.target.counts.vector(), counts.vector())
        if quest.best and distance >= quest.best.distance:
            return
        facts = {
            "target": quest.target.name,
            "distance": round(distance, 3),
            "features": counts._asdict(),
        }
        kept = replace(candidate, facts=facts)
        quest.best = _Best(kept, distance, self._batch.ids(slot), self._batch.spelling(slot))
        if self._tilt:  # What the tilt miscounted is likely to stay, so it aims off by as much.
            self._tilt.aim(slot, np.subtract(quest.target.counts, counts) + self._tilt.counts[slot])

    def _start_over(self, slot: int) -> None:
        counts = self._quests[slot].target.counts
        if self._tilt:
            self._tilt.aim(slot, counts)
        choice = max(bisect_right(self._sizes, planned_length(counts)) - 1, 0)
        self._batch.go_on_from(slot, self._batch.openings[choice])

    def _cut(self, best: _Best, random: np.random.Generator) -> int:
        """The tokens before a random statement, more often a late one."""
        ends = list(accumulate(map(len, best.spelling)))
        offset = int(ends[-1] * random.triangular(0.2, 0.9, 0.95))
        length = bisect_right(ends, self._language.statement_start("".join(best.spelling), offset))
        return max(min(length, len(ends) - 1), self._batch.opening_length)
