"""Pressure that moves weight between tokens before a draw, where `pressure` only takes it away."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from progsmith.languages.guide import Weights, total_of
from progsmith.languages.typed.codec import Codec
from progsmith.languages.typed.guidance import results
from progsmith.languages.typed.parser import flow, grammar, groups
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.state import State
from progsmith.native import Table, helper, table

# Factors on a name that nothing has used yet: anywhere, on the way to a store, and a helper's.
_UNREAD, _UNREAD_IN_SINK, _UNCALLED = 5.0, 10.0, 20.0
_UNUSED_FIELD, _UNCALLED_IN_C = 4.0, 10.0
_IMAGE_TYPE = 3.0  # using an image takes several rare tokens in a row, and would never happen
_CALL_SHARE = 0.15  # the least weight on a helper that the kernel has yet to call
_IMAGE_SHARE = 0.25  # the least weight on reading or writing, while an image is unused

Counts = Annotated[list[int], len(groups.LABELS)]  # of the visible names in each group
_IMAGE_ACCESS = [f"{way}_image{kind}" for way in ("read", "write") for kind in ("f", "i", "ui")]


@dataclass
class BoostedIds:
    close_block: int
    first_use: Annotated[list[int], len(groups.LABELS)]
    image_access: Annotated[list[int], len(_IMAGE_ACCESS)]  # -1 for what the vocabulary lacks
    families: Annotated[list[int], len(groups.FAMILIES)]  # see `TypedDialect.families`


def boosted_ids(codec: Codec) -> Table:
    images = [codec.ids.get(name, -1) for name in _IMAGE_ACCESS]
    families = [*codec.dialect.families, *[0] * len(groups.FAMILIES)][: len(groups.FAMILIES)]
    first_use = codec.token_ids["first_use"][0]
    return table(BoostedIds, [BoostedIds(codec.ids["}"], first_use, images, families)])


def static_boosts(words: Table) -> Weights:
    """Give the factor that each token always has."""
    is_image = (words["kind"] == w.TYPE) & (np.vectorize(v.base)(words["value"]) >= v.IMAGE1D)
    is_access = (words["kind"] == w.QUALIFIER) & (words["traits"] == w.ACCESS)
    return np.where(is_image | is_access, _IMAGE_TYPE, 1).astype(np.float32)


@helper
def boost(state: State, ids: BoostedIds, counts: Counts, weights: Weights) -> None:
    """Change the weights in place. `counts` is scratch."""
    if state.has.user_types and state.mode in (s.PARAMETER, s.TAG):
        _boost_types(state, ids, weights)
    at_name = s.OPERAND <= state.mode <= s.AFTER_CAST or state.mode == s.MEMBER
    if not (at_name or _at_statement(state)):
        return
    record = grammar.member_owner(state)
    for group in range(len(counts)):
        counts[group] = 0
    for index in range(state.symbol_count):
        symbol = state.symbols[index]
        if s.is_visible(state, symbol, record) and symbol.group != groups.HIDDEN:
            counts[symbol.group] += 1
    if state.mode != s.MEMBER or record >= 0:
        _keep_in_family(counts, ids, weights)
    if state.mode == s.MEMBER:
        if state.has.user_types and record >= 0:
            _boost_fields(state, record, ids, weights)
        return
    _boost_unread(state, ids, weights)
    if _at_statement(state) and results.needs_store(state):
        _store_before_closing(state, ids, weights)


@helper
def _at_statement(state: State) -> bool:
    return state.mode in (s.STATEMENT, s.AFTER_THEN)


@helper
def _keep_in_family(counts: Counts, ids: BoostedIds, weights: Weights) -> None:
    """Weight on names that do not exist goes to like names that do.

    A model that wants to store through the wrong pointer still wants to store. Plain masking would
    hand that weight to whatever else is possible, and the sample would never get to the point.
    """
    for members in ids.families:
        real, total = 0.0, 0.0
        for group in range(len(counts)):
            if members >> group & 1:
                own = weights[ids.first_use[group] :][: groups.RANKS[group]]
                real += total_of(own[: counts[group]])
                total += total_of(own)
        for group in range(len(counts)):
            if members >> group & 1:
                own = weights[ids.first_use[group] :][: groups.RANKS[group]]
                for rank in range(len(own)):
                    own[rank] = own[rank] / real * total if rank < counts[group] and real else 0


@helper
def _token_of(state: State, ids: BoostedIds, index: int) -> int:
    """Give the one token that names a symbol here, or -1."""
    group = state.symbols[index].group
    if not s.is_visible(state, state.symbols[index], grammar.member_owner(state)):
        return -1
    rank = grammar.rank_of(state, index)
    return ids.first_use[group] + rank if rank < groups.RANKS[group] else -1


@helper
def _boost_unread(state: State, ids: BoostedIds, weights: Weights) -> None:
    in_sink, kernels = results.in_sink(state), state.has.kernels
    for index in range(state.symbol_count):
        symbol = state.symbols[index]
        token = _token_of(state, ids, index) if symbol.unread else -1
        if token < 0 or symbol.group > groups.FUNCTION:
            continue
        if symbol.group == groups.FUNCTION:
            least = _CALL_SHARE * total_of(weights) if state.in_kernel and kernels else 0.0
            weights[token] = max(weights[token] * (_UNCALLED if kernels else _UNCALLED_IN_C), least)
        elif symbol.group in (groups.IMAGE_IN, groups.IMAGE_OUT):
            _boost_access(ids, weights, symbol.group == groups.IMAGE_OUT)
        elif not kernels and flow.value_of(state, index) & v.UNSET:
            weights[token] *= _UNREAD
        elif not _at_statement(state):
            weights[token] *= _UNREAD_IN_SINK if in_sink and symbol.owner < 0 else _UNREAD


@helper
def _boost_fields(state: State, record: int, ids: BoostedIds, weights: Weights) -> None:
    for index in range(record, state.symbol_count):
        token = _token_of(state, ids, index) if state.symbols[index].unread else -1
        if token >= 0:
            weights[token] *= _UNUSED_FIELD


@helper
def _boost_types(state: State, ids: BoostedIds, weights: Weights) -> None:
    for index in range(state.symbol_count):
        symbol = state.symbols[index]
        if symbol.unread and symbol.group > groups.FUNCTION:
            token = _token_of(state, ids, index)
            if token >= 0:
                weights[token] *= _UNREAD


@helper
def _boost_access(ids: BoostedIds, weights: Weights, writes: bool) -> None:
    half = len(ids.image_access) // 2
    tokens, own = ids.image_access[half * writes : half * (1 + writes)], 0.0
    for token in tokens:
        own += weights[token] if token >= 0 else 0.0
    wanted = _IMAGE_SHARE * total_of(weights)
    for token in tokens:
        if token >= 0 and 0 < own < wanted:
            weights[token] = weights[token] / own * wanted


@helper
def _store_before_closing(state: State, ids: BoostedIds, weights: Weights) -> None:
    """The outputs get as much weight again as the closing brace has."""
    outputs = 0.0
    for adding in (False, True):
        for index in range(state.function + 1, state.symbol_count):
            is_output = v.level(state.symbols[index].value) and results.is_output(state, index)
            token = _token_of(state, ids, index) if is_output else -1
            if token >= 0 and not adding:
                outputs += weights[token]
            elif token >= 0 and outputs > 0:
                weights[token] += weights[token] / outputs * weights[ids.close_block]
