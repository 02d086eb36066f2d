"""The clean-up takes away what is idle, and leaves all else as it was written."""

import re

import pytest

from progsmith.languages import get_language
from progsmith.syntax.lexer import lex
from progsmith.tidying import examine

OPENCL, C = get_language("opencl"), get_language("c")

# What lies between « and » must go. Names of three letters belong to no series, so they stay.
BODIES = """
«int one = in_[0]; int two = one * 2;»
«int sum = 0; for (int idx = 0; idx < num; idx++) sum += sum * in_[idx];»
int one = 0; «one = in_[1];» one = in_[2]; out[0] = one;
int one «= in_[0]; one» = in_[1]; out[0] = one;
int one «= in_[0]»; if (num) one = 1; else one = 2; out[0] = one;
int one = in_[0]; if (num) one = 1; out[0] = one;
int one = 1; num && (one = 2); out[0] = one;
int «*one,» two = 2«, six[2] = {1, 2}»; out[0] = two;
global int «*one = in_,» *two = out; *two = 1;
«float arr[4]; for (int idx = 0; idx < 4; idx++) arr[idx] = in_[idx];»
int arr[2]; arr[0] = 1; «arr[1] = 2;» out[0] = arr[0];
int arr[2]; arr[0] = 1; arr[1] = 2; out[0] = arr[num];
int arr[2]; int* ptr = arr; arr[1] = 2; out[0] = ptr[1];
«int one = 1; int* ptr = &one;»
int4 vec; vec.x = 1; «vec.y = 2;» vec.s2 = 3; out[0] = vec.s0 + vec.z;
int4 vec = 0; vec.lo = 1; vstore4(vec, 0, out);
const int len = 4; int arr[len]; arr[num] = 1; out[0] = arr[gid];
«out[0] = 1;» out[1] = 2; out[0] = 3;
out[0] = 1; out[1] = in_[0]; out[0] = 3;
out[gid] = 1; gid++; out[gid] = 3;
out[out[0]] = 1; out[out[0]] = 3;
out[0] = 1; out[0] += 3;
out[0] = 1; if (num) return; out[0] = 3;
«out[0] = out[0]; num = num; in_[0] + 1; sqrt(1.0f); ;»
atomic_inc(out); volatile int one = 1; one = 2;
if (num) { return; «out[0] = 1;» }
«if (num) { int one = 1; } else { }» if (num) out[0] = 1; «else gid + 1;»
for (int idx = 0«, two = 0»; idx < num; idx++«, two++») { out[idx] = 1; «if (gid) continue;» }
for (int idx = 0; idx < num; idx++) { if (gid) continue; if (in_[idx]) break; out[idx] = 1; }
«while (num) { if (in_[0]) break; }»
int one = 0, two = 0; do { out[two] = 1; two = one; one = in_[0]; } while (in_[1]);
switch (num) { case 0: «gid + 1;» out[0] = 1; case 1: gid = 2; break; «gid = 3;» }
«switch (num) { case 0: gid + 1; break; default: break; }»
int one = 0; top: out[one] = 1; one = 2; if (in_[0]) goto top;
«local int buf[8]; buf[gid] = 1; barrier(CLK_LOCAL_MEM_FENCE);»
local int buf[8]; «barrier(1);» buf[gid] = 1; «barrier(1);» barrier(1); gid += buf[0];
    «barrier(1);»
local int buf[8]; gid += buf[num]; barrier(CLK_LOCAL_MEM_FENCE); buf[gid] = 1;
local int buf[8]; while (in_[0]) { barrier(1); buf[gid] = 1; barrier(1); num += buf[0]; }
out[0] = 1; barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
int one = ({ gid = 1; 2; });
"""
OPENCL_PROGRAMS = """
kernel void Ker(«int one,» global int* out«, local int* buf») { «buf[0] = one;» *out = 1; }
kernel void Ker(global int* out, local int* buf) { local int* ptr = buf; buf[0] = 1; *out = *ptr; }
«typedef int Num; constant Num Arr[] = {1}; int Fun() { return Arr[0]; }» <<«Fun();»>>
constant sampler_t Smp = 0; enum { Len = 2 }; kernel void Ker(image2d_t img, global float4* out)
    {float4 arr[Len] = {read_imagef(img, Smp, (int2)0), 0}; *out = arr[get_global_id(0)]; }
int Fun(int one«, int two») { return one; } <<«int six = 6;» num = Fun(1«, six»);>>
int Fun(int one, int two) { return one; } <<num = Fun(1, gid++);>>
void Fun(int arr[2]) { arr[0] = 1; } <<int arr[2]; Fun(arr); num = arr[0];>>
void Fun() { barrier(CLK_GLOBAL_MEM_FENCE); } <<out[0] = 1; Fun();>>
"""
C_PROGRAMS = """
int Fun(int one«, char* str») { «strlen(str); cos(1.0);» rand(); puts(""); return one; }
int Use(int one); «int Not(int one);» int Fun(int one) { int two = Use(one); return 1; }
int Cnt; int Tick(void) { static int num; num++; return num; } void Fun(void) { Tick(); Cnt = 1; }
int Fun(int one, int two) { return one ? Fun(one - 1, two) : 0; }
void Fun(int len, int arr[len], int out[]) { out[0] = arr[0]; out++; *out = 1; }
int Fun(int* ptr) { int one = 1; int* two = &one; *ptr = 1; *ptr = one; one = 2; return *two; }
struct Rec { int one, two; }; int Fun(int num) { struct Rec rec; rec.one = num; «rec.two = 2;»
    return rec.one; }
union Rec { int one, two; }; int Fun(int num) { union Rec rec; rec.two = num; return rec.one; }
int Fun(double one) { errno = 0; sqrt(one); return errno; }
void Fun(void) { for (;;) { } }
void barrier(int one); int Fun(int one) { int two; barrier(1); (two = 1, one++)«, one + 1»;
    return one; }
"""


