"""A file that lacks what a neighbour states gives the program that the two would give together."""

import pytest
from corpus_sources import kernel, text_by_file, write_tree

from progsmith.config import CorpusSettings, Settings
from progsmith.corpus import build_corpus
from progsmith.languages import get_language
from progsmith.languages.protocol import Unit

SHARED = "typedef short cell;\n#define STEP 7\ncell grow(cell c) { return c * 3; }\n"
USER = "kernel void k(global cell* a) { a[get_global_id(0)] = grow(a[0]) + STEP; }\n"
LINES = "".join(f'"{line}\\n"\n' for line in SHARED.splitlines())

# Each is a project. Its files, and the text that its one kernel amounts to.
PROJECTS = {
    "raw": ({"k.cl": f'R"({USER})"', "base.cl": f'R"x({SHARED})x"'}, SHARED + USER),
    "included_raw": (
        {"k.cl": f'#include "base.cl"\n{USER}', "base.cl": f'R"({SHARED})"'},
        SHARED + USER,
    ),
    "quoted": ({"k.cl": USER, "host.cpp": f"std::string s =\n{LINES};"}, SHARED + USER),
    "one_host": ({"h.cc": f'auto a = R"({SHARED})";\nauto b = R"({USER})";'}, SHARED + USER),
    "python": ({"k.cl": USER, "host.py": f'BASE = """{SHARED}"""'}, SHARED + USER),
    "parent": ({"sub/k.ocl": USER, "Base.OCL": SHARED}, SHARED + USER),
    "cousin": ({"a/k.cl": USER, "b/base.clh": SHARED}, SHARED + USER),
    "unknown_suffix": ({"k.kern": USER, "base.kern": SHARED}, SHARED + USER),
    "option": (
        {"k.cl": kernel("SPAN"), "host.c": 'clBuildProgram(p, 0, 0, "-D SPAN=23", 0, 0);'},
        kernel(23),
    ),
    "short_name": ({"k.cl": kernel("N"), "base.h": "#define N 5"}, kernel(5)),
    "other_program": (
        {"k.cl": kernel("WIDTH"), "z.cl": "#define WIDTH 9\n" + kernel("lost()")},
        kernel(9),
    ),
    "branch_in_force": (
        {
            "k.cl": kernel("BIG"),
            "base.cl": "#define BITS 2\n#if BITS == 1\n#define BIG 10\n#else\n"
            "#define HALF 11\n#define BIG HALF + HALF\n#endif",
        },
        kernel("11 + 11"),
    ),
    "guard": (
        {"k.cl": "#if RANK < 2\n#error\n#endif\n" + kernel("RANK"), "base.h": "#define RANK 6"},
        kernel(6),
    ),
    "chain": (
        {
            "k.cl": "kernel void k(global wide* a, base b) { *a = b; }",
            "a.cl": "#if KIND == 2\ntypedef base wide;\n#endif",
            "b.cl": "#define KIND 2\ntypedef long base;",
        },
        "kernel void k(global long* a, long b) { *a = b; }",
    ),
    "macros_stay_home": (
        {
            "k.cl": kernel("twice(1)"),
            "base.cl": "#define out 0\nint twice(int n) { return 2 * n; }",
        },
        "int twice(int n) { return 2 * n; }" + kernel("twice(1)"),
    ),
    "same_name_twice": (
        {
            "k.cl": "constant int bias = 1;\n" + kernel("bias + shift()"),
            "base.cl": "constant int bias = 2;\nint shift(void) { return bias; }",
        },
        "constant int p = 1; constant int q = 2; int f(void) { return q; }" + kernel("p + f()"),
    ),
    "local_elsewhere": (
        {"k.cl": "void f(int gain) {}\n" + kernel("gain"), "base.cl": "constant int gain = 2;"},
        "constant int gain = 2;" + kernel("gain"),
    ),
    "fullest_neighbour": (
        {
            "k.cl": kernel("ROWS * COLS"),
            "j.cl": "#define ROWS 2",
            "a.cl": "#define ROWS 3\n#define COLS 5",
        },
        kernel("3 * 5"),
    ),
    "broken_neighbour": (
        {"k.cl": kernel("DEPTH"), "base.cl": "constant int DEPTH = nothing();"},
        kernel(16),
    ),
    "explosive_neighbour": (
        {
            "k.cl": kernel("DEPTH"),
            "base.cl": f"#define M0 {'x' * 1000}\nconstant int DEPTH = 2;\n"
            + "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40))
            + "M40",
        },
        kernel(16),
    ),
    "unfit_neighbour": (
        {"k.cl": kernel("9 / PARTS"), "base.cl": "#define PARTS 0"},
        kernel("9 / 16"),
    ),
}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """By project. Each is a source of its own, in one build."""
    root = tmp_path_factory.mktemp("projects")
    sources = [write_tree(root / name, files) for name, (files, _) in PROJECTS.items()]
    settings = Settings(work_dir=root / "work", workers=1, corpus={"keep_duplicates": True})
    return {program.source: program.text for program in build_corpus(sources, settings).programs()}


