"""The manual is true of the code.

The tutorial is run beside a copy of examples/. Each other page then runs its `console` and `python`
blocks in a copy of the folder that the tutorial leaves. `sh` blocks need the network or the
reader's files, so they are only parsed.
"""

import io
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from pkgutil import resolve_name

import pytest
import typer

from progsmith import build_corpus
from progsmith.clgen.flags import parse_flags
from progsmith.cli import clgen
from progsmith.cli.app import app
from progsmith.languages.typed import OPENCL, Codec, choose_labels

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PROGSMITH = typer.main.get_command(app)
TOOLS = {"languages.md": "javac", "driving.md": "oclgrind"}


def blocks(page, kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def prose(page):
    return re.sub(r"^```.*?^```", "", PAGES[page].read_text(), flags=re.MULTILINE | re.DOTALL)


def run(words):
    """Return a command's stdout and stderr. Ours run in this process, which has torch loaded."""
    program, *arguments = words
    if program not in ("progsmith", "clgen"):
        done = subprocess.run(words, capture_output=True, text=True, check=True)
        return done.stdout, done.stderr
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        if program == "clgen":
            status = clgen.run(arguments)
        else:
            status = PROGSMITH.main(arguments, "progsmith", standalone_mode=False)
    assert not status, stderr.getvalue()
    return stdout.getvalue(), stderr.getvalue()


def without_numbers(line):
    """Losses, times and the fates of samples depend on the processor."""
    return re.sub(r"\d[\d,.]*", "0", " ".join(line.split()))


def run_transcript(page):
    """Run each `$` line. It must print the lines below it, in which `...` stands for any text."""
    transcript = "".join(blocks(page, "console")).replace("\\\n", " ")
    for entry in re.split(r"^\$ ", transcript, flags=re.MULTILINE)[1:]:
        line, *shown = entry.splitlines()
        command, _, redirect = line.partition(" > ")
        stdout, stderr = run(shlex.split(command))
        if redirect:
            Path(redirect).write_text(stdout)
        printed = list(map(without_numbers, (stderr + stdout).splitlines()))
        for expected in filter(None, map(without_numbers, shown)):
            pattern = ".*".join(map(re.escape, expected.split("...")))
            assert any(re.fullmatch(pattern, each) for each in printed), (line, expected, printed)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return shutil.copytree(ROOT / "examples", tmp_path_factory.mktemp("manual") / "examples")


@pytest.fixture
def after_the_tutorial(examples, tmp_path, monkeypatch, own_logging):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    if not (examples.parent / "model").exists():
        monkeypatch.chdir(examples.parent)
        run_transcript("tutorial.md")
    monkeypatch.chdir(shutil.copytree(examples.parent, tmp_path / "reader"))


@pytest.mark.usefixtures("after_the_tutorial")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "(?:console|python)") and page != "contributing.md"],
)
def test_the_examples_run(page):
    if page in TOOLS and not shutil.which(TOOLS[page]):
        pytest.skip(f"needs {TOOLS[page]}")
    if page != "tutorial.md":
        run_transcript(page)
    exec("\n".join(blocks(page, "python")), {})


@pytest.mark.parametrize("page", PAGES)
def test_the_other_commands_parse_and_the_links_lead_somewhere(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    for program, *arguments in filter(None, (shlex.split(line, comments=True) for line in lines)):
        if program == "clgen":
            parse_flags(arguments)
        elif program == "progsmith":
            command = PROGSMITH
            while hasattr(command, "commands") and not arguments[0].startswith("-"):
                command = command.commands[arguments.pop(0)]
            command.make_context("progsmith", arguments)
        elif program == "python" and arguments[0].endswith(".py"):
            assert (ROOT / arguments[0]).is_file()
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target = PAGES[page].parent / name if name else PAGES[page]
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_generated_pages_are_current():
    for page, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert page.read_text() == text, "run: python docs/generate.py"


def test_the_programs_shown_are_what_the_sources_become(tmp_path):
    kernel_source, kernel, function = blocks("languages.md", "c")
    (tmp_path / "scale.cl").write_text(kernel_source)
    assert [program.text for program in build_corpus(tmp_path).programs()] == [kernel]
    functions = build_corpus(ROOT / "examples/c", {"language": "c"}).programs()
    assert {program.name: program.text for program in functions}["buffer_append"] == function


def test_the_architecture_follows_a_real_program(tmp_path):
    source, program = blocks("architecture.md", "c")
    (tmp_path / "axpy.cl").write_text(source)
    assert [each.text for each in build_corpus(tmp_path).programs()] == [program]
    codec = Codec(OPENCL, choose_labels(OPENCL, [program] * 2))
    labels = " ".join(codec.labels[token] for token in codec.read(program).tokens)
    assert blocks("architecture.md", "text")[0].strip() in labels


def test_the_architecture_names_real_modules_in_their_real_layers():
    page = prose("architecture.md")
    for name in set(re.findall(r"`([a-z][\w.]*)`", page)) - {"progsmith"}:
        resolve_name(f"progsmith.{name}")
    rows = [re.findall(r"\w+", row) for row in re.findall(r"^\| (`.*?) \|", page, re.MULTILINE)]
    linter = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    assert rows == [layer.split(" | ") for layer in linter["contracts"][0]["layers"][1:]]


def test_the_recipes_for_contributors_name_real_files_and_definitions():
    paths = set(re.findall(r"`(\w+/[\w/.]*)`", prose("contributing.md")))
    missing = {
        p for p in paths if not any((at / p).exists() for at in (ROOT, ROOT / "src/progsmith"))
    }
    assert not missing
    source = "".join(path.read_text() for path in ROOT.glob("src/**/*.py"))
    recipes = prose("contributing.md").partition("## Add")[2].partition("## Tests")[0]
    for name in re.findall(r"`([A-Z_]\w+)", recipes):
        assert re.search(rf"^(class |def )?{name}\b", source, re.MULTILINE), name


def test_the_sweep_shown_is_the_example():
    assert blocks("training.md", "toml") == [(ROOT / "examples/opencl/sweep.toml").read_text()]
