"""Each damaged file must give the very program that its written-out twin gives without repair."""

import random
import re
import shutil
import subprocess
from itertools import accumulate

import pytest

from progsmith.config import CorpusSettings
from progsmith.languages import get_language
from progsmith.languages.opencl.compiler import OPENCL
from progsmith.languages.protocol import Repair, Unit
from progsmith.languages.repair import compilation
from progsmith.languages.repair.steps import missing_definitions
from progsmith.syntax.lexer import lex


def extract(text, language="opencl", repair=True):
    return get_language(language).extract(Unit("source/a", text), CorpusSettings(repair=repair))


def kernel(body, parameters="global float* a"):
    return f"kernel void k({parameters}) {{\nint i = get_global_id(0);\n{body}\n}}\n"


def texts(extraction):
    # A macro that stands for nothing leaves an empty statement behind.
    return [" ".join(lex(p.text)).replace("; ;", ";") for p in extraction.programs]


IMAGE = "read_only image2d_t m, global float4* a"
SAMPLER = "CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST"

# The file, and the definitions that a person would put before it.
LACKING = {
    "size and real": (
        kernel("local float t[N]; t[i % N] = a[i] * GAIN; a[i >> BITS] = t[0];"),
        "#define N 16\n#define GAIN 0.75f\n#define BITS 4",
    ),
    "size that holds an index": (kernel("float t[N]; t[40] = 1; a[i] = t[40];"), "#define N 64"),
    "no division by zero": (kernel("a[i / (N / 32)] = 1;"), "#define N 64"),
    "no empty array": (kernel("local float t[N / 32]; a[i] = t[i];"), "#define N 64"),
    "operation": (
        kernel("a[i] = OP(a[i], convertToT(i));"),
        "#define OP(a, b) a + b\n#define convertToT",
    ),
    "image": (
        kernel("a[i] = READ_IMAGE(m, POS(i, i, i, 0));", "Picture m, global float4* a"),
        "#define Picture image3d_t\n#define READ_IMAGE read_imagef\n#define POS (int4)",
    ),
    "struct in a struct": (
        kernel("In in = (s[i]).in; a[i] = in.mass;", "global float* a, global Out* s"),
        "typedef struct { float mass; } In; typedef struct { In in; } Out;",
    ),
    "loop over a small array": (
        kernel("float t[3] = {1, 2, 3}; for (int j = 0; j < N; j++) a[i] += t[j];"),
        "#define N 3",
    ),
    "cases": (
        kernel("switch (i) { case ADD: a[0] += 1; break; case SUB: a[0] -= 1; }"),
        "#define ADD 0\n#define SUB 1",
    ),
    "scalars": (
        kernel("Index j = at[i]; a[j] = (Real)2 * a[i];", "global Real* a, global const Index* at"),
        "#define Real float\n#define Index int",
    ),
    "spelled type": (kernel("u64 n = i; a[i] = n;"), "#define u64 ulong"),
    "vector": (kernel("a[i].xyz = a[i + 1].zyx;", "global V* a"), "#define V float4"),
    "type named by the compiler": (
        kernel("P p = convert_int2(a[i]); a[i] = convert_float2(p);", "global float2* a"),
        "#define P int2",
    ),
    "struct": (
        kernel(
            "global Body* b = s + i; a[b->id] = s[i].at.x + b->past[2] + b->box.low;",
            "global float* a, global Body* s",
        ),
        "typedef struct { int id; float2 at; float past[3]; struct { float low; } box; } Body;",
    ),
    "tag": (
        kernel("a[i] = s->w;", "global float* a, global struct S* s"),
        "struct S { float w; };",
    ),
    "qualifiers": (
        "INLINE float f(float x) { return x; }\n"
        "MY_KERNEL void GROUP(64) k(GLOBAL_MEM float* RESTRICT a) { a[get_global_id(0)] = f(1); }",
        "#define INLINE\n#define MY_KERNEL kernel\n#define GROUP(n)\n"
        "#define GLOBAL_MEM global\n#define RESTRICT restrict",
    ),
    "wrapper": (f"TEXT(\n{kernel('a[i] = 1, a[0] = 2;')})", "#define TEXT(...) __VA_ARGS__"),
    "annotation": (kernel("needs(i < 9); a[i] = 1;"), "#define needs(x)"),
    "built-ins spelled otherwise": (
        kernel("a[i] = MAX(sqrtf(a[i]), make_float2(1, 2).y);"),
        "#define MAX max\n#define sqrtf sqrt\n#define make_float2 (float2)",
    ),
    "pasted": (
        "#define J_(a, b) a##b\n#define J(a, b) J_(a, b)\n"
        + kernel("J(vstore, W)(J(vload, W)(i, a), 0, a);"),
        "#define W 4",
    ),
    "sampler": (
        kernel("a[i] = read_imagef(m, smp, (int2)(i, 0));", IMAGE),
        f"constant sampler_t smp = {SAMPLER};",
    ),
    "guards": (
        "#if !defined(T) || !defined(N)\n#error define them\n#endif\n"
        "#if DIMS != 2 && DIMS != 3\n#error two or three\n#endif\n"
        + kernel("a[i * N] = DIMS;", "global T* a"),
        "#define T float\n#define N 16\n#define DIMS 2",
    ),
    "definition behind a switch": (
        "#if defined(SINGLE)\ntypedef half R;\n#elif defined(DOUBLE)\ntypedef double R;\n#endif\n"
        + kernel("a[i] = 1;", "global R* a"),
        "#define SINGLE",
    ),
    "kernel behind a switch": (f"#ifdef WANT\n{kernel('a[i] = 1;')}#endif", "#define WANT"),
    "choice of operation": (
        kernel("#ifdef ADD\na[i] += 1;\n#elif defined SUB\na[i] -= 1;\n#endif\na[N] = 0;"),
        "#define ADD\n#define N 0",
    ),
    "later version": (
        kernel("work_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_device); a[i] = 1;"),
        "#define work_group_barrier(f, s) barrier(f)",
    ),
}

