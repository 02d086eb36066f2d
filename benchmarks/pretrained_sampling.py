"""What a pretrained model gives in each language, with rewinds and without.

    python benchmarks/pretrained_sampling.py HuggingFaceTB/SmolLM2-135M CORPUS... --out samples/

Each corpus is a built one. A run ends at `--count` programs, or at the first after `--seconds`.
Programs are compiled again by a plain command, and their tokens are counted by Pygments.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import print_table
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, String

import progsmith

METHODS = {
    "rewind": {},
    "discard": {"sampling.max_rewinds": 0, "base.check_every": 0},
    "discard-early": {"sampling.max_rewinds": 0},
}
COMPILERS = {
    "c++": ["g++", "-std=c++17", "-c"],
    "cuda": ["nvcc", "-c"],
    "java": ["javac", "-d", "."],
    "python": [sys.executable, "-m", "pyflakes"],
    "rust": ["rustc", "--edition=2021", "--crate-type=lib", "--crate-name=program"],
}
LEAST_TOKENS = 60


def is_confirmed(program: Path, language: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        command = [*COMPILERS[language], program.absolute()]
        result = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    tokens = get_lexer_by_name(language).get_tokens(program.read_text())
    size = sum(
        bool(text.strip())
        for kind, text in tokens
        if kind not in Comment and kind not in String.Doc
    )
    is_valid = result.returncode == 0
    if language == "python":  # pyflakes fails for remarks on style too.
        is_valid = not result.stderr and "undefined name" not in result.stdout
    return is_valid and size >= LEAST_TOKENS


def run(corpus: progsmith.Corpus, method: str, arguments: argparse.Namespace) -> list[object]:
    chosen = {"base.name": arguments.base, "server.url": arguments.server, "seed": arguments.seed}
    settings = progsmith.Settings(**chosen, **METHODS[method])
    out, started = arguments.out / f"{corpus.language}-{method}", time.perf_counter()

    def has_time(sample: object) -> bool:
        return time.perf_counter() - started < arguments.seconds

    report = progsmith.sample(
        corpus.path, arguments.count, out, observers=[has_time], settings=settings
    )
    seconds, written = time.perf_counter() - started, report.emitted - report.resumed
    confirmed = sum(is_confirmed(file, corpus.language) for file in out.glob("[0-9]*"))
    tokens = report.tokens_generated
    return [corpus.language, method, written, confirmed, seconds, tokens, tokens / written]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("base")
    parser.add_argument("corpora", nargs="+", type=progsmith.Corpus.open)
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--server")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--seconds", type=float, default=1200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows = []
    for corpus in arguments.corpora:
        for method in arguments.methods:
            rows.append(run(corpus, method, arguments))
            print(*rows[-1], file=sys.stderr, flush=True)
    columns = ["Language", "Method", "Programs", "Confirmed", "Seconds", "Tokens", "For each"]
    print_table(f"Sampling {arguments.base}", columns, rows)


if __name__ == "__main__":
    main()
