"""What a model writes and how much it wastes, beside human programs of the same sizes.

python benchmarks/sample_quality.py MODEL --against CORPUS [--ways default no-sound masks]
"""

import argparse
import tempfile
from pathlib import Path

from judging import judge
from measure import print_table

import progsmith

WAYS = {
    "default": {},
    "no-sound": {"sampling.sound": False},
    "masks": {"sampling.guidance": "masks"},
}


def columns_for(way: str, arguments: argparse.Namespace) -> list[dict[str, object]]:
    """Return the samples' column and the humans'."""
    count, settings = arguments.count, progsmith.Settings(device=arguments.device)
    with tempfile.TemporaryDirectory() as out:
        sampled = progsmith.sample(
            arguments.model, count, out, settings=settings.updated(WAYS[way])
        )
        verdict = judge(Path(out), progsmith.Model.load(arguments.model).novelty)
        report = progsmith.evaluate_samples(out, arguments.against)
    figures = {**report.features, **report.flaws, **report.nearness, **report.constructs}
    made = {
        "tokens drawn for each": sampled.tokens_generated / count,
        "useful": verdict.useful / count,
        "sound and useful": verdict.sound / count,
        "median tokens": report.samples.median_tokens,
        "AUC": report.auc,
    }
    return [
        made | {name: figure.samples for name, figure in figures.items()},
        {"AUC": report.human_auc} | {name: figure.humans for name, figure in figures.items()},
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("--against", nargs="+", required=True, help="human programs")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--device", default="cpu")
    arguments, columns = parser.parse_args(), {}
    for way in arguments.ways:
        columns[way], columns[f"humans, beside {way}"] = columns_for(way, arguments)
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [[name, *(column.get(name, "") for column in columns.values())] for name in names]
    print_table(f"{arguments.count} samples of {arguments.model.name}", ["", *columns], rows)


if __name__ == "__main__":
    main()