# What is written, with [[the fault|its mend]] marked.
FAULTY = {
    "missing header": '[[#include "gone.h"|]]\n' + kernel("a[i] = 1;"),
    "computed header": '#define H "gone.h"\n[[#include H|]]\n' + kernel("a[i] = 1;"),
    "template": kernel("a[i [[%%|%]] [[%(n)d|16]]] = 1;", "global [[${type}|float]]* a"),
    "no template": kernel("int t[1][1] = {{i}}; int n = [[{{n}}|16]]; a[n] = t[0][0];"),
    "raw string": f'[[R"(|]]\n{kernel("a[i] = 1;")}[[)"|]]',
    "generic pointers": "void f([[|global]] float* p) { [[|global]] float* q = p; *q = 1; }\n"
    + kernel("f(a); *([[|global]] int*)a = 2;"),
    "program scope": "[[|constant]] const int n = 3;\n" + kernel("a[i] = n;"),
    "parameters": kernel(
        "a[i] = n + m;", "[[read_only|]] global float* a, [[size_t|ulong]] n, [[global|]] int m"
    ),
    "storage": kernel("[[static|]] const int n = 2; [[register|]] int m = n; a[i] = m;"),
    "inner local": kernel(
        "[[|local int t[4];]] if (i) { [[local int t[4];|]] t[i] = 1; *a = *t; }"
    ),
    "ambiguous": kernel("a[i] = max(a[i], [[i|(float)i]]) + sqrt([[i + 1|(float)(i + 1)]]);"),
    "doubles": kernel(
        "a[i] = clamp(a[i].x, [[0.0|0.0f]], 1.0f) * a[i] * [[M_PI|M_PI_F]];", "global float4* a"
    ),
    "casts": kernel("int2 n = [[int(1)|(int)(1)]]; a[i] = ([[(float2)n|convert_float2(n)]]).x;"),
    "late helper": "[[|float f(float x);]]"
    + kernel("a[i] = f(1);")
    + "float f(float x) { return x; }",
    "uninitialised": kernel("float sum[[| = 0]]; sum += a[i]; a[0] = sum;"),
    "pointer type": kernel("global float4* v = [[a + 4|(global float4*)(a + 4)]]; v[i] = 1;"),
    "table": kernel("a[i] = TAPS[i] * 2.0f;", "global float* a[[|, global const float* TAPS]]"),
    "counter": "[[int count = 0;|]] int take([[void|global int* count]]) {"
    "return atomic_inc([[&count|count]]); }"
    + kernel(
        "a[take([[|count]])] = [[count|(*count)]];", "global float* a[[|, global int* count]]"
    ),
    "shared tile": "[[local float t[8];|]] kernel void k(global float* a) {"
    "[[|local float t[8];]] t[1] = *a; *a = *t; }",
    "static": "int take([[void|global int* n]]) { [[static int n = 1;|]] return ++[[n|(*n)]]; }"
    + kernel("a[take([[|n]])] = 1;", "global float* a[[|, global int* n]]"),
    "table that is handed on": "float f(constant float* p) { return *p; }"
    + kernel("a[i] = f(W) + W[i];", "global float* a[[|, constant float* W]]"),
    "two address spaces": "void f([[|global]] float* p) { *p = 1; }"
    "[[|void g(private float* p) { *p = 1; }]]"
    + kernel("float x = 0; f(a); [[f|g]](&x); a[i] = x;"),
    "wide atomic": kernel(
        "[[atomic_fetch_add|atom_add]](n, 1);", "global [[atomic_ulong|volatile ulong]]* n"
    ),
    "atomic types": kernel(
        "[[atomic_store(n, atomic_load_explicit(n, memory_order_relaxed))"
        "|atomic_xchg(n, atomic_or(n, 0))]];",
        "global [[atomic_uint|volatile uint]]* n",
    ),
    "tag": "struct S { int n; };\n" + kernel("[[|struct]] S s = {i}; a[i] = s.n;"),
}


