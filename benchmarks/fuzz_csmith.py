"""`progsmith fuzz` beside Csmith, for equal processor time on the same testbeds.

    apt-get install csmith libcsmith-dev tcc clang
    python benchmarks/fuzz_csmith.py --minutes 10 --out comparison

Each side is pinned to a core of its own, and both run at once until progsmith has finished. Its
time includes sampling and reduction. Csmith, with its default options, is charged for no reduction,
so its failures are grouped by the compiler's message, and each that has none counts as distinct.
A program of Csmith's that runs for over a second is dropped at once, as is usual.

Afterwards every test of both sides is compiled at -O3, to count the kinds of optimisation that
LLVM remarks on as done, and the counters that gcc's statistics raise.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from random import Random

from measure import print_table

from progsmith.fuzz.c.compilers import find_compilers
from progsmith.fuzz.plans import Plan
from progsmith.fuzz.testbeds import run_on
from progsmith.fuzz.voting import vote

SECONDS, SECONDS_OF_A_FIRST_RUN = 20, 4  # A program may run for a quarter of these.
REMARK = re.compile(r"--- !Passed\nPass: +(\S+)\nName: +(\S+)")
COUNTER = re.compile(r'^\d+ (\S+) "([^"]*)"', re.MULTILINE)
LEAST_TEST_LINES = 100  # progsmith also builds a known-good program, and its reduced findings.


def start_progsmith(out: Path, minutes: float, core: int) -> subprocess.Popen[str]:
    """A further testbed keeps a copy of each test."""
    (kept := out / "progsmith-tests").mkdir(parents=True)
    keep = ["sh", "-c", 'cp "$1" "$0/$(cksum < "$1" | cut -d" " -f1).c"', str(kept), "{source}"]
    (testbeds := out / "keep.toml").write_text(f"[keep]\nbuild = {json.dumps(keep)}\n")
    command = ["taskset", "-c", str(core), sys.executable, "-m", "progsmith", "fuzz", "--json"]
    command += ["--language", "c", "--minutes", str(minutes), "--testbeds", str(testbeds)]
    print(shlex.join(command), file=sys.stderr)
    return subprocess.Popen(
        [*command, "--out", out / "findings"], stdout=subprocess.PIPE, text=True
    )


def run_csmith(out: Path, rival: subprocess.Popen[str]) -> tuple[int, Counter[tuple[str, ...]]]:
    """Give the number of tests that ran, and how often each distinct failure came."""
    (kept := out / "csmith-tests").mkdir()
    plan = Plan("c", tuple(find_compilers().testbeds), (), SECONDS)
    tests, failures = 0, Counter[tuple[str, ...]]()
    for seed in count(1):
        if rival.poll() is not None:
            return tests, failures
        text = subprocess.check_output(["csmith", "--seed", str(seed)], text=True, cwd=out)
        first, *others = plan.some_testbeds(Random(seed))
        results = {first: run_on(first, {"test.c": text}, SECONDS_OF_A_FIRST_RUN)}
        if results[first].status is None:
            continue
        results |= {testbed: run_on(testbed, {"test.c": text}, SECONDS) for testbed in others}
        # An optimiser may delete a loop that takes long at -O0.
        results = {t: r for t, r in results.items() if r.kind != "ran" or r.status is not None}
        (kept / f"{seed}.c").write_text(text)
        tests += 1
        failures.update(
            {
                (testbed.compiler, failure.symptom, results[testbed].message or f"seed {seed}")
                for testbed, failure in vote(results, None).failures.items()
            }
        )
    raise AssertionError


def optimisations_in(test: Path) -> set[tuple[str, ...]]:
    with tempfile.TemporaryDirectory() as folder:
        common = ["-O3", "-march=native", "-w", "-c", test, "-o", "test.o"]
        for compiler in (("clang", "-fsave-optimization-record"), ("gcc", "-fdump-statistics")):
            subprocess.run([*compiler, *common], cwd=folder, capture_output=True)  # It may crash.
        said = "".join(f.read_text() for f in Path(folder).iterdir() if f.suffix != ".o")
    # gcc puts the values of some counters into their names.
    counters = {("gcc", p, re.sub(r" == \d+|\d+", "", name)) for p, name in COUNTER.findall(said)}
    return counters | {("LLVM", *remark) for remark in REMARK.findall(said)}


def optimisations(folder: Path) -> set[tuple[str, ...]]:
    tests = [f for f in folder.glob("*.c") if f.read_text().count("\n") >= LEAST_TEST_LINES]
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return set().union(*threads.map(optimisations_in, tests))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--headers", default="/usr/include/csmith", help="those of Csmith")
    given = parser.parse_args()
    out, cores = given.out.resolve(), sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        parser.error("it needs two cores")
    os.environ["CPATH"] = given.headers
    rival = start_progsmith(out, given.minutes, cores[0])
    os.sched_setaffinity(0, {cores[1]})
    tests, failures = run_csmith(out, rival)
    os.sched_setaffinity(0, cores)
    ours = json.loads(rival.communicate()[0])
    fired = [optimisations(out / f"{side}-tests") for side in ("progsmith", "csmith")]
    rows = [
        ("Tests", ours["tests"], tests),
        ("Tests a second", ours["tests"] / ours["seconds"], tests / ours["seconds"]),
        ("Distinct findings", ours["findings"], len(failures)),
    ]
    for compiler, title in (("LLVM", "Kinds of LLVM remark"), ("gcc", "gcc's counters")):
        own, theirs = ({each[1:] for each in side if each[0] == compiler} for side in fired)
        rows += [(title, len(own), len(theirs))]
        rows += [("  of which only on this side", len(own - theirs), len(theirs - own))]
        print(f"{compiler}, only progsmith: {sorted(own - theirs)}")
        print(f"{compiler}, only Csmith: {sorted(theirs - own)}")
    print(f"Csmith's failures: {failures.most_common()}")
    print_table(f"{ours['seconds']:.0f} seconds on one core", ("", "progsmith", "Csmith"), rows)


if __name__ == "__main__":
    main()
