"""Lays out the report of `progsmith evaluate samples`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from rich.console import RenderableType

from progsmith.cli.terminal import plain

if TYPE_CHECKING:
    from rich.table import Table

    from progsmith.evaluation.report import EvaluationReport, Figure, Side

_CAUSES_SHOWN = 3
_LABELS = {
    "density": "Density of features",
    "coverage": "Coverage of features",
    "unused": "With an unused name",
    "suspicious": "With suspicious code",
    "dead_statements": "Dead statements",
    "similarity": "Similarity to the nearest",
    "near_copy": "Near copies of a human program",
    "member": "With a struct's member",
    "floating_point": "With floating point",
    "work_item_id": "With a work-item id",
    "local_memory": "With local memory",
}
_NO_SHARES = ("density", "coverage", "similarity")
_HOW_TO_READ = """
The nearer the columns, the better. Both are for the same sizes, and Humans is what one part of
the human programs scores against the rest. The AUC is how often a classifier ranks a sample above
a human program: 0.5 if it cannot tell them apart, and 1 if it always can."""


def describe_evaluation(report: "EvaluationReport") -> Iterator[RenderableType]:
    yield plain(_counts("Samples", report.samples))
    if report.left_out:
        causes = [f"{count:,} x {cause}" for cause, count in report.left_out.items()]
        listed = "; ".join(causes[:_CAUSES_SHOWN]) + "; ..." * (len(causes) > _CAUSES_SHOWN)
        yield plain(f"  Files left out: {sum(report.left_out.values()):,} ({listed})")
    yield plain(_counts("Humans", report.humans) + "\n")
    table = _table("")
    table.add_row(
        "Classifier's AUC",
        "{:.2f} ({:.2f} to {:.2f})".format(report.auc, *report.auc_interval),
        "{:.2f} ({:.2f} to {:.2f})".format(report.human_auc, *report.human_auc_interval),
    )
    for figures in (report.features, report.flaws, report.nearness, report.constructs):
        _add_rows(table, figures)
    yield table
    if report.giveaways:
        table = _table("N-grams that tell most")
        for each in report.giveaways:
            table.add_row(plain(each.gram), f"{each.samples:.0%}", f"{each.humans:.0%}")
        yield from ("", table)
    yield plain(_HOW_TO_READ)


def _counts(name: str, side: "Side") -> str:
    return (
        f"{name}: {side.programs:,} programs with a median of {side.median_tokens:,.0f} tokens. "
        f"{side.compared:,} are compared, and {side.families:,} of those are distinct."
    )


def _table(heading: str) -> "Table":
    from rich.table import Table

    return Table(heading, "Samples", "Humans", box=None, pad_edge=False)


def _add_rows(table: "Table", figures: Mapping[str, "Figure"]) -> None:
    for name, figure in figures.items():
        style = ".2f" if name in _NO_SHARES else ".0%"
        article = "an" if name[0] in "aeiou" else "a"
        label = _LABELS.get(name, f"With {article} {name.replace('_', ' ')}")
        table.add_row(label, f"{figure.samples:{style}}", f"{figure.humans:{style}}")