def side(marked, number):
    first, *rest = marked.split("[[")
    for part in rest:
        choice, _, after = part.partition("]]")
        first += choice.split("|")[number] + after
    return first


@pytest.mark.parametrize(("text", "definitions"), LACKING.values(), ids=LACKING)
def test_what_is_missing_is_inferred(text, definitions):
    repaired, by_hand = extract(text), extract(f"{definitions}\n{text}", repair=False)
    assert texts(repaired) == texts(by_hand) != []
    assert repaired.accepted
    assert repaired.repairs


@pytest.mark.parametrize("marked", FAULTY.values(), ids=FAULTY)
def test_faults_are_mended(marked):
    assert not extract(side(marked, 0), repair=False).programs
    repaired = extract(side(marked, 0))
    assert texts(repaired) == texts(extract(side(marked, 1), repair=False)) != []
    assert repaired.accepted
    assert repaired.repairs


@pytest.mark.parametrize(
    "body",
    [
        "a[i] = blur(a, i);",
        "swap(a[i], a[0]);",
        "STEP(a[i], a[0]);",
        "SCRATCH[i] = a[i];",
        "const float w[] = {WEIGHTS}; a[i] = w[i];",
        "total = a[i]; a[0] = total;",
        "BODY;",
        '#include "body.h"',
        "{ int n = 1; } a[i] = n;",
    ],
)
def test_functions_tables_and_variables_are_not_made_up(body):
    extraction = extract(kernel(body))
    assert not extraction.accepted
    assert not extraction.programs
    assert extraction.rejections[0].detail.startswith("source/a:3: use of undeclared identifier")


def test_good_kernels_outlive_bad_ones():
    extraction = extract("""
        float sin(float x) { return lost(x); }
        kernel void needs_own_sine(global float* a) { *a = sin(*a); }
        kernel void unclosed(global float* a) { if (*a) { *a = 1;
        kernel void good(global float* a) { a[N] = 2; }""")
    assert not extraction.accepted
    assert [program.name for program in extraction.programs] == ["good"]
    assert extraction.rejections[0].detail == "source/a:2: use of undeclared identifier 'lost'"
    assert extraction.repairs[-1].kind == "left out what does not compile"


def test_a_sound_file_and_host_code_are_compiled_once(monkeypatch):
    monkeypatch.setattr(compilation.TrialCompiler, "run", None)
    assert extract(kernel("a[i] = 1;")).repairs == ()
    assert not extract(
        '#include <CL/cl.h>\nvoid run(cl_kernel kernel) { puts("kernel void"); }'
    ).accepted


def test_the_search_stops_at_its_limit(monkeypatch):
    text = "".join(f'#include "{n}.h"\n' for n in range(4)) + kernel("a[i] = 1;")
    assert extract(text).accepted
    monkeypatch.setattr(compilation, "MAX_RUNS", 3)
    assert extract(text).rejections[0].cause == "'_' file not found"


