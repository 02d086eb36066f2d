"""The decoder of a base model. `transformers` runs the layers, and we supply their attention.

That lets each slot be at its own position, go back without losing its keys and values, and share
those of its examples with the other slots that are shown the same ones.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from progsmith.errors import ModelError
from progsmith.models.decoding.decoder import Decoder, Floats, Indices, Inputs, round_up
from progsmith.models.pretrained.loading import USE_A_SERVER, transformers
from progsmith.models.pretrained.memory import require_room
from progsmith.models.pretrained.network import PretrainedNetwork, own_logits
from progsmith.tokens.vocabulary import END, START, Ids

_ATTENTION = "progsmith"
_GROWTH = 128  # positions
_MOST_DIVERGENCE = 0.05  # nats from the model's own predictions, which allows for bfloat16


@dataclass(eq=False)
class _Context:
    """Holds the keys and values of what some slots have read before their position 0."""

    ids: tuple[int, ...]
    layers: dict[Any, tuple[Tensor, Tensor]] = field(default_factory=dict)

    def attend(self, layer: Any, query: Tensor, key: Tensor, value: Tensor, how: "_How") -> Tensor:
        self.layers[layer] = key[0].contiguous(), value[0].contiguous()
        places = torch.arange(key.shape[2], device=key.device)
        grouped = query.unflatten(1, (key.shape[1], -1))
        scores = how.scores(
            grouped @ key[:, :, None].mT, _bias(places[:, None] - places, how.window)
        )
        return (_softmax(scores) @ value[:, :, None]).flatten(1, 2)


@dataclass(frozen=True)
class _How:
    """Says how a layer attends."""

    softcap: float | None
    window: int | None

    def scores(self, products: Tensor, bias: Tensor | None) -> Tensor:
        """`products` are those of the scaled queries with the keys."""
        if self.softcap:
            products = products.div_(self.softcap).tanh_().mul_(self.softcap)
        return products if bias is None else products.add_(bias)


def _bias(distances: Tensor, window: int | None) -> Tensor:
    """Hide what lies ahead, or further back than a layer looks."""
    is_hidden = (distances < 0) | (distances >= (window or math.inf))
    return torch.where(is_hidden, -math.inf, 0.0)


@dataclass(frozen=True)
class _Step:
    """Holds one new token for each of some slots."""

    cache: dict[Any, tuple[Tensor, Tensor]]
    """Each layer's keys and values, as [slot, head, position, feature], as far as they are used."""
    slots: Tensor
    positions: Tensor
    groups: list[tuple[_Context, slice]]
    """The rows are sorted by their contexts."""
    biases: dict[int | None, Tensor] = field(default_factory=dict)

    def attend(self, layer: Any, query: Tensor, key: Tensor, value: Tensor, how: _How) -> Tensor:
        keys, values = self.cache[layer]
        keys[self.slots, :, self.positions] = key[:, :, 0]
        values[self.slots, :, self.positions] = value[:, :, 0]
        grouped = query.reshape(*key.shape[:2], -1, query.shape[-1])
        if how.window not in self.biases:
            self.biases[how.window] = self._bias(torch.arange(keys.shape[2]), how.window)
        own = how.scores(self._times(grouped, keys.mT), self.biases[how.window])
        weights, output = torch.empty_like(own), []
        for context, rows in self.groups:
            shared_keys, shared_values = context.layers[layer]
            count = shared_keys.shape[1]
            bias = self._bias(torch.arange(-count, 0), how.window)[rows] if how.window else None
            shared = how.scores(torch.einsum("rhgf,hpf->rhgp", grouped[rows], shared_keys), bias)
            both = _softmax(torch.cat([shared, own[rows]], -1))
            weights[rows] = both[..., count:]
            output.append(torch.einsum("rhgp,hpf->rhgf", both[..., :count], shared_values))
        return (self._times(weights, values) + torch.cat(output)).flatten(1, 2)[:, :, None]

    def _bias(self, places: Tensor, window: int | None) -> Tensor:
        return _bias(self.positions[:, None, None, None] - places.to(self.positions.device), window)

    def _times(self, rows: Tensor, cached: Tensor) -> Tensor:
        """Multiply each row by its slot's matrices. Idle slots cost less than a copy, if few."""
        if 3 * len(rows) < len(cached):
            return rows @ cached[self.slots]
        spread = rows.new_zeros(len(cached), *rows.shape[1:])
        spread[self.slots] = rows
        return (spread @ cached)[self.slots]


def _softmax(scores: Tensor) -> Tensor:
    return scores.softmax(-1, torch.float32).to(scores.dtype)


def _attend(
    layer: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, **given: Any
) -> tuple[Tensor, None]:
    query = query * (given.get("scaling") or query.shape[-1] ** -0.5)
    how = _How(given.get("softcap"), given.get("sliding_window"))
    return given[_ATTENTION].attend(layer, query, key, value, how).transpose(1, 2), None


transformers.AttentionInterface.register(_ATTENTION, _attend)


