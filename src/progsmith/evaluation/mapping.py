"""The device-mapping experiment of Cummins et al. (CGO 2017): CPU or GPU, by a decision tree."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean

from progsmith.arguments import checked
from progsmith.errors import SettingsError, SourceError
from progsmith.evaluation.timings import DEVICES, TimingRow, read_timings
from progsmith.extras import needing
from progsmith.progress import Progress, silent

PAPER_SEED, PAPER_SUITE = 204, "npb-"


@dataclass(frozen=True)
class Score:
    """How one seed's predictions did, over all the programs that were left out in turn."""

    seed: int
    accuracy: float
    speedup: float
    """The geometric mean of static time / predicted time. Above 1 is faster."""
    paper_ratio: float
    """Predicted time / static time, averaged as the paper did. Above 1 is slower."""


@dataclass(frozen=True)
class MappingReport:
    programs: Sequence[str]
    rows: int
    """The number of rows of these programs, which are the rows that are predicted."""
    synthetic_rows: int
    static_device: str
    static_accuracy: float
    best_speedup: float
    """The speed-up of a predictor that is always right."""
    benchmarks_only: Sequence[Score]
    with_synthetic: Sequence[Score]


@checked
def evaluate_mapping(
    benchmarks: str | Path,
    synthetic: str | Path | None = None,
    *,
    seeds: Sequence[int] = range(PAPER_SEED, PAPER_SEED + 5),
    suite: str | None = None,
    progress: Progress = silent,
) -> MappingReport:
    """Leave out, in turn, each program whose name starts with `suite`, and predict its rows.

    By default those are the NPB programs if there are any, as in the paper, and otherwise all.
    """
    if not seeds or not all(0 <= seed < 2**32 for seed in seeds):
        raise SettingsError("at least one seed is needed, and each must be from 0 to 2^32 - 1")
    real = read_timings(Path(benchmarks))
    extra = read_timings(Path(synthetic)) if synthetic else ()
    tested = _tested(real, suite, Path(benchmarks))
    static = Counter(row.best for row in tested).most_common(1)[0][0]
    trainings = [real, [*real, *extra]] if extra else [real]
    scores: list[Score] = []
    for training in trainings:
        for seed in seeds:
            progress("Evaluating", len(scores), len(trainings) * len(seeds))
            scores.append(score(tested, _predict(training, tested, seed), static, seed))
    progress("Evaluating", len(scores), len(scores))
    return MappingReport(
        programs=sorted({row.program for row in tested}),
        rows=len(tested),
        synthetic_rows=len(extra),
        static_device=DEVICES[static],
        static_accuracy=fmean(row.best == static for row in tested),
        best_speedup=geometric_mean(row.times[static] / min(row.times) for row in tested),
        benchmarks_only=scores[: len(seeds)],
        with_synthetic=scores[len(seeds) :],
    )


def score(rows: Sequence[TimingRow], choices: Sequence[int], static: int, seed: int) -> Score:
    pairs = list(zip(rows, choices, strict=True))
    slowdowns = defaultdict(list)
    for row, choice in pairs:
        slowdowns[row.program, row.dataset].append(row.times[choice] / row.times[static])
    return Score(
        seed,
        accuracy=fmean(row.best == choice for row, choice in pairs),
        speedup=geometric_mean(row.times[static] / row.times[choice] for row, choice in pairs),
        paper_ratio=fmean(map(fmean, slowdowns.values())),
    )


def _tested(rows: Sequence[TimingRow], suite: str | None, path: Path) -> list[TimingRow]:
    def starting(prefix: str) -> list[TimingRow]:
        return [row for row in rows if row.benchmark.lower().startswith(prefix.lower())]

    tested = (starting(PAPER_SUITE) or list(rows)) if suite is None else starting(suite)
    if not tested:
        raise SourceError(f"no benchmark in {path} starts with {suite!r}")
    if len({row.program for row in rows}) < 2:
        raise SourceError(f"{path} has one program, so leaving it out leaves nothing to train on")
    return tested


def _predict(training: Sequence[TimingRow], tested: Sequence[TimingRow], seed: int) -> list[int]:
    """Predict each row's device with a tree that has seen no row of its program."""
    with needing("evaluate", "the evaluation"):
        import numpy as np
        from sklearn.tree import DecisionTreeClassifier

    features = np.array([r.features for r in training])
    labels = np.array([r.best for r in training])
    trained_on, predicted = (np.array([r.program for r in rows]) for rows in (training, tested))
    questions, choices = np.array([r.features for r in tested]), np.zeros(len(tested), int)
    for program in np.unique(predicted):
        tree = DecisionTreeClassifier(criterion="entropy", random_state=seed)
        tree.fit(features[trained_on != program], labels[trained_on != program])
        choices[predicted == program] = tree.predict(questions[predicted == program])
    return choices.tolist()
