"""How much sampling wastes and what it writes, beside the raw model and the corpus.

python benchmarks/sample_quality.py MODEL --against CORPUS --corpus EXPORTED --judge judge.py
"""

import argparse
import tempfile
from pathlib import Path

from judging import add_judge_arguments, judge
from measure import measure, print_table

import progsmith


def evaluated(samples: Path, sources: list[str] | Path) -> list[dict[str, object]]:
    """Return the samples' column and the humans'."""
    report = progsmith.evaluate_samples(samples, sources)
    figures = {**report.features, **report.flaws, **report.nearness, **report.constructs}
    rows = {"AUC": (report.auc, report.human_auc)}
    rows |= {name: (figure.samples, figure.humans) for name, figure in figures.items()}
    return [{name: f"{row[side]:.3f}" for name, row in rows.items()} for side in (0, 1)]


def sampled(
    guided: bool, count: int, out: Path, arguments: argparse.Namespace
) -> dict[str, object]:
    settings = progsmith.Settings(device=arguments.device).updated({"sampling.guided": guided})
    run = measure(progsmith.sample, arguments.model, count, out, settings=settings)
    report = run.result
    return {
        "programs": count,
        "compile at the first try": f"{report.first_try_compile_rate:.1%}",
        "tokens generated per token emitted": report.tokens_generated / report.tokens_emitted,
        "peak MiB": run.peak_mib,
        **{f"judge: {name}": value for name, value in judge(out, arguments).items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--against", nargs="+", help="human programs; by default, --corpus")
    add_judge_arguments(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as out:
        guided, unguided = Path(out, "guided"), Path(out, "unguided")
        columns = {
            "guided": sampled(True, arguments.count, guided, arguments),
            "unguided": sampled(False, min(arguments.count, 200), unguided, arguments),
        }
        if sources := arguments.against or arguments.corpus:
            made, columns["humans"] = evaluated(guided, sources)
            columns["guided"] |= made
    rows = [
        [name, *(each.get(name, "") for each in columns.values())] for name in columns["guided"]
    ]
    print_table("Samples", ["", *columns], rows)


if __name__ == "__main__":
    main()
