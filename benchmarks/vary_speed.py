"""Times `progsmith vary` on each kernel that has a contract, and checks its variants.

python benchmarks/vary_speed.py FILE...
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from judging import count_sound
from measure import print_table
from outside_clang import code_of


def row_of(file: Path, out: Path, arguments: argparse.Namespace) -> list[object] | None:
    """The time is that of the whole command. Give None for a kernel that it refuses."""
    command = [sys.executable, "-m", "progsmith", "vary", file, "--sound", "--out", out]
    options = ["--count", str(arguments.count), "--stray", str(arguments.stray)]
    started = time.perf_counter()
    done = subprocess.run([*command, *options], capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if not out.exists():
        print(done.stderr.splitlines()[-1], file=sys.stderr)
        return None
    entries = list(map(json.loads, (out / "manifest.jsonl").read_text().splitlines()))
    codes = {code_of((out / entry["file"]).read_text(), 2) for entry in entries}
    new = len(codes - {None, code_of(file.read_text(), 2)})
    lines = sum(len(change["new"]) for entry in entries for change in entry["changes"])
    sound = count_sound(sorted(out.glob("*.cl")))
    return [file.stem, seconds, len(entries), new, lines / max(len(entries), 1), sound]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--stray", type=float, default=0.2)
    parser.add_argument("--out", type=Path, help="keep the variants here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or Path(scratch)
        rows = [row_of(file, out / file.stem, arguments) for file in arguments.files]
    columns = ["kernel", "seconds", "variants", "with new IR", "new lines", "sound"]
    print_table("Variants", columns, filter(None, rows))


if __name__ == "__main__":
    main()
