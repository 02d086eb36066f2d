"""Runs the command line as users do, in a process of its own."""

import json
import os
import runpy
import subprocess
import sys
from tempfile import NamedTemporaryFile

from forking import forked, status_of


def command(*arguments):
    return [sys.executable, "-m", "progsmith", *map(str, arguments)]


def progsmith(*arguments, env=None, cwd=None, status=0):
    """With `env`, even an empty one, it starts a fresh interpreter. Otherwise it is forked."""
    if env is None:
        ended = _run_forked(command(*arguments), cwd)
    else:
        ended = subprocess.run(
            command(*arguments), env=os.environ | env, cwd=cwd, capture_output=True, text=True
        )
    assert "Traceback" not in ended.stderr, ended.stderr
    assert ended.returncode == status, ended.stderr
    return ended


def _run_forked(words, cwd):
    with NamedTemporaryFile("r") as stdout, NamedTemporaryFile("r") as stderr:
        with forked(_main, words[2:], cwd, stdout.name, stderr.name) as process:
            status = status_of(process)
        return subprocess.CompletedProcess(words, status, stdout.read(), stderr.read())


def _main(argv, cwd, *outputs):
    for descriptor, path in enumerate(outputs, start=1):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    os.chdir(cwd or ".")
    sys.argv = argv
    runpy.run_module("progsmith", run_name="__main__")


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
