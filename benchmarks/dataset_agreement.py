"""Runs `dataset` twice over the same kernels, and reports how far the two tables agree.

    python benchmarks/dataset_agreement.py samples/ [OPTION OF DATASET]...

The second run is killed after a minute and started again. Its time is that of both parts.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

KILLED_AFTER_SECONDS = 60


def timed_run(out: Path, arguments: list[str], *, is_killed: bool) -> pd.DataFrame:
    command = [sys.executable, "-m", "progsmith", "dataset", *arguments, "--out", str(out)]
    start = time.monotonic()
    if is_killed:
        try:
            subprocess.run(command, timeout=KILLED_AFTER_SECONDS, capture_output=True, check=True)
        except subprocess.TimeoutExpired:
            print("killed", flush=True)
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    table = pd.read_csv(out).set_index(["benchmark", "dataset"])
    print(*(line for line in said.splitlines() if "before" in line), sep="\n", end="\n" * is_killed)
    print(
        f"{time.monotonic() - start:.0f} s: {len(table)} rows of {table.file.nunique()} kernels, "
        f"{table.tie.mean():.1%} ties, {table.settled.mean():.1%} settled; "
        f"labels {table.oracle[table.tie == 0].value_counts().to_dict()}",
        flush=True,
    )
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    known, options = parser.parse_known_args()
    arguments = [known.source, *options]
    with tempfile.TemporaryDirectory() as folder:
        one, other = (
            timed_run(Path(folder, f"{n}.csv"), arguments, is_killed=bool(n)) for n in (0, 1)
        )
    one, other = one.align(other, join="inner")
    same = one.oracle == other.oracle
    for name, rows in {
        "a tie in neither": (one.tie == 0) & (other.tie == 0),
        "a tie in at most one": (one.tie == 0) | (other.tie == 0),
        "all": one.tie >= 0,
    }.items():
        print(f"{name}: {same[rows].sum()} of {rows.sum()} labels agree, {same[rows].mean():.1%}")
    times = [column for column in one if column.startswith("runtime_")]
    errors = np.abs(one[times] / other[times] - 1).to_numpy()
    print(
        "times differ by {:.1%} at the median, and {:.1%} at the 90th percentile".format(
            *np.quantile(errors, [0.5, 0.9])
        )
    )


if __name__ == "__main__":
    main()
