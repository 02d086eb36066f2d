"""Pressure against repeating a long run of training text or of its own, even in disguise."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from progsmith.languages.guide import Tokens
from progsmith.languages.typed.parser import groups, rules
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.state import State
from progsmith.languages.typed.parser.words import Word
from progsmith.native import Table, helper

RUN = 16  # tokens, not counting parentheses and qualifiers
_OWN_RUN = 12
_CORPUS_RUN, _OWN_REPEAT, _NAMED_AGAIN = 0.6, 0.5, 0.3  # factors
_MULTIPLIER, _MODULUS = 1_000_003, 1 << 32
_BITS_PER_TOKEN, _MAX_BITS = 32, 1 << 30

Classes = NDArray[np.int64]
Runs = NDArray[np.uint8]  # a bit set of hashes


def token_classes(words: Table) -> Classes:
    """Number the tokens so that those which disguise one another are equal, and noise is 0."""
    kinds, values = words["kind"], words["value"]
    result = np.arange(len(words)) + 1000
    result[np.isin(kinds, (w.NEW, w.USE, w.SWIZZLE))] = 1
    result[kinds == w.LITERAL] = 2
    for token in np.flatnonzero(kinds == w.TYPE):
        if v.is_arithmetic(values[token]):
            result[token] = 3 + 2 * v.lanes(values[token]) + v.is_floating(values[token])
    result[np.isin(kinds, (w.OPEN, w.CLOSE, w.QUALIFIER)) | (kinds >= w.OLDER)] = 0
    return result


def index_runs(programs: Iterable[Tokens], classes: Classes, tokens: int) -> Runs:
    """Hash every run of RUN tokens; `tokens` is roughly how many there are."""
    runs = np.zeros(min(max(tokens, 1) * _BITS_PER_TOKEN, _MAX_BITS) // 8, np.uint8)
    for ids in programs:
        kept = classes[ids][classes[ids] > 0]
        count = len(kept) - RUN + 1
        if count > 0:
            hashes = np.zeros(count, np.int64)
            for back in range(RUN - 1, -1, -1):
                hashes = (hashes * _MULTIPLIER + kept[back : back + count]) % _MODULUS
            bits = hashes % (8 * len(runs))
            np.bitwise_or.at(runs, bits >> 3, (1 << (bits & 7)).astype(np.uint8))
    return runs


@helper
def weight(
    state: State, word: Word, token: int, history: Tokens, classes: Classes, runs: Runs
) -> float:
    """Give the factor on a token, which is low if it repeats the corpus or the sample itself."""
    history = history[: state.position]
    times = 0
    if word.kind in (w.USE, w.LITERAL) and _is_named_once(state, word):
        for at in range(state.began, len(history)):
            times += history[at] == token
    factor = _NAMED_AGAIN ** max(times - 1, 0)
    if _is_free_choice(state, word):
        copied = _CORPUS_RUN if _completes_known_run(history, token, classes, runs) else 1.0
        factor *= copied * _OWN_REPEAT ** max(_repeats(history, token, classes) - 1, 0)
    return factor


@helper
def _is_named_once(state: State, word: Word) -> bool:
    """Say whether a statement seldom has reason to name this value again and again."""
    is_index = word.group in (groups.ID, groups.COUNTER) or word.group >= groups.POINTERS
    return not (is_index or s.top(state).kind in (s.INDEX, s.LIST, s.VECTOR, s.BUILTIN_CALL))


@helper
def _is_free_choice(state: State, word: Word) -> bool:
    """Say whether a sample could take another course here and be none the worse for it."""
    if state.mode in (s.STATEMENT, s.AFTER_THEN):
        return word.kind not in (w.OPEN_BLOCK, w.CLOSE_BLOCK, w.BREAK)
    is_infix = state.mode == s.OPERATOR and word.kind == w.OPERATOR and word.operator <= rules.SHIFT
    return is_infix or (word.kind == w.BUILTIN and not word.traits & w.GIVES_ID)


@helper
def _completes_known_run(history: Tokens, token: int, classes: Classes, runs: Runs) -> bool:
    """Say whether `token` completes a known run."""
    hashed, taken = classes[token], 1
    if hashed == 0 or len(runs) == 0:
        return False
    for at in range(len(history) - 1, -1, -1):
        if classes[history[at]]:
            hashed = (hashed * _MULTIPLIER + classes[history[at]]) % _MODULUS
            taken += 1
            if taken == RUN:
                bit = hashed % (8 * len(runs))
                return (runs[bit >> 3] >> (bit & 7)) & 1 != 0
    return False


@helper
def _repeats(history: Tokens, token: int, classes: Classes) -> int:
    """Count how often the sample already holds its last few tokens, followed by this one."""
    times, length = 0, len(history)
    for earlier in range(_OWN_RUN, length):
        if classes[history[earlier]] == classes[token]:
            back = 1
            while back <= _OWN_RUN and (
                classes[history[earlier - back]] == classes[history[length - back]]
            ):
                back += 1
            times += back > _OWN_RUN
    return times