@pytest.mark.parametrize("name", PROJECTS)
def test_a_neighbour_is_believed_where_it_fits(programs, name):
    together = Unit("a.cl", PROJECTS[name][1])
    (expected,) = get_language("opencl").extract(together, CorpusSettings(repair=False)).programs
    assert programs[name] == expected.text


def test_a_recorded_error_is_the_file_s_own(tmp_path, build):
    files = {
        "base.cl": "\n\n\nint blend(int n) { return absent(n); }\nint mixup(int n) { return n; }",
        "broken.cl": "\n" + kernel("blend(1)"),
        "conflict.cl": "int mixup(int a, int b);\n" + kernel("mixup(1, 2)"),
        "misfit.cl": "\n\n" + kernel("mixup(1, 2)"),
        "fine.cl": kernel("mixup(1)") + kernel("nowhere()", "other"),
        "notes.md": kernel(1),
        "host.c": "int main(void) { return 0; }",
    }
    corpus = build(write_tree(tmp_path / "source", files))
    said = {
        r.file: (r.outcome, *(e.detail or e.cause for e in r.rejections)) for r in corpus.files()
    }
    assert said == {
        "base.cl": ("skipped", "defines no kernel"),
        "broken.cl": ("rejected", "broken.cl:2: use of undeclared identifier 'blend'"),
        "conflict.cl": ("rejected", "conflict.cl:2: kernel fill: mixup has no body"),
        "misfit.cl": ("rejected", "misfit.cl:3: use of undeclared identifier 'mixup'"),
        "fine.cl": ("rejected", "fine.cl:2: use of undeclared identifier 'nowhere'"),
        "notes.md": ("skipped", "a document"),
        "host.c": ("skipped", "host code with no kernel in its strings"),
    }
    assert list(text_by_file(corpus)) == ["fine.cl"]
    assert sum(group.count for group in corpus.summary.rejections) == 4


def test_c_takes_prototypes_and_keeps_its_own_headers(tmp_path):
    start = '#include "config.h"\n#include "lib.h"\n'
    files = {
        "lib.h": "#pragma once\n#include <stdlib.h>\n#define OUT(t) t\nOUT(size_t) area(size_t);",
        "area.c": start + "OUT(size_t) area(size_t n) { return n * n; }\n"
        "long edge(long n) { return n + absent(); }\nlong rim(long n) { return edge(n); }",
        "cube.c": start + "OUT(size_t) cube(size_t n) { return n * area(n) + edge(n) + LID; }"
        "\nvoid call(hook f) { f(1); }",
        "lid.h": "#define LID 12\ntypedef void (*hook)(short);",
        "win32/config.h": "#define size_t short",
    }
    settings = Settings(work_dir=tmp_path / "work", workers=1, language="c")
    corpus = build_corpus(write_tree(tmp_path / "source", files), settings)
    found = {(program.file, program.name): program.text for program in corpus.programs()}
    assert list(found) == [
        ("area.c", "area"),
        ("area.c", "rim"),
        ("cube.c", "cube"),
        ("cube.c", "call"),
    ]
    assert "(short)" in found["cube.c", "call"]
    assert found["cube.c", "cube"].endswith(
        "size_t A(size_t);\nlong B(long);\n\nsize_t C(size_t a) {\n"
        "  return a * A(a) + B(a) + 12;\n}\n"
    )
