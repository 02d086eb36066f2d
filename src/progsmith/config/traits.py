"""The traits that a program can be asked to have or to lack. `analysis.traits` finds them."""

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
