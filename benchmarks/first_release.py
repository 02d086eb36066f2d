"""Samples with progsmith's first release, whose rate is the baseline on any machine.

    python benchmarks/first_release.py clgen-1000-files.tar.bz2 first-release/

This takes that release's source from the repository's history, and trains its default model.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

COMMIT = "7cf8d55"


def run(folder: Path, *arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "progsmith", *map(str, arguments), "--json"]
    paths = {"PYTHONPATH": str(folder / "src"), "PROGSMITH_WORK_DIR": str(folder / "work")}
    done = subprocess.run(command, env=os.environ | paths, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def sample(folder: Path, count: int, out: Path) -> dict[str, Any]:
    return run(
        folder, "sample", folder / "model", "--count", count, "--out", out, "--device", "cpu"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("archive", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    folder, repository = arguments.folder.absolute(), Path(__file__).parents[1]
    folder.mkdir(parents=True, exist_ok=True)
    source = subprocess.check_output(["git", "-C", repository, "archive", COMMIT, "src"])
    subprocess.run(["tar", "-x", "-C", folder], input=source, check=True)
    if not (folder / "model").exists():
        options = ["--out", folder / "model", "--set", "corpus.repair=false", "--device", "cpu"]
        run(folder, "train", arguments.archive, *options)


if __name__ == "__main__":
    main()