def cases(table):
    return re.split(r"\n(?=\S)", table.strip())


def in_kernel(text):
    """Make a kernel of what lies between << and >>."""
    head = "kernel void Ker(global int* out, global int* in_, int num) {"
    text = text.replace("<<", head + "int gid = get_global_id(0);")
    return text.replace(">>", "out[gid] += in_[num]; }")


def cleaned(language, texts, prompt=""):
    return [" ".join(each.lexemes) for each in examine(language, texts, len(lex(prompt)))]


def spaced(text):
    return " ".join(lex(text))


@pytest.mark.parametrize(
    ("language", "programs"),
    [
        (OPENCL, [f"<<{body}>>" for body in cases(BODIES)] + cases(OPENCL_PROGRAMS)),
        (C, cases(C_PROGRAMS)),
    ],
    ids=["opencl", "c"],
)
def test_just_what_is_idle_goes(language, programs):
    marked = list(map(in_kernel, programs))
    drafts = [case.replace("«", " ").replace("»", " ") for case in marked]
    kept = [spaced(" ".join(case.replace("»", "«").split("«")[::2])) for case in marked]
    assert [p for p in language.check(drafts) if p and not p.compiles] == []
    results = cleaned(language, drafts)
    for result, expected in zip(results, kept, strict=True):
        assert result == expected
    assert cleaned(language, results) == results


def test_a_statement_that_cannot_be_left_out_becomes_empty():
    draft = "int F(int a, int b) { int c; if (a) if (b) a = 1; else c = 1; else a = 2; return a; }"
    assert "else ; else" in cleaned(C, [draft])[0]
    draft = "int F(int a) { int c; switch (a) { case 1: a = 2; case 2: c = 1; } return a; }"
    assert "case 2 : ; }" in cleaned(C, [draft])[0]
    assert cleaned(C, ["int A(int a) { return 1; }"]) == [spaced("int A(void) { return 1; }")]


def test_names_are_given_again_without_gaps():
    draft = """typedef struct { int ma; } Ta; typedef struct { int2 mb; } Tb;
        constant int Ga = 1; constant int Gb = 2; int A(int a) { return a; }
        int B(int a, int b) { return b + Gb; }
        kernel void C(int a, global Tb* b) { int c = 1, x = B(c, 2); b->mb.x = x; }"""
    expected = """typedef struct { int2 ma; } Ta; constant int Ga = 2;
        int A(int a) { return a + Ga; }
        kernel void B(global Ta* a) { int b = A(2); a->ma.x = b; }"""
    assert cleaned(OPENCL, [draft]) == [spaced(expected)]


def test_what_the_prompt_wrote_stays():
    prompt = "int B(int b) { return 1; } kernel void mine(global int* c, int a) { int e = 1; e = 2;"
    [result] = cleaned(OPENCL, [prompt + " int f = 1, g = 2; c[g] = 1; }"], prompt)
    assert result == spaced(prompt + " int d = 2; c[d] = 1; }")
    [result] = cleaned(C, ["int A(int a, int b, int c) { return a; }"], "int A(int a,")
    assert result == spaced("int A(int a, int b) { return a; }")


def test_a_program_is_cleaned_alike_whatever_its_neighbours():
    good, odd = "int A(int a, int b) { return a < a; }", "int f(int x) { /* alone */ return 1; }"
    together = examine(C, ["int A(void) { return z; }", good, "int A(", odd, good])
    assert [each is None for each in together] == [True, False, True, False, False]
    assert together[1] == together[4] == examine(C, [good])[0]
    assert examine(get_language("text"), [good]) == [None]
