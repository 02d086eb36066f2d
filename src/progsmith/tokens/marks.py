"""Marks: tokens between START and the size, which announce what kind of program follows.

A model that was trained with them can be asked for a kind. To the parser each is another START,
but it remembers them, and the network is reminded of them at every token (see `languages.scopes`).
"""

import re
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from progsmith.config.traits import BY_DEPTH, Trait, implied
from progsmith.tokens.vocabulary import Ids, Vocabulary

EXEMPLARY = "<mark exemplary>"
"""The program has no flaw, and is proved. Sampling asks for that by default."""
_USUAL, _MOST_OTHERS = (Trait.BRANCH, Trait.FLOAT), 2

_IMAGES = r"(read|write)_only|image\w+_t|sampler_t"
_SIGNS = {
    Trait.LOOP: r"for|while|do",
    Trait.BRANCH: r"if|switch|\?",
    Trait.FLOAT: rf"(half|float|double)\d*|\d*\.\d.*|\d+\..*|{_IMAGES}",
    Trait.LOCAL_MEMORY: r"local",
    Trait.BARRIER: r"barrier",
    Trait.ATOMIC: r"atom(ic)?_\w+",
    Trait.VECTOR: rf"(u?(char|short|int|long)|half|float|double|vload)\d+|{_IMAGES}",
    Trait.IMAGE: _IMAGES,
}


def tokens_that_give(traits: Iterable[Trait], vocabulary: Vocabulary) -> list[int]:
    """Give the tokens that lead to one of these traits, for a model that would not avoid them."""
    signs = [re.compile(_SIGNS[each]) for each in traits if each in _SIGNS]
    labels = enumerate(vocabulary.labels)
    return [token for token, label in labels if any(sign.fullmatch(label) for sign in signs)]


def marks_for(traits: Mapping[Trait, bool]) -> list[str]:
    """Give the marks which say that a program has some traits, and lacks others."""
    return [f"<mark {'' if traits[each] else 'no '}{each}>" for each in Trait if each in traits]


ALL_MARKS = (
    EXEMPLARY,
    *marks_for(dict.fromkeys(Trait, True)),
    *marks_for(dict.fromkeys(Trait, False)),
)


def marks_to_ask_for(traits: Mapping[Trait, bool]) -> list[str]:
    """Marks overshoot together, so leave out those that add little."""
    wanted = {each for each in traits if traits[each]}
    idle = {other for each in wanted for other in implied([each]) - {each}}
    idle |= wanted & {Trait.BARRIER} if Trait.LOCAL_MEMORY in wanted else set()
    idle |= traits.keys() - wanted - {Trait.LOOP, *_USUAL}
    return [*marks_for({each: traits[each] for each in traits.keys() - idle}), EXEMPLARY]


def telling(traits: Collection[Trait], random: np.random.Generator) -> dict[Trait, bool]:
    """Pick what to ask for, to get a program like one with these traits.

    That is its depth of loops and a few of the others, for a model cannot heed many marks at once.
    """
    depth = [each for each in BY_DEPTH if each in traits][-1:]
    others = [each for each in Trait if each in traits and each not in (*BY_DEPTH, *_USUAL)]
    chosen = random.permutation(len(others))[: random.integers(_MOST_OTHERS + 1)]
    wanted = dict.fromkeys([*depth, *(others[at] for at in chosen)], True)
    return wanted if depth else wanted | {Trait.LOOP: False}


def with_marks(ids: Ids, marks: Iterable[str], vocabulary: Vocabulary) -> Ids:
    """Put those marks that the vocabulary has after a program's START."""
    known = [vocabulary.ids[mark] for mark in marks if mark in vocabulary.ids]
    return np.insert(ids, 1, known) if known else ids
