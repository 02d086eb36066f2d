"""Pressure against repeating a long run of training text or of its own, even in disguise."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from progsmith.languages.guide import Tokens
from progsmith.languages.typed import values as v
from progsmith.languages.typed import words as w
from progsmith.native import Records, helper

RUN = 16  # tokens, not counting parentheses and qualifiers
_OWN_RUN = 12
_ECHO, _REPEAT = 0.6, 0.5
_MULTIPLIER, _MODULUS = 1_000_003, 1 << 32
_BITS_PER_TOKEN, _MAX_BITS = 32, 1 << 30

Shapes = NDArray[np.int64]
Runs = NDArray[np.uint8]  # a bit set of hashes


def shapes(words: Records) -> Shapes:
    """For each token, a number that tokens which disguise one another share; 0 for noise."""
    kinds, values = words["kind"], words["value"]
    result = np.arange(len(words)) + 1000
    result[np.isin(kinds, (w.NEW, w.USE, w.SWIZZLE))] = 1
    result[kinds == w.LITERAL] = 2
    for token in np.flatnonzero(kinds == w.TYPE):
        if v.is_arithmetic(values[token]):
            result[token] = 3 + 2 * v.lanes(values[token]) + v.is_floating(values[token])
    result[np.isin(kinds, (w.OPEN, w.CLOSE, w.QUALIFIER)) | (kinds >= w.OLDER)] = 0
    return result


def index_runs(programs: Iterable[Tokens], token_shapes: Shapes, tokens: int) -> Runs:
    """Hash every run of RUN tokens; `tokens` is roughly how many there are."""
    runs = np.zeros(min(max(tokens, 1) * _BITS_PER_TOKEN, _MAX_BITS) // 8, np.uint8)
    for ids in programs:
        kept = token_shapes[ids][token_shapes[ids] > 0]
        count = len(kept) - RUN + 1
        if count > 0:
            hashes = np.zeros(count, np.int64)
            for back in range(RUN - 1, -1, -1):
                hashes = (hashes * _MULTIPLIER + kept[back : back + count]) % _MODULUS
            bits = hashes % (8 * len(runs))
            np.bitwise_or.at(runs, bits >> 3, (1 << (bits & 7)).astype(np.uint8))
    return runs


@helper
def freshness(history: Tokens, token: int, token_shapes: Shapes, runs: Runs) -> float:
    """The factor on a token, which is low if it repeats the corpus or the sample itself."""
    factor = _ECHO if _echoes(history, token, token_shapes, runs) else 1.0
    return factor * _REPEAT ** max(_repeats(history, token, token_shapes) - 1, 0)


@helper
def _echoes(history: Tokens, token: int, token_shapes: Shapes, runs: Runs) -> bool:
    """Whether `token` completes a known run."""
    hashed, taken = token_shapes[token], 1
    if hashed == 0 or len(runs) == 0:
        return False
    for at in range(len(history) - 1, -1, -1):
        if token_shapes[history[at]]:
            hashed = (hashed * _MULTIPLIER + token_shapes[history[at]]) % _MODULUS
            taken += 1
            if taken == RUN:
                bit = hashed % (8 * len(runs))
                return (runs[bit >> 3] >> (bit & 7)) & 1 != 0
    return False


@helper
def _repeats(history: Tokens, token: int, token_shapes: Shapes) -> int:
    """How often the sample has already gone this way: its last few tokens, and then this one."""
    times, length = 0, len(history)
    for earlier in range(_OWN_RUN, length):
        if token_shapes[history[earlier]] == token_shapes[token]:
            back = 1
            while back <= _OWN_RUN and (
                token_shapes[history[earlier - back]] == token_shapes[history[length - back]]
            ):
                back += 1
            times += back > _OWN_RUN
    return times
