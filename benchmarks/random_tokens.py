"""Token stores of any size for the training benchmarks. A step costs the same whatever it reads."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from progsmith.formats.token_store import Rows, Segment
from progsmith.tokens.characters import CharacterVocabulary
from progsmith.tokens.store import TokenStore
from progsmith.tokens.vocabulary import SPECIAL_LABELS

VOCABULARY_SIZE = 256  # a token takes one byte
BLOCK_TOKENS = 1 << 24
VALIDATION_SHARE = 0.05


def random_store(path: Path, tokens: int, context: int) -> TokenStore:
    """A store with about `tokens` training tokens, and validation rows beside them."""
    random, first = np.random.default_rng(0), len(SPECIAL_LABELS)
    block_rows = BLOCK_TOKENS // context

    def blocks(split: str, rows: int) -> Iterator[tuple[str, Rows]]:
        for start in range(0, rows, block_rows):
            shape = (min(block_rows, rows - start), context + 1)
            yield split, random.integers(first, VOCABULARY_SIZE, shape, dtype=np.uint8)

    def splits(rows: int) -> Iterator[tuple[str, Rows]]:
        yield from blocks("train", rows)
        yield from blocks("validation", max(round(rows * VALIDATION_SHARE), 1))

    return TokenStore.write_rows(
        path, _vocabulary(VOCABULARY_SIZE), context, splits(tokens // context), {}
    )


def random_stream(path: Path, tokens: int, context: int, vocabulary_size: int) -> TokenStore:
    """A stream with `tokens` targets, in programs of a thousand tokens, and nothing held out."""
    ids = np.random.default_rng(0).integers(len(SPECIAL_LABELS), vocabulary_size, tokens + 1)
    segment = Segment("train", ids, range(1000, tokens, 1000))
    return TokenStore.write_stream(path, _vocabulary(vocabulary_size), context, [segment], {})


def _vocabulary(size: int) -> CharacterVocabulary:
    return CharacterVocabulary([*SPECIAL_LABELS, *map(chr, range(len(SPECIAL_LABELS), size))])
