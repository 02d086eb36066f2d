"""A corpus whose records are written out here, as the first release's builds left them."""

from progsmith.corpus import FileRecord
from progsmith.corpus.writer import Mined, write_corpus
from progsmith.languages import get_language
from progsmith.languages.protocol import Program, Rejection, Repair

ERROR_LINE = 1500
ACCEPTED = ["copy.cl", "good.cl", "partly.cl"]
REJECTED = ["bodiless.cl", "clash.cl", "lender.cl", "long.cl", "silent.cl"]
SKIPPED = ["notes.txt"]
UNDECLARED = "use of undeclared identifier '_'"


def write_recorded_corpus(work):
    programs = [
        Program(f"add{n}", f"kernel void A(global int* a) {{\n  a[{n}] += {n * n};\n}}\n")
        for n in range(40)
    ]
    padding = "// A line of commentary, to push the fault far down.\n" * (ERROR_LINE - 1)
    files = [
        _file("notes.txt", "skipped", None),
        _file("good.cl", "accepted", "kernel void add();\n", programs=programs[1:]),
        _file("copy.cl", "accepted", "kernel void again();\n", programs=programs[1:2]),
        _file(
            "partly.cl",
            "rejected",
            "kernel void fine();\nint x = lost + gone;\n",
            [_undeclared("partly.cl:2", "lost"), _undeclared("partly.cl:2", "gone")],
            programs=programs[:1],
        ),
        _file(
            "bodiless.cl",
            "accepted",
            "void f();\nkernel void k() { f(); }\n",
            [
                Rejection(
                    "a call to an undefined function", "bodiless.cl:2: kernel k: f has no body"
                )
            ],
        ),
        _file("silent.cl", "accepted", "int kernel_count;\n"),
        _file(
            "long.cl",
            "rejected",
            f"{padding}int y = faraway;\n{padding}",
            [_undeclared(f"long.cl:{ERROR_LINE}", "faraway")],
        ),
        _file(
            "lender.cl",
            "rejected",
            "constant int limit = 1;\nint f() { return absent; }\n",
            [_undeclared("lender.cl:2", "absent")],
        ),
        _file(
            "clash.cl",
            "rejected",
            "constant int limit = 2;\nkernel void k() { f(); }\n",
            [
                _undeclared("lender.cl:2", "absent"),
                Rejection("redefinition of '_'", "clash.cl:1: redefinition of 'limit'"),
            ],
            [Repair("borrowed from another file", "lender.cl")],
        ),
    ]
    (work / "corpora").mkdir(parents=True, exist_ok=True)
    return write_corpus(files, get_language("opencl"), work / "corpora", keep_duplicates=False)


def _file(name, outcome, text, rejections=(), repairs=(), programs=()):
    record = FileRecord("old", name, outcome, tuple(rejections), repairs=tuple(repairs))
    return Mined(record, text, tuple(programs))


def _undeclared(place, name):
    return Rejection(UNDECLARED, f"{place}: use of undeclared identifier '{name}'")
