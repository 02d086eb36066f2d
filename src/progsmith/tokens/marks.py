"""Marks: tokens between START and the size, which announce what kind of program follows.

A model that was trained with them can be asked for a kind. To the parser each is another START,
but it remembers them, and the network is reminded of them at every token (see `languages.scopes`).
"""

from collections.abc import Collection, Iterable, Mapping
from random import Random

import numpy as np

from progsmith.config.traits import Trait
from progsmith.tokens.vocabulary import Ids, Vocabulary

EXEMPLARY = "<mark exemplary>"
"""The program has no flaw, and is proved. Guided sampling always asks for that."""

# Shares of the programs in training that announce no trait, and all. The others announce some.
_SILENT, _COMPLETE = 0.3, 0.2
_IF_PRESENT, _IF_ABSENT = 0.5, 0.05


def marks_for(traits: Mapping[Trait, bool]) -> list[str]:
    """Give the marks which say that a program has some traits, and lacks others."""
    return [f"<mark {'' if traits[each] else 'no '}{each}>" for each in Trait if each in traits]


ALL_MARKS = (
    EXEMPLARY,
    *marks_for(dict.fromkeys(Trait, True)),
    *marks_for(dict.fromkeys(Trait, False)),
)


def some_marks(traits: Collection[Trait], random: Random) -> list[str]:
    """Choose what a program with these traits announces in training."""
    if (chance := random.random()) < _SILENT:
        return []
    told = (
        each
        for each in Trait
        if chance < _SILENT + _COMPLETE
        or random.random() < (_IF_PRESENT if each in traits else _IF_ABSENT)
    )
    return marks_for({each: each in traits for each in told})


def with_marks(ids: Ids, marks: Iterable[str], vocabulary: Vocabulary) -> Ids:
    """Put those marks that the vocabulary has after a program's START."""
    known = [vocabulary.ids[mark] for mark in marks if mark in vocabulary.ids]
    return np.insert(ids, 1, known) if known else ids
