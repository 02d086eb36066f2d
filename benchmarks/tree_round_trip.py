"""The share of a corpus's programs whose printed tree compiles to the same optimised IR.

    python benchmarks/tree_round_trip.py clgen-1000-files.tar.bz2
    python benchmarks/tree_round_trip.py --language c some-c-project/

The source is anything that `progsmith corpus` takes, or a corpus that it built. Each program is
parsed and printed, and clang compiles both texts with -O2. The two modules must be the same text,
before the optimiser runs or else after it.
"""

import argparse
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from measure import print_table

from progsmith.analysis.features.instructions import NotCompiled, emit_ir
from progsmith.config import Settings
from progsmith.corpus import build_corpus
from progsmith.syntax.builder import DoesNotCompile, parse
from progsmith.syntax.printer import Unprintable, to_source
from progsmith.syntax.traversal import TooDeep
from progsmith.toolchain import opencl
from progsmith.toolchain.headers import NO_SYSTEM, TARGET, c_header_folders
from progsmith.toolchain.libclang import header_folder

# `assert` puts the number of its line in the IR.
SAME_LINES = ("-Wno-builtin-macro-redefined", "-D__LINE__=0")
ARGUMENTS = {
    "opencl": opencl.analysis_attempts([])[0],
    "c": (
        *("-x", "c", "-std=c17", f"--target={TARGET}", *NO_SYSTEM, *SAME_LINES),
        *(f"-isystem{folder}" for folder in c_header_folders()),
    ),
}


def round_trip(arguments: tuple[str, ...], text: str) -> tuple[str, float]:
    """What became of a program, and the seconds that parsing and printing it took."""
    started = time.process_time()
    try:
        printed = to_source(parse(text, arguments))
    except (DoesNotCompile, TooDeep, Unprintable) as error:
        return type(error).__name__, time.process_time() - started
    seconds = time.process_time() - started
    options = (*arguments, "-O2", "-fdiscard-value-names", "-isystem", str(header_folder()))
    # The same module optimises to the same, and a few programs take the optimiser many minutes.
    stages = {"same IR": ("-Xclang", "-disable-llvm-passes"), "same IR once optimised": ()}
    try:
        for outcome, more in stages.items():
            if emit_ir(text, (*options, *more), None) == emit_ir(printed, (*options, *more), None):
                return outcome, seconds
    except NotCompiled:
        return "no IR", seconds
    return "different IR", seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("source", type=Path)
    parser.add_argument("--language", choices=ARGUMENTS, default="opencl")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        settings = Settings(work_dir=Path(scratch), language=options.language)
        texts = [program.text for program in build_corpus([options.source], settings).programs()]
    with ProcessPoolExecutor(options.workers) as pool:
        results = list(pool.map(partial(round_trip, ARGUMENTS[options.language]), texts))
    outcomes = Counter(outcome for outcome, _ in results)
    milliseconds = 1000 * sum(seconds for _, seconds in results) / len(texts)
    print_table(
        f"{len(texts):,} programs, each parsed and printed in {milliseconds:.0f} ms on average",
        ["Outcome", "Programs", "Share"],
        [
            [outcome, count, f"{count / len(texts):.1%}"]
            for outcome, count in outcomes.most_common()
        ],
    )


if __name__ == "__main__":
    main()
