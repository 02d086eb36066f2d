"""Words the reports of `evaluate mapping` and `evaluate augmentation`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import RenderableType

from progsmith.cli.terminal import plain

if TYPE_CHECKING:
    from progsmith.evaluation.augmentation import AugmentationReport
    from progsmith.evaluation.estimates import Estimate, Quality
    from progsmith.evaluation.mapping import MappingReport

_ADDED = {"mined": "mined kernels", "unsteered": "unsteered samples", "aimed": "aimed samples"}
_SPEEDUP = "Speed-up: the geometric mean of static time / predicted time. Above 1 is faster."


def describe_mapping(report: "MappingReport", hold_out: str) -> Iterator[RenderableType]:
    yield plain(f"{_size(report, len(report.programs))} Each {hold_out} is left out in turn.")
    yield _bounds(report.static_device, report.static_accuracy, report.best_speedup)
    rows, found = [], report.estimates
    for label, name in (("Benchmarks", "benchmarks_only"), ("With synthetic", "with_synthetic")):
        if scores := getattr(report, name):
            ratio = sum(score.paper_ratio for score in scores) / len(scores)
            rows.append([label, *_cells(found[name]), f"{ratio:.2f}"])
    if "gain" in found:
        rows.append(["  Gain", *_cells(found["gain"], is_gain=True)])
    yield _table(rows, "The paper's ratio")
    yield _footnote(len(report.benchmarks_only))
    yield plain(
        "The paper's ratio: the mean of predicted time / static time. The paper calls it a "
        "speed-up, but above 1 is slower."
    )


def describe_augmentation(report: "AugmentationReport") -> Iterator[RenderableType]:
    suites = ", ".join(report.suites)
    yield plain(f"{_size(report, report.programs)} Each suite is left out in turn: {suites}.")
    if report.seen:
        yield plain(f"Left out, as the model knows a near copy: {', '.join(report.seen)}")
    yield _bounds(report.static_choice, report.static_accuracy, report.best_speedup)
    rows = []
    for training in report.trainings:
        label = f"With {report.added:,} {_ADDED[training.name]}" if training.gain else "Benchmarks"
        rows.append([label, *_cells(training.quality)])
        if training.gain:
            rows.append(["  Gain", *_cells(training.gain, is_gain=True)])
    yield _table(rows)
    yield _footnote(len(report.seeds))


def _size(report: "MappingReport | AugmentationReport", programs: int) -> str:
    ties = f", of which {report.ties:,} are ties and count for no accuracy" if report.ties else ""
    return f"{programs:,} programs have {report.rows:,} rows{ties}."


def _bounds(static: str, accuracy: float, best: float) -> RenderableType:
    return plain(
        f"The static choice is {static}, right in {accuracy:.1%}; "
        f"a perfect predictor's speed-up is {best:.2f}.\n"
    )


def _table(rows: Sequence[Sequence[str]], *more: str) -> RenderableType:
    from rich.table import Table

    table = Table("Training data", "Accuracy", "Speed-up", *more, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    return table


def _cells(quality: "Quality", *, is_gain: bool = False) -> list[str]:
    def shown(estimate: "Estimate", scale: float, style: str, unit: str = "") -> str:
        value, low, high = (f"{each * scale:{style}}" for each in vars(estimate).values())
        return f"{value}{unit} ({low} to {high})"

    accuracy = shown(quality.accuracy, 100, *(("+.1f",) if is_gain else (".1f", "%")))
    return [accuracy, shown(quality.speedup, 1, ".3f")]


def _footnote(seeds: int) -> RenderableType:
    over = f"means over {seeds} seeds, " if seeds > 1 else ""
    return plain(f"\nFigures are {over}with 95% intervals over programs.\n{_SPEEDUP}")
