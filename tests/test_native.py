"""Compiled code runs wherever its cache can or cannot be kept, and before it is ready."""

import fcntl
import os
import subprocess
import sys

import pytest

MODULE = """
from progsmith.native import entry_point

@entry_point
def double(number):
    return 2 * number
"""


@pytest.fixture
def run(tmp_path):
    """Runs a compiled function with no writable package or home. Gives what went to stderr."""
    (tmp_path / "doubling.py").write_text(MODULE)
    (tmp_path / "tmp").mkdir()
    # Permissions do not bind root, but a file in a folder's place does.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    env |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    env["TMPDIR"] = str(tmp_path / "tmp")

    def run(first="pass"):
        script = f"{first}; from doubling import double; print(double(4), double(0.25))"
        done = subprocess.run(
            [sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert (done.returncode, done.stdout) == (0, "8 0.5\n"), done.stderr
        return done.stderr

    return run


def test_the_cache_falls_back_on_a_private_temporary_folder(run, tmp_path):
    assert run() == ""
    (folder,) = (tmp_path / "tmp").iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700
    assert len(list(folder.rglob("*.nbc"))) == 2


def test_a_folder_that_others_can_write_to_is_not_used(run, tmp_path):
    folder = tmp_path / "tmp" / f"progsmith-numba-{os.getuid()}"
    folder.mkdir()
    folder.chmod(0o777)
    assert run().count("NUMBA_CACHE_DIR") == 1
    assert not list(folder.iterdir())


def test_code_that_cannot_be_stored_still_runs(run):
    said = run("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))")
    assert said.count("File too large") == 1


SLOW = """
import time
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numba.extending import overload

from progsmith.native import BackgroundEntryPoint, dtype_of, helper

@dataclass
class Tally:
    was_compiled: bool
    calls: Annotated[list[int], 2]

def is_compiled():
    return False

@overload(is_compiled)
def _is_compiled():
    return lambda: True

@helper
def place(tally):
    return int(tally.was_compiled)

@BackgroundEntryPoint
def count(tallies):
    tallies[0].was_compiled = is_compiled()
    tallies[0].calls[place(tallies[0])] += 1

def calls(until_compiled):
    tallies = np.zeros(1, dtype_of(Tally))
    count(tallies)
    while until_compiled and not tallies["was_compiled"]:
        time.sleep(0.05)
        count(tallies)
    return tallies["calls"][0].clip(max=1).tolist()
"""
INTERPRETED, COMPILED, BOTH = "[1, 0]", "[0, 1]", "[1, 1]"


@pytest.fixture
def start(tmp_path):
    """Starts a process that calls a background entry point, and prints how the calls were run."""
    (tmp_path / "slow.py").write_text(SLOW)
    env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    env["NUMBA_CACHE_DIR"] = str(tmp_path / "cache")

    def start(until_compiled, waits="0", first="pass"):
        script = f"{first}; import slow; print(slow.calls({until_compiled}), end='')"
        return subprocess.Popen(
            [sys.executable, "-c", script],
            cwd=tmp_path,
            env=env | {"PROGSMITH_WAIT_FOR_COMPILER": waits},
            stdout=subprocess.PIPE,
            text=True,
        )

    return start


def stored(tmp_path):
    return sorted(path.name.split("_")[0] for path in tmp_path.rglob("*.nbc"))


def test_processes_interpret_until_one_compiler_is_done(start, tmp_path):
    processes = [start(until_compiled=True) for _ in range(2)]
    assert BOTH in {process.communicate()[0] for process in processes} <= {BOTH, COMPILED}
    assert stored(tmp_path) == ["slow.count", "slow.place"]
    assert start(until_compiled=False).communicate()[0] == COMPILED


def test_a_short_run_s_compiler_stops_and_the_next_goes_on_from_there(start, tmp_path):
    assert start(until_compiled=False).communicate()[0] == INTERPRETED
    with next(tmp_path.rglob("compiler.lock")).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # The compiler holds it for as long as it lives.
    (progress,) = tmp_path.rglob("slow.place*.nbc")
    written = progress.stat().st_mtime_ns
    assert start(until_compiled=False, waits="1").communicate()[0] == COMPILED
    assert progress.stat().st_mtime_ns == written


def test_what_the_compiler_cannot_store_is_compiled_in_the_process(start, tmp_path):
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert start(until_compiled=True, first=full_disk).communicate()[0] == BOTH
    assert stored(tmp_path) == []