def test_definitions_for_a_shim():
    def definitions(text):
        return missing_definitions(Unit("a.cl", text), CorpusSettings(), OPENCL)

    assert definitions(kernel("a[i * N] = 1;", "global T* a")) == "#define T float\n#define N 16\n"
    assert definitions(kernel("a[i] = 1;")) == definitions("#error no") == ""
    assert definitions(kernel("a[i] = work_group_reduce_add(TAPS[i]);")) == ""


def test_c_keeps_its_good_functions():
    extraction = extract(
        """#include "config.h"
        API size_type total(const Node *node, uint8_t n) { return node->next->size + LIMIT; }
        int lost(void) { return elsewhere(1); }
        int twice(int n) { return 2 * n; }""",
        language="c",
    )
    assert [program.name for program in extraction.programs] == ["total", "twice"]
    assert [rejection.detail.split(": ")[0] for rejection in extraction.rejections] == [
        "source/a:3"
    ]


def test_another_version_is_tried():
    extraction = extract("int twice(int n) { int restrict = 2; return n * restrict; }", "c")
    assert [program.name for program in extraction.programs] == ["twice"]
    assert extraction.repairs == (Repair("read as another version", "gnu89"),)


def test_damage_never_breaks_the_repairer():
    chance = random.Random(0)
    for text, _ in LACKING.values():
        words = text.split(" ")
        del words[chance.randrange(len(words))]
        extraction = extract(" ".join(words)[: chance.randrange(len(text) // 2, 2 * len(text))])
        assert extraction.programs or extraction.rejections


def test_a_macro_bomb_ends_the_search(monkeypatch):
    runs, expand = [], compilation.expand
    monkeypatch.setattr(compilation, "expand", lambda *given: runs.append(1) or expand(*given))
    doublings = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40))
    switched = f"#define M0 {'x' * 1000}\n{doublings}#ifdef BIG\n#define N M40\n#endif\n"
    assert not extract(switched + kernel("a[i] = N;")).programs
    assert len(runs) == 1


def test_a_rejection_names_the_file_s_own_fault():
    helper = '#include "lost.h"\nint f() { return get_global_id(0); }'
    hidden = "typedef uint u;\n" + kernel("u b = u; a[i] = b;", "global float* a, int u")
    assert [r.cause for r in extract("#include <lost.h>\nint f();").rejections] == [
        "the file defines no kernel"
    ]
    assert [r.cause for r in extract(helper).rejections] == ["the file defines no kernel"]
    assert ":4: " in extract(hidden).rejections[0].detail
    damaged = kernel("a[i] = N;\na[0] = (1;")
    assert extract(damaged).rejections[0].detail == "source/a:4: unmatched '('"


def test_damage_does_not_cost_the_next_kernel():
    damaged = "kernel void d(global int* a) {\nint i[2] = {(((1) * (N) + ((1) * (M};\na[0] = 1;\n"
    good = kernel("a[i] = 1;")
    assert texts(extract(damaged + good)) == texts(extract(good))


CHOICE = (
    "int f(int n) {\n#if defined _WIN32 || defined OS_WINDOWS\nreturn n + 1;\n"
    "#elif HAVE_POLL\nreturn n + 2;\n#else\nreturn n + 3;\n#endif\n}"
)


@pytest.mark.parametrize(
    "guard",
    [
        "#if !defined(_WIN32) && !defined(HAVE_POLL) && !defined(HAVE_SELECT)\n#error",
        "#if !(defined(OS_WINDOWS) || defined HAVE_POLL)\n#error",
        "#ifdef __APPLE__\n#elif defined(_WIN32) || HAVE_POLL\n#else\n#error",
    ],
)
def test_a_guard_is_met_by_one_portable_switch(guard):
    extraction = extract(f"{guard}\n#endif\n{CHOICE}", "c")
    assert texts(extraction) == ["int A ( int a ) { return a + 2 ; }"]
    assert extraction.repairs == (Repair("set a switch", "#define HAVE_POLL 1"),)


@pytest.mark.parametrize("test", ["ndef _WIN32", " !defined(WIN64) && !__ARM_NEON", "ndef MSDOS"])
def test_a_guard_for_another_platform_is_refused_in_its_words(test):
    (rejection,) = extract(f"#if{test}\n#error port me\n#endif\n{CHOICE}", "c").rejections
    assert rejection.detail == "source/a:2: port me"


@pytest.mark.parametrize(("name", "kept"), [("WIN_SIZE", 1), ("OS_WIN", 0), ("MAC_OS_X", 0)])
def test_a_word_that_only_looks_like_a_platform_is_defined(name, kept):
    text = f"#ifndef {name}\n#error define it\n#endif\n{CHOICE}"
    assert len(extract(text, "c").programs) == kept


def test_a_repair_changes_no_function_that_was_valid():
    valid = (
        "int f(int n) {\n#ifdef FAST\nn += fast();\n#elif defined SLOW\nn--;\n#endif\nreturn n; }\n"
        "#include <stddef.h>\nvoid g(int **to) { int *t[1][1] = {{NULL}}; *to = **t; }\n"
    )
    repaired = extract(valid + "int h(void) { return LIMIT; }", "c")
    assert texts(repaired)[:2] == texts(extract(valid, "c", repair=False))
    assert len(repaired.programs) == 3


def test_a_function_that_a_switch_breaks_is_kept_without_it():
    good = kernel("#ifdef EXTRA\nlost();\n#endif\na[i] = 1;")
    needy = "#ifdef EXTRA\n#define N 3\n#endif\nkernel void n(global int* a) { *a = N; }"
    assert sorted(program.name for program in extract(good + needy).programs) == ["k", "n"]


def test_old_style_c_is_pruned_by_the_function():
    extraction = extract(
        """long size(fd, end) int fd, end; { return lseek(fd, 0, end); }
        int bad(p, n) char *p; int n; { return lost(p, n); }
        int user(p) char *p; { return bad(p, 1); }""",
        "c",
    )
    assert [program.name for program in extraction.programs] == ["size", "user"]


def test_unsound_code_is_reported_in_the_source_s_words():
    (rejection,) = extract(kernel("float sum;\na[i] = sum;"), repair=False).rejections
    assert rejection.detail == "source/a:4: variable 'sum' is uninitialized when used here"


@pytest.mark.parametrize("language", ["opencl", "c"])
def test_long_chains_are_mended(language):
    branches = " else ".join(f"if (n == {n}) *a = {n};" for n in range(400))
    aliases = "typedef Lost t0;" + "".join(f"typedef t{n} t{n + 1};" for n in range(1100))
    head = (
        "kernel void k(global int* a, int n)" if language == "opencl" else "void f(int* a, int n)"
    )
    text = f"{aliases} {head} {{ {branches} *a += {' + '.join(['n'] * 500)} + N; }}"
    assert len(extract(text, language).programs) == 1


@pytest.mark.skipif(not shutil.which("oclgrind-kernel"), reason="needs Oclgrind")
def test_lowered_built_ins_compute_what_the_standard_says(tmp_path):
    given = [12, 40, 7, 96, 3, 0]
    expected = {
        "work_group_reduce_add(x)": [158] * 6,
        "work_group_scan_inclusive_max(x)": list(accumulate(given, max)),
        "sub_group_scan_exclusive_add(x)": list(accumulate([0, *given[:-1]])),
        "work_group_broadcast(x, 3)": [96] * 6,
        "2 * work_group_any(x > 50) + work_group_all(x)": [2] * 6,
        "ctz(x)": [2, 3, 0, 5, 0, 32],
        "amd_bitalign(5u, 64u, (uint)x) & 0xFFFFFF": [
            (5 << 32 | 64) >> x % 32 & 0xFFFFFF for x in given
        ],
        "(seen = 7, atomic_compare_exchange_strong(a + i, &seen, 1) ? -a[i] : seen)": [
            -1 if x == 7 else x for x in given
        ],
    }
    stores = "".join(f"b[{6 * n} + i] = {value};" for n, value in enumerate(expected))
    text = kernel(f"int x = a[i], seen; {stores}", "global atomic_int* a, global int* b")
    (program,) = extract(text).programs
    name = re.search(r"kernel void (\w+)", program.text)[1]
    (tmp_path / "k.cl").write_text(program.text)
    (tmp_path / "k.sim").write_text(
        f"k.cl\n{name}\n6 1 1\n6 1 1\n<size=24 int>\n{' '.join(map(str, given))}\n"
        f"<size={24 * len(expected)} int fill=0 dump>\n"
    )
    command = ["oclgrind-kernel", "--data-races", "k.sim"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not done.stderr
    results = [int(number) for number in re.findall(r"\] = (-?\d+)", done.stdout)]
    assert results == [number for row in expected.values() for number in row]
