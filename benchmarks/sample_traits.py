"""The rate of programs with, or without, each trait, beside the default rate.

python benchmarks/sample_traits.py [--model MODEL] [REQUEST...]

A request is traits with commas between them, each after `no-` if programs are to lack it.
"""

import argparse
import tempfile
from pathlib import Path

from measure import print_table

import progsmith
from progsmith.config.traits import Trait

PAIRS = ("nested-loop,2d", "local-memory,reduction", "vector,helper")


def rate(request: str, out: Path, arguments: argparse.Namespace) -> list[float]:
    traits = request.split(",") if request else []
    asked = {
        "with_traits": [trait for trait in traits if not trait.startswith("no-")],
        "without_traits": [trait[3:] for trait in traits if trait.startswith("no-")],
    }
    settings = progsmith.Settings(sampling=asked | {"sound": True})
    try:
        report = progsmith.sample(arguments.model, arguments.count, out, settings=settings)
    except progsmith.ProgsmithError as error:
        print(f"{request}: {error}")
        return [0, 0]
    return [report.emitted / report.seconds, report.tokens_generated / report.emitted]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    usual = [*Trait, *PAIRS, "no-loop", "no-branch", "no-float"]
    parser.add_argument("requests", nargs="*", default=list(map(str, usual)))
    parser.add_argument("--model", type=Path)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--out", type=Path, help="keep the programs here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or Path(scratch)
        found = {
            each: rate(each, out / (each or "any"), arguments) for each in ["", *arguments.requests]
        }
    rows = [[name or "any", own, own / found[""][0], drawn] for name, (own, drawn) in found.items()]
    columns = ["request", "programs/s", "of the default", "tokens drawn for each"]
    print_table(f"{arguments.count} proved programs", columns, rows)


if __name__ == "__main__":
    main()
