"""The compiled entry point that judges a batch's next tokens, by trying each on a copy."""

import numpy as np
from numpy.typing import NDArray

from progsmith.languages.guide import STUCK, Slots, Streams, Tokens, Weights, pick, uniform
from progsmith.languages.typed import (
    echoes,
    favours,
    groups,
    habits,
    lookahead,
    parser,
    pressure,
)
from progsmith.languages.typed import state as s
from progsmith.languages.typed import words as w
from progsmith.native import Record, Records, entry_point, helper

MASKS, PRESSURE, DRAW = range(3)  # what to do: weigh by the masks alone, weigh by both, or draw

_FRAMES_AT, _SYMBOLS_AT = (s.STATE.fields[name][1] // 8 for name in ("frames", "symbols"))  # type: ignore[index]
_FRAME_SIZE, _SYMBOL_SIZE = s.FRAME.itemsize // 8, s.SYMBOL.itemsize // 8
_NEGLIGIBLE = 1e-5  # of the heaviest allowed token; weighing drops lighter ones unseen

Cells = NDArray[np.int64]


@entry_point
def judge(
    task: int,
    slots: Slots,
    weights: Weights,
    streams: Streams,
    chosen: Tokens,
    states: Records,
    cells: Cells,
    trials: Records,
    searches: Records,
    history: NDArray[np.int32],
    words: Records,
    signatures: Records,
    landmarks: Records,
    goals: Records,
    shapes: echoes.Shapes,
    runs: echoes.Runs,
) -> None:
    """`cells` is `states` seen as rows of integers. `trials` and `searches` are scratch."""
    trial, trial_cells, search = trials[0], trials.view(np.int64), searches[0]
    counts = np.empty(len(groups.RANKS), np.int64)
    judged = np.full(len(words), -1, np.int32)
    for row in range(len(slots)):
        slot, odds = slots[row], weights[row]
        state = states[slot]
        if task != MASKS:
            favours.favour(state, landmarks[0], counts, odds)
        token, heaviest = -1, 0.0
        while True:
            # A token that comes up is judged once, and then kept with the chance of its factor.
            # If it comes up again it is kept, as its weight now includes the factor. That draws
            # from exactly the weighed row.
            token = pick(odds, uniform(streams, slot)) if task == DRAW else token + 1
            if token in (STUCK, len(odds)) or judged[token] == row:
                break
            if task == PRESSURE and odds[token] <= heaviest * _NEGLIGIBLE:
                odds[token] = 0
                continue
            _copy(state, cells[slot], trial_cells)
            word = words[token]
            parser.advance(trial, word, signatures)
            if task == MASKS or state.mode == s.LOST:
                factor = 0.0 if trial.verdict == s.INVALID else 1.0
            else:
                factor = _liking(state, word, trial, signatures, search, goals[0], history[slot])
                if factor:
                    factor *= _freshness(state, word, token, history[slot], shapes, runs)
            odds[token] *= factor
            heaviest, judged[token] = max(heaviest, odds[token]), row
            if task == DRAW and uniform(streams, slot) < factor:
                break
        chosen[row] = token


@helper
def _freshness(
    state: Record,
    word: Record,
    token: int,
    history: Tokens,
    shapes: echoes.Shapes,
    runs: echoes.Runs,
) -> float:
    factor = (
        habits.insistence(state, word, token, history) if word.kind in (w.USE, w.LITERAL) else 1.0
    )
    if pressure.is_free_choice(state, word):
        factor *= echoes.freshness(history[: state.position], token, shapes, runs)
    return factor


@helper
def _copy(state: Record, source: Cells, target: Cells) -> None:
    for cell in range(_FRAMES_AT + state.depth * _FRAME_SIZE):
        target[cell] = source[cell]
    for cell in range(_SYMBOLS_AT, _SYMBOLS_AT + state.symbol_count * _SYMBOL_SIZE):
        target[cell] = source[cell]


@helper
def _liking(
    before: Record,
    word: Record,
    after: Record,
    signatures: Records,
    search: Record,
    goals: Record,
    history: Tokens,
) -> float:
    if after.verdict != s.FINE:
        return 0.0
    factor = pressure.weight(before, word, after, goals, history)
    return factor if factor and lookahead.can_finish(after, signatures, search) else 0.0
