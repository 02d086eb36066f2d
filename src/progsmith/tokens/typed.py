"""Typed lexical tokens: a name is declared by one token, and used by its type and recency."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, Self

import numpy as np

from progsmith.config import SamplingSettings
from progsmith.config.traits import Trait
from progsmith.errors import SamplingError
from progsmith.languages import scopes
from progsmith.languages.cues import MOST_CUES, TOKEN_MASK
from progsmith.languages.guide import Guide, Inputs
from progsmith.languages.typed import OPENCL, C, Codec, choose_labels
from progsmith.languages.typed.dialects.dialect import TypedDialect
from progsmith.languages.typed.guidance.guide import TypedGuide
from progsmith.languages.typed.parser import words
from progsmith.tokens.marks import marks_to_ask_for, tokens_that_give, with_marks
from progsmith.tokens.vocabulary import END, START, Ids, Prompt, Vocabulary


class TypedVocabulary(Vocabulary):
    """After START, a program announces its size, so that a sampler can ask for one.

    A vocabulary may also have `marks`, which come before the size.
    """

    kind = "typed"
    dialect: ClassVar[TypedDialect] = OPENCL
    tokens_per_lexeme = 1
    cues = MOST_CUES

    def __init__(self, labels: Sequence[str]) -> None:
        super().__init__(labels)
        self.codec = Codec(self.dialect, labels)

    @classmethod
    def fit(cls, texts: Iterable[str]) -> Self:
        return cls(choose_labels(cls.dialect, texts))

    def encode(self, text: str) -> Ids:
        reading = self.codec.read(text)
        size = words.size_label(reading.size) if reading.stores else words.IDLE_LABEL
        return np.array([START, self.ids[size], *reading.tokens, END], np.int32)

    def inputs(self, ids: Ids) -> Inputs:
        return self.codec.inputs(ids)

    def with_scopes(self, rows: Inputs) -> Inputs:
        """The end of a program that began in another row has none, as its beginning is unknown."""
        result = np.zeros((*rows.shape, scopes.ROW_LENGTH), np.int64)
        ids = rows & TOKEN_MASK
        has_begun = (ids == START).cumsum(axis=-1) > 0
        result[has_begun] = self.codec.scopes(ids[has_begun].astype(np.int32))
        result[..., scopes.TOKEN] = rows
        return result

    def spell(self, ids: Ids, names: Sequence[str] = ()) -> list[str]:
        return [text and text + " " for text in self.codec.spell(ids, names)]

    def opening(self, size: str, traits: Mapping[Trait, bool] | None) -> Ids:
        """Give the tokens that ask for an exemplary program, or with no traits for any program."""
        marks = [] if traits is None else marks_to_ask_for(traits)
        return with_marks(np.array([START, self.ids[size]], np.int32), marks, self)

    def prompt(self, settings: SamplingSettings) -> Prompt:
        reading = self.codec.read(settings.prompt, is_whole=False)
        if reading.fault and settings.guided:
            raise SamplingError(
                f"the prompt can never compile: nothing valid begins `{reading.fault[-80:]}`"
            )
        sizes, given = _sizes(settings), np.array(reading.tokens, np.int32)
        # Exemplary programs are a narrow part of most corpora, so they are not forced on one who
        # has declined proofs.
        is_free = settings.sound is False and settings.guidance == "full" and not settings.traits
        traits = settings.traits if settings.guided and not is_free else None
        openings = [np.concatenate([self.opening(size, traits), given]) for size in sizes]
        choice_at = len(openings[0]) - len(given) - 1
        banned = tokens_that_give(settings.without_traits, self)
        return Prompt(openings, list(sizes.values()), reading.names, choice_at, banned)

    def guide(self, slots: int, settings: SamplingSettings, given: int = 0) -> Guide:
        given = max(given, len(self.prompt(settings).openings[0]))
        return TypedGuide(self.codec, slots, settings, given)


class TypedCVocabulary(TypedVocabulary):
    kind = "typed_c"
    dialect = C


TYPED_KINDS = {vocabulary.kind: vocabulary for vocabulary in (TypedVocabulary, TypedCVocabulary)}


def _sizes(settings: SamplingSettings) -> dict[str, float]:
    """Give the size tokens of programs that should land within the limits, each with a factor."""
    if not settings.guided:
        return dict.fromkeys([words.IDLE_LABEL, *map(words.size_label, words.SIZES)], 1.0)
    # Announced sizes grow by about 1.4, and types and constants take some room too.
    least, most = settings.min_tokens, settings.max_tokens / 1.5
    fitting = [size for size in words.SIZES if least <= size <= most] or [least]
    sizes = {words.size_label(size): _preference(size) for size in fitting}
    return sizes if settings.require_store else sizes | {words.IDLE_LABEL: _preference(0)}


def _preference(size: int) -> float:
    """Give the factor on a size. Large programs have more flaws and make less sense."""
    return max(size, 50) ** -5.0
