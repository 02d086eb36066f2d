"""A batch of unfinished samples, each in a slot of the decoder and of the guide."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray

from progsmith.config import SamplingSettings
from progsmith.errors import SamplingError
from progsmith.languages.guide import STUCK, Slots, Weights
from progsmith.models import Network, make_decoder
from progsmith.models.decoding.decoder import MAX_LENGTH, STEPS_UNDER_WAY
from progsmith.models.pretrained.network import PretrainedNetwork
from progsmith.observers import Ending
from progsmith.sampling.drawing import draw, to_weights
from progsmith.sampling.stop_pairs import StopPairs
from progsmith.tokens.vocabulary import END, START, Ids, Vocabulary

_LEAST_ROWS_PER_THREAD, _LEAST_ROWS_TO_OVERLAP = 64, 256
NEVER = -1e30  # a logit


class Bias(Protocol):
    """Follows the samples' tokens, and shifts the odds of the next ones."""

    def reset(self, slot: int, ids: Ids) -> None: ...

    def push(self, slots: Slots, tokens: Ids) -> None: ...

    def shift(self, slots: Slots, logits: Weights) -> None: ...


class Drafts(Protocol):
    """Is what the sampling loop needs of a batch. `Batch` says what each method does."""

    slots: int
    steps_per_round: int
    tokens_generated: int
    opening_lengths: NDArray[np.int64]

    def start(self, slot: int, seed: int, number: int) -> None: ...

    def step(self) -> list[int]: ...

    def rewind(self, slot: int, length: int) -> None: ...

    def ending(self, slot: int) -> Ending: ...

    def spelling(self, slot: int) -> list[str]: ...

    def token_counts(self, slot: int) -> tuple[int, int]: ...

    def failure(self, slot: int) -> str:
        """Say why a slot that is stuck is not worth rewinding, if it is not."""
        return ""

    def draft(self, slot: int, spelling: Sequence[str]) -> str:
        """Give the text that is to be reviewed."""
        return "".join(spelling)

    def facts(self, slot: int, text: str) -> Mapping[str, Any]:
        """Give what the manifest is to say of how a slot's program was made."""
        return {}


