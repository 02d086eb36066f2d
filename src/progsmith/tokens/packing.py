"""Packing programs into rows of one width, and getting them back.

Programs are placed best-fit, longest first, within a window of bounded size. A program longer than
a row fills consecutive rows that overlap by one token, so that each token is a target exactly once.
A row that does not begin with START therefore continues the row before it.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from progsmith.formats.token_store import Rows
from progsmith.languages.cues import TOKEN_MASK
from progsmith.tokens.vocabulary import END, PAD, START, Ids

WINDOW_TOKENS = 1 << 22


@dataclass
class _Run:
    """Consecutive rows hold a program of any length, and short ones that fill its last row."""

    first: Rows
    fillers: list[Rows] = field(default_factory=list)


def pack(programs: Iterable[Rows], context: int, seed: int) -> Iterator[Rows]:
    """Yield blocks of rows of `context + 1` ids, padded at their end."""
    random = np.random.default_rng(seed)
    for window in _windows(programs):
        runs = _best_fit(window, context)
        order = random.permutation(len(runs))
        yield np.concatenate([_lay_out(runs[number], context, random) for number in order])


def overlapping_rows(ids: Rows, context: int) -> Rows:
    """Cut at least two ids into rows that each begin with the last id of the row before."""
    count = -(-(len(ids) - 1) // context)
    padded = np.full(count * context + 1, PAD, ids.dtype)
    padded[: len(ids)] = ids
    return np.lib.stride_tricks.sliding_window_view(padded, context + 1)[::context]


def unpack(blocks: Iterable[Rows]) -> Iterator[Ids]:
    """Yield the programs in blocks of consecutive rows. One that was cut short has no END."""
    pieces: list[Ids] = []
    for block in blocks:
        is_new = block != PAD
        is_new[:, 0] = block[:, 0] == START
        # A START that ends a full row comes again at the head of the next.
        is_new[:, -1] &= block[:, -1] != START
        ids = (block[is_new].astype(np.int64) & TOKEN_MASK).astype(np.int32)
        continued, *started = np.split(ids, np.flatnonzero(ids == START))
        if len(continued):
            pieces.append(continued)
        for piece in started:
            if pieces:
                yield np.concatenate(pieces)
            pieces = [piece]
    if pieces:
        yield np.concatenate(pieces)


def _windows(programs: Iterable[Rows]) -> Iterator[list[Rows]]:
    window: list[Rows] = []
    size = 0
    for ids in programs:
        if len(ids) < 2:  # no target
            continue
        window.append(ids)
        size += len(ids)
        if size >= WINDOW_TOKENS:
            yield window
            window, size = [], 0
    if window:
        yield window


def _best_fit(programs: list[Rows], context: int) -> list[_Run]:
    runs: list[_Run] = []
    gaps: list[tuple[int, int]] = []  # (free places, run), sorted
    for ids in sorted(programs, key=len, reverse=True):
        if ids[-1] != END:
            # Nothing may follow a program that was cut short: START would become its next token.
            runs.append(_Run(ids))
            continue
        place = bisect_left(gaps, (len(ids), 0))
        if place < len(gaps):
            free, number = gaps.pop(place)
            runs[number].fillers.append(ids)
            free -= len(ids)
        else:
            free, number = -(len(ids) - 1) % context, len(runs)
            runs.append(_Run(ids))
        if free:
            insort(gaps, (free, number))
    return runs


def _lay_out(run: _Run, context: int, random: np.random.Generator) -> Rows:
    programs = [run.first, *run.fillers]
    if run.fillers and len(run.first) <= context:
        # Otherwise each program would teach that the next one is shorter.
        programs = [programs[number] for number in random.permutation(len(programs))]
    return overlapping_rows(np.concatenate(programs), context)
