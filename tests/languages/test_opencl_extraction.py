import subprocess
import sys

import pytest
from opencl_tools import OPENCL, extract, kernel, only_program, only_rejection

from progsmith.config import CorpusSettings
from progsmith.errors import SettingsError
from progsmith.languages import get_language
from progsmith.syntax.lexer import lex


def test_each_kernel_gets_only_what_it_needs_callees_first():
    extraction = extract("""
        float outer(float);
        __kernel void first(__global float *__restrict__ out) { out[0] = outer(1); }
        typedef struct point { float x; } point;
        __constant float unused = 1;
        float const __constant table[] = {1, 2};
        static inline float inner(point p) { return p.x * table[1]; }
        float outer(float x) { point p = {x}; return inner(p); }
        void __kernel __attribute__((vec_type_hint(int))) second(unsigned int const __global *in) {
          for (int i = 0; i < 2; i++) barrier(1);
          for (int i = 0; i < 2; i++) barrier(3);
        }""")
    first, second = extraction.programs
    assert (first.name, second.name) == ("first", "second")
    assert first.text == (
        "typedef struct Ta {\n  float ma;\n} Tb;\n\n"
        "constant const float Ga[] = {1, 2};\n\n"
        "float A(Tb a) {\n  return a.ma * Ga[1];\n}\n\n"
        "float B(float a) {\n  Tb b = {a};\n  return A(b);\n}\n\n"
        "kernel void C(global float* restrict a) {\n  a[0] = B(1);\n}\n"
    )
    assert second.text == (
        "kernel void A(global const uint* a) {\n"
        "  for (int b = 0; b < 2; b++)\n    barrier(CLK_LOCAL_MEM_FENCE);\n"
        "  for (int c = 0; c < 2; c++)\n    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);\n"
        "}\n"
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("typedef float real; real x = 1; a[0] = x;", "float b = 1; a[0] = b;"),
        ("a[0] = __builtin_astype((1.0f), int);", "a[0] = as_int(1.0f);"),
        ("a[0] = (long unsigned int)1 + (signed)2;", "a[0] = (ulong)1 + (int)2;"),
        ("const sampler_t s = 0 | 2 | 0;", "const sampler_t b = 0 | 2 | 0;"),
        ("barrier(4);", "barrier(4);"),
        ("int __global_x = 1; a[0] = __global_x;", "int b = 1; a[0] = b;"),
        ("\n#pragma unroll\nwhile (*a) --*a;", "while (*a) --*a;"),
    ],
)
def test_spellings(source, expected):
    assert lex(only_program(kernel(source))) == lex(kernel(expected))


def test_names_skip_keywords():
    text = only_program(kernel("".join(f"int v{n} = 0;" for n in range(300))))
    assert "int dn = 0;\n  int dp = 0;" in text


def test_a_bad_kernel_is_rejected_alone():
    extraction = extract("""
        int elsewhere(int); int odd(int);
        int even(int n) { return n ? odd(n - 1) : 1; }
        int odd(int n) { return n ? even(n - 1) : 0; }
        kernel void unlinked(global int* a) { *a = elsewhere(1); }
        kernel void endless(global int* a) { *a = even(4); }
        kernel void careless(global int* a) { global int* b; *a = *b; }
        kernel void fine(global int* a) { *a = 1; }""")
    assert extraction.accepted
    assert [program.name for program in extraction.programs] == ["fine"]
    assert [rejection.cause for rejection in extraction.rejections] == [
        "a call to an undefined function",
        "recursion",
        "unsound: variable '_' is uninitialized when used here",
    ]
    assert extraction.rejections[0].detail.startswith("src/main.cl:5: kernel unlinked")


