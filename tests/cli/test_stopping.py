"""A signal ends a command with one line, however early it comes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ADVICE = "finished work is kept; the same command continues\n"
PROGSMITH, CLGEN = (Path(sys.executable).with_name(name) for name in ("progsmith", "clgen"))
MODULE = [sys.executable, "-m", "progsmith"]
AT_AN_IMPORT = """
import os, sys

def send(event, arguments):
    if event == "import" and arguments[0] == {module!r} and not sent:
        sent.append(True)
        os.kill(os.getpid(), {number})

sent = []
sys.addaudithook(send)
"""


def ended(command, **options):
    process = subprocess.run(
        command,
        capture_output=True,
        text=True,
        # Tests that run in the background would hand down a Ctrl-C that is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    )
    return process.returncode, process.stderr


@pytest.mark.parametrize(
    ("command", "module", "number", "status", "label"),
    [
        ([PROGSMITH, "list"], "signal", signal.SIGINT, 130, "interrupted"),
        ([PROGSMITH, "list"], "typer", signal.SIGTERM, 143, "terminated"),
        ([*MODULE, "list"], "progsmith.config", signal.SIGINT, 130, "interrupted"),
        # `doctor` goes on after any error of an import.
        ([PROGSMITH, "doctor"], "torch._C", signal.SIGINT, 130, "interrupted"),
        ([CLGEN, "--config=absent"], "absl", signal.SIGINT, 1, "interrupted"),
        ([CLGEN, "--config=absent"], "pydantic", signal.SIGTERM, 143, "terminated"),
    ],
)
def test_during_an_import(tmp_path, command, module, number, status, label):
    hook = AT_AN_IMPORT.format(module=module, number=int(number))
    (tmp_path / "sitecustomize.py").write_text(hook)
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    ending, said = ended(command, env=env)
    # A command that fails just after the import has time to say so.
    lines = [line for line in said.splitlines(True) if not line.startswith("error: ")]
    assert (ending, lines) == (status, [f"{label}: {ADVICE}"])


def test_during_an_import_that_is_the_last_of_the_work(tmp_path):
    (tmp_path / "last.py").write_text("import signal; signal.raise_signal(signal.SIGTERM)")
    code = "import progsmith.cli.stopping as s; s.run_until_stopped(lambda: __import__('last'))"
    assert ended([sys.executable, "-c", code], cwd=tmp_path) == (143, f"terminated: {ADVICE}")


@pytest.mark.parametrize("module", ["progsmith.cli", "progsmith.cli.clgen"])
def test_nothing_else_is_imported_before_signals_are_handled(module):
    code = f"import sys; old = {{*sys.modules}}; import {module}; print(*sys.modules.keys() - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {*loaded} == {"progsmith", "progsmith.cli", "progsmith.cli.stopping", module}


IN_A_FINALISER = """
class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def work():
    Doomed()
    time.sleep(600)
"""
TURNED_INTO_AN_ERROR = """
def work():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt as interrupt:
        raise RuntimeError("the library failed") from interrupt
"""


@pytest.mark.parametrize("work", [IN_A_FINALISER, TURNED_INTO_AN_ERROR], ids=["lost", "changed"])
def test_where_the_exception_does_not_get_through_the_command_still_unwinds(tmp_path, work):
    script = f"""
import signal, tempfile, time
from progsmith.cli.stopping import run_until_stopped
{work}
def command():
    with tempfile.TemporaryDirectory(dir="."):
        work()

run_until_stopped(command)
"""
    assert ended([sys.executable, "-c", script], cwd=tmp_path) == (130, f"interrupted: {ADVICE}")
    assert not list(tmp_path.iterdir())
