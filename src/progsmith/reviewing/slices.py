"""Cleans up drafts of a language with a grammar, by leaving out the definitions that are unused."""

from collections.abc import Sequence
from dataclasses import dataclass

from progsmith.languages.inspection import Probe, Review, describe, inspect
from progsmith.languages.protocol import Language
from progsmith.languages.text.parsed import ParsedText


@dataclass(frozen=True)
class SlicingInspector:
    """Takes the place of `inspect` in the sampler's workers."""

    slicer: ParsedText

    def __call__(
        self, language: Language, drafts: Sequence[str], probes: Sequence[Probe] = ()
    ) -> list[Review]:
        reviews = inspect(language, drafts, probes)
        return [review if review.problem else self._sliced(language, review) for review in reviews]

    def _sliced(self, language: Language, review: Review) -> Review:
        """Names alone do not show every need, so the compiler has the last word."""
        text = self.slicer.without_unused(review.text)
        is_better = text and text != review.text and not language.check([text])[0]
        return describe(language, text, None) if is_better else review
