"""The device-mapping experiment of Cummins et al. (CGO 2017), for any table of choices."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Literal, get_args

from progsmith.arguments import checked
from progsmith.errors import SettingsError, SourceError
from progsmith.evaluation.estimates import Predictions, Quality, Scorer, check_destination
from progsmith.evaluation.predictors import PREDICTORS, Forest, PredictorName, Tree
from progsmith.evaluation.timings import TimingRow, Timings, label_of, read_timings
from progsmith.progress import Progress, silent

HeldOut = Literal["program", "suite"]

PAPER_SEED, PAPER_SUITE = 204, "npb-"
NAMING_OF_SUITES = "give each suite a folder, or name its files SUITE-VERSION-PROGRAM-KERNEL.cl"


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
    choices: Sequence[str] = ()
    ties: int = 0
    """The rows among them that count for no accuracy."""
    estimates: dict[str, Quality] = field(default_factory=dict)
    """With intervals: `benchmarks_only`, and perhaps `with_synthetic` and its `gain`."""


@checked
def evaluate_mapping(
    benchmarks: str | Path,
    synthetic: str | Path | None = None,
    *,
    seeds: Sequence[int] = range(PAPER_SEED, PAPER_SEED + 5),
    suite: str | None = None,
    hold_out: HeldOut = "program",
    predictor: PredictorName = "tree",
    features: Sequence[str] = (),
    out: str | Path | None = None,
    progress: Progress = silent,
) -> MappingReport:
    """Predict the rows of the programs whose names start with `suite`, and write them to `out`.

    By default those are the NPB programs if there are any, as in the paper, and otherwise all.
    Each program, or each suite, is left out of the training in turn.
    """
    check_seeds(seeds)
    _require_among("hold_out", hold_out, get_args(HeldOut))
    _require_among("predictor", predictor, list(PREDICTORS))
    if out:
        check_destination(Path(out))
    choices, real = read_timings(Path(benchmarks), features)
    extra = read_timings(Path(synthetic), features, choices).rows if synthetic else ()
    extra = [replace(row, suite=row.suite or "synthetic") for row in extra]
    _require_several(real, hold_out, Path(benchmarks))
    tested = _tested(real, suite, Path(benchmarks))
    scorer = Scorer(Timings(choices, tested))

    def fit(rows: Sequence[TimingRow], held_out: str, seed: int) -> Tree | Forest:
        return PREDICTORS[predictor](rows, seed)

    trainings = [real, [*real, *extra]] if extra else [real]
    found: list[list[list[int]]] = []
    for training in trainings:
        found.append([])
        for seed in seeds:
            progress("Evaluating", sum(map(len, found)), len(trainings) * len(seeds))
            found[-1].append(cross_validated(training, tested, hold_out, fit, seed))
    progress("Evaluating", len(found) * len(seeds), len(found) * len(seeds))
    estimates = {"benchmarks_only": scorer.quality(found[0])}
    if extra:
        estimates |= {"with_synthetic": scorer.quality(found[1]), "gain": scorer.gain(*found[::-1])}
    if out:
        scorer.write(Path(out), dict(zip(["", "_with_synthetic"], found, strict=False)))

    def scores(predictions: Predictions) -> list[Score]:
        return [
            score(tested, own, scorer.static, seed)
            for seed, own in zip(seeds, predictions, strict=True)
        ]

    return MappingReport(
        programs=sorted({row.program for row in tested}),
        rows=len(tested),
        synthetic_rows=len(extra),
        static_device=label_of(choices[scorer.static]),
        static_accuracy=scorer.static_accuracy,
        best_speedup=scorer.best_speedup,
        benchmarks_only=scores(found[0]),
        with_synthetic=scores(found[1]) if extra else [],
        choices=list(map(label_of, choices)),
        ties=sum(row.is_tie for row in tested),
        estimates=estimates,
    )


def score(rows: Sequence[TimingRow], choices: Sequence[int], static: int, seed: int) -> Score:
    pairs = list(zip(rows, choices, strict=True))
    clear = [(row, choice) for row, choice in pairs if not row.is_tie] or pairs
    slowdowns = defaultdict(list)
    for row, choice in pairs:
        slowdowns[row.program, row.dataset].append(row.times[choice] / row.times[static])
    return Score(
        seed,
        accuracy=fmean(row.best == choice for row, choice in clear),
        speedup=geometric_mean(row.times[static] / row.times[choice] for row, choice in pairs),
        paper_ratio=fmean(map(fmean, slowdowns.values())),
    )


def cross_validated(
    training: Sequence[TimingRow],
    tested: Sequence[TimingRow],
    hold_out: HeldOut,
    fit: Callable[[Sequence[TimingRow], str, int], Tree | Forest],
    seed: int,
) -> list[int]:
    """Predict each row with a model that has seen no row of its program, or of its suite.

    `fit` gets the rows that it may learn from, the name of what is held out, and the seed.
    """
    group_of, choices = attrgetter(hold_out), dict[TimingRow, int]()
    for group in dict.fromkeys(map(group_of, tested)):
        model = fit([row for row in training if group_of(row) != group], group, seed)
        rows = [row for row in tested if group_of(row) == group]
        choices |= dict(zip(rows, model.choices(rows).tolist(), strict=True))
    return [choices[row] for row in tested]


def check_seeds(seeds: Sequence[int]) -> None:
    if not seeds or not all(0 <= seed < 2**32 for seed in seeds):
        raise SettingsError("at least one seed is needed, and each must be from 0 to 2^32 - 1")


def _require_several(rows: Sequence[TimingRow], hold_out: HeldOut, path: Path) -> None:
    if len(set(map(attrgetter(hold_out), rows))) < 2:
        hint = f"; {NAMING_OF_SUITES}" if hold_out == "suite" else ""
        raise SourceError(
            f"{path} has one {hold_out}, so leaving it out leaves nothing to train on{hint}"
        )


def _require_among(name: str, value: object, allowed: Sequence[str]) -> None:
    if value not in allowed:
        raise SettingsError(f"{name} must be {' or '.join(allowed)}, not {value!r}")


def _tested(rows: Sequence[TimingRow], suite: str | None, path: Path) -> list[TimingRow]:
    def starting(prefix: str) -> list[TimingRow]:
        return [row for row in rows if row.benchmark.lower().startswith(prefix.lower())]

    tested = (starting(PAPER_SUITE) or list(rows)) if suite is None else starting(suite)
    if not tested:
        raise SourceError(f"no benchmark in {path} starts with {suite!r}")
    return tested
