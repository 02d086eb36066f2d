"""Drives a folder of kernels in one command, and a sample of them in one command each.

python benchmarks/drive_speed.py FOLDER [--count 200] [--alone 200]
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path


def drive(batches: list[list[Path]], work_dir: str) -> tuple[dict[str, str], float, float]:
    """Each file's outcome, and the seconds on the clock and on the processor for each file."""
    command = [sys.executable, "-m", "progsmith", "drive", "--size", "1024", "--workers", "1"]
    outcomes, started, before = {}, time.perf_counter(), os.times()
    for files in batches:
        arguments = [*command, "--work-dir", work_dir, *map(str, files)]
        table = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
        outcomes |= {row["file"]: row["outcome"] for row in csv.DictReader(table.splitlines())}
    wall, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])
    return outcomes, wall / len(outcomes), cpu / len(outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--alone", type=int, default=200, help="how many to drive one by one")
    options = parser.parse_args()
    files = sorted(options.folder.rglob("*.cl"))[: options.count]
    sample = files[:: max(len(files) // options.alone, 1)]
    with tempfile.TemporaryDirectory() as work_dir:
        together, wall, cpu = drive([files], work_dir)
        alone, wall_alone, cpu_alone = drive([[file] for file in sample], work_dir)
    print(f"one command, {len(files)} files: {wall:.2f} s a file ({cpu:.2f} s of CPU)")
    print(f"one each, {len(sample)} files: {wall_alone:.2f} s a file ({cpu_alone:.2f} s of CPU)")
    print(f"speed-up: {wall_alone / wall:.1f} ({cpu_alone / cpu:.1f} by CPU)")
    print(f"same outcome: {len(alone.items() & together.items())} of {len(alone)}")
    print(dict(Counter(together.values()).most_common()))


if __name__ == "__main__":
    main()
