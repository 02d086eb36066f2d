"""How many C functions run clean under the sanitizers, and how much of each its inputs execute.

    progsmith sample --language c --count 200 --out functions
    python benchmarks/c_soundness.py functions

The folder is exported, and from there on only gcc judges: each program is built with the address
and undefined-behaviour sanitizers, and gcov counts the lines of the original text that ran.
Samples have one statement to a line, so lines stand for statements. A function's first line and a
lone brace are left out. With --clang, each is also built with clang's memory sanitizer, which sees
uninitialised reads, and with -O3, which must give the same results.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measure import print_table

from progsmith.syntax.lexer import lex

LEAST_COVERAGE = 0.7
STRICT = "-fno-sanitize-recover=all"
CHECKS = "address,undefined,bounds-strict,float-cast-overflow,float-divide-by-zero"
SANITIZED = ("gcc", "--coverage", f"-fsanitize={CHECKS}", STRICT)
WITH_CLANG = {
    "Clean under clang's memory sanitizer": ("clang", "-fsanitize=memory,undefined", STRICT),
    "Same results from clang -O3": ("clang", "-O3"),
}
FEATURES = {
    "a loop": r"\b(for|while) \(",
    "a helper": r"(?ms)\) \{$.*^\}$.*^\S.*\) \{$",
    "a struct": r"\bstruct\b",
    "an allocation": r"\b[mc]alloc\(",
}


@dataclass
class Run:
    complaint: str
    """Empty if the program was built, and ended with the expected results and no message."""
    coverage: float = 0


def build_and_run(source: Path, compiler: tuple[str, ...]) -> str:
    binary = source.with_suffix("")
    for command in ([*compiler, "-std=c17", "-w", source, "-o", binary, "-lm"], [binary]):
        ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
        if ended.returncode or ended.stderr:
            return ended.stderr.strip("=\n").partition("\n")[0] or f"status {ended.returncode}"
    binary.unlink()
    return ""


def coverage(source: Path, original: str) -> float:
    command = ["gcov", "--json-format", "--stdout", source.name]
    printed = subprocess.run(command, cwd=source.parent, capture_output=True, check=True).stdout
    [file] = (f for f in json.loads(printed)["files"] if Path(f["file"]).name == source.name)
    text = source.read_text()
    first = text.count("\n", 0, text.index(original)) + 1
    heads = {function["start_line"] for function in file["functions"]}
    lines = enumerate(original.splitlines(), first)
    wanted = {number for number, line in lines if line.strip("{} ")} - heads
    return statistics.mean(
        [line["count"] > 0 for line in file["lines"] if line["line_number"] in wanted] or [1]
    )


def sanitized(source: Path, original: str) -> Run:
    complaint = build_and_run(source, SANITIZED) if source.exists() else "not exported"
    return Run(complaint, 0 if complaint else coverage(source, original))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clang", action="store_true", help="also build each twice with clang")
    arguments = parser.parse_args()
    texts = {file.name: file.read_text() for file in sorted(arguments.folder.glob("*.c"))}
    with tempfile.TemporaryDirectory() as scratch:
        export = [sys.executable, "-m", "progsmith", "export", arguments.folder, "--as", "c"]
        subprocess.run([*export, "--out", scratch], check=True, stdout=subprocess.DEVNULL)
        runs = {name: sanitized(Path(scratch, name), text) for name, text in texts.items()}
        clean = {name: run.coverage for name, run in runs.items() if not run.complaint}
        complaints = [(name, run.complaint) for name, run in runs.items()]
        rows: list[tuple[str, float]] = [
            ("Functions", len(texts)),
            ("Have inputs", sum(run.complaint != "not exported" for run in runs.values())),
            ("Clean under gcc's sanitizers", len(clean)),
            ("Clean, and 70% executed", sum(share >= LEAST_COVERAGE for share in clean.values())),
            ("Mean share executed", statistics.fmean(clean.values() or [0])),
        ]
        for label, compiler in WITH_CLANG.items() if arguments.clang else ():
            found = [(name, build_and_run(Path(scratch, name), compiler)) for name in clean]
            rows.append((label, sum(not complaint for _, complaint in found)))
            complaints += found
    complaints += [(n, f"{share:.0%} ran") for n, share in clean.items() if share < LEAST_COVERAGE]
    for name, complaint in complaints:
        if complaint not in ("", "not exported"):
            print(f"{name}: {complaint}")
    rows.append(("Median tokens", statistics.median(len(lex(text)) for text in texts.values())))
    for feature, pattern in FEATURES.items():
        share = statistics.fmean(bool(re.search(pattern, text)) for text in texts.values())
        rows.append((f"Share with {feature}", share))
    print_table("C functions on their inputs", ["", "Figure"], rows)


if __name__ == "__main__":
    main()
