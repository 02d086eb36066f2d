"""Density and coverage in a space of features, after Naeem et al. (ICML 2020)."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from progsmith.analysis.nearness import Array
from progsmith.evaluation.matching import Comparison
from progsmith.evaluation.report import Figure

NEIGHBOURS = 5


def density_and_coverage(real: Array, made: Array, neighbours: int = NEIGHBOURS) -> Array:
    """Draw a ball around each real point, out to its k-th nearest neighbour.

    Density is the mean number of balls that a made point is in, over k. Coverage is the share of
    the balls that hold a made point.
    """
    radii = np.sort(cdist(real, real), axis=1)[:, [neighbours]]
    inside = cdist(real, made) <= radii
    return np.array([inside.sum(axis=0).mean() / neighbours, inside.any(axis=1).mean()])


def compare_features(
    points: Array, sides: Comparison, halvings: Sequence[Comparison], random: np.random.Generator
) -> dict[str, Figure]:
    """Measure the samples against one half of the humans, and the other half against it too.

    Both figures depend on the number of points, so all three sets have as many of each size.
    """
    trials = []
    for halves in halvings:
        sets = (halves[~halves.is_sample], sides[sides.is_sample], halves[halves.is_sample])
        real, *others = (points[rows] for rows in _alike_in_size(sets, random))
        if len(real) > 2 * NEIGHBOURS:
            trials.append([density_and_coverage(real, made) for made in others])
    if not trials:
        return {}
    density, coverage = np.mean(trials, axis=0).T.tolist()
    return {"density": Figure(*density), "coverage": Figure(*coverage)}


def _alike_in_size(sets: Sequence[Comparison], random: np.random.Generator) -> Iterator[Array]:
    bands = np.unique(sets[0].bands)
    counts = np.min([(each.bands[:, None] == bands).sum(axis=0) for each in sets], axis=0)
    for each in sets:
        drawn = (
            random.choice(each.rows[each.bands == band], count, replace=False)
            for band, count in zip(bands, counts, strict=True)
        )
        yield np.concatenate([each.rows[:0], *drawn])
