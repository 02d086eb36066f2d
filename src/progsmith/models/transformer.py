"""A small decoder-only transformer, shaped for cheap decoding.

All query heads share one key and value head, because decoding is bound by reading the cache.
Positions are rotary, so only distances matter and a sample may outgrow the training context.
With a pointer head, each block has further heads that read the value at a token's links. The
parser has found those places, so they need neither queries nor learning.
"""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from progsmith.languages.scopes import FIRST_NAME, LINKS, OWN_ENTRY
from progsmith.models.network import Network
from progsmith.models.pointer import PointerHead, ScopeEmbedding, links_of
from progsmith.models.spec import ModelSpec

NORM_EPSILON = 1e-6
ROTARY_BASE = 10_000.0
MLP_EXPANSION = 4
# Queries and keys are normalised, and an attention score is this times their cosine.
MAX_SCORE = 12.0
BAND = 128

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Mixes values, given queries [..., heads, size], and keys and values [..., 1, size]."""


def rms_norm(x: Tensor) -> Tensor:
    return functional.rms_norm(x, x.shape[-1:], eps=NORM_EPSILON)


def rotations(positions: Tensor, head_size: int) -> Tensor:
    """For each position, compute the unit complex numbers that turn a head's pairs of channels."""
    exponents = torch.arange(0, head_size, 2, device=positions.device) / -head_size
    angles = positions[..., None] * (exponents * math.log(ROTARY_BASE)).exp()
    return torch.complex(angles.cos(), angles.sin())


def rotate(x: Tensor, turns: Tensor) -> Tensor:
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns).flatten(-2).to(x.dtype)


def attended_width(spec: ModelSpec) -> int:
    return spec.width + spec.pointer * LINKS * spec.head_size


class Block(nn.Module):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.heads = spec.heads
        self.query_key_value = nn.Linear(spec.width, spec.width + 2 * spec.head_size, bias=False)
        self.attention_out = nn.Linear(attended_width(spec), spec.width, bias=False)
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
        if spec.pointer:
            self.embedding = ScopeEmbedding(spec, spec.width)
            self.head = PointerHead(spec.width, spec.vocabulary_size)
        self.blocks = nn.ModuleList(Block(spec) for _ in range(spec.layers))
        # A head that starts near zero takes much of a short run to grow.
        nn.init.normal_(self.head.weight, std=0.9 * spec.width**-0.5)
        nn.init.normal_(self.embedding.weight, std=0.5)

    def forward(self, ids: Tensor) -> Tensor:
        time = ids.shape[1]
        positions = torch.arange(time, device=ids.device)
        if self.spec.pointer and ids.device.type == "cpu":  # One empty entry does for all.
            ids = ids[..., : FIRST_NAME + int(ids[..., FIRST_NAME:].any(dim=(0, 1)).sum()) + 1]
        x = self.embedding(ids)
        turns = rotations(positions, self.spec.head_size)[:, None]
        attend: Attend = attend_causally
        if ids.device.type == "cpu" or time > self.spec.context:
            attend = partial(attend_in_bands, band_mask(self.spec, time, x))
        if self.spec.pointer:
            attend = partial(_attend_and_follow, attend, links_of(ids[..., OWN_ENTRY], positions))
        for block in self.blocks:
            x = block(x, turns, attend)
        if isinstance(self.head, PointerHead):
            return self.head.point(rms_norm(x), ids)
        return self.head(rms_norm(x))


def _attend_and_follow(
    attend: Attend, links: Tensor, queries: Tensor, key: Tensor, value: Tensor
) -> Tensor:
    return torch.cat([attend(queries, key, value), _values_at(links, value[:, :, 0])], dim=-2)


def _values_at(links: Tensor, values: Tensor) -> Tensor:
    """Pick from values [batch, position, size] those at positions [batch, ...]."""
    places = links.flatten(1)[..., None].expand(-1, -1, values.shape[-1])
    return values.gather(1, places).unflatten(1, links.shape[1:])


def attend_causally(queries: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Apply plain causal attention over [batch, time, heads, size]."""
    queries, key, value = (x.expand_as(queries).transpose(1, 2) for x in (queries, key, value))
    scale = MAX_SCORE / queries.shape[-1]
    mixed = functional.scaled_dot_product_attention(
        queries, key, value, is_causal=True, scale=scale
    )
    return mixed.transpose(1, 2)


def attend_in_bands(mask: Tensor, queries: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Attend within the context, for a band of queries at a time and only the keys they see.

    The CPU's causal kernel skips keys only in blocks of 512, and so does twice the work.
    """
    reach, bands = mask.shape[1] - BAND, []
    key, value = key.transpose(1, 2), value.transpose(1, 2)
    for index, band in enumerate(queries.split(BAND, dim=1)):
        start, (_, length, heads, size) = index * BAND, band.shape
        behind = min(start, reach)
        seen = slice(start - behind, start + length)
        mixed = functional.scaled_dot_product_attention(
            band.flatten(1, 2)[:, None],  # the heads pose as successive queries of one head
            key[:, :, seen],
            value[:, :, seen],
            attn_mask=mask[: length * heads, reach - behind : reach + length].contiguous(),
            scale=MAX_SCORE / size,
        )
        bands.append(mixed)
    return torch.cat(bands, dim=2).view_as(queries)


def band_mask(spec: ModelSpec, time: int, like: Tensor) -> Tensor:
    """Make the mask for the scores of a band's heads, over the keys before the band and in it."""
    reach = min(time, spec.context) - 1
    hidden = like.new_full((BAND, reach + BAND), -math.inf)
    return (hidden.tril(-1) + hidden.triu(reach + 1)).repeat_interleave(spec.heads, dim=0)
