import ast
import json
import shutil
import sys
import time
from pathlib import Path

import psutil
import pytest
from time_limits import scaled

import progsmith
from progsmith import Settings
from progsmith.config import CorpusSettings
from progsmith.errors import SettingsError, SourceError, ToolchainError
from progsmith.languages import get_language
from progsmith.languages.protocol import Unit
from progsmith.languages.text import _warn_once
from progsmith.languages.text.messages import first_error
from progsmith.workers import Pool, WorkerLost

EXAMPLE = Path(__file__).parents[2] / "examples" / "python"
PYTHON = [sys.executable, "-IS", "-c", "import sys; compile(sys.stdin.read(), '<stdin>', 'exec')"]


def text(**table):
    return get_language("text", Settings().updated({f"text.{k}": v for k, v in table.items()}))


@pytest.mark.parametrize(
    ("suffix", "check", "good", "bad", "said"),
    [
        (".py", f"{sys.executable} -m py_compile {{file}}", "x = 1", "x = = 1", "invalid syntax"),
        (".py", f"{sys.executable} -m ast", "x = 1", "  x = 1", "unexpected indent"),
        (".sh", "bash -n {file}", "echo", "fi", "syntax error near"),
        (".sh", "bash -n", "echo", "fi", "syntax error near"),
        (".pl", "perl -c {file}", "1;", "if ) ;", "syntax error"),
        (".js", "node --check {file}", "1;", "let 1;", "SyntaxError"),
        (".c", "gcc -fsyntax-only {file}", "#warning no", "int a = b;", "undeclared"),
    ],
)
def test_real_checkers_name_the_faulty_line(suffix, check, good, bad, said):
    if not shutil.which(check.split()[0]):
        pytest.skip("the checker is not installed")
    head = f"{good}\n{good}\n"
    passed, failed = text(suffixes=suffix, check=check).check([head, f"{head}{bad}\n{good}\n"])
    assert passed is None
    assert failed.offset == len(head) and said in failed.message


@pytest.mark.parametrize(
    ("output", "line", "message"),
    [
        ("luac: program.lua:3: '=' expected near 'x'", 3, "'=' expected near 'x'"),
        ("luac: stdin:4: unexpected symbol", 4, "unexpected symbol"),
        ("<standard input>:5:2: expected ';', found x", 5, "expected ';', found x"),
        ("-:6: syntax error, unexpected end", 6, "syntax error, unexpected end"),
        ("program.ts(7,1): error TS1005: ';' expected.", 7, "error TS1005: ';' expected."),
        (
            "warning: idle\n --> program.rs:1:5\nerror[E0308]: no\n --> program.rs:8:9",
            8,
            "error[E0308]: no",
        ),
        ("\x1b[1mprogram.c:9:1:\x1b[m error: no", 9, "no"),
        ("Expecting value: line 10 column 1", 10, "Expecting value: line 10 column 1"),
        ('  File "/check.py", line 40, in main\nValueError: no', None, "ValueError: no"),
        ("", None, ""),
    ],
)
def test_messages_are_read(output, line, message):
    assert first_error(output) == (line, message)


def test_a_pattern_finds_other_lines():
    check = ["sh", "-c", "grep -n bad | sed 's/^/row /' | grep . && exit 3; exit 0"]
    assert text(check=check, error_line=r"row (\d+)").check(["a\nbad\n"])[0].offset == 2
    assert text(check=check).check(["a\nbad\n"])[0].offset == 0


def test_the_command_sees_no_shell_and_only_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("check.sh").write_text('echo "$2" $(ls); touch litter; exit 1')
    (problem,) = text(suffixes="LUA", check="sh check.sh {file} '$HOME; x'").check(["a"])
    assert problem.message == "$HOME; x program.lua"
    assert [path.name for path in tmp_path.iterdir()] == ["check.sh"]


def hanging(folder):
    script = f"read word; [ -z $word ] || {{ sleep 60 & echo $! > {folder}/pid; wait; }}"
    return ["sh", "-c", script]


def assert_ended(folder):
    for _ in range(200):
        try:
            if psutil.Process(int((folder / "pid").read_text())).status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.05)
    pytest.fail("the command's child lives on")


def test_a_slow_command_is_killed_with_its_children(tmp_path):
    limit = scaled(1)
    (problem,) = text(check=hanging(tmp_path), timeout_seconds=limit).check(["hang"])
    assert f"more than {limit} seconds" in problem.message
    assert_ended(tmp_path)


def test_a_command_ends_with_its_worker(tmp_path):
    with Pool(1, timeout_seconds=scaled(1)) as pool, pytest.raises(WorkerLost):
        pool.submit(text(check=hanging(tmp_path)).check, ["hang"]).result()
    assert_ended(tmp_path)


