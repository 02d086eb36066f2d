"""Pressure that moves weight between tokens before a draw, where `pressure` only takes it away."""

import numpy as np
from numpy.typing import NDArray

from progsmith.languages.guide import Weights, total_of
from progsmith.languages.typed import flow, groups, parser
from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.languages.typed import words as w
from progsmith.native import Record, Records, helper

# Factors on a name that nothing has used yet: anywhere, on the way to a store, and a helper's.
_UNREAD, _UNREAD_IN_SINK, _UNCALLED = 5.0, 10.0, 20.0
_UNUSED_FIELD, _UNCALLED_IN_C = 4.0, 10.0
_IMAGE_TYPE = 3.0  # using an image takes several rare tokens in a row, and would never happen
_CALL_SHARE = 0.15  # the least weight on a helper that the kernel has yet to call
_IMAGE_SHARE = 0.25  # the least weight on reading or writing, while an image is unused

Counts = NDArray[np.int64]


def standing_bonuses(words: Records) -> Weights:
    """A factor for each token."""
    is_image = (words["kind"] == w.TYPE) & (v.base(words["value"]) >= v.IMAGE1D)
    is_access = (words["kind"] == w.QUALIFIER) & (words["traits"] == w.ACCESS)
    return np.where(is_image | is_access, _IMAGE_TYPE, 1).astype(np.float32)


@helper
def favour(state: Record, marks: Record, counts: Counts, weights: Weights) -> None:
    """`counts` is scratch, with room for each group."""
    if state.in_c and state.mode in (s.PARAMETER, s.TAG):
        _favour_types(state, marks, weights)
    if not (
        _at_statement(state) or s.OPERAND <= state.mode <= s.AFTER_CAST or state.mode == s.MEMBER
    ):
        return
    record = parser.member_owner(state)
    counts[:] = 0
    for index in range(state.symbol_count):
        symbol = state.symbols[index]
        if s.is_visible(state, symbol, record) and symbol.group != groups.HIDDEN:
            counts[symbol.group] += 1
    if state.mode != s.MEMBER or record >= 0:
        _keep_in_family(counts, marks, weights)
    if state.mode == s.MEMBER:
        if state.in_c and record >= 0:
            _favour_fields(state, record, marks, weights)
        return
    _favour_unread(state, marks, weights)
    if _at_statement(state) and flow.is_owed_a_store(state):
        _store_before_closing(state, marks, weights)


@helper
def _at_statement(state: Record) -> bool:
    return state.mode in (s.STATEMENT, s.AFTER_THEN)


@helper
def _keep_in_family(counts: Counts, marks: Record, weights: Weights) -> None:
    """Weight on names that do not exist goes to like names that do.

    A model that wants to store through the wrong pointer still wants to store. Plain masking would
    hand that weight to whatever else is possible, and the sample would never get to the point.
    """
    for members in marks.families:
        real, total = 0.0, 0.0
        for group in range(len(counts)):
            if members >> group & 1:
                own = weights[marks.first_use[group] :][: groups.RANKS[group]]
                real += total_of(own[: counts[group]])
                total += total_of(own)
        for group in range(len(counts)):
            if members >> group & 1:
                own = weights[marks.first_use[group] :][: groups.RANKS[group]]
                for rank in range(len(own)):
                    own[rank] = own[rank] / real * total if rank < counts[group] and real else 0


@helper
def _token_of(state: Record, marks: Record, index: int) -> int:
    """The one token that names a symbol here, or -1."""
    group = state.symbols[index].group
    if not s.is_visible(state, state.symbols[index], parser.member_owner(state)):
        return -1
    rank = parser.rank_of(state, index)
    return marks.first_use[group] + rank if rank < groups.RANKS[group] else -1


@helper
def _favour_unread(state: Record, marks: Record, weights: Weights) -> None:
    in_sink = flow.in_sink(state)
    for index in range(state.symbol_count):
        symbol = state.symbols[index]
        token = _token_of(state, marks, index) if symbol.unread else -1
        if token < 0 or symbol.group > groups.FUNCTION:
            continue
        if symbol.group == groups.FUNCTION:
            least = _CALL_SHARE * total_of(weights) if state.in_kernel and not state.in_c else 0.0
            weights[token] = max(
                weights[token] * (_UNCALLED_IN_C if state.in_c else _UNCALLED), least
            )
        elif symbol.group in (groups.IMAGE_IN, groups.IMAGE_OUT):
            _favour_access(marks, weights, symbol.group == groups.IMAGE_OUT)
        elif state.in_c and flow.value_of(state, index) & v.UNSET:
            weights[token] *= _UNREAD
        elif not _at_statement(state):
            weights[token] *= _UNREAD_IN_SINK if in_sink and symbol.owner < 0 else _UNREAD


@helper
def _favour_fields(state: Record, record: int, marks: Record, weights: Weights) -> None:
    for index in range(record, state.symbol_count):
        token = _token_of(state, marks, index) if state.symbols[index].unread else -1
        if token >= 0:
            weights[token] *= _UNUSED_FIELD


@helper
def _favour_types(state: Record, marks: Record, weights: Weights) -> None:
    for index in range(state.symbol_count):
        symbol = state.symbols[index]
        if symbol.unread and symbol.group > groups.FUNCTION:
            token = _token_of(state, marks, index)
            if token >= 0:
                weights[token] *= _UNREAD


@helper
def _favour_access(marks: Record, weights: Weights, writes: bool) -> None:
    half = len(marks.image_access) // 2
    tokens, own = marks.image_access[half * writes : half * (1 + writes)], 0.0
    for token in tokens:
        own += weights[token] if token >= 0 else 0.0
    wanted = _IMAGE_SHARE * total_of(weights)
    for token in tokens:
        if token >= 0 and 0 < own < wanted:
            weights[token] = weights[token] / own * wanted


@helper
def _store_before_closing(state: Record, marks: Record, weights: Weights) -> None:
    """The outputs get as much weight again as the closing brace has."""
    outputs = 0.0
    for adding in (False, True):
        for index in range(state.function + 1, state.symbol_count):
            is_pointer = v.level(state.symbols[index].value) != 0
            token = (
                _token_of(state, marks, index)
                if is_pointer and flow.is_output(state, index)
                else -1
            )
            if token >= 0 and not adding:
                outputs += weights[token]
            elif token >= 0 and outputs > 0:
                weights[token] += weights[token] / outputs * weights[marks.close_block]
