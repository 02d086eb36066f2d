"""The cost of building a corpus from a tar archive, beside one clang process per file and step.

    python benchmarks/corpus_build.py clgen-tiny-corpus.tar.bz2

The peer only preprocesses and compiles. It does not cut, rename or drop duplicates.
"""

import argparse
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from measure import measure, print_table

from progsmith.config import Settings
from progsmith.corpus import build_corpus

PEER_FLAGS = ["-x", "cl", "-cl-std=CL1.2", "-target", "spir64", "-w"]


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("archive", type=Path)
    parser.add_argument("--clang", default="clang", help="the peer's compiler")
    arguments = parser.parse_args()
    if not shutil.which(arguments.clang):
        parser.error(f"the peer needs {arguments.clang}; install it or name another with --clang")
    with tempfile.TemporaryDirectory() as work_dir:
        settings = Settings(work_dir=Path(work_dir))
        runs = {
            "progsmith, cold": measure(with_progsmith, arguments.archive, settings),
            "progsmith, unchanged": measure(with_progsmith, arguments.archive, settings),
            "clang per file": measure(
                with_clang, arguments.archive, arguments.clang, settings.workers
            ),
        }
    print_table(
        f"Building a corpus from {arguments.archive.name}",
        ["", "Files accepted", "Programs", "CPU seconds", "Wall seconds", "Peak MiB"],
        [
            [name, *run.result, run.cpu_seconds, run.wall_seconds, run.peak_mib]
            for name, run in runs.items()
        ],
    )


if __name__ == "__main__":
    main()
