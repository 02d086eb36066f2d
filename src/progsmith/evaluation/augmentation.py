"""Measures whether added kernels help a predictor on suites of benchmarks that it has not seen."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from progsmith.evaluation.estimates import Predictions, Quality, Scorer
from progsmith.evaluation.mapping import cross_validated
from progsmith.evaluation.predictors import Forest
from progsmith.evaluation.timings import TimingRow, Timings, label_of
from progsmith.progress import Progress

_AIMING_ROUNDS = 4

Rows = Sequence[TimingRow]


class Candidate(NamedTuple):
    """A kernel that may be added to the training rows."""

    rows: Rows
    suites: frozenset[str] = frozenset()
    """Those that it was made to resemble. It is not used while one of them is held out."""


@dataclass(frozen=True)
class Training:
    name: str
    """`benchmarks`, or what was added to them: `mined`, `unsteered` or `aimed`."""
    quality: Quality
    gain: Quality | None
    """Over the benchmarks alone."""


@dataclass(frozen=True)
class AugmentationReport:
    choices: Sequence[str]
    suites: Sequence[str]
    programs: int
    rows: int
    ties: int
    static_choice: str
    static_accuracy: float
    best_speedup: float
    added: int
    """The kernels that each training adds."""
    candidates: Mapping[str, int]
    """The kernels that they are chosen from."""
    seeds: Sequence[int]
    trainings: Sequence[Training]
    seen: Sequence[str] = ()
    """The benchmarks that were left out, since the model has learned from near copies."""


def compare_trainings(
    benchmarks: Timings,
    candidates: Mapping[str, Sequence[Candidate]],
    count: int,
    seeds: Sequence[int],
    predictions_file: Path,
    progress: Progress,
) -> AugmentationReport:
    """`candidates` has `mined`, `unsteered` and `steered`. Each training adds equally many."""
    mined, unsteered, steered = (candidates[name] for name in ("mined", "unsteered", "steered"))
    count, rows, scorer = (
        min(count, len(mined), len(unsteered)),
        benchmarks.rows,
        Scorer(benchmarks),
    )
    ways: dict[str, Callable[[Rows, str, int], Forest]] = {
        "benchmarks": partial(_with_random, (), 0),
        "mined": partial(_with_random, mined, count),
        "unsteered": partial(_with_random, unsteered, count),
        "aimed": partial(_with_aimed, [*unsteered, *steered], count),
    }
    found: dict[str, list[list[int]]] = {name: [] for name in ways}
    for done, seed in enumerate(seeds):
        progress("Training predictors", done, len(seeds))
        for name, fit in ways.items():
            found[name].append(cross_validated(rows, rows, "suite", fit, seed))
    progress("Training predictors", len(seeds), len(seeds))
    scorer.write(predictions_file, {f"_{name}": own for name, own in found.items()})

    def training(name: str, own: Predictions) -> Training:
        alone = found["benchmarks"]
        return Training(
            name, scorer.quality(own), None if own is alone else scorer.gain(own, alone)
        )

    return AugmentationReport(
        choices=list(map(label_of, benchmarks.choices)),
        suites=sorted({row.suite for row in rows}),
        programs=len({row.program for row in rows}),
        rows=len(rows),
        ties=sum(row.is_tie for row in rows),
        static_choice=label_of(benchmarks.choices[scorer.static]),
        static_accuracy=scorer.static_accuracy,
        best_speedup=scorer.best_speedup,
        added=count,
        candidates={name: len(own) for name, own in candidates.items()},
        seeds=list(seeds),
        trainings=[training(name, own) for name, own in found.items()],
    )


def _with_random(
    pool: Sequence[Candidate], count: int, rows: Rows, held_out: str, seed: int
) -> Forest:
    return Forest([*rows, *_rows_of(random.Random(seed).sample(pool, count))], seed)


def _with_aimed(
    pool: Sequence[Candidate], count: int, rows: Rows, held_out: str, seed: int
) -> Forest:
    """Add the kernels of which the forest is least sure, and ask it again after each few.

    A candidate's times are not looked at until it has been chosen.
    """
    left, forest = [each for each in pool if held_out not in each.suites], Forest(rows, seed)
    for some in filter(len, np.array_split(range(count), _AIMING_ROUNDS)):
        ends = np.cumsum([len(each.rows) for each in left])
        doubts = [own.mean() for own in np.split(forest.uncertainty(_rows_of(left)), ends[:-1])]
        left = [left[n] for n in np.argsort(doubts, kind="stable")]
        rows, left = [*rows, *_rows_of(left[-len(some) :])], left[: -len(some)]
        forest = Forest(rows, seed)
    return forest


def _rows_of(candidates: Sequence[Candidate]) -> list[TimingRow]:
    return [row for each in candidates for row in each.rows]
