"""Has programs scored by an outside script, so that progsmith does not mark its own work.

The script is called as `SCRIPT SAMPLES --corpus PROGRAMS --json`, and prints an object that holds
at least `samples` and `useful`. One that audits soundness gets no corpus, and gives `sound`.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path


def add_judge_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--judge", type=Path, help="a script that scores a folder of programs")
    parser.add_argument("--corpus", type=Path, help="the training programs, from `--export`")


def judge(samples: Path, arguments: argparse.Namespace) -> dict[str, float]:
    """The script's figures, or none if there is no script."""
    if not arguments.judge:
        return {}
    if not arguments.corpus:
        sys.exit("--judge needs --corpus")
    return figures_of(arguments.judge, samples, "--corpus", arguments.corpus)


def figures_of(script: Path, *arguments: Path | str) -> dict[str, float]:
    command = [sys.executable, script, *arguments, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
