"""Formats the reports that the commands of the main job print when they end."""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from progsmith.cli.terminal import plain, printable

if TYPE_CHECKING:
    from progsmith import Corpus, Model, SampleReport

CAUSES_SHOWN, LOSSES_SHOWN, EXAMPLE_LINES_SHOWN = 10, 5, 40
_LEXERS = {"opencl": "c"}  # where Pygments knows a language by another name

Report = Iterator[RenderableType]


def corpus_report(corpus: "Corpus", export: Path | None) -> Report:
    summary = corpus.summary
    yield plain("Corpus", "bold")
    yield _count(summary.files, "files")
    yield _count(summary.candidates, "seemed to hold a program")
    yield _count(summary.files_accepted, "compiled as a whole")
    if summary.files_repaired:
        yield _count(summary.files_repaired, "needed a repair")
    yield _count(summary.files_with_programs, "gave a program")
    yield _count(summary.duplicates, "duplicate programs dropped")
    yield _count(summary.programs, "programs kept")
    yield from _counts("Repairs", summary.repairs)
    if summary.licences.keys() - {"unknown"}:
        yield from _counts("Programs by licence", summary.licences)
    if summary.rejections:
        yield plain("\nRejections", "bold")
    for group in summary.rejections[:CAUSES_SHOWN]:
        yield _count(group.count, group.cause)
        yield plain(f"{'':12}{group.example}", "dim")
    if others := summary.rejections[CAUSES_SHOWN:]:
        yield _count(sum(group.count for group in others), "for other causes; see files.jsonl")
    yield plain(f"\nThe corpus is in {corpus.path}")
    if export:
        yield plain(f"Its programs are exported to {export}")


def _counts(title: str, counts: dict[str, int]) -> Report:
    if counts:
        yield plain(f"\n{title}", "bold")
    for what, number in islice(counts.items(), CAUSES_SHOWN):
        yield _count(number, what)
    if others := list(counts.values())[CAUSES_SHOWN:]:
        yield _count(sum(others), "others; see corpus.json")


def training_report(model: "Model", out: Path) -> Report:
    spec, training = model.network.spec, model.training
    weights = sum(parameter.numel() for parameter in model.network.parameters())
    rows = "Validation" if training["held_out"] else "Training"
    trained = f"a {spec.layers} x {spec.width} {spec.architecture} of {weights:,} weights"
    if base := (training["started_from"] or {}).get("base"):
        trained = f"{base}, with adapters of {weights:,} weights,"
    yield plain(
        f"{'Fine-tuned' if training['started_from'] else 'Trained'} {trained} "
        f"on {training['corpus_tokens']:,} tokens.\n"
        f"{rows} loss {training['validation_loss']:.4f} "
        f"({training['loss_per_source_token']:.4f} per source token), "
        f"at epoch {training['best_epoch']} of {training['epochs']}.\n"
        f"The model is in {out}"
    )


def sampling_report(report: "SampleReport", language: str) -> Report:
    if report.example:
        yield from _example(report.example, language)
    if report.emitted > report.resumed:
        yield from _funnel(report)
    earlier = f" ({report.resumed:,} from an earlier run)" if report.resumed else ""
    programs = "1 program is" if report.emitted == 1 else f"{report.emitted:,} programs are"
    yield plain(f"{programs} in {report.out}{earlier}, listed in manifest.jsonl", "bold")


def _example(text: str, language: str) -> Report:
    from rich.syntax import Syntax

    lines = printable(text).splitlines()
    syntax = Syntax("", _LEXERS.get(language.lower(), language), theme="ansi_dark")
    yield plain("\nOne of the samples", "bold")
    yield syntax.highlight("\n".join(lines[:EXAMPLE_LINES_SHOWN]))
    if len(lines) > EXAMPLE_LINES_SHOWN:
        yield plain(f"({len(lines) - EXAMPLE_LINES_SHOWN} more lines)\n", "dim")


def _funnel(report: "SampleReport") -> Report:
    yield plain("Funnel", "bold")
    for stage, samples in report.funnel.items():
        yield _count(samples, f"{stage:<12}{samples / report.funnel['started']:>5.0%}")
    if report.losses:
        yield plain("\nCommonest losses", "bold")
    for reason, samples in islice(report.losses.items(), LOSSES_SHOWN):
        yield _count(samples, reason)
    if tried := sum(report.run_outcomes.values()):
        yield plain(f"\nOf {tried:,} candidates that were run", "bold")
        yield from (_count(times, outcome) for outcome, times in report.run_outcomes.items())
    if distances := list(report.target_distances.values()):
        yield plain(
            f"\nSteered towards {len(distances):,} targets. The nearest program is "
            f"{sum(distances) / len(distances):.2f} away on average; {distances.count(0):,} match."
        )
    written, rate = report.emitted - report.resumed, report.first_try_compile_rate
    speed = written / report.seconds
    yield plain(
        f"\n{speed:,.{1 if speed >= 1 else 3}f} programs a second for {report.seconds:,.1f} s; "
        f"{report.tokens_generated:,} tokens generated, {report.tokens_emitted:,} emitted"
        + ("" if math.isnan(rate) else f"; {rate:.0%} compiled at first try")
    )


def _count(number: int, what: str) -> Text:
    return Text.assemble((f"{number:>8,}  ", "cyan"), plain(what))
