"""The transformer's decoder for CPUs: threads take rows through the compiled step, a few at a time.

Threads that take the next piece when they are free, and sleep otherwise, share cores well with
the compiler's processes. Which thread gets a row makes no difference to its logits.
"""

import math
import mmap
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from queue import Empty, SimpleQueue

import numpy as np
import torch

from progsmith.errors import SettingsError
from progsmith.languages.scopes import LINKS
from progsmith.models.decoding.decoder import Decoder, Floats, Indices, Inputs, round_up
from progsmith.models.decoding.kernel import KeyValueCache, PackedWeights, Workspace, decode
from progsmith.models.decoding.linear import Quantised, quantise_weights
from progsmith.models.decoding.tiles import INTEGER_LANES, LANES, ROWS
from progsmith.models.pointer import KEY_SIZE, KINDS_OF_NAME
from progsmith.models.spec import ModelSpec
from progsmith.models.transformer import (
    MAX_SCORE,
    MLP_EXPANSION,
    NORM_EPSILON,
    Transformer,
    attended_width,
    rotations,
)

# A piece is large enough to repay reading the weights, and small enough to balance the threads.
MIN_PIECE_ROWS = 8
MAX_PIECE_ROWS = 64


class RaggedDecoder(Decoder):
    def __init__(self, network: Transformer, slots: int, max_length: int, threads: int = 1) -> None:
        super().__init__(network.spec, slots, max_length)
        capacity = round_up(max_length, LANES)
        self._weights = _pack_weights(network, capacity)
        self._cache = _reserve_cache(self.spec, slots, capacity)
        self._workspaces = [
            _make_workspace(self.spec, capacity, self._weights.head.scales.shape[1])
            for _ in range(threads)
        ]
        self._logits = np.empty((slots, self.spec.vocabulary_size), np.float32)
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="decoder")

    def close(self) -> None:
        self._pool.shutdown()

    def _begin(self, slots: Indices, tokens: Inputs, positions: Indices) -> Callable[[], Floats]:
        logits = self._logits[: len(slots)]
        pieces: SimpleQueue[tuple[Indices, Inputs, Indices, Floats]] = SimpleQueue()
        for rows in _cut(len(slots), len(self._workspaces)):
            pieces.put((slots[rows], tokens[rows], positions[rows], logits[rows]))

        def work(space: Workspace) -> None:
            try:
                while True:
                    decode(self._weights, self._cache, space, *pieces.get_nowait())
            except Empty:
                return

        own, *others = self._workspaces[: pieces.qsize()]
        helpers = [self._pool.submit(work, space) for space in others]
        work(own)
        # A thread that has not been given a core yet is not worth waiting for.
        for started in [helper for helper in helpers if not helper.cancel()]:
            started.result()
        return lambda: logits


def _cut(rows: int, threads: int) -> list[slice]:
    """Cut the rows into even pieces, in a number that the threads can share equally."""
    count = round_up(math.ceil(rows / MAX_PIECE_ROWS), threads)
    size = max(MIN_PIECE_ROWS, round_up(math.ceil(rows / count), ROWS))
    return [slice(start, start + size) for start in range(0, rows, size)]


def _pack_weights(network: Transformer, capacity: int) -> PackedWeights:
    arrays = {name: value.float().cpu().numpy() for name, value in network.state_dict().items()}

    def stacked(name: str) -> Quantised:
        return _packed([arrays[f"blocks.{i}.{name}.weight"] for i in range(network.spec.layers)])

    def optional(name: str) -> Floats:
        return arrays.get(name, arrays["head.weight"][:0]).copy()

    head = [optional(f"head.{name}") for name in ("weight", "facts", "queries_keys")]
    turns = rotations(torch.arange(capacity), network.spec.head_size)
    return PackedWeights(
        embedding=arrays["embedding.weight"].copy(),
        cues=optional("embedding.cues"),
        facts=optional("embedding.facts"),
        counts=optional("embedding.counts"),
        marks=optional("embedding.marks"),
        query_key_value=stacked("query_key_value"),
        attention_out=stacked("attention_out"),
        mlp_in=stacked("mlp_in"),
        mlp_out=stacked("mlp_out"),
        head=_packed([np.concatenate(head)]),
        turns=turns.numpy().view(np.float32),
        context=network.spec.context,
        score_scale=np.float32(MAX_SCORE / network.spec.head_size),
        epsilon=np.float32(NORM_EPSILON),
    )


def _reserve_cache(spec: ModelSpec, slots: int, capacity: int) -> KeyValueCache:
    try:
        return KeyValueCache(
            keys=_pages(spec.layers, slots, capacity // LANES, spec.head_size, LANES),
            values=_pages(spec.layers, slots, spec.head_size // LANES, capacity, LANES),
            pointer_keys=_pages(slots, capacity if spec.pointer else 1, LINKS * KEY_SIZE),
        )
    except OSError as error:
        raise SettingsError(
            f"cannot reserve memory for {slots:,} samples of {capacity:,} tokens at once"
            f" ({error.strerror}); lower either"
        ) from None


def _make_workspace(spec: ModelSpec, capacity: int, head_outputs: int) -> Workspace:
    heads, mlp_width = round_up(spec.heads, ROWS), MLP_EXPANSION * spec.width
    return Workspace(
        stream=_pages(MAX_PIECE_ROWS, spec.width),
        inputs=_pages(MAX_PIECE_ROWS, spec.width),
        outputs=_pages(MAX_PIECE_ROWS, max(round_up(3 * spec.width, INTEGER_LANES), head_outputs)),
        hidden=_pages(MAX_PIECE_ROWS, mlp_width),
        attended=_pages(MAX_PIECE_ROWS, attended_width(spec)),
        queries=_pages(heads, spec.head_size),
        scores=_pages(heads, min(capacity, round_up(spec.context, LANES) + LANES)),
        mixed=_pages(heads, spec.head_size),
        counts=_pages(KINDS_OF_NAME),
        quantised=Quantised(
            _pages(MAX_PIECE_ROWS, mlp_width // 2).view(np.int16), _pages(MAX_PIECE_ROWS)
        ),
    )


def _packed(layers: list[Floats]) -> Quantised:
    integers, scales = quantise_weights(layers)
    aligned = _pages(integers.size // 2).view(np.int16).reshape(integers.shape)
    aligned[...] = integers
    return Quantised(aligned, scales)


def _pages(*shape: int) -> Floats:
    """Give zeros that take memory only where they are written.

    NumPy would ask for huge pages, each of which spans the unused ends of many slots.
    """
    memory = mmap.mmap(-1, 4 * math.prod(shape), access=mmap.ACCESS_COPY)
    return np.frombuffer(memory, np.float32).reshape(shape)
