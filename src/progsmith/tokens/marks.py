"""Marks: tokens between START and the size, which announce what kind of program follows.

A model that was trained with them can be asked for a kind. To the parser each is another START,
but it remembers them, and the network is reminded of them at every token (see `languages.scopes`).
"""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from progsmith.config.traits import BY_DEPTH, Trait
from progsmith.tokens.vocabulary import Ids, Vocabulary

EXEMPLARY = "<mark exemplary>"
"""The program has no flaw, and is proved. Guided sampling always asks for that."""
_USUAL = (Trait.BRANCH, Trait.FLOAT)


def marks_for(traits: Mapping[Trait, bool]) -> list[str]:
    """Give the marks which say that a program has some traits, and lacks others."""
    return [f"<mark {'' if traits[each] else 'no '}{each}>" for each in Trait if each in traits]


ALL_MARKS = (
    EXEMPLARY,
    *marks_for(dict.fromkeys(Trait, True)),
    *marks_for(dict.fromkeys(Trait, False)),
)


def telling(traits: Collection[Trait]) -> dict[Trait, bool]:
    """Pick what to ask for, to get a program like one with these traits. Many marks would blur."""
    lacking = [each for each in (*BY_DEPTH, *_USUAL) if each not in traits]
    deeper = [each for each in BY_DEPTH if each in lacking][1:]
    wanted = {each: True for each in traits if each not in _USUAL}
    return wanted | {each: False for each in lacking if each not in deeper}


def with_marks(ids: Ids, marks: Iterable[str], vocabulary: Vocabulary) -> Ids:
    """Put those marks that the vocabulary has after a program's START."""
    known = [vocabulary.ids[mark] for mark in marks if mark in vocabulary.ids]
    return np.insert(ids, 1, known) if known else ids
