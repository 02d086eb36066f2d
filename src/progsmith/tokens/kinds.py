"""The kinds of vocabulary, by name."""

from collections.abc import Iterable, Sequence

from progsmith.config import TokenSettings
from progsmith.errors import FormatError, SettingsError
from progsmith.languages import Language
from progsmith.tokens.characters import CharacterVocabulary, GivenVocabulary, GreedyVocabulary
from progsmith.tokens.pretrained import PretrainedVocabulary
from progsmith.tokens.subwords import SubwordVocabulary
from progsmith.tokens.vocabulary import SPECIAL_LABELS, Vocabulary


def choose_kind(settings: TokenSettings, language: Language) -> str:
    """Give the kind of vocabulary that the settings mean for this language."""
    if settings.kind == "typed" and not language.tokens.startswith("typed"):
        raise SettingsError(f"{language.name} has no typed tokens; set tokens.kind to auto")
    if settings.kind == "auto" and settings.layout == "stream":
        return CharacterVocabulary.kind
    return language.tokens if settings.kind in ("auto", "typed") else settings.kind


def fit_vocabulary(
    kind: str, texts: Iterable[str], settings: TokenSettings | None = None
) -> Vocabulary:
    """Give a vocabulary that suits the texts, and can encode each of them."""
    if kind == CharacterVocabulary.kind:
        return CharacterVocabulary.fit(texts)
    if kind == GreedyVocabulary.kind:
        return GreedyVocabulary.fit(texts, settings.candidates if settings else ())
    if kind == SubwordVocabulary.kind:
        return SubwordVocabulary.fit(texts, settings.subwords if settings else None)
    from progsmith.tokens.typed import TYPED_KINDS

    return TYPED_KINDS[kind].fit(texts)


def load_vocabulary(kind: str, labels: Sequence[str], tokenizer: str | None = None) -> Vocabulary:
    """Give the vocabulary that was stored as this kind and these labels."""
    if tuple(labels[: len(SPECIAL_LABELS)]) != SPECIAL_LABELS or not all(
        isinstance(label, str) for label in labels
    ):
        raise FormatError("the stored vocabulary is damaged")
    for plain in (CharacterVocabulary, SubwordVocabulary, GreedyVocabulary, GivenVocabulary):
        if kind == plain.kind:
            return plain(labels)
    if kind == PretrainedVocabulary.kind and tokenizer:
        return PretrainedVocabulary(tokenizer)
    if kind in ("typed", "typed_c"):
        from progsmith.tokens.typed import TYPED_KINDS

        return TYPED_KINDS[kind](labels)
    raise FormatError(f"unknown kind of vocabulary {kind!r}; a newer progsmith may read it")
