"""Stores programs as token ids for training, and gives them back."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from progsmith.formats.token_store import SPLITS, TokenFile, ends_of, reading
from progsmith.tokens.kinds import load_vocabulary
from progsmith.tokens.packing import pack, unpack
from progsmith.tokens.vocabulary import Ids, Vocabulary

BLOCK_TOKENS = 1 << 22


@dataclass(frozen=True)
class TokenStore(TokenFile):
    """Adds to a stored file the vocabulary that its labels describe."""

    vocabulary: Vocabulary = field(init=False)

    def __post_init__(self) -> None:
        vocabulary = load_vocabulary(self.vocabulary_kind, self.labels, self.tokenizer)
        object.__setattr__(self, "vocabulary", vocabulary)

    def programs(self, splits: Iterable[str] = SPLITS) -> Iterator[Ids]:
        """Yield each stored program, from START. One that was cut short has no END.

        Of a stream's programs, which have neither, at most `BLOCK_TOKENS` each are given.
        """
        step = max(1, BLOCK_TOKENS // (self.context + 1))
        with reading(self.path) as file:
            for split in splits:
                rows = file[split]
                if not self.is_stream:
                    yield from unpack(rows[row : row + step] for row in range(0, len(rows), step))
                    continue
                for start, end in pairwise([0, *file[ends_of(split)][:].tolist()]):
                    yield rows[start : min(end, start + BLOCK_TOKENS)].astype(np.int32)


def write_store(
    path: Path,
    vocabulary: Vocabulary,
    context: int,
    train: Iterable[Ids],
    validation: Iterable[Ids],
    *,
    seed: int = 0,
    left_out: Mapping[str, int] | None = None,
) -> TokenStore:
    """Pack programs into a new store, in an order that `seed` fixes."""
    blocks = (
        (split, rows)
        for split, programs in zip(SPLITS, (train, validation), strict=True)
        for rows in pack(map(vocabulary.inputs, programs), context, seed)
    )
    return TokenStore.write_rows(path, vocabulary, context, blocks, left_out or {})
