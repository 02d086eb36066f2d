import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest
from cli_process import command, progsmith, refusal, summary_of, without
from corpus_sources import kernel, write_tree

from progsmith import __version__
from progsmith.cli.terminal import print_result

AWKWARD_NAME = "[red]:smile:\x1b[2Jé"
AS_SHOWN = r"[red]:smile:\x1b[2Jé"


@pytest.mark.parametrize("name", ["", "run", "train", "sample", "sweep", "doctor", "corpus build"])
def test_help_needs_no_heavy_package(tmp_path, name):
    # Typer itself imports pydantic on its way to a subcommand.
    env = without(tmp_path, "torch", "numba", "numpy", "progsmith.config" if name else "pydantic")
    assert f"Usage: progsmith {name}" in progsmith(*name.split(), "--help", env=env).stdout


def test_version():
    assert progsmith("--version", env={}).stdout == f"progsmith {__version__}\n"


def test_a_misspelt_option_is_a_usage_error():
    assert "--epochs" in progsmith("train", "--epoch", 1, status=2).stderr


def test_json_has_no_nan(capsys):
    print_result([], {"losses": [float("nan"), 1.5], "best": {"loss": float("inf")}}, as_json=True)
    assert capsys.readouterr().out == '{"losses": [null, 1.5], "best": {"loss": null}}\n'


def test_users_text_stays_text(tmp_path):
    source = write_tree(tmp_path / AWKWARD_NAME, {"good.cl": kernel(1), "bad.cl": kernel("x()")})
    ended = progsmith("corpus", "build", source)
    assert f"Mining {AS_SHOWN}" in ended.stderr
    assert f"{AS_SHOWN}/bad.cl" in ended.stdout
    assert "\x1b" not in ended.stdout + ended.stderr
    assert AS_SHOWN in refusal("doctor", "--config", tmp_path / AWKWARD_NAME)
    in_ascii = progsmith("corpus", "build", source, env={"PYTHONIOENCODING": "ascii"})
    assert r"2J\xe9/bad.cl" in in_ascii.stdout


def test_a_terminal_gets_a_progress_bar(tmp_path):
    source = write_tree(tmp_path / AWKWARD_NAME, {"a.cl": kernel(2), "b.cl": kernel(3)})
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "120", "TTY_INTERACTIVE": "1"}
    with subprocess.Popen(command("corpus", "build", source), stderr=theirs, env=env) as process:
        os.close(theirs)
        shown = b""
        # On Linux a terminal ends with an error, not with an empty read.
        with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while chunk := terminal.read(4096):
                shown += chunk
    assert process.returncode == 0
    assert re.search(rf"Mining {re.escape(AS_SHOWN)} .*━.*2/2", shown.decode())


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_is_quiet(small_corpus, options):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        arguments = command("corpus", "build", small_corpus, *options)
        ended = subprocess.run(arguments, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert ended.returncode == 1
    assert "error" not in ended.stderr.lower()


def test_doctor_passes_without_the_optional_packages(tmp_path):
    ended = progsmith("doctor", "--json", env=without(tmp_path, "optuna", "tensorboard"))
    failed = {check["name"] for check in summary_of(ended)["checks"] if not check["works"]}
    not_on_the_path = {"git", "javac", "rust", "cuda", "oclgrind", "opencl"}  # PoCL needs a linker
    assert failed - {"gpu"} - not_on_the_path == {"optuna", "tensorboard"}
    assert "needed for progsmith sweep; pip install '.[sweep]'" in ended.stderr


def test_doctor_says_what_the_main_job_lacks(tmp_path):
    env = without(tmp_path, "torch", "clang", "ziglang")
    ended = progsmith("doctor", "--work-dir", tmp_path / "sitecustomize.py", env=env, status=1)
    missing = re.findall(r"^MISSING +(\w+)", ended.stdout, re.MULTILINE)
    assert missing == ["torch", "libclang", "preprocessor", "work"]
    assert "pip install libclang-ng" in ended.stdout
