"""Cleans drafts up before they are reviewed and proved, and leads each problem to its draft."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from progsmith.config import SamplingSettings
from progsmith.languages.inspection import Probe, Review, inspect, probed
from progsmith.languages.protocol import Language, Problem
from progsmith.languages.text.checked import Refusal
from progsmith.syntax.lexer import lex
from progsmith.syntax.nodes import TranslationUnit
from progsmith.tidying import Examined, examine

_NO_TREE = Problem(0, "it has no syntax tree", compiles=True)


@dataclass(frozen=True)
class Tidier:
    """Takes the place of `inspect` in the sampler's workers."""

    settings: SamplingSettings
    prove: Callable[[TranslationUnit], Mapping[str, Any] | Problem] | None = None

    def __call__(
        self, language: Language, drafts: Sequence[str], probes: Sequence[Probe] = ()
    ) -> list[Review]:
        examined = examine(language, drafts, len(lex(self.settings.prompt)))
        cleaned = [each if self.settings.tidies else None for each in examined]
        texts = [" ".join(c.lexemes) if c else d for c, d in zip(cleaned, drafts, strict=True)]
        reviews = []
        for number, review in enumerate(inspect(language, texts)):
            if found := examined[number]:
                review = replace(review, flaw=self._flaw(found, review.size))
            review = probed(texts[number], review, probes)
            if review.problem and (found := cleaned[number]):
                offset = _origin(found, review.problem.offset, len(drafts[number]))
                review = replace(review, problem=replace(review.problem, offset=offset))
            reviews.append(review)
        return self._proved(language, drafts, texts, examined, reviews) if self.prove else reviews

    def _proved(
        self,
        language: Language,
        drafts: Sequence[str],
        texts: Sequence[str],
        examined: Sequence[Examined | None],
        reviews: list[Review],
    ) -> list[Review]:
        """A proof is of the text that is emitted, so one that was cleaned up is parsed again."""
        from progsmith.tidying.dialects import DIALECTS

        assert self.prove
        faultless = [n for n, review in enumerate(reviews) if not (review.problem or review.flaw)]
        trees = {n: found.tree for n in faultless if (found := examined[n]) and found.tree}
        changed = [n for n in faultless if n not in trees]
        parsed = DIALECTS[language.name].parse([texts[n] for n in changed], [])
        trees |= {n: each.tree for n, each in zip(changed, parsed, strict=True) if each}
        for n, review in enumerate(reviews):
            proof = self.prove(trees[n]) if n in trees else review.problem or _NO_TREE
            if not isinstance(proof, Problem):
                reviews[n] = replace(review, proof=proof)
            elif n in changed and self.settings.tidies and (found := examined[n]):
                offset = _origin(found, proof.offset, len(drafts[n]))
                reviews[n] = replace(review, doubt=replace(proof, offset=offset))
            else:
                reviews[n] = replace(review, doubt=proof)
        return reviews

    def _flaw(self, examined: Examined, size: int) -> Problem | None:
        settings = self.settings
        flaws = [flaw for flaw in examined.report.flaws if flaw.offset >= examined.fixed_end]
        left = [flaw for flaw in flaws if not (flaw.is_removable and settings.tidies)]
        if left and settings.refuses_flaws:
            # Each flaw takes about one rewind, and each rewind draws all the rest again.
            is_hopeless = sum(not flaw.is_removable for flaw in left) > settings.max_rewinds
            kind = Refusal if is_hopeless else Problem
            return kind(left[0].offset, left[0].message, compiles=True)
        cuts = [flaw.offset for flaw in flaws if flaw.kind == "dead"]
        if settings.tidies and size < settings.min_tokens and cuts:
            return Problem(cuts[0], "too small without its dead code", compiles=True)
        return None


def _origin(examined: Examined, offset: int, draft_length: int) -> int:
    """Give the place in the draft of an offset in the cleaned lexemes, joined by spaces."""
    ends = list(accumulate(len(lexeme) + 1 for lexeme in examined.lexemes))
    return [*examined.origins, draft_length][bisect_right(ends, offset + 1)] if offset else 0
