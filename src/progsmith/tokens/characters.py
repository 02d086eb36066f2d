"""Vocabularies whose text is the concatenation of their labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from progsmith.errors import SettingsError
from progsmith.tokens.vocabulary import END, SPECIAL_LABELS, START, Ids, Vocabulary

_ALWAYS = "\n" + "".join(map(chr, range(ord(" "), ord("~") + 1)))


def greedy_splitter(tokens: Iterable[str]) -> Callable[[str], list[str]]:
    """Cuts text, from the left, into the longest token at each point, or else one character."""
    tails = defaultdict(list)
    for token in sorted(set(tokens), key=len, reverse=True):
        if len(token) > 1:
            tails[token[0]].append(re.escape(token[1:]))
    if not tails:
        return list
    # `re` tries alternatives one by one, so they are grouped by their first character.
    branches = (f"{re.escape(head)}(?:{'|'.join(rest)})" for head, rest in tails.items())
    return re.compile("|".join([*branches, "."]), re.DOTALL).findall


class GivenVocabulary(Vocabulary):
    """A user's own tokens. Text is encoded by taking the longest token at each point."""

    kind = "given"

    def encode(self, text: str) -> Ids:
        try:
            return np.array(
                [START, *map(self._plain.__getitem__, self._split(text)), END], np.int32
            )
        except KeyError as error:
            raise SettingsError(f"the vocabulary has no token for {error.args[0]!r}") from None

    def spell(self, ids: Ids, names: Sequence[str] = ()) -> list[str]:
        return [self.labels[token] if token > END else "" for token in ids.tolist()]

    @cached_property
    def _plain(self) -> dict[str, int]:
        return {label: token for token, label in enumerate(self.labels) if token > END and label}

    @cached_property
    def _split(self) -> Callable[[str], list[str]]:
        return greedy_splitter(self._plain)


class CharacterVocabulary(GivenVocabulary):
    """The corpus's characters, the commonest first, and then the rest of printable ASCII."""

    kind = "char"

    @classmethod
    def fit(cls, texts: Iterable[str]) -> Self:
        counts: Counter[str] = Counter()
        for text in texts:
            counts.update(text)
        seen = [character for character, _ in counts.most_common()]
        return cls([*SPECIAL_LABELS, *dict.fromkeys([*seen, *_ALWAYS])])


class GreedyVocabulary(GivenVocabulary):
    """The candidates that the corpus uses and all its characters, in code-point order."""

    kind = "greedy"

    @classmethod
    def fit(cls, texts: Iterable[str], candidates: Iterable[str]) -> Self:
        split = greedy_splitter(candidates)
        used: set[str] = set()
        for text in texts:
            used.update(split(text))
        return cls([*SPECIAL_LABELS, *sorted(used.union(*used))])
