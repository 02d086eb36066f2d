"""Exports kernels in each language, builds and runs them with the Makefile, and counts.

    python benchmarks/export_check.py samples/ [--size 16384] [--keep DIR]

It needs gcc, clang, OpenCL's headers and a runtime that their loader knows. With nvcc it builds
the CUDA too. The CUDA is run in the emulator of `emulated_cuda.py`, and not on a GPU.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from emulated_cuda import build_emulated

CORES = os.cpu_count() or 1


def export(source: Path, language: str, out: Path) -> list[str]:
    command = [sys.executable, "-m", "progsmith", "export", source, "--as", language, "--json"]
    start = time.monotonic()
    summary = json.loads(subprocess.run([*command, "-o", out], capture_output=True).stdout)
    reasons = Counter(re.sub(r"line \d+: |, .*", "", r) for r in summary["left_out"].values())
    print(f"{language}: {summary['exported']} exported in {time.monotonic() - start:.0f} s")
    print(*(f"  {count} left out: {reason}\n" for reason, count in reasons.most_common()), sep="")
    return sorted(host.parent.name for host in out.glob("*/host.c"))


def make(folder: Path, names: list[str], target: str, suffix: str = "") -> None:
    subprocess.run(["make", "-k", f"-j{CORES}", "-C", folder, target], capture_output=True)
    missing = [name for name in names if not (folder / "build" / (name + suffix)).exists()]
    print(f"  make {target}: {len(names) - len(missing)} build", *missing, flush=True)


def checksums(programs: dict[str, Path], size: int) -> dict[str, str]:
    def run(program: Path) -> str:
        if not program.exists():
            return ""
        done = subprocess.run([program, str(size), "1"], capture_output=True, text=True)
        if done.returncode:
            print(f"  {done.stderr.strip() or f'{program.name}: status {done.returncode}'}")
        return "".join(re.findall(r"checksum=(\S+)", done.stdout))

    with ThreadPoolExecutor(CORES) as threads:
        found = dict(zip(programs, threads.map(run, programs.values()), strict=True))
    passed = {name: checksum for name, checksum in found.items() if checksum}
    print(f"  {len(passed)} of {len(programs)} give the checksum", flush=True)
    return passed


def emulated(folder: Path, name: str) -> Path:
    try:
        return build_emulated(folder, name)
    except subprocess.CalledProcessError as error:
        print(f"  {name} does not build for the emulator: {error.stderr[:200]}")
        return folder / "absent"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--size", type=int, default=16384)
    parser.add_argument("--keep", type=Path, help="export into this folder")
    parser.add_argument("--only", nargs="+", default=["opencl", "c", "cuda"])
    arguments, passed = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        for language in arguments.only:
            folder = Path(arguments.keep or scratch, language).absolute()
            names = export(arguments.source, language, folder)
            if language == "cuda":
                make(folder, names, "ptx", ".ptx")
                if shutil.which("nvcc"):
                    make(folder, names, "all")
                programs = {name: emulated(folder, name) for name in names}
            else:
                make(folder, names, "all")
                programs = {name: folder / "build" / name for name in names}
            passed[language] = checksums(programs, arguments.size)
    first, *others = passed
    for other in others:
        both = passed[first].keys() & passed[other].keys()
        same = sum(passed[first][name] == passed[other][name] for name in both)
        print(f"{first} and {other}: {len(both)} pass in both, and {same} print the same digits")


if __name__ == "__main__":
    main()
