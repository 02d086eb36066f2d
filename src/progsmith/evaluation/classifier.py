"""The two-sample test: how well a logistic regression on token n-grams tells two sides apart."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from string import ascii_lowercase

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from progsmith.analysis.nearness import Array
from progsmith.errors import SourceError
from progsmith.evaluation.matching import Comparison
from progsmith.evaluation.report import Giveaway
from progsmith.evaluation.scores import Scores
from progsmith.languages.clike.keywords import STATEMENT_KEYWORDS
from progsmith.languages.frontend.renaming import is_normal_name

GRAM_LENGTH = 4
FOLDS = 5
GIVEAWAYS, _CANDIDATES = 5, 200  # for each side
_MIN_PROGRAMS = 3  # that have an n-gram
_INVERSE_PENALTY = 30
_SAME_IDIOM = 0.6


class Classifier:
    """Holds the n-grams of some programs, and tests any division of them into two sides."""

    def __init__(self, programs: Comparison, grams: Iterable[Iterable[str]]) -> None:
        # Counting and scaling do not see the sides, so they may see the programs that are held out.
        vectorizer = TfidfVectorizer(analyzer=iter, min_df=_MIN_PROGRAMS, sublinear_tf=True)
        try:
            self._features = vectorizer.fit_transform(grams)
        except ValueError:
            raise SourceError(f"no token occurs in {_MIN_PROGRAMS} of the programs") from None
        self._grams = vectorizer.get_feature_names_out()
        self._places = np.zeros(programs.rows.max() + 1, int)
        self._places[programs.rows] = range(len(programs.rows))

    def cross_validate(self, sides: Comparison, random: np.random.Generator) -> Scores:
        """Score each program with a regression that has seen nothing of its group."""
        folds, scores = _folds(sides, random), np.zeros(len(sides.rows))
        for fold in np.unique(folds):
            if len((training := sides[folds != fold].overlap()).rows):
                held_out = self._of(sides[folds == fold])
                scores[folds == fold] = self._fit(training).decision_function(held_out)
        return Scores(sides, folds, scores)

    def giveaways(self, sides: Comparison) -> list[Giveaway]:
        """Return the n-grams that do most to part the scores: the samples', then the humans'."""
        features = self._of(sides)
        present = (features > 0).astype(float).tocsc()
        parts = self._fit(sides).coef_[0] * np.subtract(*sides.means(features))
        in_samples, in_humans = sides.means(present)
        # What is common on both sides tells a reader nothing, however it moves the scores.
        leanings = (in_samples > 2 * in_humans, in_humans > 2 * in_samples)
        found = []
        for leans in leanings:
            shown: dict[int, Array] = {}
            ranked = np.flatnonzero(leans)[np.argsort(-parts[leans], kind="stable")]
            for gram in ranked[:_CANDIDATES]:
                users = present[:, [gram]].toarray().ravel()
                if not any(_go_together(users, other) for other in shown.values()):
                    shown[gram] = users
                if len(shown) == GIVEAWAYS:
                    break
            found += [
                Giveaway(self._grams[g], float(in_samples[g]), float(in_humans[g])) for g in shown
            ]
        return found

    def _of(self, sides: Comparison) -> csr_matrix:
        return self._features[self._places[sides.rows]]

    def _fit(self, sides: Comparison) -> LogisticRegression:
        regression = LogisticRegression(
            C=_INVERSE_PENALTY, solver="liblinear", dual=True, max_iter=1000, random_state=0
        )
        return regression.fit(self._of(sides), sides.is_sample, sample_weight=sides.weights())


def grams(lexemes: Sequence[str], *, renamed: bool) -> Iterator[str]:
    """Yield the n-grams. In a renamed program, each letters the program's own names afresh.

    `f = f + c` is then `a = a + b`, so that names are no clue, and how they recur is one.
    """
    own = [renamed and _is_own(*pair) for pair in pairwise(["", *lexemes])]
    marked = list(zip(lexemes, own, strict=True))
    for start in range(len(lexemes)):
        gram, letters = "", dict[str, str]()
        for lexeme, is_own in marked[start : start + GRAM_LENGTH]:
            if is_own:
                lexeme = letters.setdefault(lexeme, ascii_lowercase[len(letters)])
            gram = f"{gram} {lexeme}" if gram else lexeme
            yield gram


def _is_own(before: str, lexeme: str) -> bool:
    is_component = before in (".", "->") and not lexeme.startswith("m")  # as in `.xy`
    return is_normal_name(lexeme) and lexeme not in STATEMENT_KEYWORDS and not is_component


def _folds(sides: Comparison, random: np.random.Generator) -> Array:
    """Deal the groups out at random, one side after the other, so that each fold has both."""
    groups = random.permutation(np.unique(sides.groups))
    has_samples = np.isin(groups, sides.groups[sides.is_sample])
    fewest = min(len(set(sides.groups[side])) for side in (sides.is_sample, ~sides.is_sample))
    fold_of = np.zeros(sides.groups.max(initial=0) + 1, int)
    dealt = groups[np.argsort(has_samples, kind="stable")]
    fold_of[dealt] = np.arange(len(groups)) % np.clip(fewest, 2, FOLDS)
    return fold_of[sides.groups]


def _go_together(first: Array, second: Array) -> bool:
    """Tell whether two n-grams are in much the same programs, as the parts of one idiom are."""
    return first @ second > _SAME_IDIOM * np.sqrt(first.sum() * second.sum())
