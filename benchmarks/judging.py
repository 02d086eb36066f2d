"""Counts the useful and the sound kernels of a folder, in the same way whoever wrote them.

A useful kernel has 50 tokens, is a near copy neither of a training program nor of an earlier one,
and still writes to global memory once the system's clang has optimised it. A sound one also passes
`progsmith drive --oclgrind`, which takes a launch from the manifest or else searches for one.
"""

import csv
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from outside_clang import code_of

from progsmith.analysis.index import NearCopyIndex
from progsmith.languages import get_language
from progsmith.models.novelty import NoveltyIndex

LEAST_TOKENS, MOST_COMPILED, MOST_RUN = 50, 500, 200
# The last operand of a store is its address. Built-ins and `memcpy` write through calls.
_WRITES = re.compile(r"  store .*addrspace\(1\)[^,]*, align|.*@\S*(atom|vstore|write_image|\.mem)")


class Verdict(NamedTuple):
    """Of many programs, only a random choice is compiled and run, so the counts are estimates."""

    useful: float
    sound: float


def useful_kernels(folder: Path, novelty: NoveltyIndex) -> tuple[float, list[Path]]:
    """Estimate how many there are, and list those that were found."""
    language, earlier, new = get_language("opencl"), NearCopyIndex(), []
    for file in sorted(folder.glob("*.cl")):
        text = file.read_text()
        kernels = [each.grams for each in language.fingerprints(text) if each.is_entry_point]
        is_copy = any(
            novelty.has_near_copy(each) or earlier.find_near_copy(each) is not None
            for each in kernels
        )
        if language.size(text) >= LEAST_TOKENS and not is_copy:
            new.append(file)
            for each in kernels:
                earlier.add(each)
    chosen = random.Random(0).sample(new, min(len(new), MOST_COMPILED))
    with ThreadPoolExecutor() as pool:
        codes = pool.map(partial(code_of, level=1), map(Path.read_text, chosen))
    found = [
        f for f, code in zip(chosen, codes, strict=True) if any(map(_WRITES.match, code or ()))
    ]
    return len(new) * len(found) / max(len(chosen), 1), found


def count_sound(files: list[Path]) -> int:
    """Count the files whose kernels all pass."""
    if not files:
        return 0
    command = [sys.executable, "-m", "progsmith", "drive", *files, "--oclgrind", "--device", "cpu"]
    command += ["--size", "1024", "--runs", "1"]
    table = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    rows = list(csv.DictReader(table.splitlines()))
    failed = {row["file"] for row in rows if row["outcome"] != "PASS"}
    return len({row["file"] for row in rows} - failed)


def judge(folder: Path, novelty: NoveltyIndex) -> Verdict:
    useful, found = useful_kernels(folder, novelty)
    tried = found[:MOST_RUN]
    return Verdict(useful, useful * count_sound(tried) / max(len(tried), 1))
