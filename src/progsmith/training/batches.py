"""Streams rows of tokens from the store, so that a corpus need not fit in memory."""

import itertools
import math
import time
from collections.abc import Generator
from contextlib import closing

import numpy as np

from progsmith.formats.token_store import Rows
from progsmith.stream import HDF5Stream
from progsmith.tokens.lanes import read_lanes
from progsmith.tokens.store import TokenStore
from progsmith.training.plan import TrainingRecipe

VALIDATION_TOKENS = 1 << 18
"""A larger validation set is sampled: more tokens would cost time and tell nothing new."""
SHORTEST_VALIDATION_LANE = 1024
"""In tokens. Each lane starts without state, which makes its first tokens harder."""


class Batches:
    def __init__(
        self, store: TokenStore, recipe: TrainingRecipe, with_scopes: bool = False
    ) -> None:
        """Scopes would make the store 64 times larger, so they are worked out as rows are read."""
        self._with_scopes = with_scopes
        self.store = store
        self.recipe = recipe
        self.seconds_waited = 0.0

    def training(self, epoch: int, start: int) -> Generator[Rows, None, None]:
        """Yield an epoch from batch number `start`, in an order that the seed and the epoch fix."""
        store, rows, seed = self.store, self.recipe.batch_rows, None
        if self.recipe.shuffle:
            seed = int(np.random.SeedSequence([self.recipe.seed, epoch]).generate_state(1)[0])
        if store.is_stream:
            steps = range(start, store.train_rows // rows)
            return self._timed(read_lanes(store, "train", rows, steps, seed))
        return self._timed(self._rows("train", seed, start, None))

    def validation(self) -> Generator[Rows, None, None]:
        """Yield the same rows every time."""
        store, rows, seed = self.store, self.recipe.batch_rows, self.recipe.seed
        if not store.is_stream:
            count = max(VALIDATION_TOKENS // (rows * store.context), 1)
            return self._timed(self._rows("validation", seed, 0, count))
        windows = min(store.validation_rows + 1, VALIDATION_TOKENS // store.context)
        lanes = min(rows, windows, math.ceil(windows * store.context / SHORTEST_VALIDATION_LANE))
        steps = range(math.ceil(windows / lanes))
        return self._timed(read_lanes(store, "validation", lanes, steps, seed))

    def _rows(
        self, dataset: str, seed: int | None, start: int, count: int | None
    ) -> Generator[Rows, None, None]:
        with HDF5Stream(
            self.store.path,
            [dataset],
            self.recipe.batch_rows,
            shuffle=seed is not None,
            seed=seed or 0,
            start=start,
            workers=1,
        ) as stream:
            for batch in itertools.islice(stream, count):
                rows = batch[dataset]
                yield self.store.vocabulary.with_scopes(rows) if self._with_scopes else rows

    def _timed(self, batches: Generator[Rows, None, None]) -> Generator[Rows, None, None]:
        asked = time.perf_counter()
        with closing(batches):
            for rows in batches:
                self.seconds_waited += time.perf_counter() - asked
                yield rows
                asked = time.perf_counter()
