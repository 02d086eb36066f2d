"""Compiled code runs wherever its cache can or cannot be kept."""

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
