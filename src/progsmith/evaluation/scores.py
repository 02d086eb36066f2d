"""The area under the ROC curve of cross-validated scores, and its interval."""

from dataclasses import dataclass

import numpy as np

from progsmith.analysis.nearness import Array
from progsmith.evaluation.matching import Comparison

RESAMPLES = 500


@dataclass(frozen=True)
class Scores:
    sides: Comparison
    folds: Array
    values: Array

    def auc(self, weights: Array | None = None) -> float:
        """Return the weighted chance that a sample outscores a human program of its fold.

        Each fold's regression leans against what was held out from it, so pairs across folds
        would push the figure below 0.5 when there are few groups. A tie counts half.
        """
        weights = self.sides.weights() if weights is None else weights
        won = pairs = 0.0
        for fold in np.unique(self.folds):
            inside = self.folds == fold
            _, ranks = np.unique(self.values[inside], return_inverse=True)
            samples = np.bincount(ranks, (weights * self.sides.is_sample)[inside])
            humans = np.bincount(ranks, (weights * ~self.sides.is_sample)[inside])
            won += samples @ (humans.cumsum() - humans / 2)
            pairs += samples.sum() * humans.sum()
        return float(won / pairs) if pairs else 0.5

    def interval(self, random: np.random.Generator) -> tuple[float, float]:
        """Return a 95% interval, by a bootstrap that weighs each group at random."""
        weights, groups = self.sides.weights(), self.sides.groups
        draws = (random.exponential(size=groups.max() + 1)[groups] for _ in range(RESAMPLES))
        low, high = np.quantile([self.auc(weights * draw) for draw in draws], [0.025, 0.975])
        return float(low), float(high)
