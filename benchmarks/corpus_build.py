"""The cost of building a corpus from a tar archive, beside one clang process per file and step.

    python benchmarks/corpus_build.py clgen-tiny-corpus.tar.bz2

The peer only preprocesses and compiles. It does not cut, rename or drop duplicates.

    python benchmarks/corpus_build.py --scaling 2000

builds that many distinct, generated files and then ten times as many. It fails if the second
takes over eleven times as long, or over twice the memory.
"""

import argparse
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from string import Template

from measure import Measurement, measure, print_table

from progsmith.config import Settings
from progsmith.corpus import build_corpus

PEER_FLAGS = ["-x", "cl", "-cl-std=CL1.2", "-target", "spir64", "-w"]
MAX_TIME_RATIO, MAX_MEMORY_RATIO = 11, 2
KERNEL = Template("""// SPDX-License-Identifier: MIT
#include "real.h"

real weigh_$number(real value, int distance) { return value / (distance * distance + $number.5f); }

kernel void smooth_$number(global const real* in, global real* out, int size) {
  int at = get_global_id(0);
  real sum = 0;
  for (int step = 0; step < $width && at + step < size; step++)
    sum += weigh_$number(in[at + step], step);
  out[at] = sum;
}
""")


def with_progsmith(archive: Path, settings: Settings) -> tuple[int, int]:
    summary = build_corpus([archive], settings).summary
    return summary.files_accepted, summary.programs


def with_clang(archive: Path, clang: str, workers: int) -> tuple[int, str]:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(workers) as threads:
        shutil.unpack_archive(archive, folder, filter="data")
        return sum(threads.map(partial(compiles, clang), Path(folder).rglob("*.cl"))), ""


def compiles(clang: str, path: Path) -> bool:
    command = [clang, *PEER_FLAGS]
    text = subprocess.run([*command, "-cl-no-stdinc", "-E", path], capture_output=True)
    if text.returncode:
        return False
    command += ["-O0", "-emit-llvm", "-S", "-o", "-", "-"]
    return not subprocess.run(command, input=text.stdout, capture_output=True).returncode


def write_distinct_files(folder: Path, count: int) -> Path:
    """A hundred to a folder, with a header, and every tenth in need of repair."""
    for number in range(count):
        project = folder / f"project{number // 100}"
        project.mkdir(parents=True, exist_ok=True)
        (project / "real.h").write_text("typedef float real;\n")
        width = "WIDTH" if number % 10 == 0 else 8
        (project / f"{number}.cl").write_text(KERNEL.substitute(number=number, width=width))
    return folder


def measure_scaling(count: int) -> None:
    runs = {}
    for files in (count, 10 * count):
        with tempfile.TemporaryDirectory() as scratch:
            source = write_distinct_files(Path(scratch, "source"), files)
            runs[files] = measure(with_progsmith, source, Settings(work_dir=Path(scratch, "work")))
    print_runs(
        "Building a corpus from distinct files", {f"{n:,} files": r for n, r in runs.items()}
    )
    small, large = runs.values()
    time, memory = large.wall_seconds / small.wall_seconds, large.peak_bytes / small.peak_bytes
    print(f"\nTen times the files: {time:.2f} times the time, {memory:.2f} times the memory")
    if time > MAX_TIME_RATIO or memory > MAX_MEMORY_RATIO:
        raise SystemExit("the build does not scale")


def compare_with_clang(archive: Path, clang: str) -> None:
    with tempfile.TemporaryDirectory() as work_dir:
        settings = Settings(work_dir=Path(work_dir))
        runs = {
            "progsmith, cold": measure(with_progsmith, archive, settings),
            "progsmith, unchanged": measure(with_progsmith, archive, settings),
            "clang per file": measure(with_clang, archive, clang, settings.workers),
        }
    print_runs(f"Building a corpus from {archive.name}", runs)


def print_runs(title: str, runs: dict[str, Measurement]) -> None:
    print_table(
        title,
        ["", "Files accepted", "Programs", "CPU seconds", "Wall seconds", "Peak MiB"],
        [
            [name, *run.result, run.cpu_seconds, run.wall_seconds, run.peak_mib]
            for name, run in runs.items()
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("archive", type=Path, nargs="?")
    what.add_argument("--scaling", type=int, metavar="FILES", help="the smaller number of files")
    parser.add_argument("--clang", default="clang", help="the peer's compiler")
    arguments = parser.parse_args()
    if arguments.scaling:
        measure_scaling(arguments.scaling)
    elif shutil.which(arguments.clang):
        compare_with_clang(arguments.archive, arguments.clang)
    else:
        parser.error(f"the peer needs {arguments.clang}; install it or name another with --clang")


if __name__ == "__main__":
    main()
