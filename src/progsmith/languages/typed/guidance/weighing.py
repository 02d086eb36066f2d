"""The compiled entry point that judges a batch's next tokens, by trying each on a copy."""

from collections.abc import Sequence
from dataclasses import dataclass

from progsmith.languages.guide import STUCK, Slots, Streams, Tokens, Weights, pick, uniform
from progsmith.languages.typed.guidance import boosts, lookahead, pressure, repetition
from progsmith.languages.typed.guidance.operands import Search
from progsmith.languages.typed.parser import grammar
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser.state import State
from progsmith.languages.typed.parser.words import Signatures, Word
from progsmith.native import BackgroundEntryPoint

_NEGLIGIBLE = 1e-5  # of the heaviest allowed token; weighing drops lighter ones unseen


@dataclass
class Scratch:
    trial: State
    search: Search
    counts: boosts.Counts


@BackgroundEntryPoint
def judge(
    draws: bool,
    presses: bool,
    slots: Slots,
    weights: Sequence[Weights],
    streams: Streams,
    chosen: Tokens,
    states: Sequence[State],
    history: Sequence[Tokens],
    scratch: Sequence[Scratch],
    judged: Tokens,
    words: Sequence[Word],
    signatures: Signatures,
    ids: Sequence[boosts.BoostedIds],
    goals: Sequence[pressure.Goals],
    classes: repetition.Classes,
    runs: repetition.Runs,
) -> None:
    """Weigh each slot's row, or draw from it. `judged` is scratch, and begins as all -1."""
    trial, search = scratch[0].trial, scratch[0].search
    for row in range(len(slots)):
        slot, odds = slots[row], weights[row]
        state, tokens = states[slot], history[slot]
        if presses:
            boosts.boost(state, ids[0], scratch[0].counts, odds)
        token, heaviest = -1, 0.0
        while True:
            # A token that comes up is judged once, and then kept with the chance of its factor.
            # If it comes up again it is kept, as its weight now includes the factor. That draws
            # from exactly the weighed row.
            token = pick(odds, uniform(streams, slot)) if draws else token + 1
            if token in (STUCK, len(odds)) or judged[token] == row:
                break
            if not draws and odds[token] <= heaviest * _NEGLIGIBLE * presses:
                odds[token] = 0
                continue
            s.copy(trial, state)
            word = words[token]
            grammar.advance(trial, word, signatures)
            if not presses or state.mode == s.LOST:
                factor = 0.0 if trial.verdict == s.INVALID else 1.0
            elif trial.verdict != s.OK:
                factor = 0.0
            else:
                factor = pressure.weight(state, word, trial, goals[0], tokens)
                if factor and lookahead.can_finish(trial, signatures, search):
                    factor *= repetition.weight(state, word, token, tokens, classes, runs)
                else:
                    factor = 0.0
            odds[token] *= factor
            heaviest, judged[token] = max(heaviest, odds[token]), row
            if draws and uniform(streams, slot) < factor:
                break
        chosen[row] = token
