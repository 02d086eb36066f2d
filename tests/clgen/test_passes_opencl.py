import re

import pytest

from progsmith.clgen.passes import opencl
from progsmith.languages.protocol import Unit

RAW = """/* Scales a vector. */
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma pack(4)
#define TWICE(x) (2 * (x))
#if __OPENCL_VERSION__ >= CL_VERSION_1_2 && defined(__FAST_RELAXED_MATH__) && __ENDIAN_LITTLE__
__kernel
void scale(__global float *data,
           const int count)
{
    int i = get_global_id(0);  // which one


    if (i < count) data[i] = TWICE(data[i]);
}
#else
nonsense
#endif
"""


def test_preprocessing_leaves_no_macro_comment_or_directive():
    text = opencl.preprocess(RAW)
    assert "data[i] = (2 * (data[i]));" in text
    assert not re.search(r"[#/]|nonsense", text)


def test_a_missing_include_rejects_but_an_undefined_name_does_not():
    assert opencl.preprocess("int a = WIDTH; // x").strip() == "int a = WIDTH;"
    with pytest.raises(ValueError, match=r"'gone\.h' file not found"):
        opencl.preprocess('#include "gone.h"\n')


def test_the_shim_defines_what_is_missing_and_the_files_own_define_wins():
    text = "#define N 7\nkernel void f(global FLOAT_T* a) { local int b[WG_SIZE]; a[0] = N; }"
    with pytest.raises(ValueError, match="FLOAT_T"):
        opencl.check(text)
    mended = opencl.check(opencl.preprocess_with_repair(text))
    assert "a[0] = 7;" in mended
    assert "WG_SIZE" not in mended


def test_b15_code_above_an_include_stays_with_what_it_needs():
    header = (
        "typedef struct { float x; } point;\nenum { ONE = 1 };\nint unused(void) { return 0; }\n"
        "float first(point p) { return p.x * ONE; }\n"
    )
    text = (
        'int above(void) { return 1; }\n#include "shapes.h"\n'
        "kernel void f(global float* a) { point p = {1}; a[above()] = first(p); }\n"
    )
    unit = Unit("source/sub/f.cl", text, {"source/sub/shapes.h": header}, ("source",))
    assert opencl.check(text, unit=unit) == text
    assert "a[A()] = first(b);" in opencl.normalise_identifiers(text, unit=unit)
    alone = opencl.check(opencl.preprocess(text, unit=unit))
    assert "int above(void)" in alone
    assert "unused" not in alone


@pytest.mark.parametrize("step", [opencl.preprocess, opencl.preprocess_with_repair, opencl.check])
def test_a_file_outside_the_unit_cannot_be_included(tmp_path, step):
    (tmp_path / "outside.h").write_text("typedef int number;\n")
    with pytest.raises(ValueError, match="file not found"):
        step(f'#include "{tmp_path}/outside.h"\n')


@pytest.mark.parametrize(
    "text",
    [
        "",
        "int f(void) { int unused; }",
        "kernel void f(global double* a, size_t n) { register int i = a; a[n] = __clc_fabs(*a); }",
    ],
)
def test_compile_lets_warnings_and_text_without_kernels_pass(text):
    assert opencl.check(text) == text


@pytest.mark.parametrize("text", ["void f(void) { g(); }", "kernel void f() {"])
def test_compile_rejects_errors_and_undeclared_functions(text):
    with pytest.raises(ValueError, match="does not compile"):
        opencl.check(text)


@pytest.mark.parametrize(
    ("text", "renamed"),
    [
        (
            "constant int N = 4;\nint twice(int v) { return 2 * v; }\n"
            "kernel void run(global int* out) {\n  int i = get_global_id(0);\n"
            "  out[i] = twice(N); }",
            "constant int Ga = 4;\nint A(int a) { return 2 * a; }\n"
            "kernel void B(global int* a) {\n  int b = get_global_id(0);\n  a[b] = A(Ga); }",
        ),
        ("int f(int x); int f(int y) { return y; }", "int A(int a); int A(int b) { return b; }"),
        (
            "void f(int) { { int i; } { int j, i; } }",
            "void A(int) { { int a; } { int b, a; } }",
        ),
        (
            "typedef struct s { int a; } t; enum e { K };\n"
            "int f(t v, int2 x) { b: return v.a + x.x + K; /* é v */ goto b; int n = x.y; }",
            "typedef struct s { int a; } t; enum e { K };\n"
            "int A(t a, int2 b) { b: return a.a + b.x + K; /* é v */ goto b; int c = b.y; }",
        ),
        ("int f(int x) { return x + unknown + ; }", "int A(int a) { return a + unknown + ; }"),
        (
            "float f(int x) { return as_float(x); }",
            "float A(int a) { return as_float(a); }",
        ),
    ],
)
def test_names_follow_clgens_scheme(text, renamed):
    assert opencl.normalise_identifiers(text) == renamed


@pytest.mark.parametrize("text", ["", "typedef int number;"])
def test_text_with_nothing_to_rename_is_rejected(text):
    with pytest.raises(ValueError, match="nothing to rename"):
        opencl.normalise_identifiers(text)


def test_b17_names_go_on_after_zz_and_are_never_keywords():
    text = f"void f(void) {{ int {', '.join(f'v{n}' for n in range(4500))}; }}"
    names = re.findall(r"(\w+)[,;]", opencl.check(opencl.normalise_identifiers(text)))
    assert len(set(names)) == 4500
    assert names[24:28] == ["y", "z", "aa", "ab"]
    assert names[names.index("zz") + 1] == "aaa"
    assert not {"do", "if", "for"} & set(names)


@pytest.mark.parametrize(
    ("text", "renamed"),
    [
        (
            "typedef int A; typedef int a; A f(int x) { a y = x; return y; }",
            "typedef int A; typedef int a; A B(int b) { a c = b; return c; }",
        ),
        (
            "#define a 1\n#define ADD(v) v + n\nint f(int n, int m, int k) { return ADD(m) + k; }",
            "#define a 1\n#define ADD(v) v + n\nint A(int n, int m, int b) { return ADD(m) + b; }",
        ),
        (
            "enum { b };\n#define GET b\nint f(int x, int y) { return x + y + GET; }",
            "enum { b };\n#define GET b\nint A(int a, int c) { return a + c + GET; }",
        ),
    ],
)
def test_b17_no_new_name_collides_with_one_that_stays(text, renamed):
    assert opencl.check(opencl.normalise_identifiers(text)) == renamed


def test_the_format_is_clgens():
    text = "int f(int *a){if(*a)return 1;for(;;)g();switch(*a){case 1:break;}}\nvoid g(){h();}\n"
    assert opencl.lay_out(text) == (
        "int f(int* a) {\n  if (*a)\n    return 1;\n  for (;;)\n    g();\n"
        "  switch (*a) {\n    case 1:\n      break;\n  }\n}\nvoid g() {\n  h();\n}\n"
    )
    line = f"int a = {' + '.join(['1'] * 200)};\n"
    assert opencl.lay_out(line) == line
