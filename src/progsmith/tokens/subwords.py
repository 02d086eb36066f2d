"""Learned subword tokens, for languages that have no typed ones.

Byte-pair encoding chooses the tokens. Text is then cut into words, and each word into the longest
tokens that fit, so the labels alone say how to encode. What no token covers is spelled in bytes.
"""

import codecs
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from progsmith.config import SamplingSettings
from progsmith.errors import FormatError
from progsmith.extras import needing
from progsmith.tokens.nesting import CUES, Nesting, advance
from progsmith.tokens.vocabulary import END, SPECIAL_LABELS, START, Ids, Prompt, Vocabulary

if TYPE_CHECKING:
    from progsmith.languages.guide import Guide

MOST_BY_DEFAULT = 8192
LONGEST_TOKEN = 48  # characters

# A line break goes with the indentation after it. Letters never join punctuation, so no learned
# token can look like a special label or a byte's.
_WORD = re.compile(r"\n+[ \t]*| ?\w{1,64}| ?[^\w\s]{1,64}|[^\S\n]+?(?= \S)|[^\S\n]+")
_BYTE_LABELS = [chr(byte) if byte < 128 else f"<0x{byte:02X}>" for byte in range(256)]
_FIXED_LABELS = [*SPECIAL_LABELS, *_BYTE_LABELS]


class SubwordVocabulary(Vocabulary):
    """The special tokens, the 256 bytes, and then what was learned."""

    kind = "subword"
    tokens_per_lexeme = 2
    cues = CUES

    def __init__(self, labels: Sequence[str]) -> None:
        super().__init__(labels)
        if self.labels[: len(_FIXED_LABELS)] != _FIXED_LABELS:
            raise FormatError("the stored vocabulary lacks the tokens for bytes")
        self._bytes = [b"" for _ in SPECIAL_LABELS] + [bytes([byte]) for byte in range(256)]
        self._bytes += map(_utf8, self.labels[len(_FIXED_LABELS) :])
        self._by_bytes = {data: token for token, data in enumerate(self._bytes) if data}
        self._longest = max(map(len, self._bytes))

    @classmethod
    def fit(cls, texts: Iterable[str], size: int | None = None) -> Self:
        """Learn up to `size` tokens; by default the square root of the number of characters."""
        words: Counter[str] = Counter()
        for text in texts:
            words.update(_WORD.findall(text))
        characters = sum(len(word) * count for word, count in words.items())
        size = size or min(math.isqrt(characters), MOST_BY_DEFAULT)
        return cls([*_FIXED_LABELS, *_learn(words, size)])

    def encode(self, text: str) -> Ids:
        tokens = (token for word in _WORD.findall(text) for token in _cut(self, word))
        return np.array([START, *tokens, END], np.int32)

    def inputs(self, ids: Ids) -> NDArray[np.int64]:
        state, inputs = Nesting(), []
        for token in ids.tolist():
            state, cues = advance(state, self._bytes[token])
            inputs.append(token | cues)
        return np.array(inputs, np.int64)

    def spell(self, ids: Ids, names: Sequence[str] = ()) -> list[str]:
        """A character that is spelled in bytes belongs to its last one."""
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        return [decoder.decode(self._bytes[token]) for token in ids.tolist()]

    def prompt(self, settings: SamplingSettings) -> Prompt:
        """A last word may be unfinished, so the guide has the model spell it its own way."""
        head = _without_last_word(settings.prompt) if settings.guided else settings.prompt
        return Prompt([self.encode(head)[:-1]])

    def guide(self, slots: int, settings: SamplingSettings, given: int = 0) -> "Guide":
        from progsmith.tokens.subword_guide import SubwordGuide

        # Line breaks, imports and pieces of names take tokens that do not count towards size.
        enough = max(settings.min_tokens, len(self.encode(settings.prompt))) * 3 // 2 + 16
        return SubwordGuide(self._bytes, _utf8(settings.prompt), enough, slots)

    def longest_tokens(self, data: bytes) -> Iterator[int]:
        start = 0
        while start < len(data):
            ends = range(min(start + self._longest, len(data)), start, -1)
            end = next(end for end in ends if data[start:end] in self._by_bytes)
            yield self._by_bytes[data[start:end]]
            start = end


@lru_cache(maxsize=1 << 16)
def _cut(vocabulary: SubwordVocabulary, word: str) -> tuple[int, ...]:
    return tuple(vocabulary.longest_tokens(_utf8(word)))


def _learn(words: Counter[str], size: int) -> list[str]:
    """Give the commoner characters beyond ASCII, and then merges in the order they were made."""
    with needing("subword", "learning subword tokens"):
        from tokenizers import Tokenizer, models, trainers

    counts: Counter[str] = Counter()
    for word, count in words.items():
        counts.update({character: count for character in word if not character.isascii()})
    common = [character for character, count in counts.most_common(size // 2) if count > 1]
    # The trainer would choose among equally rare characters by chance, so it sees none of those.
    alphabet = {*_BYTE_LABELS[:128], *common}
    tokenizer = Tokenizer(models.BPE())
    trainer = trainers.BpeTrainer(
        vocab_size=128 + size,
        min_frequency=2,
        initial_alphabet=sorted(alphabet),
        max_token_length=LONGEST_TOKEN,
        show_progress=False,
    )
    known = Counter({word: count for word, count in words.items() if alphabet.issuperset(word)})
    tokenizer.train_from_iterator(known.elements(), trainer)
    ids = tokenizer.get_vocab()
    return sorted(ids.keys() - set(_BYTE_LABELS), key=ids.__getitem__)


def _without_last_word(text: str) -> str:
    return "".join(_WORD.findall(text)[:-1])


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")
