"""A batch of a base model's samples."""

import re
from bisect import bisect_right
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
import torch

from progsmith.config import SamplingSettings
from progsmith.errors import SamplingError
from progsmith.languages.guide import Slots, Weights
from progsmith.models.pretrained.network import PretrainedNetwork
from progsmith.observers import Ending
from progsmith.sampling.batch import NEVER, Batch
from progsmith.sampling.pretrained.endings import TOP_LEVEL_LINE, Endings
from progsmith.sampling.pretrained.examples import Preamble
from progsmith.tokens.vocabulary import PAD, START, Ids, Vocabulary

if TYPE_CHECKING:
    from progsmith.models.decoding.pretrained import PretrainedDecoder

_TOKENS_OF_A_HEADING = 6
_FIRST_LINE = re.compile(r"\s*\S.*?(?:[;{}:](?=[ \t]*\n)|\n)")  # up to what ends it


class LocalBatch(Batch):
    steps_per_round = 3  # A step takes about as long as the checks, and a slot waits for those.
    _decoder: "PretrainedDecoder"

    def __init__(
        self,
        network: PretrainedNetwork,
        vocabulary: Vocabulary,
        settings: SamplingSettings,
        slots: int,
        device: torch.device,
        preamble: Preamble,
        endings: Endings,
        pause_every: int,
    ) -> None:
        super().__init__(network, vocabulary, settings, slots, device)
        self._preamble, self._endings = preamble, endings
        self._pause_every = pause_every or self._limit
        self._room = (network.longest_text or np.inf) - self._limit
        self._ends: dict[int, int] = {}
        self._dead_ends: dict[int, dict[bytes, list[int]]] = {}
        """For each slot, the tokens that may not follow a sequence."""
        self._hidden = np.zeros(slots, np.int32)
        self._pauses = np.zeros(slots, np.int32)

    def start(self, slot: int, seed: int, number: int) -> None:
        """The heading is the sample's own, so it opens the slot, where it spells nothing."""
        (examples, heading), encode = self._preamble(seed, number), self._vocabulary.encode
        # A tokeniser joins white space to what follows, so the cut is made after a word.
        start = self._endings.language.conventions.heading_start
        hidden = encode(heading)[len(encode(start)) - 1 : -1]
        while len(context := encode("".join(examples) + start)[:-1]) > self._room and examples:
            del examples[0]
        self._decoder.set_context(slot, context)
        self._seed(slot, seed, number)
        self._dead_ends[slot] = {}
        self._lengths[slot], self._hidden[slot] = 0, len(hidden) + 1
        opening = np.concatenate([[START], hidden, self._openings[0][1:]])
        if len(opening) >= self._limit:
            raise SamplingError(
                f"the prompt is longer than max_tokens ({self._settings.max_tokens})"
            )
        self.open_with(slot, opening)

    def step(self) -> list[int]:
        stopped = super().step()
        for slot in self.latest[0].tolist():
            if self._finds_end(slot) or self._lengths[slot] == self._pauses[slot]:
                stopped += [slot] * bool(self._running[slot])
                self._running[slot] = False
        return stopped

    def ids(self, slot: int) -> Ids:
        ids = super().ids(slot)
        ids[1 : self._hidden[slot]] = PAD
        return ids

    def is_paused(self, slot: int) -> bool:
        return self.ending(slot) == "stuck"  # Without masks, there is always a way to go on.

    def go_on(self, slot: int) -> None:
        self._resume(slot, int(self._lengths[slot]), cached=int(self._lengths[slot]))

    def forbid(self, slot: int, offset: int) -> None:
        at = bisect_right([*accumulate(map(len, super().spelling(slot)))], offset)
        ids = self._ids[slot]
        self._dead_ends[slot].setdefault(ids[:at].tobytes(), []).append(int(ids[at]))

    def rewind(self, slot: int, length: int) -> None:
        """Go back before the indentation too, which would tell the model whether a block ends.

        A model that is sure of a line would write it again, so it may not end it the same way.
        """
        pieces = super().spelling(slot)
        while length > self.opening_lengths[slot] and not pieces[length - 1].strip():
            length -= 1
        if line := _FIRST_LINE.match("".join(pieces[length:])):
            self.forbid(slot, sum(map(len, pieces[:length])) + line.end() - 1)
        super().rewind(slot, length)

    def ending(self, slot: int) -> Ending:
        return "end" if slot in self._ends else super().ending(slot)

    def spelling(self, slot: int) -> list[str]:
        """Tokens after the program's end spell nothing."""
        pieces = super().spelling(slot)
        if (end := self._ends.get(slot)) is None:
            return pieces
        starts = accumulate(map(len, pieces), initial=0)
        return [piece[: max(end - start, 0)] for piece, start in zip(pieces, starts, strict=False)]

    def _resume(self, slot: int, length: int, cached: int) -> None:
        self._ends.pop(slot, None)
        self._pauses[slot] = length + self._pause_every
        super()._resume(slot, length, cached)

    def _draw(self, logits: Weights, slots: Slots) -> Ids:
        for row, slot in enumerate(slots.tolist()):
            so_far = self._ids[slot, : self._lengths[slot]].tobytes()
            logits[row, self._dead_ends[slot].get(so_far, [])] = NEVER
        return super()._draw(logits, slots)

    def _finds_end(self, slot: int) -> bool:
        ids = self.ids(slot)
        recent = self._vocabulary.decode(ids[-_TOKENS_OF_A_HEADING:])
        if TOP_LEVEL_LINE.search(recent):
            text = self._vocabulary.decode(ids)
            if end := self._endings.find(text, len(text) - len(recent)):
                self._ends[slot] = end
        return slot in self._ends
