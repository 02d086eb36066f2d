"""The share of kernel-defining files that give a program, without repair and with it.

    python benchmarks/corpus_repair.py silx-3.1.3-*.whl pyfai-2026.9.0-*.whl gputools-0.3.1-*.whl

Each argument is a folder or an archive. Its `.cl` files that spell out a kernel are counted here,
not by progsmith. With `--lone`, each is built without any other file, as it would be if it had been
mined alone. The system's clang then compiles every program of a repaired file.
"""

import argparse
import re
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from measure import print_table

from progsmith.config import CorpusSettings, Settings
from progsmith.corpus import build_corpus
from progsmith.errors import SourceError

COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.DOTALL)
KERNEL = re.compile(rb"\b(?:__)?kernel\s+(?:void|__attribute__)|\bvoid\s+(?:__)?kernel\b")
CLANG_FLAGS = ["-x", "cl", "-cl-std=CL1.2", "-target", "spir64", "-fsyntax-only", "-w", "-"]


def sources_of(source: Path, scratch: Path, lone: bool) -> tuple[list[Path], list[Path]]:
    """The folders to build, and the kernel-defining files in them."""
    folder = source
    if not source.is_dir():
        folder = scratch / "unpacked"
        shutil.unpack_archive(source, folder, "zip" if source.suffix == ".whl" else None)
    files = [
        path
        for path in sorted(folder.rglob("*.cl"))
        if KERNEL.search(COMMENT.sub(b" ", path.read_bytes()))
    ]
    if not lone:
        return [folder], files
    folders = [scratch / f"alone{number}" for number in range(len(files))]
    for own in folders:
        own.mkdir()
    return folders, [Path(shutil.copy(*pair)) for pair in zip(files, folders, strict=True)]


def build(folders: Sequence[Path], files: Sequence[Path], settings: Settings) -> Counter[str]:
    started = time.monotonic()
    try:
        corpus = build_corpus(folders, settings)
    except SourceError:  # No file gave a program.
        return Counter(seconds=round(time.monotonic() - started))
    counts = Counter(seconds=round(time.monotonic() - started))
    by_label = {folder.resolve().name: folder for folder in folders}
    counted, repaired = set(files), set()
    for record in corpus.files():
        if by_label[record.source] / record.file in counted:
            counts["fruitful"] += record.programs + record.duplicates > 0
        if record.repairs:
            repaired.add((record.source, record.file))
    for program in corpus.programs():
        if (program.source, program.file) in repaired:
            counts["repaired programs"] += 1
            counts["clang accepts"] += clang_accepts(program.text)
    return counts


def clang_accepts(text: str) -> bool:
    command = ["clang", *CLANG_FLAGS]
    return not subprocess.run(command, input=text.encode(), capture_output=True).returncode


def row(name: str, files: int, counts: dict[bool, Counter[str]]) -> list[object]:
    shares = [f"{c['fruitful']} ({c['fruitful'] / max(files, 1):.0%})" for c in counts.values()]
    accepted = f"{counts[True]['clang accepts']} of {counts[True]['repaired programs']}"
    return [name, files, *shares, *(c["seconds"] for c in counts.values()), accepted]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--lone", action="store_true", help="build each file without the others")
    parser.add_argument("--workers", type=int, default=1)
    args = parser.parse_args()
    if not shutil.which("clang"):
        parser.error("clang is not on PATH")

    totals: dict[bool, Counter[str]] = {False: Counter(), True: Counter()}
    rows, total_files = [], 0
    for source in args.sources:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            folders, files = sources_of(source, scratch, args.lone)
            results = {}
            for repair in totals:
                corpus = CorpusSettings(repair=repair)
                settings = Settings(work_dir=scratch / "work", workers=args.workers, corpus=corpus)
                results[repair] = build(folders, files, settings)
                totals[repair] += results[repair]
        total_files += len(files)
        rows.append(row(source.name[:24], len(files), results))
    columns = ("Source", "Files", "As they are", "Repaired", "Seconds", "With repair", "clang")
    print_table("Files that give a program", columns, [*rows, row("all", total_files, totals)])


if __name__ == "__main__":
    main()
