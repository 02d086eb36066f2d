"""The traits that a program can be asked to have or to lack. `analysis.traits` finds them."""

import re
from collections.abc import Iterable
from enum import StrEnum


class Trait(StrEnum):
    LOOP = "loop"
    NESTED_LOOP = "nested-loop"
    TRIPLE_LOOP = "triple-loop"
    REDUCTION = "reduction"
    BRANCH = "branch"
    GATHER = "gather"
    FLOAT = "float"
    MATHS = "maths"
    HELPER = "helper"
    SECOND_DIMENSION = "2d"
    THIRD_DIMENSION = "3d"
    LOCAL_MEMORY = "local-memory"
    BARRIER = "barrier"
    ATOMIC = "atomic"
    VECTOR = "vector"
    IMAGE = "image"


OF_OPENCL = frozenset(list(Trait)[list(Trait).index(Trait.SECOND_DIMENSION) :])
"""No C program has these."""
BY_DEPTH = (Trait.LOOP, Trait.NESTED_LOOP, Trait.TRIPLE_LOOP)

_NEEDS = {
    Trait.NESTED_LOOP: (Trait.LOOP,),
    Trait.TRIPLE_LOOP: (Trait.NESTED_LOOP, Trait.LOOP),
    Trait.REDUCTION: (Trait.LOOP,),
    Trait.MATHS: (Trait.FLOAT,),
    Trait.THIRD_DIMENSION: (Trait.SECOND_DIMENSION,),
}


def implied(traits: Iterable[Trait]) -> set[Trait]:
    """Give the traits, and those that every program with one of them has too."""
    return {each for trait in traits for each in (trait, *_NEEDS.get(trait, ()))}


def parse_traits(texts: Iterable[str]) -> tuple[Trait, ...]:
    """Read lists of names, whatever their letter case, hyphens and plural endings."""

    def key(name: str) -> str:
        return re.sub(r"[-_ ]|(?:(?<=ch)e)?s$", "", name.strip().lower())

    known, found = {key(trait): trait for trait in Trait}, set()
    for item in (item for text in texts for item in re.split("[,;+]", text)):
        for name in [item] if key(item) in known else item.split():
            if key(name) not in known:
                raise ValueError(f"{name!r} is no trait; choose from {', '.join(Trait)}")
            found.add(known[key(name)])
    return tuple(trait for trait in Trait if trait in found)
