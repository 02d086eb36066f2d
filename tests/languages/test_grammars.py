"""Python, Rust and CUDA, a language of the user's like them, and samples that are unfinished."""

import shutil
from pathlib import Path

import pytest

import progsmith
from progsmith.config import CorpusSettings
from progsmith.errors import SettingsError, ToolchainError
from progsmith.languages import get_language, text
from progsmith.languages.protocol import Unit
from progsmith.languages.unfinished import errors_so_far

TOOLS = {"rust": "rustc", "cuda": "nvcc", "java": "javac"}


def language_of(name):
    if name in TOOLS and not shutil.which(TOOLS[name]):
        pytest.skip(f"needs {TOOLS[name]}")
    return get_language(name)


def programs_of(name, source, **settings):
    language = language_of(name)
    found = language.extract(Unit(f"file{language.suffix}", source), CorpusSettings(**settings))
    return {program.name: program.text for program in found.programs}


def test_a_python_function_comes_after_what_it_needs():
    programs = programs_of(
        "python",
        '''"""Shapes."""
import numpy
from math import pi, sqrt, tau

class Circle:
    """Round."""

    def __init__(self, area):
        self.area = area  # é

    def name(self):
        return "circle"

    def radius(self):
        # The usual way.
        return root(self.area / pi)

def root(x):
    return sqrt(x)

def zeros():
    return numpy.zeros(3)

def idle():
    pass
''',
    )
    assert programs.keys() == {"__init__", "name", "radius", "root"}
    assert programs["radius"] == (
        "from math import pi, sqrt\n\ndef root(x):\n    return sqrt(x)\n\nclass Circle:\n"
        "    def __init__(self, area):\n        self.area = area\n\n"
        "    def radius(self):\n        return root(self.area / pi)\n"
    )


def test_a_rust_method_comes_with_its_type():
    source = """use std::cmp::{max, min};
/// A range.
#[derive(Clone)]
pub struct Span(u8, u8);
impl Span {
    #[inline]
    pub fn top(&self) -> u8 {
        max(self.0, self.1)
    }
    pub fn other(&self) -> crate::Other {
        crate::Other
    }
}
"""
    assert programs_of("rust", source) == {
        "top": "use std::cmp::{max};\n\n#[derive(Clone)]\nstruct Span(u8, u8);\n\n"
        "impl Span {\n    fn top(&self) -> u8 {\n        max(self.0, self.1)\n    }\n}\n"
    }


def test_a_cuda_kernel_comes_without_its_host():
    needed = "#define N 4\n__device__ int twice(int x) { return N * x; }\n"
    kernel = "__global__ void fill(int* a) { a[threadIdx.x] = twice(1); }\n"
    source = f'#ifndef A\n#include "mine.h"\n{needed}{kernel}int main() {{ run(); }}\n#endif\n'
    assert programs_of("cuda", source) == {"fill": needed + kernel}
    assert get_language("cuda").size(needed) == 0


@pytest.mark.parametrize(
    ("name", "source", "kept"),
    [
        (
            "java",
            "class Tally { int sum; int add(int step) { return sum += step; } }",
            "class Tally",
        ),
        ("c++", "namespace n { int add(int& sum, int step) { return sum += step; } }", "int add("),
    ],
)
def test_java_and_cpp_can_keep_their_names(name, source, kept):
    [program] = programs_of(name, source, normalise=False).values()
    assert kept in program
    assert "sum += step" in program


@pytest.mark.parametrize(
    ("name", "program", "message"),
    [
        ("python", "x = 1\ny = z\n", "undefined name 'z'"),
        ("python", "x = 1\nreturn x\n", "outside function"),
        ("python", "x = 1\nimport numpy\n", "not in the standard library"),
        ("python", "x = 1\nimport antigravity\n", "not in the standard library"),
        ("python", "import math\nmath.root(2)\n", "has no 'root'"),
        ("python", "import os\nfrom itertools import all\n", "has no 'all'"),
        ("rust", "fn f() -> u8 {\nlet a = 1; a = 2; a }\n", "cannot assign twice"),
        ("rust", "struct A;\n#[cfg(any())] fn f() { nonsense }\n", "'cfg' is not allowed"),
        ("rust", 'fn f() -> usize {\ninclude_str!("a").len() }\n', "'include_str' is not"),
        ("cuda", 'int a;\n#include "/etc/hostname"\n', "is not allowed"),
    ],
)
def test_an_error_is_found_on_its_line(name, program, message):
    [problem] = language_of(name).check([program])
    assert message in problem.message
    assert program.count("\n", 0, problem.offset) == 1


def test_size_and_likeness_ignore_comments_and_names():
    python = get_language("python")
    plain = "def f(a):\n    return len(a) + 1\n"
    wordy = 'def g(items):\n    """Count."""\n    # One more.\n    return len(items) + 2\n'
    assert python.size(plain) == python.size("def unused():\n    return 1\n" + wordy) == 13
    [one], [other], [third] = map(python.fingerprints, (plain, wordy, plain.replace("len", "abs")))
    assert one.grams.tolist() == other.grams.tolist() != third.grams.tolist()


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("rust", "fn f(n: &[u8]) -> u8 {\n    let mut v = Vec::new();\n    for i in n {\n"),
        ("java", "class A {\n  int f() {\n    if (true) {\n      char c = '{';\n"),
        ("c++", 'int f(int n) {\n  while (n) {\n    const char* s = "}";\n'),
        ("opencl", "kernel void f(global int* a) {\n  if (a[0]) {\n"),
    ],
)
def test_an_unfinished_sample_has_only_the_errors_that_would_stay(name, start):
    fine, faulty = errors_so_far(language_of(name), [start + "  x = (", start + "  x = 1;\n  y"])
    assert fine is None
    assert faulty.offset >= len(start)


def test_a_missing_checker_is_named_with_its_remedy(monkeypatch):
    text.command.try_out.cache_clear()
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ToolchainError, match=r"rustc: it is not installed; install Rust from"):
        get_language("rust").front_end_version(CorpusSettings())


def test_a_copy_of_a_description_is_a_language_of_the_users(tmp_path):
    settings = progsmith.Settings.load(Path(text.__file__).with_name("built_in") / "python.toml")
    (source := tmp_path / "a.py").write_text("K = 2\nL = 3\ndef f(x):\n    return K * x\n")
    corpus = progsmith.build_corpus(source, settings.updated({"workers": 1}))
    assert [each.text for each in corpus.programs()] == ["K = 2\n\ndef f(x):\n    return K * x\n"]
    with pytest.raises(SettingsError, match=r"text\.query does not suit"):
        progsmith.build_corpus(source, settings.updated({"text.query": "(no_such) @entry"}))
