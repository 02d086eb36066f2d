"""Decides which finished samples are worth emitting."""

from collections.abc import Container, Iterable

from progsmith.analysis.index import NearCopyIndex
from progsmith.config import SamplingSettings
from progsmith.languages.inspection import Review
from progsmith.languages.protocol import Fingerprint, Language, Problem
from progsmith.models.novelty import NoveltyIndex
from progsmith.sampling.outcomes import RejectedSample
from progsmith.store import digest_of

TOO_SMALL = RejectedSample("sized", "smaller than min_tokens")
STORES_NOTHING = RejectedSample("stores", "stores nothing")


class Filters:
    def __init__(
        self,
        language: Language,
        novelty: NoveltyIndex,
        settings: SamplingSettings,
        targets: Iterable[Fingerprint] = (),
        originals: Container[str | None] = (),
    ) -> None:
        """`originals` are the digests of the optimised code of what is varied."""
        self._originals, self._seen = originals, set[str]()
        self._language, self._novelty, self._settings = language, novelty, settings
        self._emitted, self._targets = NearCopyIndex(), NearCopyIndex()
        for function in targets:
            self._targets.add(function.grams)

    def fault(self, review: Review) -> Problem | None:
        """Give the first problem that stands in a sample's way, which a rewind might mend."""
        settings = self._settings
        must_be_sound = settings.require_initialised or settings.runnable
        matters = must_be_sound if review.compiles else settings.require_compile
        faults = [
            review.problem if settings.guided and matters else None,
            review.flaw,
            review.mismatch,
        ]
        return min(filter(None, faults), key=lambda f: (f.compiles, f.offset), default=None)

    def screen(self, review: Review) -> RejectedSample | None:
        """Apply the filters that do not depend on other samples."""
        settings = self._settings
        if not settings.guided:
            return None
        if settings.require_store and not self._language.has_effect(review.text):
            return STORES_NOTHING
        if review.size < settings.min_tokens:
            return TOO_SMALL
        if review.size > settings.max_tokens:
            return RejectedSample("sized", "larger than max_tokens")
        if review.ir and review.ir in self._originals:
            return RejectedSample("novel", "compiles to the same code as the original")
        if review.is_mostly_given:  # It is as new as the user made it.
            return None
        grams = (function.grams for function in review.entry_points)
        if settings.require_novel and any(map(self._novelty.has_near_copy, grams)):
            return RejectedSample("novel", "near copy of a training program")
        if len(self._targets) and _has_near_copy(self._targets, review):
            return RejectedSample("novel", "near copy of a target")
        return None

    def admit(self, review: Review) -> RejectedSample | None:
        """Compare a sample with those admitted before it, and remember it if it is distinct."""
        if not (self._settings.guided and self._settings.require_distinct):
            return None
        if not review.is_mostly_given and _has_near_copy(self._emitted, review):
            return RejectedSample("emitted", "near copy of an earlier sample")
        if _key(review) in self._seen:
            return RejectedSample("emitted", "the same code as an earlier sample")
        self.remember(review)
        return None

    def remember(self, review: Review) -> None:
        self._seen.add(_key(review))
        for function in review.entry_points:
            self._emitted.add(function.grams)


def _key(review: Review) -> str:
    return review.ir or digest_of(review.text)


def _has_near_copy(index: NearCopyIndex, review: Review) -> bool:
    return any(index.find_near_copy(function.grams) is not None for function in review.entry_points)
