"""Rows of tokens, streamed from the store so that a corpus need not fit in memory."""

import itertools
import time
from collections.abc import Generator

import numpy as np

from progsmith.stream import HDF5Stream
from progsmith.tokens.store import TokenStore
from progsmith.training.learner import Rows
from progsmith.training.plan import Recipe

VALIDATION_TOKENS = 1 << 18
"""A larger validation set is sampled: more tokens would cost time and tell nothing new."""


class Batches:
    def __init__(self, store: TokenStore, recipe: Recipe) -> None:
        self.store = store
        self.recipe = recipe
        self.seconds_waited = 0.0

    def training(self, epoch: int, start: int) -> Generator[Rows, None, None]:
        """An epoch from batch number `start`, in an order that the seed and the epoch fix."""
        seed = int(np.random.SeedSequence([self.recipe.seed, epoch]).generate_state(1)[0])
        return self._read("train", seed, start, None)

    def validation(self) -> Generator[Rows, None, None]:
        """The same rows every time; training rows if none were set aside."""
        dataset = "validation" if self.store.validation_rows else "train"
        count = max(VALIDATION_TOKENS // (self.recipe.batch_rows * self.store.context), 1)
        return self._read(dataset, self.recipe.seed, 0, count)

    def _read(
        self, dataset: str, seed: int, start: int, count: int | None
    ) -> Generator[Rows, None, None]:
        asked = time.perf_counter()
        with HDF5Stream(
            self.store.path,
            [dataset],
            self.recipe.batch_rows,
            shuffle=True,
            seed=seed,
            start=start,
            workers=1,
        ) as stream:
            for batch in itertools.islice(stream, count):
                self.seconds_waited += time.perf_counter() - asked
                yield batch[dataset]
                asked = time.perf_counter()
