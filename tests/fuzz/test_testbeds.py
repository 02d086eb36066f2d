"""Finding, describing and running testbeds, and their votes."""

import os
import shutil
import sys

import pytest
from fuzz_tools import write_script

from progsmith.errors import SettingsError
from progsmith.formats.campaign import Finding
from progsmith.fuzz import testbeds
from progsmith.fuzz.c.compilers import find_compilers
from progsmith.fuzz.grouping import repeats
from progsmith.fuzz.languages import Undefined, fuzzed_language
from progsmith.fuzz.own_testbeds import read_testbeds
from progsmith.fuzz.testbeds import MOST_OUTPUT_BYTES, Result, run_on
from progsmith.fuzz.voting import vote

C = fuzzed_language("c")


def outcome(build="", run="", seconds=60, **options):
    commands = [("sh", "-c", each) if each else () for each in (build, run)]
    return run_on(testbeds.Testbed("it", "it", *commands, **options), {"test.c": "7\n"}, seconds)


@pytest.mark.parametrize(
    ("build", "run", "kind", "text"),
    [
        ("true", "", "built", ""),
        ("cp test.c made", "cat made", "ran", "7\n"),
        ("true", "echo 1; kill -SEGV $$", "ran", "1\n[killed: Segmentation fault]\n"),
        ("echo \"t.c:3: error: 'x_1' is over 12\"; exit 1", "true", "refusal", "... is over ..."),
        ("echo 'a.cc:9: f: Assertion `n` failed.'; exit 1", "", "crash", "Assertion `n` failed"),
        ("echo 'internal compiler error: Segmentation fault'; exit 1", "", "crash", ""),
        ("", "kill -ABRT $$", "crash", ""),
    ],
)
def test_what_a_testbed_did_is_told_apart(build, run, kind, text):
    result = outcome(build, run)
    assert (result.kind, result.behaviour if kind == "ran" else result.message) == (kind, text)


def test_time_output_and_memory_are_limited():
    assert outcome("sleep 600", seconds=0.05).kind == "hang"
    assert (
        outcome(f"{shutil.which('true')}", "sleep 600", seconds=1).behaviour
        == "[ran out of time]\n"
    )
    flood = outcome("true", "exec yes")
    assert (len(flood.output), flood.behaviour[-35:]) == (
        MOST_OUTPUT_BYTES,
        "[killed: File size limit exceeded]\n",
    )
    hungry = f"{sys.executable} -S -c 'bytes(1 << 29)'"
    assert [outcome(hungry, memory_mib=mib).kind for mib in (256, 0)] == ["refusal", "built"]


def test_compilers_are_found_once_each_and_one_for_another_processor_only_builds(
    tmp_path, monkeypatch
):
    for name, banner in {"gcc": "Free Software Foundation", "tcc": "tcc version 1"}.items():
        write_script(tmp_path / name, f'echo "${{0##*/}} {banner}"')
    for name in ("cc", "gcc-9"):
        (tmp_path / name).symlink_to("gcc")
    for name in ("sparc64-linux-gnu-gcc", "c99-gcc", "gcc-ar", "clang-format"):
        write_script(tmp_path / name, "true")
    monkeypatch.setenv("PATH", os.fspath(tmp_path))
    found = find_compilers()
    runs = {each.name: bool(each.run) for each in found.testbeds}
    assert runs == {
        **{f"gcc -O{level}": True for level in "0123s"},
        **{"tcc": True, "zig cc -O2": True, "zig cc -O3": True},
        **{f"sparc64-linux-gnu-gcc -O{level}": False for level in "02"},
    }
    assert [each.compiler for each in found.sanitizers] == ["gcc", "clang"]


def own(folder, text, language=C):
    (folder / "testbeds.toml").write_bytes(text.encode())
    return read_testbeds(folder / "testbeds.toml", language)


