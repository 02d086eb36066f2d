"""How near steered programs come to target kernels, beside unsteered ones for as many tokens.

python benchmarks/sample_steering.py MODEL TARGETS
"""

import argparse
import math
import tempfile
from pathlib import Path
from statistics import mean

from judging import useful_kernels
from measure import print_table

import progsmith
from progsmith.analysis.features.table import measure_files
from progsmith.analysis.features.vectors import relative_proximity
from progsmith.analysis.inputs import OPENCL_SUFFIXES, read_programs


def vectors_in(path: Path) -> list[tuple[float, ...]]:
    functions = measure_files(read_programs([path], OPENCL_SUFFIXES), progsmith.Settings())
    return [function.counts.vector() for function in functions if function.is_kernel]


def row_of(arguments, targets, changes, count, least_tokens=0):
    """Samples more, in the same run, until at least `least_tokens` have been generated."""
    settings = progsmith.Settings(seed=arguments.seed).updated(changes)
    with tempfile.TemporaryDirectory() as out:
        tokens = progsmith.sample(arguments.model, count, out, settings=settings).tokens_generated
        while tokens < least_tokens:
            count = math.ceil(count * least_tokens / tokens)
            report = progsmith.sample(arguments.model, count, out, settings=settings)
            tokens += report.tokens_generated
        useful, _ = useful_kernels(Path(out), progsmith.Model.load(arguments.model).novelty)
        programs = vectors_in(Path(out))
    nearest = [min(math.dist(target, program) for program in programs) for target in targets]
    proximity = mean(map(relative_proximity, targets, nearest))
    return [count, useful, tokens, mean(nearest), f"{proximity:.1%}", nearest.count(0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("targets", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    targets, like = vectors_in(arguments.targets), {"sampling.like": arguments.targets}
    rows = {"steered": row_of(arguments, targets, like, arguments.count)}
    others = {
        "steered, one attempt each": like | {"sampling.like_attempts": 1},
        "unsteered": {},
        "unsteered, from 50 tokens up": {"sampling.min_tokens": 50},
    }
    for name, changes in others.items():
        rows[name] = row_of(arguments, targets, changes, arguments.count, rows["steered"][2])
    columns = ["programs", "useful", "tokens", "mean distance", "relative proximity", "exact"]
    table = [[name, *row] for name, row in rows.items()]
    print_table(f"The nearest program to each of {len(targets)} targets", ["", *columns], table)


if __name__ == "__main__":
    main()
