"""Exported C programs build, run clean under the sanitizers, and compute what was foretold."""

import json
import re
import subprocess
from pathlib import Path
from random import Random

import pytest
from c_runs import FUNCTIONS, SANITIZERS, mutant, sanitized_runs
from c_tools import gnu
from cli_process import progsmith, refusal, summary_of

from progsmith.export.functions import standalone_programs

TWICE = "int twice(int n) { return 2 * n; }\n"


def failures(texts, folder):
    """The programs that have inputs, and those of them that fail."""
    results = standalone_programs([(text, None) for text in texts])
    programs = [result for result in results if isinstance(result, str)]
    runs = zip(programs, sanitized_runs(programs, folder), strict=True)
    return programs, [program for program, output in runs if not output]


def test_functions_and_their_mutants_are_clean_and_have_the_foretold_checksum(tmp_path):
    random = Random(0)
    mutants = [mutant(text, random) for text in FUNCTIONS for _ in range(10)]
    programs, failed = failures([*FUNCTIONS, *mutants], tmp_path)
    assert not failed
    assert all(text in program for text, program in zip(FUNCTIONS, programs, strict=False))
    assert len(programs) > len(mutants) / 3


def test_a_miscompiled_function_fails(tmp_path):
    exact, rough = "void f(int* a) { a[1] = a[0] + 1; }", "float f(float x) { return expf(x) + 1; }"
    programs = standalone_programs([(exact, None), (rough, None)])
    wrong = [program.replace(" + 1;", " + 2;", 1) for program in programs]
    assert list(map(bool, sanitized_runs(programs + wrong, tmp_path))) == [True, True, False, False]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("in/twice.c").write_text(TWICE)


def exported(path):
    return summary_of(progsmith("export", path, "--as", "c", "--out", "out", "--json"))


def refused(path, out="out"):
    return refusal("export", path, "--as", "c", "--out", out)


def test_a_users_files_are_built_and_run_by_make(here):
    own = """// These are names that the harness would like.
        #include <stddef.h>
        int in_v[2], at = 3;
        static void add(const int* v) { for (size_t i = 0; i < at; i++) in_v[i % 2] += v[i]; }
        """
    Path("in/own.c").write_bytes(own.replace("\n", "\r\n").encode("utf-8-sig"))
    Path("in/wild.c").write_text("int f(int n) {\n  int z = 0;\n  return n / z;\n}\n")
    Path("in/broken.c").write_text("\nint f(int n) { return m; }\n")
    Path("in/macro.c").write_text(f"#define N 1\n{TWICE}")
    Path("in/old.c").write_text("long f(n) long n; { return n; }\n")
    summary = exported("in")
    assert "without a prototype" in summary["left_out"].pop("in/old.c")
    assert summary["exported"] == 2
    assert summary["left_out"] == {
        "in/macro.c": "line 1: a program must not hold preprocessor directives",
        "in/wild.c": "line 3: divides by zero",
        "in/broken.c": "line 2: use of undeclared identifier 'm'",
    }
    gnu("gcc", "--version")
    make = ["make", "-C", "out", "check", "CC=gcc", f"CFLAGS={' '.join(SANITIZERS)}"]
    printed = subprocess.check_output(make, text=True)
    assert re.findall(r"(?m)^(\w+): checksum \w{16}$", printed) == ["own", "twice"]
    Path("out/twice.c").write_text(Path("out/twice.c").read_text().replace("2 * n", "3 * n"))
    assert subprocess.run(make, capture_output=True).returncode


def test_the_manifests_inputs_are_checked_and_used_unless_the_file_was_edited(here):
    entries = []
    for name, n, more in [
        ("twice", 12345, {}),
        ("edited", 12345, {"sha256": "0"}),
        ("wrong", 2**30, {}),
    ]:
        Path(f"in/{name}.c").write_text(TWICE)
        calls = [{"values": {"n": n}}]
        inputs = {"format": "progsmith-inputs", "version": 1, "function": "twice", "calls": calls}
        entries.append(json.dumps({"file": f"{name}.c", "inputs": inputs, **more}))
    Path("in/manifest.jsonl").write_text("\n".join(entries))
    assert exported("in")["left_out"] == {
        "in/wrong.c": "line 1: overflows a signed integer, with the inputs in its manifest"
    }
    assert "twice(12345)" in Path("out/twice.c").read_text()
    assert "twice(12345)" not in Path("out/edited.c").read_text()


def test_what_cannot_be_exported_is_refused(here):
    Path("kernels").mkdir()
    Path("kernels/$(x).c").write_text(TWICE)
    assert "only as c" in refusal("export", "in", "--as", "cuda", "--out", "out")
    assert "`make` cannot take" in refused("kernels")
    assert "does not exist" in refused("absent")
    assert "in the way" in refused("in", out="in")
    assert "cannot write" in refused("in", out="in/twice.c/out")
    assert Path("in/twice.c").read_text() == TWICE
    assert not Path("out").exists()
