"""Exporting files with their history, beside git-filter-repo on the same repository.

python benchmarks/history_export.py [--commits 5000] [--repository REPO --path FOLDER]
"""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import print_table


def git(*arguments, **options):
    return subprocess.run(["git", *arguments], check=True, capture_output=True, **options).stdout


def synthetic_repository(path: Path, commits: int) -> None:
    """2,000 files, a fifth of them kernels. A commit edits three; each tenth merges a branch."""
    chance, stream = random.Random(0), []
    names = [f"{'src' if n % 5 else 'kernels'}/part{n % 23}/file{n}.cl" for n in range(2000)]
    for number in range(1, commits + 1):
        parents = {9: [number - 4], 0: [number - 2, number - 1]}.get(number % 10, [number - 1])
        stream.append(f"commit refs/heads/main\nmark :{number}\n")
        stream.append(f"committer Test <test@example.org> {10**9 + number} +0000\ndata 4\nEdit\n")
        stream += (f"{how} :{p}\n" for how, p in zip(("from", "merge"), parents, strict=False) if p)
        for name in chance.sample(names, 3) if number > 1 else names:
            text = "".join(f"a[{n}] = {chance.random()};\n" for n in range(60))
            stream.append(f"M 100644 inline {name}\ndata {len(text)}\n{text}\n")
    git("init", "--bare", "--initial-branch=main", path)
    git("-C", path, "fast-import", "--quiet", input="".join(stream).encode())


def seconds(*command) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", *command], check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--commits", type=int, default=5000)
    parser.add_argument("--repository", type=Path)
    parser.add_argument("--path", default="kernels")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        source, ours, theirs = arguments.repository, Path(name, "ours"), Path(name, "theirs")
        if not source:
            synthetic_repository(source := Path(name, "source"), arguments.commits)
        export = ("progsmith", "history", source, ours, "--path", arguments.path)
        peer = ("git_filter_repo", "--source", source, "--target", theirs, "--path", arguments.path)
        rounds = []
        for _ in range(3):
            for folder in (ours, theirs):
                shutil.rmtree(folder, ignore_errors=True)
            git("init", "--initial-branch=main", theirs)
            rounds.append((seconds(*export), seconds(*export), seconds(*peer, "--force")))
        counts = [int(git("-C", at, "rev-list", "--count", "--all")) for at in (ours, ours, theirs)]
        trees = [
            git("-C", at, "rev-parse", "main^{tree}")[:10].decode() for at in (ours, ours, theirs)
        ]
    names = ("progsmith history", "the same, with nothing new", "git-filter-repo")
    rows = zip(names, map(min, *rounds), counts, trees, strict=True)
    print_table("History export", ["", "seconds, best of 3", "commits", "last tree"], rows)


if __name__ == "__main__":
    main()
