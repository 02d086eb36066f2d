"""Brings each sample nearer to its target by drawing the end of its best attempt again."""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from progsmith.analysis.features.profiles import Profile
from progsmith.config import SamplingSettings
from progsmith.languages.protocol import Language
from progsmith.sampling.batch import Batch
from progsmith.sampling.outcomes import Candidate, RejectedSample
from progsmith.sampling.steering.bias import FeatureBias, announced_size, planned_length
from progsmith.sampling.steering.targets import Target, Targets
from progsmith.tokens.marks import telling
from progsmith.tokens.vocabulary import Ids, Vocabulary

_SPARE_ATTEMPTS = 8  # for a sample that has nothing to show yet, or nothing of the right depth
_FAR_OFF = 0.3  # an attempt with more of a mismatch is seldom worth mending
_LARGEST_PROVED = 200  # the size past which few drafts have a proof


@dataclass(frozen=True)
class _Best:
    candidate: Candidate
    rank: tuple[bool, float]
    """Whether its loops miss the target's depth, and its mismatch."""
    ids: Ids
    opening_length: int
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
        settings: SamplingSettings,
        batch: Batch,
        bias: FeatureBias | None,
        vocabulary: Vocabulary,
        language: Language,
    ) -> None:
        self._targets, self._settings, self._attempts = targets, settings, settings.like_attempts
        self._batch, self._bias, self._language = batch, bias, language
        self._vocabulary = vocabulary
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
        if isinstance(outcome, Candidate) and outcome.review.profile:
            self._keep_if_nearer(slot, outcome, outcome.review.profile)
        if not (best := tried.best):
            return None if self.try_again(slot) else outcome
        misses_depth, mismatch = best.rank
        if not mismatch or tried.count >= self._attempts + _SPARE_ATTEMPTS * misses_depth:
            return best.candidate
        if misses_depth or (mismatch > _FAR_OFF and tried.random.random() < 0.5):
            self._start_over(slot)
        else:
            self._batch.opening_lengths[slot] = best.opening_length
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

    def _keep_if_nearer(self, slot: int, candidate: Candidate, profile: Profile) -> None:
        tried, counts = self._by_slot[slot], profile.counts
        wanted, own = tried.target.profile.structure, profile.structure
        rank = (
            bool(wanted and own and wanted.depth != own.depth),
            tried.target.profile.mismatch(profile),
        )
        if tried.best and rank >= tried.best.rank:
            return
        facts = {
            "target": tried.target.name,
            "distance": round(math.dist(tried.target.counts.vector(), counts.vector()), 3),
            "mismatch": round(rank[1], 3),
            "features": counts._asdict(),
        }
        if wanted and own:
            facts |= {"loop_depth": own.depth, "target_loop_depth": wanted.depth}
        kept = replace(candidate, facts=facts)
        batch = self._batch
        opening_length = int(batch.opening_lengths[slot])
        tried.best = _Best(kept, rank, batch.ids(slot), opening_length, batch.spelling(slot))
        if self._bias:  # What the bias miscounted is likely to stay, so its target moves as much.
            missed = np.subtract(tried.target.counts, counts)
            self._bias.set_target(slot, missed + self._bias.counts[slot])

    def _start_over(self, slot: int) -> None:
        tried = self._by_slot[slot]
        if self._bias:
            self._bias.set_target(slot, tried.target.counts)
        self._batch.open_with(slot, self._opening(tried.target, tried.random))

    def _opening(self, target: Target, random: np.random.Generator) -> Ids:
        """Ask for the target's size and traits, unless the user has asked for other traits."""
        settings = self._settings
        if structure := target.profile.structure:
            traits = telling(structure.traits, random) | settings.traits
            has, lacks = ([t for t in traits if traits[t] == wanted] for wanted in (True, False))
            settings = settings.model_copy(update={"with_traits": has, "without_traits": lacks})
        prompt = self._vocabulary.prompt(settings)
        labels = (self._vocabulary.labels[ids[prompt.choice_at]] for ids in prompt.openings)
        size = target.size or planned_length(target.counts)
        size = min(size, _LARGEST_PROVED) if settings.proves else size
        return prompt.openings[max(bisect_right(list(map(announced_size, labels)), size) - 1, 0)]

    def _cut(self, best: _Best, random: np.random.Generator) -> int:
        """Count the tokens before a random statement, more often a late one."""
        ends = list(accumulate(map(len, best.spelling)))
        offset = int(ends[-1] * random.triangular(0.2, 0.9, 0.95))
        length = bisect_right(ends, self._language.statement_start("".join(best.spelling), offset))
        return max(min(length, len(ends) - 1), best.opening_length)
