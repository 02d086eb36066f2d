"""The compiled entry point that judges a batch's next tokens, by trying each on a copy."""

from collections.abc import Sequence
from dataclasses import dataclass

from progsmith.languages.guide import STUCK, Slots, Streams, Tokens, Weights, pick, uniform
from progsmith.languages.typed.guidance import lookahead
from progsmith.languages.typed.guidance.goals import Goals, allow
from progsmith.languages.typed.guidance.operands import Search
from progsmith.languages.typed.parser import grammar
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser.state import State
from progsmith.languages.typed.parser.words import Signatures, Word
from progsmith.native import BackgroundEntryPoint, helper

_NEGLIGIBLE = 1e-5  # of the heaviest allowed token; full guidance drops lighter ones unseen


@dataclass
class Scratch:
    trial: State
    search: Search


@BackgroundEntryPoint
def judge(
    draws: bool,
    slots: Slots,
    weights: Sequence[Weights],
    streams: Streams,
    chosen: Tokens,
    states: Sequence[State],
    scratch: Sequence[Scratch],
    words: Sequence[Word],
    signatures: Signatures,
    goals: Sequence[Goals],
) -> None:
    """Zero the refused tokens in each slot's row, or draw until one is allowed.

    Without `goals`, only the masks apply.
    """
    for row in range(len(slots)):
        slot, odds = slots[row], weights[row]
        token, heaviest = -1, 0.0
        while True:
            token = pick(odds, uniform(streams, slot)) if draws else token + 1
            if token in (STUCK, len(odds)):
                break
            matters = odds[token] > heaviest * _NEGLIGIBLE * len(goals)
            if not (matters and _allows(states[slot], words[token], scratch[0], signatures, goals)):
                odds[token] = 0
            elif draws:
                break
            heaviest = max(heaviest, odds[token])
        chosen[row] = token


@helper
def _allows(
    state: State, word: Word, scratch: Scratch, signatures: Signatures, goals: Sequence[Goals]
) -> bool:
    trial = scratch.trial
    s.copy(trial, state)
    grammar.advance(trial, word, signatures)
    if len(goals) == 0 or state.mode == s.LOST:
        return trial.verdict != s.INVALID
    if trial.verdict != s.OK or not allow(goals[0], state, word, trial):
        return False
    return lookahead.can_finish(trial, signatures, scratch.search)
