"""Carries an earlier model's vocabulary over to a new corpus, which may be of another dialect."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, TypeGuard

from progsmith.tokens.marks import ALL_MARKS
from progsmith.tokens.subwords import SubwordVocabulary
from progsmith.tokens.vocabulary import SPECIAL_LABELS, Vocabulary

if TYPE_CHECKING:
    from progsmith.tokens.typed import TypedVocabulary


def inherit_vocabulary(
    earlier: Vocabulary, kind: str, texts: Iterable[str], keeps_marks: bool = False
) -> Vocabulary:
    """Give the earlier labels that mean something as tokens of `kind`, and what the texts add."""
    if isinstance(earlier, SubwordVocabulary):  # It can spell anything.
        return earlier
    if not _is_typed(earlier):
        characters = {character for text in texts for character in text}
        return type(earlier)([*earlier.labels, *sorted(characters - {*earlier.labels})])
    from progsmith.tokens.typed import TYPED_KINDS

    own = TYPED_KINDS[kind].fit(texts)
    marks = ALL_MARKS if keeps_marks else ()
    kept = (label for label in earlier.labels if label in marks or own.dialect.word_of(label))
    return type(own)(list(dict.fromkeys([*own.dialect.fixed, *kept, *own.labels])))


def ancestors(vocabulary: Vocabulary, earlier: Vocabulary) -> list[list[int]]:
    """For each token, find the earlier one with its label, or else those most like it."""
    families: dict[Hashable, list[int]] = defaultdict(list)
    for token in range(len(SPECIAL_LABELS), len(earlier)):
        for family in _families(earlier, token):
            families[family].append(token)
    return [
        [earlier.ids[label]]
        if label in earlier.ids
        else next(filter(None, map(families.get, _families(vocabulary, token))))
        for token, label in enumerate(vocabulary.labels)
    ]


def _families(vocabulary: Vocabulary, token: int) -> list[Hashable]:
    """Name the families that a token belongs to, from the closest to that of all tokens."""
    if not _is_typed(vocabulary):
        return [()]
    word = vocabulary.codec.words[token]
    lineage = [int(word[field]) for field in ("kind", "rank", "group", "value", "traits")]
    return [tuple(lineage[:length]) for length in range(len(lineage), -1, -1)]


def _is_typed(vocabulary: Vocabulary) -> TypeGuard["TypedVocabulary"]:
    return vocabulary.kind.startswith("typed")  # The class is slow to import.
