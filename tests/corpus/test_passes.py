import functools
import textwrap

import pytest
from corpus_sources import kernel, outcomes, text_by_file, write_tree
from time_limits import scaled

from progsmith.config import Pass, Settings
from progsmith.corpus import build_corpus
from progsmith.corpus.extractor import front_end_digest
from progsmith.errors import ProgsmithError, SettingsError

PASSES = """
import os, time

def swap(text, old, new):
    return text.replace(old, new)

def moody(text, *, unit):
    if "hang" in text: time.sleep(60)
    if "crash" in text: os.abort()
    if "refuse" in text: raise UnicodeError("not my kind")
    if "fail" in text: raise KeyError("oops")
    return None if "forget" in text else f"{text} in {unit.path}"

def stamp(text):
    return text + os.environ["STAMP"]
stamp.version = lambda: os.environ["STAMP"]
"""


@pytest.fixture
def mine(tmp_path):
    return write_tree(tmp_path, {"mine.py": PASSES}) / "mine.py"


def test_passes_from_a_settings_file_run_around_the_front_end(tmp_path, mine):
    settings = """
        work_dir = "work"
        workers = 1
        [corpus]
        passes = [{function = "mine.py:swap", options = {old = "ENTRY", new = "__kernel"}}]
        program_passes = [
            {function = "mine.py:swap", options = {old = "101", new = "201"}},
            {function = "mine.py:swap", options = {old = "102", new = "nowhere"}},
        ]
    """
    text = (kernel(101, "one") + kernel(102, "two")).replace("__kernel", "ENTRY")
    write_tree(tmp_path, {"settings.toml": settings, "source/a.cl": text})
    corpus = build_corpus([tmp_path / "source"], Settings.load(tmp_path / "settings.toml"))
    [program], [record] = corpus.programs(), corpus.files()
    assert "201" in program.text
    assert [r.cause for r in record.rejections] == ["does not compile after the program passes"]
    assert corpus.source_text(record) == text


def test_a_pass_may_refuse_hang_or_crash_on_a_file(tmp_path, mine, build_whole):
    root = write_tree(tmp_path / "source", {n: n for n in ("hang", "crash", "refuse", "z")})
    corpus = build_whole(root, passes=[f"{mine}:moody"], timeout_seconds=scaled(2))
    assert text_by_file(corpus) == {"z": "z in source/z"}
    assert {group.cause: group.example for group in corpus.summary.rejections} == {
        "the pass moody crashed": "source/crash",
        "the pass moody ran out of time": "source/hang",
        "rejected by the pass moody": "source/refuse: not my kind",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [("fail", "moody failed on source/a: KeyError: 'oops'"), ("forget", "returned NoneType")],
)
def test_any_other_failure_ends_the_build(tmp_path, mine, build_whole, text, message):
    with pytest.raises(ProgsmithError, match=message):
        build_whole(write_tree(tmp_path / "source", {"a": text}), passes=[f"{mine}:moody"])


def test_the_cache_sees_order_options_code_and_version(tmp_path, mine, build_whole, monkeypatch):
    root = write_tree(tmp_path / "source", {"a": "a"})

    def result(*passes):
        return text_by_file(build_whole(root, passes=passes))["a"]

    monkeypatch.setenv("STAMP", "1")
    stamp, indent = f"{mine}:stamp", functools.partial(textwrap.indent, prefix=">")
    swap = {"function": f"{mine}:swap", "options": {"old": "1", "new": "2"}}
    assert result(stamp, swap, indent) == ">a2"
    mine.write_text(PASSES.replace("text + os", "2*text+os"))
    assert result(stamp, swap, indent) == ">aa2"

    def key(*passes):
        return front_end_digest(Settings(corpus={"whole_files": True, "passes": passes}))

    keys = [
        key(stamp, indent),
        key(indent, stamp),
        key(stamp, functools.partial(indent, prefix="")),
    ]
    monkeypatch.setenv("STAMP", "3")
    assert len({*keys, key(stamp, indent)}) == 4


@pytest.mark.parametrize("name", ["nowhere:f", "gone.py:f", "os:gone", "os:sep", "textwrap:indent"])
def test_a_bad_pass_fails_before_any_work(tmp_path, build, name):
    with pytest.raises(SettingsError, match=f"the pass {name}"):
        build("pypi:never-fetched", passes=[name])
    assert not (tmp_path / "work").exists()


@pytest.mark.parametrize(
    ("value", "message"), [("f", "MODULE:FUNCTION"), (lambda t: t, "top level")]
)
def test_a_pass_must_have_a_name(value, message):
    assert Pass.model_validate(textwrap.dedent).function == "textwrap:dedent"
    with pytest.raises(SettingsError, match=message):
        Settings().updated({"corpus.passes": [value]})


def test_whole_files_are_taken_as_they_are_and_may_repeat(tmp_path, build_whole):
    files = {"x/a.md": "same\r\n", "y/a.md": "same\n", "blank": " ", "binary": b"\x7fELF\0\0\0"}
    root = write_tree(tmp_path / "source", files)
    (root / "link").symlink_to("x/a.md")
    assert build_whole(root, clang="not needed").summary.duplicates == 1
    corpus = build_whole(root, keep_duplicates=True)
    assert outcomes(corpus) == {"binary": "skipped", "blank": "rejected"} | dict.fromkeys(
        ["x/a.md", "y/a.md"], "accepted"
    )
    corpus.export(tmp_path / "out")
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["same\n"] * 2
