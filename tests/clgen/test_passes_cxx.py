import pytest

from progsmith.clgen.passes import cxx
from progsmith.languages.protocol import Unit


def test_b15_code_above_an_include_stays_and_so_do_the_systems_headers():
    text = (
        '#define N 3\nint above() { return N; } // three\n#include <cstdlib>\n#include "own.h"\n'
        "#pragma once\nint main() { return std::abs(above()) + length(); }\n"
    )
    header = (
        '#include <string.h>\ninline int length() { return strlen(""); }\nint unused();\n'
        "namespace n {\nstruct S { S(); };\ninline S::S() {}\n}\n"
    )
    unit = Unit("source/main.cc", text, {"source/own.h": header})
    lines = cxx.check(cxx.preprocess(text, unit=unit)).split("\n")
    assert [line for line in lines if line] == [
        "int above() { return 3; }",
        "#include <cstdlib>",
        "#include <string.h>",
        'inline int length() { return strlen(""); }',
        "namespace n {",
        "}",
        "int main() { return std::abs(above()) + length(); }",
    ]


@pytest.mark.parametrize("step", [cxx.preprocess, cxx.check])
def test_a_file_outside_the_unit_cannot_be_included(tmp_path, step):
    (tmp_path / "outside.h").write_text("typedef int number;\n")
    for name in (f"{tmp_path}/outside.h", "../" * 20 + f"{tmp_path}/outside.h"):
        with pytest.raises(ValueError, match="file not found"):
            step(f'#include "{name}"\n')


def test_compile_does_not_link_and_takes_older_cpp():
    text = "int elsewhere() throw(int);\nint f() { register int a = elsewhere(); return a; }"
    assert cxx.check(text) == text
    with pytest.raises(ValueError, match="undeclared identifier 'g'"):
        cxx.check("int f() { return g(); }")


@pytest.mark.parametrize(
    ("text", "renamed"),
    [
        (
            "#include <stdio.h>\nint main(int argc, char** argv) { return puts(argv[argc]); }",
            "#include <stdio.h>\nint A(int a, char** b) { return puts(b[a]); }",
        ),
        (
            "int f(int x) { return x; } int f(char y, char x) { return f(x + y); }",
            "int A(int a) { return a; } int A(char b, char a) { return A(a + b); }",
        ),
        (
            'extern "C" {\n#include <string.h>\nint f(int x, int y); }' + " extern int n;" * 99,
            'extern "C" {\n#include <string.h>\nint A(int a, int b); }' + " extern int Ga;" * 99,
        ),
        (
            "int n; int f() { extern int n; return [&](int k) { return n + k; }(1); }",
            "int Ga; int A() { extern int Ga; return [&](int a) { return Ga + a; }(1); }",
        ),
    ],
)
def test_names_follow_clgens_scheme(text, renamed):
    assert cxx.normalise_identifiers(text) == renamed


@pytest.mark.parametrize(
    ("text", "renamed"),
    [
        (
            "int f(); int (*p)() = &f; int g() { return p == f; }",
            "int A(); int (*Ga)() = &A; int B() { return Ga == A; }",
        ),
        (
            "namespace n { int f(int x); } using n::f;\n"
            "struct S { static int k; int a; S(int v) : a(v) {} int f(int v) { return a + v; } };\n"
            "int g(S s, S* p) { return s.f(n::f(1)) + p->f(f(S::k)); }",
            "namespace n { int A(int a); } using n::A;\n"
            "struct S { static int k; int a; S(int a) : a(a) {} int f(int b) { return a + b; } };\n"
            "int B(S a, S* b) { return a.f(n::A(1)) + b->f(A(S::k)); }",
        ),
        (
            "int f(int); template <class T> T g(T x) { return f(x); } int y = g<int>(1);",
            "int A(int); template <class T> T B(T a) { return A(a); } int Ga = B<int>(1);",
        ),
        (
            "struct R {}; int* begin(R&); int* end(R&); bool operator!(R r);\n"
            "void f(R r) { for (int i : r) {} }",
            "struct R {}; int* begin(R&); int* end(R&); bool operator!(R a);\n"
            "void A(R a) { for (int b : a) {} }",
        ),
        (
            "#include <stdio.h>\nint puts(const char* s) { return 0; }",
            "#include <stdio.h>\nint puts(const char* a) { return 0; }",
        ),
    ],
)
def test_b17_renaming_follows_every_mention_and_spares_members(text, renamed):
    assert cxx.check(cxx.normalise_identifiers(text)) == renamed


def test_the_format_is_clgens():
    assert cxx.lay_out("int f(int &a){return a;}\n") == "int f(int& a) {\n  return a;\n}\n"
