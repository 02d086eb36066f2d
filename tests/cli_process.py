"""Runs the command line as users do, in a process of its own."""

import json
import os
import subprocess
import sys


def command(*arguments):
    return [sys.executable, "-m", "progsmith", *map(str, arguments)]


def progsmith(*arguments, env=None, cwd=None, status=0):
    ended = subprocess.run(
        command(*arguments),
        env=os.environ | (env or {}),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=900,  # The first use compiles the sampler.
    )
    assert "Traceback" not in ended.stderr, ended.stderr
    assert ended.returncode == status, ended.stderr
    return ended


def summary_of(ended):
    """The object that --json printed, which must be all of stdout and hold no NaN."""

    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(ended.stdout, parse_constant=refuse)


def refusal(*arguments, **options):
    """The message of a command that must fail."""
    ended = progsmith(*arguments, status=1, **options)
    assert ended.stdout == ""
    _, label, message = ended.stderr.partition("error: ")
    assert label, ended.stderr
    return message


def without(folder, *modules):
    """An environment in which no program is on the PATH and these modules seem not installed."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({modules!r}))\n"
    )
    return {"PYTHONPATH": str(folder), "PATH": str(folder)}
