"""Pressure that moves weight between tokens before a draw, where `pressure` only takes it away."""

import numpy as np

from progsmith.languages.guide import Weights
from progsmith.languages.opencl.typed import flow, groups, parser, pressure
from progsmith.languages.opencl.typed import state as s
from progsmith.languages.opencl.typed import values as v
from progsmith.languages.opencl.typed import words as w
from progsmith.native import Record, Records, helper

_IMAGE_TYPE, _IMAGE_FUNCTION = 4, 10
_FAMILIES = 1 + max(groups.FAMILY)


def standing_bonuses(words: Records, signatures: Records) -> Weights:
    """A factor for each token. Images take several rare tokens in a row, and would never occur."""
    kinds, bonuses = words["kind"], np.ones(len(words), np.float32)
    bonuses[(kinds == w.TYPE) & (v.base(words["value"]) >= v.IMAGE1D)] = _IMAGE_TYPE
    bonuses[(kinds == w.QUALIFIER) & (words["flags"] == w.ACCESS)] = _IMAGE_TYPE
    built_in = np.flatnonzero(kinds == w.BUILTIN)
    first = signatures["parameters"][words["number"][built_in], 0]
    bonuses[built_in[v.base(first) >= v.IMAGE1D]] = _IMAGE_FUNCTION
    return bonuses


@helper
def favour(state: Record, goals: Record, marks: Record, counts: Record, weights: Weights) -> None:
    """`counts` is room for a number for each group."""
    at_statement = state.mode in (s.STATEMENT, s.AFTER_THEN)
    if not (at_statement or s.OPERAND <= state.mode <= s.AFTER_CAST or state.mode == s.MEMBER):
        return
    record = parser.member_owner(state)
    counts[:] = 0
    for index in range(state.symbol_count):
        symbol = state.symbols[index]
        if s.is_visible(state, symbol, record) and symbol.group != groups.HIDDEN:
            counts[symbol.group] += 1
    if state.mode != s.MEMBER or record >= 0:
        _keep_in_family(counts, marks, weights)
    if state.mode != s.MEMBER:
        _favour_names(state, goals, marks, counts, weights, at_statement)


@helper
def _keep_in_family(counts: Record, marks: Record, weights: Weights) -> None:
    """Weight on names that do not exist goes to like names that do.

    A model that wants to store through the wrong pointer still wants to store. Plain masking would
    hand that weight to whatever else is possible, and the sample would never get to the point.
    """
    for family in range(_FAMILIES):
        real, total = 0.0, 0.0
        for group in range(len(counts)):
            if groups.FAMILY[group] == family:
                for rank in range(groups.RANKS[group]):
                    weight = weights[marks.first_use[group] + rank]
                    total += weight
                    real += weight if rank < counts[group] else 0.0
        for group in range(len(counts)):
            if groups.FAMILY[group] == family:
                for rank in range(groups.RANKS[group]):
                    token = marks.first_use[group] + rank
                    exists = rank < counts[group] and real > 0
                    weights[token] = weights[token] / real * total if exists else 0.0


@helper
def _favour_names(
    state: Record, goals: Record, marks: Record, counts: Record, weights: Weights, at_statement: bool
) -> None:
    """Favour values that nothing has used yet, and a store in place of an end that would lose one."""
    in_sink = pressure.in_sink(state)
    outputs = 0.0
    for index in range(state.symbol_count):
        symbol = state.symbols[index]
        if not s.is_visible(state, symbol, -1):
            continue
        counts[symbol.group] -= 1
        if counts[symbol.group] >= groups.RANKS[symbol.group]:
            continue
        token = marks.first_use[symbol.group] + counts[symbol.group]
        if symbol.unread and symbol.group == groups.FUNCTION:
            weights[token] *= goals.knobs[1]
        elif symbol.unread and not at_statement:
            is_input = symbol.owner >= 0
            weights[token] *= goals.knobs[8] if in_sink and not is_input else goals.knobs[0]
        if at_statement and v.level(symbol.value) and pressure.is_output(state, index):
            outputs += weights[token]
    if outputs > 0 and flow.is_owed_a_store(state):
        _favour_outputs(state, marks, counts, weights, 1 + weights[marks.close_block] / outputs)


@helper
def _favour_outputs(
    state: Record, marks: Record, counts: Record, weights: Weights, factor: float
) -> None:
    for index in range(state.symbol_count - 1, -1, -1):
        symbol = state.symbols[index]
        if s.is_visible(state, symbol, -1):
            rank = counts[symbol.group]
            counts[symbol.group] += 1
            if rank < groups.RANKS[symbol.group] and v.level(symbol.value):
                if pressure.is_output(state, index):
                    token = marks.first_use[symbol.group] + rank
                    weights[token] = float(weights[token]) * factor
