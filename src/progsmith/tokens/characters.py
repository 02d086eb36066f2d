"""Vocabularies whose text is the concatenation of their labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from progsmith.errors import SettingsError
from progsmith.tokens.vocabulary import END, SPECIAL_LABELS, START, Ids, Vocabulary

_ALWAYS = "\n" + "".join(map(chr, range(ord(" "), ord("~") + 1)))


class GivenVocabulary(Vocabulary):
    """A user's own tokens. Text is encoded by taking the longest token at each point."""

    kind = "given"

    def encode(self, text: str) -> Ids:
        ids, at = [START], 0
        while at < len(text):
            pieces = (text[at : at + length] for length in self._lengths)
            piece = next((piece for piece in pieces if piece in self._plain), None)
            if piece is None:
                raise SettingsError(f"the vocabulary has no token for {text[at]!r}")
            ids.append(self._plain[piece])
            at += len(piece)
        return np.array([*ids, END], np.int32)

    def spell(self, ids: Ids, names: Sequence[str] = ()) -> list[str]:
        return [self.labels[token] if token > END else "" for token in ids.tolist()]

    @cached_property
    def _plain(self) -> dict[str, int]:
        return {label: token for token, label in enumerate(self.labels) if token > END and label}

    @cached_property
    def _lengths(self) -> list[int]:
        return sorted({len(label) for label in self._plain}, reverse=True)


class CharacterVocabulary(GivenVocabulary):
    """One token for each character of the corpus and of printable ASCII."""

    kind = "char"

    @classmethod
    def fit(cls, texts: Iterable[str]) -> Self:
        counts = Counter(_ALWAYS)
        for text in texts:
            counts.update(text)
        return cls([*SPECIAL_LABELS, *(character for character, _ in counts.most_common())])
