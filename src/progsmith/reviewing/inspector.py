"""Cleans drafts up, checks and proves them, and leads each problem back to its draft."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from progsmith.analysis.traits import traits_of
from progsmith.config import SamplingSettings
from progsmith.languages.inspection import Probe, Review, inspect, probed
from progsmith.languages.protocol import Language, Problem
from progsmith.languages.text.checked import Refusal
from progsmith.reviewing.fills import Filled, misfits
from progsmith.syntax.lexer import lex
from progsmith.syntax.nodes import TranslationUnit
from progsmith.tidying import Examined, examine

_NO_TREE = Problem(0, "it has no syntax tree", compiles=True)


@dataclass(frozen=True)
class TreeInspector:
    """Takes the place of `inspect` in the sampler's workers."""

    settings: SamplingSettings
    prove: Callable[[TranslationUnit], Mapping[str, Any] | Problem] | None = None
    renames: bool = True

    def __call__(
        self, language: Language, drafts: Sequence[str], probes: Sequence[Probe] = ()
    ) -> list[Review]:
        settings = self.settings
        fixed = 0 if settings.has_holes else len(lex(settings.prompt))
        examined = examine(language, drafts, fixed, self.renames)
        cleaned = [
            found if settings.tidies and not isinstance(draft, Filled) else None
            for draft, found in zip(drafts, examined, strict=True)
        ]
        texts = [" ".join(c.lexemes) if c else d for c, d in zip(cleaned, drafts, strict=True)]
        reviews = [
            replace(review, flaw=self._flaw(draft, found, review.size)) if found else review
            for draft, found, review in zip(drafts, examined, inspect(language, texts), strict=True)
        ]
        if self.prove or settings.traits or any(isinstance(each, Filled) for each in drafts):
            wanted = [n for n, review in enumerate(reviews) if not (review.problem or review.flaw)]
            trees = _trees(language, wanted, texts, examined)
            for n in wanted:
                reviews[n] = self._judged(drafts[n], trees.get(n), reviews[n])
        for n, found in enumerate(cleaned):
            reviews[n] = probed(texts[n], reviews[n], probes)
            if isinstance(draft := drafts[n], Filled):
                reviews[n] = replace(reviews[n], is_mostly_given=draft.is_mostly_given)
            elif found:
                reviews[n] = _in_draft(reviews[n], found, len(drafts[n]))
        return reviews

    def _flaw(self, draft: str, examined: Examined, size: int) -> Problem | None:
        settings = self.settings
        if isinstance(draft, Filled):
            left, flaws = draft.blamed(examined.report.flaws), []
        else:
            flaws = [flaw for flaw in examined.report.flaws if flaw.offset >= examined.fixed_end]
            left = [flaw for flaw in flaws if not (flaw.is_removable and settings.tidies)]
        if left and settings.refuses_flaws:
            # Each flaw takes about one rewind, and each rewind draws all the rest again.
            is_hopeless = sum(not flaw.is_removable for flaw in left) > settings.max_rewinds
            kind = Refusal if is_hopeless and not isinstance(draft, Filled) else Problem
            return kind(left[0].offset, left[0].message, compiles=True)
        cuts = [flaw.offset for flaw in flaws if flaw.kind == "dead"]
        if settings.tidies and size < settings.min_tokens and cuts:
            return Problem(cuts[0], "too small without its dead code", compiles=True)
        return None

    def _judged(self, draft: str, tree: TranslationUnit | None, review: Review) -> Review:
        """Check that the fills fit, the traits, and then the proof, which takes longest."""
        if isinstance(draft, Filled) and tree and self.settings.refuses_flaws:
            for flaw in draft.blamed(misfits(tree)):
                return replace(review, flaw=Problem(flaw.offset, flaw.message, compiles=True))
        if self.settings.traits and (mismatch := self._mismatch(tree) if tree else _NO_TREE):
            return replace(review, mismatch=mismatch)
        if not self.prove:
            return review
        if not isinstance(proof := self.prove(tree) if tree else _NO_TREE, Problem):
            return replace(review, proof=proof)
        is_waived = isinstance(draft, Filled) and not draft.needs_proof
        return review if is_waived else replace(review, doubt=proof)

    def _mismatch(self, tree: TranslationUnit) -> Problem | None:
        found, asked = traits_of(tree), self.settings.traits
        if missing := [trait for trait, has in asked.items() if has and trait not in found]:
            return Refusal(0, f"lacks the trait {missing[0]}", compiles=True)
        unwanted = [(found[trait], trait) for trait in found if not asked.get(trait, True)]
        for offset, trait in sorted(unwanted):
            return Problem(offset, f"has the trait {trait}", compiles=True)
        return None


def _trees(
    language: Language,
    numbers: Sequence[int],
    texts: Sequence[str],
    examined: Sequence[Examined | None],
) -> dict[int, TranslationUnit]:
    """A verdict is on the text that is emitted, so one that was cleaned up is parsed again."""
    from progsmith.tidying.dialects import DIALECTS

    trees = {n: found.tree for n in numbers if (found := examined[n]) and found.tree}
    changed = [n for n in numbers if n not in trees]
    parsed = DIALECTS[language.name].parse([texts[n] for n in changed], [])
    return trees | {n: each.tree for n, each in zip(changed, parsed, strict=True) if each}


def _in_draft(review: Review, examined: Examined, draft_length: int) -> Review:
    """Turn offsets in the cleaned lexemes, joined by spaces, into offsets in the draft."""
    ends = list(accumulate(len(lexeme) + 1 for lexeme in examined.lexemes))
    origins = [*examined.origins, draft_length]

    def moved(problem: Problem | None) -> Problem | None:
        if not (problem and problem.offset):
            return problem
        return replace(problem, offset=origins[bisect_right(ends, problem.offset + 1)])

    if examined.tree:  # It was judged as it was drawn.
        return replace(review, problem=moved(review.problem))
    return replace(
        review,
        problem=moved(review.problem),
        mismatch=moved(review.mismatch),
        doubt=moved(review.doubt),
    )
