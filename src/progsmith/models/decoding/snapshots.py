"""The decoder of recurrent networks, which keeps a state every so often for rewinds to go back to.

States are rows of a table, a block of rows for each slot: first its latest state, then the states
before positions 32, 64 and so on. A step reads one row and writes one; nothing else is copied.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from progsmith.models.decoding.decoder import Floats, Indices, Inputs
from progsmith.models.decoding.device import TorchDecoder, bucket
from progsmith.models.recurrent.nests import map_tensors
from progsmith.models.recurrent_network import RecurrentNetwork

SNAPSHOT_INTERVAL = 32
INITIAL_ROW, SPARE_ROW, FIRST_SLOT_ROW = range(3)


class SnapshotDecoder(TorchDecoder[RecurrentNetwork]):
    longest = 1 << 18  # its memory grows only by the snapshots

    def __init__(
        self,
        network: RecurrentNetwork,
        slots: int,
        max_length: int,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        super().__init__(network, slots, max_length, device, dtype, columns=2)
        self.overlaps = self._runner.captures
        self._rows_per_slot = self.max_length // SNAPSHOT_INTERVAL + 1
        rows = FIRST_SLOT_ROW + self.slots * self._rows_per_slot
        self._table = self._network.initial_state(rows)

    def resume_position(self, position: int) -> int:
        return position - position % SNAPSHOT_INTERVAL

    def _begin(self, slots: Indices, tokens: Inputs, positions: Indices) -> Callable[[], Floats]:
        count = len(slots)
        size = bucket(count, self.slots) if self._runner.captures else count
        sources, targets, fed = self._runner.next_indices(size).T
        fed[:count] = tokens[:, 0]
        sources[:count] = np.where(positions == 0, INITIAL_ROW, self._rows(slots, positions))
        targets[:count] = self._rows(slots, positions + 1)
        targets[count:] = SPARE_ROW
        return self._runner.begin(self._compute, (size,), count)

    def _rows(self, slots: Indices, positions: Indices) -> Indices:
        """Say where each slot keeps its state from before that position."""
        snapshots, offsets = np.divmod(positions, SNAPSHOT_INTERVAL)
        return FIRST_SLOT_ROW + slots * self._rows_per_slot + np.where(offsets == 0, snapshots, 0)

    def _compute(self, indices: Tensor) -> Tensor:
        sources, targets, tokens = indices.T.contiguous()
        state = map_tensors(lambda table: table.index_select(0, sources), self._table)
        logits, state = self._network.step(tokens, state)
        map_tensors(lambda table, new: table.index_copy_(0, targets, new), self._table, state)
        return logits