def test_an_error_is_placed_in_the_original_file():
    headers = {"src/a.h": "#define X \\\n 1\n\nint f(void) { return nothing(); }"}
    rejection = only_rejection('#include "a.h"\n' + kernel("f();"), headers=headers)
    assert rejection.cause == "use of undeclared identifier '_'"
    assert rejection.detail == "src/a.h:4: use of undeclared identifier 'nothing'"
    late = only_rejection("#if 0\n" + "\n" * 20 + "#endif\n/* é\n */\n" + kernel("b = 1;"))
    assert late.detail.startswith("src/main.cl:25: ")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("#pragma pack(1)\n" + kernel(""), "#pragma pack changes what the code means"),
        ("int f(void) { return 1; }", "the file defines no kernel"),
        ("", "the file defines no kernel"),
        ("#error no\n" + kernel(""), "no"),
    ],
)
def test_causes(source, cause):
    assert only_rejection(source).cause == cause


def test_standard_macros_are_defined_but_not_expanded():
    text = only_program(
        "#ifndef M_PI_F\n#define M_PI_F 3\n#endif\n"
        "#if CHAR_MAX == 127 && __OPENCL_VERSION__ >= 120 && defined(cl_khr_fp64)\n"
        + kernel("*a = as_int(M_PI_F * FLT_MAX) + (a != NULL) + true + N;")
        + "\n#else\n#error wrong branch\n#endif\n",
        defines=("N=7",),
    )
    assert "*a = as_int(M_PI_F * FLT_MAX) + (a != NULL) + true + 7;" in text


def test_includes_are_found_in_the_unit():
    headers = {"src/Near.h": '#include "../up.h"', "up.h": "#define U 1", "lib/é.h": "#define F 2"}
    source = '#include "near.h"\n#define NAME <é.h>\n#include NAME\n' + kernel("*a = U + F;")
    assert "*a = 1 + 2;" in only_program(source, headers=headers, include_dirs=("lib",))
    assert OPENCL.included_names(source) == ["near.h", "é.h"]


@pytest.mark.parametrize(
    "directive",
    [
        '#include "{}"',
        '#include "../../../../../..{}"',
        '#define NAME "{}"\n#include NAME',
        '#embed "{}"',
        '#if __has_include("{0}")\n1\n#endif',
        '#define HASH #\nHASH include "{}"',
    ],
)
def test_no_file_outside_the_unit_can_be_read(directive, tmp_path):
    outside = tmp_path / "outside.h"
    outside.write_text("1")
    source = kernel(f"*a =\n{directive.format(outside)}\n;")
    assert not extract(source).accepted
    if "HASH" not in directive:
        inside = kernel(f"*a =\n{directive.format('/unit/inside.h')}\n;")
        assert extract(inside, headers={"inside.h": "1"}).accepted


@pytest.mark.parametrize("save", [lambda t: "\ufeff" + t, lambda t: t.replace("\n", "\r\n")])
def test_how_a_file_was_saved_does_not_matter(save):
    source = kernel("\n// note\n*a = 1;\n")
    assert only_program(save(source)) == only_program(source)


def test_finding_programs_by_content():
    assert OPENCL.may_hold_programs("KERNEL void f(GLOBAL int *a) {}")
    assert OPENCL.may_hold_programs('#include "macros.h"\nDEFINE_KERNEL(f) {}')
    assert not OPENCL.may_hold_programs("void f(int *a) {}")
    assert not OPENCL.may_hold_programs("# To avoid a copy, include the kernel (see below).")
    assert "libclang 2" in OPENCL.front_end_version(CorpusSettings())


def test_unknown_language():
    with pytest.raises(SettingsError, match=r"cobol.*opencl"):
        get_language("cobol")


def test_compilers_load_only_when_needed():
    script = f"""if True:
        import sys
        sys.modules.update(ziglang=None, numba=None)
        from progsmith.languages import get_language
        language, text = get_language("opencl"), {kernel("*a = 1;")!r}
        language.format(text), language.size(text), language.fingerprints(text)
        assert "clang" not in sys.modules
        assert language.check([text]) == [None]"""
    subprocess.run([sys.executable, "-c", script], check=True)
