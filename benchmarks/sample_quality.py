"""How much sampling wastes and what it writes, beside the raw model and the corpus.

python benchmarks/sample_quality.py MODEL --corpus EXPORTED --judge judge.py
"""

import argparse
import re
import tempfile
from pathlib import Path

from judging import add_judge_arguments, judge
from measure import measure, print_table

import progsmith

# Programs are normalised, so capital letters name their functions, and the kernel comes last.
CONSTRUCTS = {
    "a call to a helper": r"(?s)\bkernel void \w+\(.*?\{.*\b[A-Z]{1,2}\(",
    "a struct's member": r"(?:\.|->)m[a-z]+\b",
    "vectors": r"\b(?:u?(?:char|short|int|long)|half|float|double)(?:2|3|4|8|16)\b",
    "an image read or write": r"\b(?:read|write)_image",
    "local memory": r"\blocal\b",
    "a barrier": r"\bbarrier\(",
    "an atomic": r"\batom(?:ic)?_",
}


def construct_shares(folder: Path) -> dict[str, str]:
    texts = [path.read_text() for path in folder.glob("*.cl")]
    return {
        f"with {name}": f"{sum(bool(re.search(pattern, t)) for t in texts) / len(texts):.1%}"
        for name, pattern in CONSTRUCTS.items()
    }


def figures_of(guided: bool, count: int, arguments: argparse.Namespace) -> dict[str, object]:
    settings = progsmith.Settings(device=arguments.device).updated({"sampling.guided": guided})
    with tempfile.TemporaryDirectory() as out:
        run = measure(progsmith.sample, arguments.model, count, out, settings=settings)
        report = run.result
        return {
            "programs": count,
            "compile at the first try": f"{report.first_try_compile_rate:.1%}",
            "tokens generated per token emitted": report.tokens_generated / report.tokens_emitted,
            "peak MiB": run.peak_mib,
            **{f"judge: {name}": value for name, value in judge(Path(out), arguments).items()},
            **construct_shares(Path(out)),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--device", default="cpu")
    add_judge_arguments(parser)
    arguments = parser.parse_args()
    columns = {
        "guided": figures_of(True, arguments.count, arguments),
        "unguided": figures_of(False, min(arguments.count, 200), arguments),
        "corpus": construct_shares(arguments.corpus) if arguments.corpus else {},
    }
    rows = [
        [name, *(each.get(name, "") for each in columns.values())] for name in columns["guided"]
    ]
    print_table("Samples", ["", *columns], rows)


if __name__ == "__main__":
    main()
