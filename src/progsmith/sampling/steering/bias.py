"""Shifts the odds of typed tokens, so that a sample's counts keep pace with its target's.

The counts are guessed from the last few tokens. The compiler gives the true ones afterwards.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from progsmith.analysis.features.vectors import COST_OF_A_CALL, COSTLY_CALLS, GreweCounts
from progsmith.languages.guide import Slots, Weights
from progsmith.languages.typed import OPENCL
from progsmith.languages.typed.parser import words
from progsmith.tokens.vocabulary import PAD, Ids

Counts = NDArray[np.float32]

COMP, RATIONAL, MEM, LOCAL, COALESCED, ATOMIC = range(len(GreweCounts._fields))
_WINDOW = 4  # enough to see `a [ i ]`

# A kernel's length in tokens, fitted to a mixed corpus: a fixed part, and a part for each count.
_OVERHEAD, _TOKENS_EACH = 40, np.array([3.6, 7.0, 4.5, 0.0, 0.0, 4.0], np.float32)
# Shifts of a logit: for each count behind, and the most either way.
_GAIN, _MOST_FOR, _MOST_AGAINST = 0.8, 2.5, 5.0
_FOR_LOCAL_MEMORY, _FOR_CLOSING, _AGAINST_CLOSING = 3.0, 4.0, 8.0
_WHEN_PROVED = 0.3  # a factor on all; what is pushed harder seldom has a proof


def planned_length(counts: Sequence[float]) -> float:
    return _OVERHEAD + float(_TOKENS_EACH @ np.asarray(counts, np.float32))


def announced_size(label: str) -> int:
    """Give the size that an opening's second token announces; 0 if it is no such token."""
    word = OPENCL.fixed.get(label)
    return max(word.number, 0) if word and word.kind == words.SIZE else 0


class _TokenRoles:
    """For each role, 1 at the tokens that have it."""

    def __init__(self, labels: Sequence[str]) -> None:
        def where(test: Callable[[str], object]) -> Counts:
            return np.array([bool(test(label)) for label in labels], np.float32)

        def among(lexemes: str) -> Counts:
            return where(set(lexemes.split()).__contains__)

        def is_operand(label: str) -> bool:
            word = OPENCL.word_of(label)
            return bool(word and word.kind in (words.USE, words.LITERAL, words.SWIZZLE))

        self.operand = where(is_operand)
        self.ends_operand = self.operand + among(") ]")
        self.arithmetic = among("* / % + - << >> & ^ | <<= >>=")
        self.comparison = among("< > <= >= == !=")
        self.costly = among(" ".join(COSTLY_CALLS))
        self.atomic = where(lambda label: label.startswith("atomic_"))
        self.global_use = where(lambda label: label.startswith("<global "))
        self.local_use = where(lambda label: label.startswith("<local "))
        self.open_index, self.close_index = among("["), among("]")
        self.nesting = among("{") - among("}")
        self.close_block, self.kernel, self.local = among("}"), among("kernel"), among("local")


class FeatureBias:
    def __init__(self, labels: Sequence[str], slots: int, is_proved: bool = False) -> None:
        self._roles = roles = _TokenRoles(labels)
        self.counts = np.zeros((slots, len(GreweCounts._fields)), np.float32)
        self._wanted = np.zeros_like(self.counts)
        self._recent = np.zeros((slots, _WINDOW), np.int32)
        # Tokens so far, open braces, `kernel` keywords and `local` keywords.
        self._totals = np.zeros((slots, 4), np.float32)
        self._added_to_totals = np.stack(
            [np.ones_like(roles.kernel), roles.nesting, roles.kernel, roles.local], 1
        )
        self._shifted = (_WHEN_PROVED if is_proved else 1) * np.stack(
            [
                *(roles.arithmetic, roles.comparison, roles.global_use, roles.local_use),
                *(roles.close_index, roles.atomic, roles.costly, roles.local, roles.close_block),
            ]
        )

    def set_target(self, slot: int, counts: Sequence[float] | Counts) -> None:
        self._wanted[slot] = np.maximum(counts, 0)

    def reset(self, slot: int, ids: Ids) -> None:
        windows = sliding_window_view(np.pad(ids, (_WINDOW - 1, 0), constant_values=PAD), _WINDOW)
        self._recent[slot] = windows[-1]
        self.counts[slot] = self._added_by(windows).sum(axis=0)
        self._totals[slot] = self._added_to_totals[ids].sum(axis=0)

    def push(self, slots: Slots, tokens: Ids) -> None:
        self._recent[slots] = windows = np.column_stack([self._recent[slots, 1:], tokens])
        self.counts[slots] += self._added_by(windows)
        self._totals[slots] += self._added_to_totals[tokens]

    def shift(self, slots: Slots, logits: Weights) -> None:
        roles, wanted, counts = self._roles, self._wanted[slots], self.counts[slots]
        position, depth, kernels, locals_declared = self._totals[slots].T
        _, array, bracket, last = self._recent[slots].T
        # The pace is a little ahead, so that the counts are reached before the sample runs late.
        pace = np.minimum(position / (0.85 * (_OVERHEAD + wanted @ _TOKENS_EACH)), 1)[:, None]
        left, behind = wanted - counts, wanted * pace - counts
        left[:, MEM] -= left[:, LOCAL]  # from here on, that column is about global memory alone
        behind[:, MEM] -= behind[:, LOCAL]
        push = np.clip(_GAIN * behind / np.sqrt(1 + wanted / 4), -_MOST_AGAINST, _MOST_FOR)
        push = np.where(left < 0.5, np.minimum(push, -0.6 * _MOST_AGAINST), push)
        missing = np.linalg.norm(np.maximum(left, 0), axis=1)
        wants_local = (wanted[:, LOCAL] > 0) & (locals_declared == 0) & (kernels > 0)
        in_plain_index = roles.global_use[array] * roles.open_index[bracket] * roles.operand[last]
        shifts = [
            push[:, COMP] * roles.ends_operand[last],
            *(push[:, RATIONAL], push[:, MEM], push[:, LOCAL]),
            push[:, COALESCED] * in_plain_index,
            push[:, ATOMIC],
            np.where(behind[:, COMP] < COST_OF_A_CALL / 2, -2 * _MOST_AGAINST, push[:, COMP]),
            np.where(wants_local, _FOR_LOCAL_MEMORY, -_MOST_AGAINST * (wanted[:, LOCAL] == 0)),
            np.maximum(_FOR_CLOSING - 1.5 * missing, -_AGAINST_CLOSING) * (depth == 1) * kernels,
        ]
        logits += np.stack(shifts, 1).astype(np.float32) @ self._shifted

    def _added_by(self, windows: Ids) -> Counts:
        """Give what the last token of each window adds to the counts."""
        roles, (array, bracket, before, token) = self._roles, windows.T
        is_infix = roles.arithmetic[token] * roles.ends_operand[before]
        is_plain_index = (
            roles.open_index[bracket] * roles.operand[before] * roles.close_index[token]
        )
        added = [
            is_infix + COST_OF_A_CALL * roles.costly[token],
            roles.comparison[token],
            roles.global_use[token] + roles.local_use[token],
            roles.local_use[before] * roles.open_index[token],
            roles.global_use[array] * is_plain_index,
            roles.atomic[token],
        ]
        return np.stack(added, 1)
