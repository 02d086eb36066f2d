"""A small decoder-only transformer, shaped for cheap decoding.

All query heads share one key and value head, because decoding is bound by reading the cache.
Positions are rotary, so only distances matter and a sample may outgrow the training context.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from progsmith.models.network import Network
from progsmith.models.spec import ModelSpec

NORM_EPSILON = 1e-6
ROTARY_BASE = 10_000.0
MLP_EXPANSION = 4
# Queries and keys are normalised, and an attention score is this times their cosine.
MAX_SCORE = 12.0

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Mixes values, given queries [..., heads, size], and keys and values [..., 1, size]."""


def rms_norm(x: Tensor) -> Tensor:
    return functional.rms_norm(x, x.shape[-1:], eps=NORM_EPSILON)


def rotations(positions: Tensor, head_size: int) -> Tensor:
    """For each position, the unit complex numbers that turn each pair of a head's channels."""
    exponents = torch.arange(0, head_size, 2, device=positions.device) / -head_size
    angles = positions[..., None] * (exponents * math.log(ROTARY_BASE)).exp()
    return torch.complex(angles.cos(), angles.sin())


def rotate(x: Tensor, turns: Tensor) -> Tensor:
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns).flatten(-2).to(x.dtype)


class Block(nn.Module):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.heads = spec.heads
        self.query_key_value = nn.Linear(spec.width, spec.width + 2 * spec.head_size, bias=False)
        self.attention_out = nn.Linear(spec.width, spec.width, bias=False)
        self.mlp_in = nn.Linear(spec.width, MLP_EXPANSION * spec.width, bias=False)
        self.mlp_out = nn.Linear(MLP_EXPANSION * spec.width, spec.width, bias=False)
        self.dropout = nn.Dropout(spec.dropout)
        for layer in (self.query_key_value, self.mlp_in):
            nn.init.normal_(layer.weight, std=layer.in_features**-0.5)
        # A block starts close to the identity.
        for layer in (self.attention_out, self.mlp_out):
            nn.init.normal_(layer.weight, std=0.1 * (spec.layers * layer.in_features) ** -0.5)

    def forward(self, x: Tensor, turns: Tensor, attend: Attend) -> Tensor:
        heads = self.query_key_value(rms_norm(x)).unflatten(-1, (self.heads + 2, -1))
        queries_key, value = heads.split([self.heads + 1, 1], dim=-2)
        queries_key = rotate(rms_norm(queries_key), turns).to(value.dtype)
        queries, key = queries_key.split([self.heads, 1], dim=-2)
        x = x + self.dropout(self.attention_out(attend(queries, key, value).flatten(-2)))
        hidden = self.mlp_in(rms_norm(x)).relu()
        return x + self.dropout(self.mlp_out(hidden * hidden))


class Transformer(Network):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec, spec.width, spec.width)
        self.blocks = nn.ModuleList(Block(spec) for _ in range(spec.layers))
        nn.init.normal_(self.head.weight, std=0.1 * spec.width**-0.5)

    def forward(self, ids: Tensor) -> Tensor:
        positions = torch.arange(ids.shape[1], device=ids.device)
        turns = rotations(positions, self.spec.head_size)[:, None]
        x = self.embedding(ids)
        for block in self.blocks:
            x = block(x, turns, self._attend)
        return self.head(rms_norm(x))

    def _attend(self, queries: Tensor, key: Tensor, value: Tensor) -> Tensor:
        time, window = queries.shape[1], None
        if time > self.spec.context:
            window = queries.new_ones(time, time, dtype=torch.bool)
            window = window.tril().triu(1 - self.spec.context)
        shared = (part.expand_as(queries).transpose(1, 2) for part in (key, value))
        mixed = functional.scaled_dot_product_attention(
            queries.transpose(1, 2),
            *shared,
            attn_mask=window,
            is_causal=window is None,
            scale=MAX_SCORE / self.spec.head_size,
        )
        return mixed.transpose(1, 2)
