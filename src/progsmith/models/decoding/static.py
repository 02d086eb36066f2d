"""The transformer's decoder in plain torch: what CUDA runs, and the reference for the CPU's.

Every step computes all slots, so that shapes are static and a CUDA graph can replay it.
"""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from progsmith.languages.scopes import LINKS, OWN_ENTRY, TOKEN
from progsmith.models.decoding.decoder import Floats, Indices, Inputs, round_up
from progsmith.models.decoding.device import INDEX_ROWS, TorchDecoder, bucket
from progsmith.models.pointer import KEY_SIZE, PointerHead, links_of
from progsmith.models.transformer import MAX_SCORE, Transformer, rms_norm, rotations, values_at

KEY_ALIGNMENT = 16  # of the mask's rows, for CUDA's fused attention


class StaticDecoder(TorchDecoder[Transformer]):
    def _allocate(self, device: torch.device, dtype: torch.dtype) -> None:
        self._every_slot = torch.arange(self.slots, device=device)
        # Idle slots write to a spare position past the end.
        self._capacity = round_up(self.max_length + 1, KEY_ALIGNMENT)
        shape = (self.spec.layers, 2, self.slots, 1, self._capacity, self.spec.head_size)
        self._cache = torch.zeros(shape, device=device, dtype=dtype)
        positions = self._capacity * self.spec.pointer
        self._pointer_keys = self._cache.new_zeros(self.slots, positions, LINKS, KEY_SIZE)
        self._places = torch.arange(self._capacity, device=device)
        self._turns = rotations(self._places, self.spec.head_size)[:, None]

    def _step(self, slots: Indices, tokens: Inputs, positions: Indices) -> Floats:
        listed, position_of, target_of = self._runner.indices[:INDEX_ROWS]
        listed[: len(slots)] = slots
        self._runner.indices[INDEX_ROWS:, slots] = tokens.T
        position_of[:] = 0
        position_of[slots] = positions
        target_of[:] = self.max_length
        target_of[slots] = positions
        length = bucket(int(positions.max()) + 1, self._capacity)
        return self._runner.run(self._compute, length, len(slots))

    def _compute(self, indices: Tensor, length: int) -> Tensor:
        (listed, positions, targets), rows = indices[:INDEX_ROWS], indices[INDEX_ROWS:].T
        distances = positions[:, None, None, None] - self._places[:length]
        visible = (distances >= 0) & (distances < self.spec.context)
        turns = self._turns[positions]
        links = links_of(rows[:, OWN_ENTRY], positions) if self.spec.pointer else None
        x = self._network.embedding(rows if self.spec.pointer else rows[:, TOKEN])
        for block, cache in zip(self._network.blocks, self._cache, strict=True):
            x = block(x, turns, partial(self._attend, cache, targets, visible, links))
        if not isinstance(head := self._network.head, PointerHead):
            return head(rms_norm(x[listed]))

        def all_keys(keys: Tensor) -> Tensor:
            self._pointer_keys[self._every_slot, targets] = keys[:, 0]
            return self._pointer_keys[:, :length]

        logits = head.point(rms_norm(x)[:, None], rows[:, None], positions[:, None], all_keys)
        return logits[listed, 0]

    def _attend(
        self,
        cache: Tensor,
        targets: Tensor,
        visible: Tensor,
        links: Tensor | None,
        queries: Tensor,
        key: Tensor,
        value: Tensor,
    ) -> Tensor:
        keys, values = cache
        keys[self._every_slot, :, targets] = key
        values[self._every_slot, :, targets] = value
        length = visible.shape[-1]
        # The heads pose as successive queries of one head, so the cache is read once.
        mixed = functional.scaled_dot_product_attention(
            queries[:, None],
            keys[:, :, :length],
            values[:, :, :length],
            attn_mask=visible,
            scale=MAX_SCORE / self.spec.head_size,
        )[:, 0]
        return mixed if links is None else torch.cat([mixed, values_at(links, values[:, 0])], dim=1)