@pytest.mark.parametrize(
    ("check", "error", "said"),
    [
        ("no-such-checker {file}", ToolchainError, "no-such-checker: it is not installed"),
        ("bash --no-such-flag", ToolchainError, "rejects everything.*no-such-flag"),
        ("false", SourceError, "ended with status 1"),
    ],
)
def test_a_useless_command_stops_the_job(check, error, said, tmp_path):
    settings = Settings().updated({"text.check": check, "work_dir": tmp_path, "workers": 1})
    with pytest.raises(error, match=said):
        progsmith.build_corpus(EXAMPLE / "src", settings)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"text.check": "lint 'open"}, "text.check.*quotation"),
        ({"text.suffixes": ["../x"]}, "a suffix looks like"),
        ({"text.error_line": r"line \d+"}, "in a group"),
        ({"text.programs": "("}, "no regular expression"),
        ({"text.programs": "block"}, "choose auto"),
        ({"text.suffixes": [".x"], "language": "java"}, "not for java"),
    ],
)
def test_bad_settings_are_named(changes, said):
    with pytest.raises(SettingsError, match=said):
        Settings().updated(changes)


GOOD = "@wraps\ndef first(a):\n    a += 1\n\n    return a\n"
FILE = f"import os\n\n{GOOD}\n\ndef second(:\n    pass\n"


@pytest.mark.parametrize(
    ("how", "kept"),
    [("files", []), ("auto", []), ("blocks", [GOOD]), (r"^import .*", ["import os\n"])],
)
def test_files_are_cut_into_programs(how, kept):
    found = text(check=PYTHON, programs=how).extract(Unit("source/a.py", FILE), CorpusSettings())
    assert [program.text for program in found.programs] == kept
    assert not found.accepted and "invalid syntax" in found.rejections[0].cause


def test_a_slow_command_leaves_a_file_its_first_programs():
    half = scaled(1)
    language = text(check=["sh", "-c", f"read w; [ x$w != xslow ] || sleep {half}"], programs=".+")
    unit = Unit("a", "quick\nslow\nlate\n")
    found = language.extract(unit, CorpusSettings(timeout_seconds=2 * half))
    assert [program.text for program in found.programs] == ["quick\n", "slow\n"]
    assert [rejection.cause for rejection in found.rejections] == [
        "not checked within corpus.timeout_seconds"
    ]


def test_by_default_only_long_files_are_cut():
    def names(source):
        return [
            program.name
            for program in text().extract(Unit("a.py", source), CorpusSettings()).programs
        ]

    assert names(FILE) == ["a"]
    assert names(FILE + "\n# padding" * 200) == ["first", "second"]
    assert names("print(1)\n" * 200) == ["a"]


def test_text_is_measured_without_its_comments():
    language = text()
    assert language.size("# why\nx = f('a b', 1.5)  # how\n// so\n") == 8
    assert language.has_effect("#include <a>\n") and not language.has_effect("# only this\n")


def test_fingerprints_see_through_renaming():
    def grams(source):
        return text().fingerprints(source)[0].grams.tolist()

    source = "def total(xs):\n    t = 0\n    for x in xs:\n        t += abs(x)\n    return t\n"
    renamed = "def add(all):\n  s = 1\n  # sum\n  for v in all:\n    s += abs(v)\n  return s\n"
    assert grams(source) == grams(renamed) != grams(source.replace("abs", "len"))
    assert grams("one two three four five six") != grams("six five four three two one")


def test_rewinds_go_to_the_start_of_a_written_line():
    source = "if a:\n    b\n\n"
    starts = [text().statement_start(source, offset) for offset in (0, 5, 6, 10, 12, 13)]
    assert starts == [0, 0, 6, 6, 6, 6]


def test_runs_of_like_lines_are_condensed():
    rows = [f"    {number},\n" for number in range(9)]
    kept = text().condense("".join(["table = [\n", *rows, "]\n"]))
    assert ast.literal_eval(kept.partition("= ")[2]) == [0, 1, 8]


def test_the_example_gives_programs_that_parse(tmp_path, caplog):
    changes = {"text.check": PYTHON, "workers": 1, "device": "cpu", "metrics.previews": 0}
    settings = Settings.load(EXAMPLE / "settings.toml").updated(changes)
    progsmith.train(EXAMPLE / "src", tmp_path / "model", settings=settings)
    prompted = settings.updated({"sampling.prompt": "def co"})
    report = progsmith.sample(tmp_path / "model", 3, tmp_path / "out", settings=prompted)
    samples = [path.read_text() for path in (tmp_path / "out").glob("*.py")]
    assert len(samples) == 3 and report.rewinds > 0
    assert all(sample.startswith("def co") and ast.parse(sample).body for sample in samples)

    # The model keeps its suffix, but not the command.
    description = (tmp_path / "model" / "model.json").read_text()
    assert sys.executable not in description
    _warn_once.cache_clear()  # An earlier test may have had the warning.
    language = get_language(json.loads(description)["language"], Settings())
    assert language.suffix == ".py" and language.check(["def ("]) == [None]
    assert "nothing is checked" in caplog.text
