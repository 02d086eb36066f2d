"""Chooses the programs to compare, so that neither size nor near copies decide a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from progsmith.analysis.groups import near_copy_groups
from progsmith.analysis.nearness import Array
from progsmith.errors import SourceError
from progsmith.evaluation.specimens import Specimen

BANDS_PER_DOUBLING = 4
MIN_PROGRAMS, MAX_PROGRAMS = 20, 2000
MIN_GROUPS = 4
"""Each half of the humans then has a group to learn from while another is held out."""
_SIDES = {"samples": True, "human programs": False}


@dataclass(frozen=True)
class Comparison:
    """Two sides to compare. Each array has one element for each program."""

    rows: Array
    """Its place among the specimens."""
    is_sample: Array
    bands: Array
    """Programs in one band count as being of one size."""
    families: Array
    """A family of near copies may have members on both sides."""
    groups: Array
    """A group holds whole files and whole families, and is never split."""

    def __getitem__(self, chosen: Array) -> Self:
        return type(self)(**{name: values[chosen] for name, values in vars(self).items()})

    def weights(self) -> Array:
        """Weigh each program by the other side's share of its band, which balances every band.

        These are overlap weights: a band counts most where both sides have many programs.
        """
        samples = np.bincount(self.bands, self.is_sample) / np.bincount(self.bands).clip(1)
        return np.abs(self.is_sample - samples[self.bands])

    def means(self, values: Array) -> tuple[Any, Any]:
        """Return the weighted means of the samples' values, and of the humans'."""
        weights = self.weights()
        samples, humans = weights * self.is_sample, weights * ~self.is_sample
        return values.T @ samples / samples.sum(), values.T @ humans / humans.sum()

    def overlap(self) -> Self:
        """Keep the sizes that both sides have."""
        return self[self.weights() > 0]

    def distinct(self) -> Self:
        """Keep each side's first member of each family."""
        _, firsts = np.unique(2 * self.families + self.is_sample, return_index=True)
        return self[np.sort(firsts)]

    def halved(self, random: np.random.Generator) -> Self:
        """Keep the humans, and let a random half of their groups play the samples."""
        humans = self[~self.is_sample]
        playing = random.permutation(np.unique(humans.groups))[::2]
        return replace(humans, is_sample=np.isin(humans.groups, playing))


def match(specimens: Sequence[Specimen], random: np.random.Generator) -> Comparison:
    """Shuffle the programs, and keep up to MAX_PROGRAMS a side, of sizes that both sides have."""
    sizes = np.array([specimen.size for specimen in specimens])
    families = np.array(near_copy_groups([specimen.grams for specimen in specimens]))
    everything = Comparison(
        rows=np.arange(len(specimens)),
        is_sample=np.array([specimen.is_sample for specimen in specimens]),
        bands=(BANDS_PER_DOUBLING * np.log2(sizes.clip(1))).astype(int),
        families=families,
        groups=_groups(specimens, families),
    )[random.permutation(len(specimens))]
    _check_counts(everything.distinct())
    matched = everything.overlap()
    place = np.where(matched.is_sample, matched.is_sample.cumsum(), (~matched.is_sample).cumsum())
    matched = matched[place <= MAX_PROGRAMS].overlap()
    _check_overlap(matched.distinct().overlap(), everything, sizes)
    return matched


def _groups(specimens: Sequence[Specimen], families: Array) -> Array:
    first_of_file: dict[tuple[bool, str], int] = {}
    files = [first_of_file.setdefault((s.is_sample, s.file), n) for n, s in enumerate(specimens)]
    count = len(specimens)
    edges = (np.tile(np.arange(count), 2), np.concatenate([files, families]))
    links = coo_array((np.ones(2 * count), edges), shape=(count, count))
    return connected_components(links, directed=False)[1]


def _check_counts(distinct: Comparison) -> None:
    for name, side in _SIDES.items():
        if (count := (distinct.is_sample == side).sum()) < MIN_PROGRAMS:
            raise SourceError(
                f"too few {name}: {count} when near copies count as one, "
                f"and at least {MIN_PROGRAMS} are needed"
            )


def _check_overlap(distinct: Comparison, everything: Comparison, sizes: Array) -> None:
    def sizes_of(side: bool) -> str:
        own = sizes[everything.rows[everything.is_sample == side]]
        return f"{own.min():,} to {own.max():,} tokens (median {np.median(own):,.0f})"

    for name, side in _SIDES.items():
        groups = distinct.groups[distinct.is_sample == side]
        if len(groups) < MIN_PROGRAMS:
            raise SourceError(
                f"the sizes overlap too little: the samples have {sizes_of(True)} and the human "
                f"programs {sizes_of(False)}, which leaves {len(groups)} {name} to compare, "
                f"and at least {MIN_PROGRAMS} are needed"
            )
        if len(set(groups)) < MIN_GROUPS:
            raise SourceError(
                f"the {name} lie in too few files: {len(set(groups))} when files that share a "
                f"near copy count as one, and at least {MIN_GROUPS} are needed to hold some out"
            )
