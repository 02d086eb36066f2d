"""Chooses what the drafts of the second stage are asked for: what users will ask for."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
from augmentation import Kernel
from reviews import OPENCL

from progsmith.config.traits import BY_DEPTH, Trait
from progsmith.languages.typed.parser.words import size_label
from progsmith.tokens.marks import telling

_LIKE_A_KERNEL, _WITH_ANOTHER = 0.22, 0.2  # shares of the requests
_SIZES = {140: 0.85, 200: 0.15}
# The rarer that a trait is among free drafts, the more it needs practice.
_WANTED = {
    **dict.fromkeys([Trait.NESTED_LOOP, Trait.TRIPLE_LOOP, Trait.ATOMIC, Trait.HELPER], 3),
    **dict.fromkeys([Trait.THIRD_DIMENSION, Trait.GATHER, Trait.LOCAL_MEMORY], 2),
    **dict.fromkeys([Trait.IMAGE, Trait.BARRIER, Trait.MATHS], 1),
}
_SINGLES = {
    **{f"with {trait}": ({trait: True}, weight) for trait, weight in _WANTED.items()},
    **{f"without {trait}": ({trait: False}, 1.5) for trait in (Trait.FLOAT, Trait.BRANCH)},
}
_DEPTHS = [f"depth {depth}" for depth in range(len(BY_DEPTH) + 1)]
KINDS = (*_SINGLES, *_DEPTHS)


@dataclass(frozen=True)
class Request:
    kind: str
    """It is empty if no trait is asked for."""
    traits: Mapping[Trait, bool]
    size: str

    def miss(self, traits: Collection[Trait]) -> float:
        """Give 1 for a single trait that is wrong, and less for one of many."""
        wrong = sum((trait in traits) != wanted for trait, wanted in self.traits.items())
        return wrong / math.sqrt(len(self.traits) or 1)


def draw_request(kernels: Sequence[Kernel], free_share: float, random: Random) -> Request:
    [size] = random.choices([*_SIZES], [*_SIZES.values()])
    if random.random() < free_share:
        return Request("", {}, size_label(size))
    if random.random() < _LIKE_A_KERNEL:  # as `--like` asks
        kernel = random.choice(kernels)
        size = min(max(OPENCL.size(kernel.text), min(_SIZES)), max(_SIZES))
        kind = _DEPTHS[len(kernel.traits.intersection(BY_DEPTH))]
        return Request(
            kind,
            telling(kernel.traits, np.random.default_rng(random.getrandbits(32))),
            size_label(size),
        )
    [kind] = random.choices([*_SINGLES], [weight for _, weight in _SINGLES.values()])
    traits = _SINGLES[kind][0]
    if random.random() < _WITH_ANOTHER and all(traits.values()):
        traits = {random.choice([*Trait]): True} | traits
    return Request(kind, traits, size_label(size))