class PretrainedDecoder(Decoder):
    def __init__(
        self, network: PretrainedNetwork, slots: int, max_length: int, device: torch.device
    ) -> None:
        super().__init__(network.spec, slots, max_length)
        self._device = device
        self._model, self._base_ids = network.load(device)
        self._cache: dict[Any, tuple[Tensor, Tensor]] = {}
        self._capacity = 0
        self._contexts: dict[int, _Context] = {}
        self._check(network)

    def set_context(self, slot: int, ids: Ids) -> None:
        """Have a slot's next sample follow these tokens. The last stands in for its START."""
        wanted = tuple(ids.tolist())
        known = (context for context in self._contexts.values() if context.ids == wanted)
        self._contexts[slot] = next(known, None) or self._read(wanted)

    @torch.inference_mode()
    def _read(self, ids: tuple[int, ...]) -> _Context:
        context = _Context(ids)
        # A pass needs a token, so the last is read too, and its place is then given up.
        self._run(torch.tensor([ids]), torch.arange(len(ids))[None], context)
        context.layers = {
            layer: (keys[:, :-1].contiguous(), values[:, :-1].contiguous())
            for layer, (keys, values) in context.layers.items()
        }
        return context

    @torch.inference_mode()
    def _begin(self, slots: Indices, tokens: Inputs, positions: Indices) -> Callable[[], Floats]:
        for slot in {*slots.tolist()} - self._contexts.keys():
            self.set_context(slot, np.array([START], np.int32))
        rows_of: dict[_Context, list[int]] = {}
        for row, slot in enumerate(slots.tolist()):
            rows_of.setdefault(self._contexts[slot], []).append(row)
        order, groups = list[int](), []
        for context, rows in rows_of.items():
            groups.append((context, slice(len(order), len(order) + len(rows))))
            order += rows
        fed, places = tokens[order, 0], positions[order].astype(np.int64)
        offsets = np.empty_like(places)
        for context, span in groups:
            fed[span][places[span] == 0], offsets[span] = context.ids[-1], len(context.ids) - 1
        length = int(places.max()) + 1
        self._grow(length, groups[0][0])
        where = (torch.from_numpy(each).to(self._device).long() for each in (slots[order], places))
        used = np.s_[: slots.max() + 1, :, :length]
        cache = {layer: (keys[used], values[used]) for layer, (keys, values) in self._cache.items()}
        step = _Step(cache, next(where), next(where), groups)
        inputs = (torch.from_numpy(each)[:, None] for each in (fed, places + offsets))
        logits = self._run(next(inputs), next(inputs), step)
        return lambda: logits[np.argsort(order)]

    def _run(self, ids: Tensor, positions: Tensor, attention: _Context | _Step) -> Floats:
        logits = self._model(
            self._base_ids[ids.to(self._device)],
            position_ids=positions.to(self._device),
            use_cache=False,
            logits_to_keep=1,
            **{_ATTENTION: attention},
        ).logits
        return own_logits(logits[:, -1], self._base_ids).float().cpu().numpy()

    def _grow(self, length: int, context: _Context) -> None:
        """Make the cache as long as the longest sample. Any context shows the layers' shapes."""
        if length <= self._capacity:
            return
        more = round_up(length, _GROWTH) - self._capacity
        parts = [part for pair in context.layers.values() for part in pair]
        each = sum(part.shape[0] * part.shape[2] * part.itemsize for part in parts)
        what = f"going on with {self.slots:,} samples of {length:,} tokens"
        require_room(self.slots * more * each, self._device, what, "lower --batch-size")
        for layer, pair in context.layers.items():
            empty = (part.new_zeros(self.slots, len(part), 0, part.shape[2]) for part in pair)
            keys, values = self._cache.get(layer) or empty
            self._cache[layer] = (
                functional.pad(keys, (0, 0, 0, more)),
                functional.pad(values, (0, 0, 0, more)),
            )
        self._capacity += more

    @torch.inference_mode()
    def _check(self, network: PretrainedNetwork) -> None:
        """Take over the attention, and refuse a model that keeps state which we do not know of."""
        ids = np.linspace(END + 1, self.spec.vocabulary_size - 1, 6).astype(np.int32)
        logits = self._model(self._base_ids[ids][None], use_cache=False).logits
        expected = own_logits(logits[0, -1], self._base_ids).float().cpu().log_softmax(0)
        if not expected.isfinite().all():
            raise ModelError(f"the output of {network.files} is not finite")
        slot, divergence = np.zeros(1, np.int32), math.inf
        try:
            self._model.set_attn_implementation(_ATTENTION)
            self.set_context(0, ids[:3])
            for position, token in enumerate(ids[2:]):
                found = self.step(slot, slot + token, slot + position)[0]
            found_odds = torch.from_numpy(found).log_softmax(0)
            divergence = float(functional.kl_div(found_odds, expected, None, None, "sum", True))
        except (LookupError, RuntimeError, TypeError, ValueError):
            pass
        if not divergence <= _MOST_DIVERGENCE:
            raise ModelError(f"{network.files} cannot be run here; {USE_A_SERVER}")
        self._contexts.clear()
