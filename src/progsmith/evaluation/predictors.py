"""The models that predict, from a row's features, which choice is fastest."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from progsmith.evaluation.timings import TimingRow
from progsmith.extras import needing

PredictorName = Literal["tree", "forest"]
_TREES = 100


class Tree:
    """The decision tree of Cummins et al. (CGO 2017), which learns only which choice was best."""

    def __init__(self, rows: Sequence[TimingRow], seed: int) -> None:
        with needing("evaluate", "the evaluation"):
            from sklearn.tree import DecisionTreeClassifier

        self._tree = DecisionTreeClassifier(criterion="entropy", random_state=seed)
        self._tree.fit(_features(rows), [row.best for row in rows])

    def choices(self, rows: Sequence[TimingRow]) -> NDArray[Any]:
        return self._tree.predict(_features(rows))


class Forest:
    """It learns by how much the choices differ, so a near tie cannot mislead it."""

    def __init__(self, rows: Sequence[TimingRow], seed: int) -> None:
        with needing("evaluate", "the evaluation"):
            from sklearn.ensemble import RandomForestRegressor

        times = np.log([row.times for row in rows])
        self._forest = RandomForestRegressor(_TREES, max_features=0.5, random_state=seed)
        self._forest.fit(_features(rows), times - times.mean(axis=1, keepdims=True))

    def choices(self, rows: Sequence[TimingRow]) -> NDArray[Any]:
        return self._forest.predict(_features(rows)).argmin(axis=1)

    def uncertainty(self, rows: Sequence[TimingRow]) -> NDArray[Any]:
        """Give the logarithm of the slowdown that the trees expect of each row's prediction."""
        features = _features(rows)
        opinions = np.array([tree.predict(features) for tree in self._forest.estimators_])
        return opinions.mean(axis=0).min(axis=1) - opinions.min(axis=2).mean(axis=0)


PREDICTORS: dict[PredictorName, type[Tree | Forest]] = {"tree": Tree, "forest": Forest}


def _features(rows: Sequence[TimingRow]) -> NDArray[Any]:
    return np.array([row.features for row in rows])
