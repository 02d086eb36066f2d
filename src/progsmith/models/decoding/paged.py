"""The transformer's decoder for GPUs, in plain torch, so that it also runs on a CPU.

A step computes only the listed rows, and attends only to the pages of the cache that they have
filled. Both counts are rounded up a little, so that a few CUDA graphs can replay all steps.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from progsmith.errors import SettingsError
from progsmith.languages.scopes import FARTHEST, LINKS, OWN_ENTRY, TOKEN
from progsmith.models.decoding.decoder import Floats, Indices, Inputs
from progsmith.models.decoding.device import TorchDecoder, bucket
from progsmith.models.decoding.pages import SPARE_PAGE, PageTable
from progsmith.models.pointer import KEY_SIZE, PointerHead, links_of
from progsmith.models.transformer import MAX_SCORE, Transformer, rms_norm, rotations

PAGE_SIZE = 64  # positions
_FIRST_PAGES = 64


class _Reach(NamedTuple):
    """Tells where in the cache a step's rows write and read."""

    own: Tensor  # [row]: the cell of its new token
    linked: Tensor | None  # [row, link]: cells
    places: Tensor  # [pair of a row and a page]: its place in a grid of [row, page of the window]
    pages: Tensor  # [pair]
    visible: Tensor  # [pair, 1, position in the page]


class PagedDecoder(TorchDecoder[Transformer]):
    def __init__(
        self,
        network: Transformer,
        slots: int,
        max_length: int,
        device: torch.device,
        dtype: torch.dtype = torch.float32,
        page_size: int = PAGE_SIZE,
    ) -> None:
        spec, most_pages = network.spec, -(-max_length // page_size)
        self._page_size = page_size
        self._behind = max(spec.context - 1, FARTHEST * spec.pointer)
        self._window = min(-(-self._behind // page_size) + 1, most_pages)
        """The most pages that a row reads."""
        super().__init__(network, slots, max_length, device, dtype, 1 + 2 * self._window)
        self.overlaps = True
        self._table = PageTable(slots, most_pages)
        self._turns = rotations(torch.arange(max_length, device=device), spec.head_size)[:, None]
        zeros = partial(torch.zeros, device=device, dtype=dtype)
        self._cache = zeros(spec.layers, 2, _FIRST_PAGES * page_size, spec.head_size)
        self._pointer_keys = zeros(_FIRST_PAGES * page_size, LINKS * KEY_SIZE * spec.pointer)
        self.rows_listed = self.rows_decoded = 0

    @property
    def cache_bytes(self) -> int:
        return self._cache.nbytes + self._pointer_keys.nbytes

    def _begin(self, slots: Indices, tokens: Inputs, positions: Indices) -> Callable[[], Floats]:
        count, size, window = len(slots), bucket(len(slots), self.slots), self._window
        self._table.resize(slots, positions // self._page_size + 1)
        self._make_room()
        indices = self._runner.next_indices(size)
        position_of, pages_of, places, inputs = np.split(indices, self._columns, axis=1)
        position_of[:count, 0], inputs[:count], pages_of[count:] = positions, tokens, SPARE_PAGE
        position_of[count:] = 0
        numbers = np.maximum(position_of - self._behind, 0) // self._page_size + np.arange(window)
        last = position_of // self._page_size
        pages_of[:count] = self._table.pages[slots[:, None], np.minimum(numbers, last)[:count]]
        used = np.flatnonzero(numbers <= last)
        pages_per_row = -(-len(used) // size)
        # Some pairs come twice, and write the same result to the same place.
        places[:, :pages_per_row] = np.resize(used, (size, pages_per_row))
        self.rows_listed += count
        self.rows_decoded += size
        return self._runner.begin(self._compute, (size, pages_per_row), count)

    @property
    def _columns(self) -> list[int]:
        return [1, 1 + self._window, 1 + 2 * self._window]

    def _make_room(self) -> None:
        cells, needed = len(self._pointer_keys), self._table.size * self._page_size
        if needed <= cells:
            return
        self._runner.forget_graphs()  # They hold the cache's address.
        padding = (0, 0, 0, self._table.size * 3 // 2 * self._page_size - cells)
        try:
            self._cache = functional.pad(self._cache, padding)
            self._pointer_keys = functional.pad(self._pointer_keys, padding)
        except torch.OutOfMemoryError:
            raise SettingsError(
                f"{self._cache.device} has too little memory for {self.slots:,} samples at once;"
                " lower the batch size"
            ) from None

    def _compute(self, indices: Tensor, pages_per_row: int) -> Tensor:
        positions, pages, places, rows = indices.tensor_split(self._columns, dim=1)
        page_size, positions = self._page_size, positions[:, 0]
        starts = (positions - self._behind).clamp(min=0) // page_size * page_size

        def cells(at: Tensor) -> Tensor:
            """Find where the rows keep some positions [row, ...]."""
            offsets = at.flatten(1) - starts[:, None]
            return (
                pages.gather(1, offsets // page_size) * page_size + offsets % page_size
            ).view_as(at)

        places = places[:, :pages_per_row].flatten()
        owners, numbers = places // self._window, places % self._window
        to_first = (positions - starts)[owners] - numbers * page_size
        distances = to_first[:, None, None] - torch.arange(page_size, device=indices.device)
        reach = _Reach(
            own=cells(positions[:, None])[:, 0],
            linked=cells(links_of(rows[:, OWN_ENTRY], positions)) if self.spec.pointer else None,
            places=places,
            pages=pages[owners, numbers],
            visible=(distances >= 0) & (distances < self.spec.context),
        )
        x = self._network.embedding(rows if self.spec.pointer else rows[:, TOKEN])
        turns = self._turns[positions]
        for block, cache in zip(self._network.blocks, self._cache, strict=True):
            x = block(x, turns, partial(self._attend, cache, reach))
        if not isinstance(head := self._network.head, PointerHead):
            return head(rms_norm(x))

        def products(queries: Tensor, keys: Tensor, names: Tensor) -> Tensor:
            self._pointer_keys[reach.own] = keys.flatten(1)
            stored = self._pointer_keys.view(-1, LINKS, KEY_SIZE)
            links = torch.arange(LINKS, device=names.device)
            linked = stored[cells(links_of(names, positions[:, None])), links]
            return torch.einsum("rls,rnls->rn", queries, linked)

        return head.point(rms_norm(x), rows, products)

    def _attend(
        self, cache: Tensor, reach: _Reach, queries: Tensor, key: Tensor, value: Tensor
    ) -> Tensor:
        """Scores are bounded, so no maximum is subtracted, and the pages' sums simply add up."""
        (rows, heads, size), (keys, values) = queries.shape, cache
        keys[reach.own], values[reach.own] = key[:, 0], value[:, 0]
        own_keys, own_values = cache.view(2, -1, self._page_size, size)[:, reach.pages].float()
        scaled = queries[reach.places // self._window].float() * (MAX_SCORE / size)
        weights = (scaled @ own_keys.mT).exp() * reach.visible
        # In a grid, since `index_add_` on a GPU adds in another order each time.
        grid = weights.new_zeros(rows * self._window, heads, size + 1)
        grid[reach.places] = torch.cat([weights @ own_values, weights.sum(-1, keepdim=True)], -1)
        sums, total = grid.view(rows, -1, heads, size + 1).sum(dim=1).split(size, dim=-1)
        mixed = (sums / total).to(queries.dtype)
        return mixed if reach.linked is None else torch.cat([mixed, values[reach.linked]], dim=1)
