"""Whether the rate and the memory hold as a run grows tenfold.

python benchmarks/sample_scale.py MODEL
"""

import argparse
import tempfile
from pathlib import Path

from measure import measure, print_table

import progsmith


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    settings, rows = progsmith.Settings(device=arguments.device), []
    for count in arguments.counts:
        with tempfile.TemporaryDirectory() as out:
            run = measure(progsmith.sample, arguments.model, count, out, settings=settings)
        report = run.result
        kept = f"{report.emitted / report.funnel['started']:.1%}"
        rows.append([count, report.seconds, count / report.seconds, kept, run.peak_mib])
    print_table("Longer runs", ["programs", "seconds", "programs/s", "kept", "peak MiB"], rows)


if __name__ == "__main__":
    main()