def test_own_testbeds_are_commands_beside_their_file(tmp_path):
    script = str(write_script(tmp_path / "my cc", "echo version 3; echo more"))
    text = """\ufeff[mine]\r\nbuild = "'./my cc' {source} --out={program}"\r\nenvironment.A = 1\r
    ["cross 1.2"]\nbuild = ["./my cc", "-c", "{source}"]\nversion = "echo 1.2"\ncompiler = "x"
    [interpreter]\nrun = "sh -c 'echo ${HOME} {source}'"\nmemory_mib = 0
    """
    mine, cross, interpreter = own(tmp_path, text)
    assert (mine.build, mine.run) == ((script, "test.c", "--out=./test"), ("./test",))
    assert (mine.compiler, mine.version, mine.environment) == ("my cc", "version 3", {"A": "1"})
    assert (cross.run, cross.version, cross.compiler) == ((), "1.2", "x")
    assert (interpreter.build, interpreter.run[-1]) == ((), "echo ${HOME} test.c")
    [device] = own(tmp_path, '[gpu]\nrun = "{host} --platform X"', fuzzed_language("opencl"))
    assert (device.run, device.compiler) == ((sys.executable, "host.py", "--platform", "X"), "gpu")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a table for each testbed"),
        ('build = "sh {source}"', "a table for each testbed"),
        ('[[testbed]]\nbuild = "sh {source}"', "a table for each testbed"),
        ('[gcc-1.2]\nbuild = "sh {source}"', "in quotes"),
        ('["a/b"]\nbuild = "sh {source}"', "is no name"),
        ('[a]\nbiuld = "sh {source}"', "did you mean build"),
        ('[a]\nbuild = "sh test.c"', "names the test"),
        ('[a]\nbuild = "sh \'{source}"', "No closing quotation"),
        ('[a]\nbuild = "sh {source} {out}"', r"\[a\]: {out} is unknown"),
        ('[a]\nrun = "{host}"', "{host} is unknown"),
        ('[a]\nbuild = "absent {source}"', "absent is not installed"),
        ('[a]\nbuild = "sh {source}"\nenvironment = {"a b" = "1"}', "environment"),
    ],
)
def test_a_faulty_description_is_refused(tmp_path, text, message):
    with pytest.raises(SettingsError, match=message):
        own(tmp_path, text)


def votes(ballots, expected):
    """A testbed is a compiler's letter and a number. A ballot is an output, or a kind of result."""
    results = {}
    for name, ballot in (pair.split("=") for pair in ballots.split()):
        kind, output = ("ran", ballot) if ballot.isdigit() else (ballot, "")
        results[testbeds.Testbed(name, name[0])] = Result(kind, 0, 0, output)
    return {t.name: failure for t, failure in vote(results, expected).failures.items()}


@pytest.mark.parametrize(
    ("ballots", "expected", "failures"),
    [
        ("a0=1 a1=1 b0=built", "1", {}),
        ("a0=1 a1=2", "1", {"a1": ("wrong result", True)}),
        ("a0=2 a1=2", "1", dict.fromkeys(["a0", "a1"], ("wrong result", False))),
        ("a0=2 a1=2 a2=2 b0=1", "1", dict.fromkeys(["a0", "a1", "a2"], ("wrong result", True))),
        ("a0=1 b0=2", None, {"b0": ("wrong result", False)}),
        (
            "a0=2 a1=2 a2=2 b0=1 c0=1",
            None,
            dict.fromkeys(["a0", "a1", "a2"], ("wrong result", True)),
        ),
        ("a0=refusal", "1", {"a0": ("refusal", False)}),
        ("a0=refusal b0=built", "1", {"a0": ("refusal", True)}),
        ("a0=crash b0=hang", None, {"a0": ("crash", True), "b0": ("hang", True)}),
    ],
)
def test_each_compiler_has_one_vote_and_blame_needs_a_majority(ballots, expected, failures):
    assert votes(ballots, expected) == failures


@pytest.mark.parametrize("ballots", ["a0=2 b0=2", "a0=refusal b0=refusal"])
def test_compilers_that_all_contradict_progsmith_are_not_blamed(ballots):
    with pytest.raises(Undefined):
        votes(ballots, "1")


def test_a_finding_repeats_one_whose_constructs_or_message_it_has():
    def finding(constructs, **changes):
        fields = {
            "folder": "a",
            "kind": "wrong result",
            "compiler": "a",
            "testbeds": [],
            "lines": 1,
        }
        return Finding(**fields | changes, constructs=constructs.split())

    assert repeats(finding("* loop"), finding("*"))
    assert repeats(finding("*", message="x"), finding("/", message="x"))
    assert not repeats(finding("*"), finding("* loop"))
    assert not repeats(finding("*"), finding(""))
    assert not repeats(finding("*", testbeds=["-O1", "-O3"]), finding("*", testbeds=["-O3"]))
    assert not repeats(finding("*"), finding("*", compiler="b"))
    assert not repeats(finding("*", message="x"), finding("*", message="y"))
