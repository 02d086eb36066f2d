"""The manual's examples work.

A page's `console` blocks are run in order, beside a copy of examples/, and so is its Python if that
uses the examples. `sh` blocks need the network or the reader's files, so they are only parsed.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path

import pytest
import typer

from progsmith.clgen.flags import parse_flags
from progsmith.cli import clgen
from progsmith.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PROGSMITH = typer.main.get_command(app)
TOOLS = {"java.md": "javac", "driving.md": "oclgrind"}


def blocks(page, kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def commands(page, kind):
    lines = "".join(blocks(page, kind)).replace("\\\n", " ").splitlines()
    if kind == "console":
        lines = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def run(words):
    """Our own commands run in this process, which has torch loaded already."""
    words, redirect = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
    program, *arguments = words
    with (
        Path(redirect).open("w") if redirect else nullcontext(sys.stdout) as out,
        redirect_stdout(out),
    ):
        if program == "progsmith":
            return PROGSMITH.main(arguments, "progsmith", standalone_mode=False) or 0
        return clgen.run(arguments) if program == "clgen" else subprocess.call(words)


def assert_javac_accepts(samples, count):
    assert len(samples) == count
    for number, sample in enumerate(samples):  # Each defines a class A.
        sample.write_text(f"package p{number};\n{sample.read_text()}")
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "-d", "classes", *samples], check=True)


@pytest.mark.usefixtures("own_logging")
@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if "examples/" in "".join(blocks(page, "(?:console|python)")) or blocks(page, "console")
    ],
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    if page in TOOLS and not shutil.which(TOOLS[page]):
        pytest.skip(f"needs {TOOLS[page]}")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for words in commands(page, "console"):
        assert run(words) == 0, words
    if "examples/" in (code := "\n".join(blocks(page, "python"))):
        exec(code, {})
    if page == "java.md":
        assert_javac_accepts(sorted(tmp_path.glob("java-samples/*.java")), count=3)


@pytest.mark.parametrize("page", PAGES)
def test_the_other_commands_parse_and_the_links_lead_somewhere(page):
    for program, *arguments in commands(page, "sh"):
        if program == "clgen":
            parse_flags(arguments)
        elif program == "progsmith":
            command = PROGSMITH
            while hasattr(command, "commands") and not arguments[0].startswith("-"):
                command = command.commands[arguments.pop(0)]
            command.make_context("progsmith", arguments)
        elif program == "python" and arguments[0].startswith("benchmarks/"):
            assert (ROOT / arguments[0]).is_file()
    for code in blocks(page, "python"):
        compile(code, page, "exec")
    prose = re.sub(
        r"^```.*?^```|`[^`\n]*`", "", PAGES[page].read_text(), flags=re.MULTILINE | re.DOTALL
    )
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = PAGES[page].parent / name if name else PAGES[page]
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