def length_limit(network: Network, vocabulary: Vocabulary, settings: SamplingSettings) -> int:
    """Give the most tokens that a slot holds."""
    if settings.stop_length:
        return settings.stop_length + network.spec.delimited
    longest = MAX_LENGTH
    if isinstance(network, PretrainedNetwork):  # Half of what it can read is left for examples.
        longest = min(longest, (network.longest_text or 2 * longest) // 2)
    return min(settings.max_tokens * vocabulary.tokens_per_lexeme + 3, longest)


class Batch(Drafts):
    """A slot runs until its sample ends, gets stuck or is too long. Then it waits, cache intact."""

    # Samples that end in one round are checked during the next, and collected at its end. Counting
    # in steps, not seconds, keeps a seeded run the same however long the compiler takes.
    steps_per_round = 32

    def __init__(
        self,
        network: Network,
        vocabulary: Vocabulary,
        settings: SamplingSettings,
        slots: int,
        device: torch.device,
        bias: Bias | None = None,
        given: int = 0,
    ) -> None:
        self._settings, self._vocabulary, self._bias = settings, vocabulary, bias
        self.slots, self._delimited = slots, network.spec.delimited
        self._points, self._prompt = network.spec.pointer, vocabulary.prompt(settings)
        if not self._delimited:  # It has seen neither START nor END, and programs after a newline.
            text = vocabulary.encode(settings.prompt or "\n")[1:-1]
            self._prompt = replace(self._prompt, openings=[text])
        self._openings, opening_length = self._prompt.openings, len(self._prompt.openings[0])
        self.opening_lengths = np.full(slots, opening_length)
        self._limit = length_limit(network, vocabulary, settings)
        if settings.stop_length:  # At least one token is drawn.
            self._limit = max(self._limit, opening_length + 1)
        elif opening_length >= self._limit:
            raise SamplingError(f"the prompt is longer than max_tokens ({settings.max_tokens})")
        self._guide = vocabulary.guide(slots, settings, given)
        self._masks = self._guide if settings.guided else None  # it gives the cues either way
        self._stop_pairs = StopPairs(vocabulary, settings, slots) if settings.stop_pairs else None
        self._decoder = make_decoder(network, slots, self._limit, device)
        self._ids = np.zeros((slots, self._limit), np.int32)
        self._lengths = np.zeros(slots, np.int32)
        self._cursors = np.zeros(slots, np.int32)  # the next position for the guide and decoder
        self._streams = np.zeros(slots, np.uint64)
        self._running = np.zeros(slots, bool)
        self._balanced = np.zeros(slots, bool)
        self._threads = torch.get_num_threads()
        self._helpers = ThreadPoolExecutor(self._threads, thread_name_prefix="drawing")
        self.tokens_generated = 0
        self.latest = self._lengths[:0], self._lengths[:0]
        """The slots that drew in the last step, and their tokens."""
        self._opening_odds = self._warm_up()

    def start(self, slot: int, seed: int, number: int) -> None:
        """Begin a sample. Its random stream depends on the seed and its number alone."""
        random = self._seed(slot, seed, number)
        choice = self._opening_odds.searchsorted(random.random() * self._opening_odds[-1])
        self._lengths[slot] = 0
        self.open_with(slot, self._openings[choice])

    def open_with(self, slot: int, opening: Ids) -> None:
        """Begin a slot's sample again, with these tokens for its prompt."""
        self.opening_lengths[slot] = len(opening)
        self.go_on_from(slot, opening)

    def rewind(self, slot: int, length: int) -> None:
        """Keep this many tokens of a slot's sample, and go on from there."""
        self._resume(slot, length, cached=length)

    def go_on_from(self, slot: int, ids: Ids, most_cached: int = MAX_LENGTH) -> None:
        """Put other tokens in a slot. The network reads again only those that differ."""
        shared = min(len(ids), self._lengths[slot], most_cached)
        differs = np.append(self._ids[slot, :shared] != ids[:shared], True)
        self._ids[slot, : len(ids)] = ids
        self._resume(slot, len(ids), cached=int(differs.argmax()))

    def step(self) -> list[int]:
        """Move every running slot on by one token, and list the slots that stopped."""
        slots = np.flatnonzero(self._running).astype(np.int32)
        if not len(slots):
            self.latest = slots, slots
            return []
        # The device decodes one part while the host parses, or draws for, the other.
        overlaps = self._decoder.overlaps and len(slots) >= _LEAST_ROWS_TO_OVERLAP
        parts = np.array_split(slots, STEPS_UNDER_WAY) if overlaps else [slots]
        begun = [
            (part, self._feed(part, self._ids[part, self._cursors[part]], self._cursors[part]))
            for part in parts
        ]
        drawn = [self._take_logits(part, logits()) for part, logits in begun]
        slots, tokens = map(np.concatenate, zip(*drawn, strict=True))
        self.latest = slots, tokens
        moved = tokens != STUCK
        self._append(slots[moved], tokens[moved])
        ended = (tokens == END) | self._balanced[slots] | (self._lengths[slots] == self._limit)
        stopped = slots[~moved | ended]
        self._running[stopped] = False
        return stopped.tolist()

    def ids(self, slot: int) -> Ids:
        return self._ids[slot, : self._lengths[slot]].copy()

    def ending(self, slot: int) -> Ending:
        """Say why a slot has stopped."""
        if self._ids[slot, self._lengths[slot] - 1] == END:
            return "end"
        if self._balanced[slot]:
            return "balanced"
        return "length" if self._lengths[slot] == self._limit else "stuck"

    def spelling(self, slot: int) -> list[str]:
        """Give the text of each of a slot's tokens."""
        return self._vocabulary.spell(self.ids(slot), self._prompt.names)

    def token_counts(self, slot: int) -> tuple[int, int]:
        """Count a slot's ordinary tokens, and those that were drawn."""
        ids = self.ids(slot)
        return int((ids > END).sum()), len(ids) - int(self.opening_lengths[slot])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._helpers.shutdown()
        self._decoder.close()

    def _seed(self, slot: int, seed: int, number: int) -> np.random.Generator:
        random = np.random.default_rng([seed, number])
        self._streams[slot] = random.integers(2**64, dtype=np.uint64)
        return random

    def _resume(self, slot: int, length: int, cached: int) -> None:
        """Run a slot on from `length` tokens, of which the decoder already has `cached`."""
        self._lengths[slot], self._running[slot], self._balanced[slot] = length, True, False
        fed = int(self._cursors[slot])  # less than `cached` if the slot has only just started
        self._cursors[slot] = self._decoder.resume_position(min(max(cached - 1, 0), fed))
        kept = self._ids[slot, :length]
        if self._guide:
            known = kept[: self._cursors[slot]]
            self._guide.push(np.full(len(known), slot, np.int32), known)
        if self._stop_pairs:
            self._stop_pairs.reset(slot, kept)
        if self._bias:
            self._bias.reset(slot, kept)

    def _take_logits(self, slots: Slots, logits: Weights) -> tuple[Slots, Ids]:
        """Give the slots that draw, and their tokens. The others are replaying known ones."""
        self._cursors[slots] += 1
        drawing = self._cursors[slots] == self._lengths[slots]
        if not drawing.all():
            self._replay(slots[~drawing], logits[~drawing])
            slots, logits = slots[drawing], logits[drawing]
        return slots, self._draw(logits, slots)

    def _replay(self, slots: Slots, logits: Weights) -> None:
        """See the logits for tokens that are already known."""

    def _draw(self, logits: Weights, slots: Slots) -> Ids:
        """Draw a token for each slot."""
        if not self._delimited:
            logits[:, END] = NEVER
        if self._prompt.banned:
            logits[:, self._prompt.banned] = NEVER
        if self._bias:
            self._bias.shift(slots, logits)
        drawing = partial(draw, streams=self._streams, guide=self._masks, settings=self._settings)
        return self._in_threads(drawing, logits, slots)

    def _in_threads(self, work: Callable[..., NDArray[Any]], *arrays: NDArray[Any]) -> NDArray[Any]:
        """Share out the arrays' rows, which are independent, and join the results."""
        rows = len(arrays[0])
        step = max(-(-rows // self._threads), _LEAST_ROWS_PER_THREAD)
        own, *others = [
            [array[at : at + step] for array in arrays] for at in range(0, rows or 1, step)
        ]
        helpers = [self._helpers.submit(work, *part) for part in others]
        return np.concatenate([work(*own), *(helper.result() for helper in helpers)])

    def _append(self, slots: Slots, tokens: Ids) -> None:
        self._ids[slots, self._lengths[slots]] = tokens
        self._lengths[slots] += 1
        self.tokens_generated += len(slots)
        if self._stop_pairs:
            self._balanced[slots] = self._stop_pairs.push(slots, tokens)
        if self._bias:
            self._bias.push(slots, tokens)

    def _feed(self, slots: Slots, tokens: Ids, positions: Ids) -> Callable[[], Weights]:
        """Give a token to each slot's guide and decoder. The result waits for the next logits."""
        inputs = tokens
        if self._guide:
            inputs = self._in_threads(
                partial(self._guide.push, with_scopes=self._points), slots, tokens
            )
        return self._decoder.begin(slots, inputs, positions)

    def _warm_up(self) -> NDArray[np.float64]:
        """Take a few steps, which load the compiled code, and give the openings' running odds."""
        slot, at = np.zeros(1, np.int32), self._prompt.choice_at
        for position, token in enumerate([START, *self._openings[0][1:at]]):
            logits = self._feed(slot, slot + token, slot + position)().copy()
        if not np.isfinite(logits).all():
            raise SamplingError("the model's output is not finite; its weights are unusable")
        draw(logits.copy(), slot, self._streams, self._masks, self._settings)
        choices = [opening[at] for opening in self._openings]
        odds = to_weights(logits[:, choices].copy(), 1.0)[0] * self._prompt.preferences
        return odds.cumsum(dtype=np.float64)
