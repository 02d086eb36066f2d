"""The transformer's decoder in plain torch: what CUDA runs, and the reference for the CPU's.

Every step computes all slots, so that shapes are static and a CUDA graph can replay it.
"""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from progsmith.models.decoding.decoder import Floats, Indices, Inputs, round_up
from progsmith.models.decoding.device import TorchDecoder, bucket
from progsmith.models.transformer import MAX_SCORE, Transformer, rms_norm, rotations

KEY_ALIGNMENT = 16  # of the mask's rows, for CUDA's fused attention


class StaticDecoder(TorchDecoder[Transformer]):
    def _allocate(self, device: torch.device, dtype: torch.dtype) -> None:
        self._every_slot = torch.arange(self.slots, device=device)
        # Idle slots write to a spare position past the end.
        self._capacity = round_up(self.max_length + 1, KEY_ALIGNMENT)
        shape = (self.spec.layers, 2, self.slots, 1, self._capacity, self.spec.head_size)
        self._cache = torch.zeros(shape, device=device, dtype=dtype)
        self._places = torch.arange(self._capacity, device=device)
        self._turns = rotations(self._places, self.spec.head_size)[:, None]

    def _step(self, slots: Indices, tokens: Inputs, positions: Indices) -> Floats:
        listed, token_of, position_of, target_of = self._runner.indices
        listed[: len(slots)] = slots
        token_of[slots] = tokens
        position_of[:] = 0
        position_of[slots] = positions
        target_of[:] = self.max_length
        target_of[slots] = positions
        length = bucket(int(positions.max()) + 1, self._capacity)
        return self._runner.run(self._compute, length, len(slots))

    def _compute(self, indices: Tensor, length: int) -> Tensor:
        listed, tokens, positions, targets = indices
        distances = positions[:, None, None, None] - self._places[:length]
        visible = (distances >= 0) & (distances < self.spec.context)
        turns = self._turns[positions]
        x = self._network.embedding(tokens)
        for block, cache in zip(self._network.blocks, self._cache, strict=True):
            x = block(x, turns, partial(self._attend, cache, targets, visible))
        return self._network.head(rms_norm(x[listed]))

    def _attend(
        self,
        cache: Tensor,
        targets: Tensor,
        visible: Tensor,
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
        )
        return mixed[:, 0]
