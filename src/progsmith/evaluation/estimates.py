"""Scores predictions, with intervals from a bootstrap over programs and seeds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean, mode

import numpy as np

from progsmith.analysis.nearness import Array
from progsmith.evaluation.timings import Timings, label_of
from progsmith.store.tables import require_replaceable, write_table

_RESAMPLES = 2000
_COLUMNS = ("benchmark", "dataset", "program", "suite", "oracle", "tie")

Predictions = Sequence[Sequence[int]]
"""For each seed, the index of the choice that was predicted for each row."""


@dataclass(frozen=True)
class Estimate:
    """A mean over the seeds, and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Quality:
    accuracy: Estimate
    """Over the rows that are no ties."""
    speedup: Estimate
    """The geometric mean of static time / predicted time, over all rows. Above 1 is faster."""


class Scorer:
    """Every estimate uses the same resamples, so that two of them can be compared in pairs."""

    def __init__(self, tested: Timings) -> None:
        self._tested, rows = tested, tested.rows
        # If every row is a tie, accuracy can only be by the bare times.
        clear = [row for row in rows if not row.is_tie] or rows
        self._is_clear = np.array([not row.is_tie or clear is rows for row in rows])
        self.static = Counter(row.best for row in clear).most_common(1)[0][0]
        """The choice that is most often best."""
        self.static_accuracy = fmean(row.best == self.static for row in clear)
        self.best_speedup = geometric_mean(row.times[self.static] / min(row.times) for row in rows)
        self._logarithms = np.log([row.times for row in rows])
        self._programs = np.unique([row.program for row in rows], return_inverse=True)[1]

    def quality(self, predictions: Predictions) -> Quality:
        return self._quality(*self._outcomes(predictions))

    def gain(self, predictions: Predictions, over: Predictions) -> Quality:
        """Give the difference of the accuracies, and the ratio of the speed-ups."""
        pairs = zip(self._outcomes(predictions), self._outcomes(over), strict=True)
        return self._quality(*(new - old for new, old in pairs))

    def write(self, path: Path, predictions: dict[str, Predictions]) -> None:
        """Write, under each name, what most seeds predict for each row and what that gains."""
        labels, table = list(map(label_of, self._tested.choices)), []
        for n, row in enumerate(self._tested.rows):
            facts = (row.benchmark, row.dataset, row.program, row.suite)
            cells = dict(zip(_COLUMNS, (*facts, labels[row.best], int(row.is_tie)), strict=True))
            for name, by_seed in predictions.items():
                choice = mode(votes := [choices[n] for choices in by_seed])
                cells[f"prediction{name}"] = labels[choice]
                cells[f"agreement{name}"] = round(votes.count(choice) / len(votes), 3)
                cells[f"speedup{name}"] = round(row.times[self.static] / row.times[choice], 3)
            table.append(cells)
        write_table(path, table)

    def _outcomes(self, predictions: Predictions) -> tuple[Array, Array]:
        """For each seed and row: whether it was right, and the logarithm of its speed-up."""
        choices, times = np.array(predictions), self._logarithms
        right = choices == times.argmin(axis=1)
        return right * 1.0, times[:, self.static] - times[np.arange(len(times)), choices]

    def _quality(self, right: Array, gained: Array) -> Quality:
        accuracy = self._interval(right, self._is_clear)
        speedup = np.exp(self._interval(gained, np.ones(len(self._is_clear))))
        return Quality(Estimate(*accuracy.tolist()), Estimate(*speedup.tolist()))

    def _interval(self, values: Array, counted: Array) -> Array:
        """Rubin's bootstrap, which weighs programs and seeds at random and so never drops all."""
        sums = np.array([np.bincount(self._programs, own * counted) for own in values])
        sizes, random = np.bincount(self._programs, counted), np.random.default_rng(0)
        programs, seeds = (random.dirichlet(np.ones(n), _RESAMPLES) for n in sums.shape[::-1])
        means = ((seeds @ sums) * programs).sum(axis=1) / (programs @ sizes)
        return np.array(
            [sums.mean(axis=0).sum() / sizes.sum(), *np.quantile(means, [0.025, 0.975])]
        )


def check_destination(path: Path) -> None:
    require_replaceable(path, ",".join([*_COLUMNS, "prediction"]), "progsmith evaluate")
