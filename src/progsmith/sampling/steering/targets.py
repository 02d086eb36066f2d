"""The kernels that samples are steered towards."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from progsmith.analysis.features.profiles import Profile
from progsmith.analysis.features.vectors import GreweCounts
from progsmith.errors import SourceError
from progsmith.languages.protocol import Fingerprint

MAX_TARGETS = 20_000


@dataclass(frozen=True)
class Target:
    name: str
    profile: Profile
    size: int | None = None
    """Its lexical tokens, if its source is known."""

    @property
    def counts(self) -> GreweCounts:
        return self.profile.counts


@dataclass(frozen=True)
class Targets:
    """Distinct, and in such an order that any number of the first ones covers their spread."""

    targets: Sequence[Target]
    functions: Sequence[Fingerprint]
    """Of the targets' source, which no sample may copy. A table has none."""
    identity: Mapping[str, GreweCounts]
    """What tells them from other targets, when a run goes on in its folder."""

    @property
    def need_a_compiler(self) -> bool:
        """Whether more is known of them than libclang alone can count."""
        return any(each.profile.structure or each.profile.instructions for each in self.targets)

    def for_sample(self, number: int) -> Target:
        return self.targets[number % len(self.targets)]


def farthest_first(targets: Iterable[Target], path: Path) -> list[Target]:
    """Put the most central first, and then always the one farthest from those before it."""
    found: dict[object, Target] = {}
    for target in targets:
        found.setdefault((target.counts, target.profile.structure), target)
        if len(found) > MAX_TARGETS:
            raise SourceError(f"{path} holds more than {MAX_TARGETS:,} distinct targets")
    if not (distinct := list(found.values())):
        return []
    vectors = np.array([target.counts.vector() for target in distinct])
    order = [int(np.linalg.norm(vectors - np.median(vectors, axis=0), axis=1).argmin())]
    gaps = np.full(len(distinct), np.inf)
    while len(order) < len(distinct):
        gaps = np.minimum(gaps, np.linalg.norm(vectors - vectors[order[-1]], axis=1))
        gaps[order[-1]] = -1  # Another may have the same counts.
        order.append(int(gaps.argmax()))
    return [distinct[index] for index in order]
