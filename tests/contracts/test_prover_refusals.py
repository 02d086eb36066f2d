"""The prover refuses each undefined kernel, and proves a twin that differs only in the fault."""

import re
from typing import NamedTuple

import pytest
from contract_check import attempts

from progsmith.contracts.prover.effects import Program
from progsmith.contracts.prover.geometry import Geometry
from progsmith.contracts.prover.polynomials import Polynomial
from progsmith.contracts.prover.proof import Family, prove
from progsmith.contracts.prover.trace import Fault, Unproved
from progsmith.languages.opencl.checking import parse_together
from progsmith.languages.protocol import Problem
from progsmith.syntax.traversal import deep_recursion

GEOMETRY = Geometry((Polynomial.in_n([0, 2]),), (8,))
WAIT = "barrier(CLK_LOCAL_MEM_FENCE);"
TABLE = "int t[4] = {1, 2, 3, 4};"
IMAGES = ", read_only image2d_t image, write_only image1d_t line"


class Case(NamedTuple):
    """`$` in the text stands for `faulty` in one kernel, and for `sound` in its twin.

    `i` is the global id, `l` the local one, and `n` the number of work-items, in groups of 8.
    The integers of `in` and `out` start between 0 and 15.
    """

    body: str
    faulty: str = ""
    sound: str | None = None
    before: str = ""
    more: str = ""

    def text(self, choice):
        ids = "int i = get_global_id(0);"
        if re.search(r"\bl\b", self.body.replace("$", choice)):
            ids += " int l = get_local_id(0);"
        head = f"kernel void k(global int* out, global const int* in, int n{self.more})"
        return f"{self.before}\n{head} {{ {ids} {self.body} }}".replace("$", choice)


BOUNDS = {
    "index from memory": Case(f"{TABLE} out[i] = t[in[i] $];", "/ 3", "/ 4"),
    "row of an array": Case("int t[2][2] = {{1, 2}, {3, 4}}; out[i] = t[0][i % $];", "3", "2"),
    "last trip": Case(f"{TABLE} for (int j = 0; j $ 4; j++) out[i] = t[j];", "<=", "<"),
    "counter after its loop": Case(
        f"{TABLE} int j; for (j = 0; j < $; j++) out[i] = j; out[i] = t[j];", "4", "3"
    ),
    "first trip of do": Case(f"{TABLE} int j = $; do out[i] = t[j]; while (++j < 4);", "4", "0"),
    "start that fails the loop's test": Case(
        f"{TABLE} int x = in[i] $; for (int j = 0; j < 4 && x < 4; j++) x = j; out[i] = t[x];",
        "",
        "% 4",
    ),
    "start that leaves by break": Case(
        f"{TABLE} int x = in[i] $; for (int j = 0; j < 4; j++) {{ if (x > 3) break; x = j; }}"
        " out[i] = t[x];",
        "",
        "% 4",
    ),
    "array parameter that moves": Case(
        f"{TABLE} out[i] = sum(t);",
        "5",
        "4",
        "int sum(int a[]) { int s = 0; for (int j = 0; j < $; j++) { s += *a; a++; } return s; }",
    ),
    "pointer whose address is named": Case(
        f"{TABLE} out[i] = sum(t);",
        "5",
        "4",
        "int sum(int* a) { int s = 0; if (0) (void)&a;"
        " for (int j = 0; j < $; j++) { s += *a; a++; } return s; }",
    ),
    "value stored on an earlier trip": Case(
        f"{TABLE} int u[1] = {{0}}; for (int j = 0; j < 3; j++) {{ out[i] = t[u[0]]; u[0] = $; }}",
        "4",
        "3",
    ),
    "value stored by another work-item": Case(
        f"{TABLE} local int s[8]; s[l] = 0; if (l == 2) s[l] = $; {WAIT} out[i] = t[s[7 - l]];",
        "4",
        "3",
    ),
    "value stored by an atomic": Case(
        f"{TABLE} local int s[8]; s[l] = 0; {WAIT} $; {WAIT} out[i] = t[s[0]];",
        "atomic_inc(s)",
        "",
    ),
    "value stored by a built-in": Case(
        f"{TABLE} int e = 0; $; out[i] = t[e];", "frexp(in[i] * 9.f, &e)", ""
    ),
    "float in a list of integers": Case(
        f"{TABLE} int u[2] = {{0, $}}; out[i] = t[u[1]];", "in[i] * 1.5f", "3"
    ),
    "negative in a list of unsigned": Case(
        f"{TABLE} uchar u[2] = {{0, $}}; out[i] = t[u[1]];", "-1", "3"
    ),
    "lane that is converted": Case(f"{TABLE} uchar2 v = {{0, $}}; out[i] = t[v.y / 2];", "-1", "3"),
    "unsigned wrap": Case(f"{TABLE} uint x = in[i] % 4; out[i] = t[(x $ 1) / 2];", "-", "+"),
    "narrowing": Case(f"{TABLE} char x = in[i] * $; out[i] = t[x / 40];", "9", "8"),
    "negative remainder": Case(f"{TABLE} out[i] = t[(in[i] $ 3) % 4];", "-", "+"),
    "masked shift": Case(f"{TABLE} out[i] = t[in[i] >> $];", "32", "34"),
    "vector load": Case(f"{TABLE} out[i] = vload$(1, t).x;", "3", "2"),
    "fall through": Case(
        f"{TABLE} int x = 0; switch (in[i]) {{ case 1: x = 2; $ case 2: x += 2; }} out[i] = t[x];",
        "",
        "break;",
    ),
    "pixel": Case("write_imagei(line, i $, (int4)(in[i]));", "+ 1", "", more=IMAGES),
    "pixel with no clamp": Case(
        "const sampler_t s = CLK_FILTER_NEAREST | $; out[i] = read_imagei(image, s, (int2)(-1)).x;",
        "CLK_ADDRESS_NONE",
        "CLK_ADDRESS_CLAMP",
        more=IMAGES,
    ),
    "pointer compared before its array": Case(
        f"{TABLE} for (int* p = $) out[i] = *p;", "t + 3; p >= t; p--", "t; p < t + 4; p++"
    ),
    "pointer after its block": Case(
        "int y = 1, *p = &y; { int x = in[i]; p = &$; } out[i] = *p;", "x", "y"
    ),
    "pointer after its function": Case(
        "int y = 1; out[i] = *f(&y, in[i]);", "&x", "p", "int* f(int* p, int x) { return $; }"
    ),
    "pointer after its loop": Case(
        "int y = 1, *p = &y; for (int x = 0, *q = p = &$; x < 0;) {} out[i] = *p;", "x", "y"
    ),
}

RACES = {
    "one place": Case("out[$] = in[i];", "0", "i"),
    "neighbour": Case("out[i] = $[i + 1];", "out", "in"),
    "rows that overlap": Case("for (int j = 0; j < 4; j++) out[i * $ + j] = j;", "3", "4"),
    "quotient": Case("$ out[i / 2] = in[i];", "", "if (i % 2 == 0)"),
    "one in each group": Case("if (l == 0) out[$] = in[i];", "0", "get_group_id(0)"),
    "vector store": Case("vstore2((int2)(in[i]), 0, out + i * $);", "1", "2"),
    "lanes of one vector": Case("v[$].x = 1; v[i].y = 2;", "i + 1", "i", more=", global int2* v"),
    "barrier between groups": Case(
        "out[i] = 1; barrier(CLK_GLOBAL_MEM_FENCE); int x = out[$];",
        "i + 1",
        "i - l + 7 - l",
    ),
    "local fence for global memory": Case(
        "out[i] = 1; barrier(CLK_$_MEM_FENCE); int x = out[i - l];", "LOCAL", "GLOBAL"
    ),
    "atomic and load": Case("atomic_inc(out); int x = $[0];", "out", "in"),
    "atomics that do not commute": Case("atomic_inc(out); atomic_$(out, 3);", "max", "sub"),
}

LOCAL_RACES = {
    "no barrier": Case("local int s[8]; s[l] = 1; $ out[i] = s[7 - l];", "", WAIT),
    "next trip": Case(
        f"local int s[8]; for (int j = 0; j < 3; j++) {{ s[l] = j; {WAIT} out[i] = s[7 - l]; $ }}",
        "",
        WAIT,
    ),
    "barrier that continue skips": Case(
        f"local int s[8]; for (int j = 0; j < 3; j++) {{ s[l] = j; {WAIT} out[i] = s[7 - l];"
        f" $ {WAIT} }}",
        "if (j == 1) continue;",
        "",
    ),
    "barrier that some groups skip": Case(
        f"local int s[8]; s[l] = 1; $ {WAIT} out[i] = s[7 - l];", "if (get_group_id(0) > 0)", ""
    ),
    "reduction": Case(
        f"local int s[8]; s[l] = 1; {WAIT} for (int d = 4; d > 0; d /= 2)"
        f" {{ if (l < d) s[l] = s[l + d $]; {WAIT} }}",
        "- 1",
        "",
    ),
}

BARRIERS = {
    "branch": Case(f"if ($ < 4) {WAIT}", "i", "get_group_id(0)"),
    "return": Case(f"if (i >= $) return; {WAIT}", "n - 1", "n"),
    "trips": Case(f"for (int j = 0; j < $; j++) {WAIT}", "l", "4"),
    "break after it": Case(f"for (int j = 0; j < 4; j++) {{ {WAIT} if (j > $) break; }}", "l", "1"),
    "counter after its loop": Case(f"int j = 0; while (j < $) j++; if (j > 2) {WAIT}", "l", "n"),
    "flag set in a branch": Case(f"int x = 0; if ($ > 20) x = 1; if (x) {WAIT}", "i", "n"),
    "return from a loop": Case(
        f"for (int j = 0; j < 4; j++) if (in[i] == j) $; {WAIT}", "return", "break"
    ),
    "right of &&": Case(
        "int x = $ > 20 && wait();", "i", "n", f"int wait() {{ {WAIT} return 1; }}"
    ),
}

DIVISORS = {
    "from memory": Case("out[i] = 9 / (in[i] + $);", "0", "1"),
    "left out of a list": Case("int u[2] = {1, $}; out[i] = 9 / u[i % 2];", "", "2"),
    "left out of a row": Case("int u[2][2] = {{1, 2}, {3, $}}; out[i] = 9 / u[1][1];", "", "4"),
    "left out after wide ones": Case("int u[2] = {1L, $}; out[i] = 9 / u[i % 2];", "", "2L"),
    "one lane": Case("out[i] = (9 / (int2)(1, $)).x;", "in[i]", "2"),
    "remainder from another branch": Case(
        "int a = in[i], b = in[i + 1], r = 0; if (b > 0) out[i] = a % b; if (b > 0) r = a % b;"
        " out[i] = 9 / (b - r + $);",
        "0",
        "20",
    ),
}

OVERFLOWS = {
    "product": Case("out[i] = in[i] * $;", "150000000", "140000000"),
    "sum over trips": Case("int s = 0; for (int j = 0; j < $; j++) s += 1 << 28;", "8", "7"),
    "negation": Case("int x = INT_MIN + in[i] + $; out[i] = -x;", "0", "1"),
    "least by minus one": Case("out[i] = (INT_MIN + in[i] + $) % -1;", "0", "1"),
    "shorts that are promoted": Case("ushort x = in[i] * $; out[i] = x * x;", "4000", "3000"),
}

UNINITIALISED = {
    "one branch": Case("int x; if (in[i]) x = 1; $ out[i] = x;", "", "else x = 2;"),
    "loop with no trip": Case(
        "int x; for (int j = 0; j < $; j++) x = j; out[i] = x;", "in[i]", "2"
    ),
    "lane": Case("int2 v; v.x = 1; out[i] = v.$;", "y", "x"),
    "element": Case("int t[4]; for (int j = 0; j < $; j++) t[j] = j; out[i] = t[i % 4];", "3", "4"),
    "element after break": Case(
        "int t[4]; for (int j = 0; j < 4; j++) { t[j] = j; $ } out[i] = t[3];",
        "if (j == 1) break;",
        "",
    ),
    "local element": Case(
        f"local int s[8]; if (l < $) s[l] = 1; {WAIT} out[i] = s[7 - l];", "7", "8"
    ),
    "local counter": Case(f"local int c; $ {WAIT} atomic_inc(&c);", "", "if (l == 0) c = 0;"),
    "missing return": Case(
        "int x = f(in[i]);", "", "return 2;", "int f(int x) { if (x) return 1; $ }"
    ),
    "padding lane": Case("int$ v = in[i]; out[i] = as_float4(v).w;", "3", "4"),
}

UNSEQUENCED = {
    "index": Case("int j = i; out[j] = $++;", "j", "n"),
    "load of what the index changes": Case(f"{TABLE} int x = t[$ % 4];", "t[0]++ + 3", "n++"),
    "arguments": Case("int j = 0; out[i] = min(j++, $);", "j", "n"),
    "local variable": Case("local int c; if (l == 0) { c = 1; int x = $ + c++; }", "c", "n"),
    "field beside an array": Case(
        "struct { int c, t[2]; } s = {1}; int x = $ + (s.c = 2);", "s.c", "n"
    ),
    "choice by lane": Case("int2 v = i, w = (int2)(i) > 2 ? v++ : $;", "v", "(int2)(0)"),
}

NOT_MODELLED = {
    "recursion": Case(
        f"{TABLE} out[i] = t[f(1)];",
        before="int f(int x) { if (x > 0) f(x - 1); return x * 4; }",
    ),
    "restrict parameters": Case(
        "copy(out + i, $ + i);",
        "out",
        "in",
        "void copy(global int* restrict a, global const int* b) { *a = 1; *a += *b; }",
    ),
    "restrict variable": Case("global int* $ p = out + i; *p = 1; out[i]++;", "restrict", ""),
    "store to a constant parameter": Case(
        "int x = f(1);", "const", "", "int f($ int x) { *(int*)&x = 2; return x; }"
    ),
    "function that must not return": Case("f();", "_Noreturn", "", "$ void f() {}"),
    "alignment of a typedef": Case(
        "out[i] = *(global const wide*)(in + 1);",
        "__attribute__((aligned(16)))",
        "",
        "typedef int wide $;",
    ),
    "function that must be pure": Case(
        "f(out + i);",
        "pure",
        "noinline",
        "__attribute__(($)) int f(global int* p) { return *p = 1; }",
    ),
    "alignment": Case("out[i] = ((global const int2*)(in + $))->x;", "1", "2"),
    "alignment in local memory": Case(
        "((local int2*)s)[l] = 1;", "int", "int4", more=", local $* s"
    ),
    "enumeration that wraps": Case(
        f"{TABLE} e--; e--; out[i] = t[(long)e + 1];",
        before="enum E { A, B };",
        more=", enum E e",
    ),
}

BAD_ARGUMENTS = {
    "clamp": Case("out[i] = clamp(i, in[i], $);", "14", "15"),
    "mul24": Case("out[i] = mul24(in[i] << $, 1);", "20", "19"),
}

ENDLESS = {
    "unsigned countdown": Case("for (uint j = 3; j $ 0; j--) out[i] = j;", ">=", ">"),
    "narrow counter": Case("for (uchar j = 0; j < $; j++) out[i] = j;", "256", "255"),
    "step that continue skips": Case(
        "int j = 0; while (j < 4) { $ j++; }", "if (in[i]) continue;", ""
    ),
    "missed end": Case("for (int j = 0; j != $; j += 2) out[i] = j;", "7", "8"),
}

ATOMIC_RESULTS = {
    "kept": Case("$atomic_inc(out);", "int x = ", "(void)"),
    "tested": Case("if (atomic_inc(out) > 9) return;"),
}

CASES = {
    f"{fault.name.lower()}: {name}": (fault, case)
    for fault, table in {
        Fault.OUT_OF_BOUNDS: BOUNDS,
        Fault.RACE: RACES,
        Fault.LOCAL_RACE: LOCAL_RACES,
        Fault.DIVERGENT_BARRIER: BARRIERS,
        Fault.ZERO_DIVISOR: DIVISORS,
        Fault.OVERFLOW: OVERFLOWS,
        Fault.UNINITIALISED: UNINITIALISED,
        Fault.UNSEQUENCED: UNSEQUENCED,
        Fault.ATOMIC_RESULT: ATOMIC_RESULTS,
        Fault.NOT_MODELLED: NOT_MODELLED,
        Fault.BAD_ARGUMENT: BAD_ARGUMENTS,
        Fault.ENDLESS: ENDLESS,
    }.items()
    for name, case in table.items()
}


@pytest.fixture(scope="module")
def trees():
    choices = ((case, each) for _, case in CASES.values() for each in (case.faulty, case.sound))
    texts = [case.text(choice) for case, choice in choices if choice is not None]
    return {text: each.tree for text, each in zip(texts, parse_together(texts, []), strict=True)}


@deep_recursion()
def proof_of(tree):
    program, kernel = Program(tree), tree.declarations[-1]
    values = {kernel.parameters[2].symbol: GEOMETRY.global_size[0]}
    return prove(program, kernel, Family(GEOMETRY, values, (0, 15)))


@pytest.mark.parametrize("name", CASES)
def test_a_fault_is_refused_and_its_twin_is_proved(name, trees):
    fault, case = CASES[name]
    with pytest.raises(Unproved) as refusal:
        proof_of(trees[case.text(case.faulty)])
    assert refusal.value.fault is fault
    if case.sound is not None:
        proof_of(trees[case.text(case.sound)])


def test_the_steps_include_those_of_a_function_in_a_loops_test():
    before = "int bound() { int x = 0; x++; x++; x++; return 50; }"
    [parsed] = parse_together(
        [Case("for (int j = 0; j < bound(); j++) {}", before=before).text("")], []
    )
    assert proof_of(parsed.tree).steps.at(1) >= 51 * 5


CALLS = "".join(f"int f{n + 1}(int x) {{ return f{n}(x) ^ f{n}(x + 1); }}" for n in range(30))
EXPLOSIVE = {
    "squares": Case(f"uint x = i, y = 3; {'x *= x; y *= y; n = mul24(n, n);' * 40}"),
    "calls": Case("out[i] = f30(in[i]);", before=f"int f0(int x) {{ return x; }}{CALLS}"),
    "hash": Case(f"local int s[64]; {'l = (l ^ l >> 3) & 63;' * 40} out[i] = s[l];"),
    "infinite axis": Case("out[get_global_id(1e40f)] = 1;"),
}


@pytest.mark.parametrize("name", EXPLOSIVE)
def test_the_search_neither_hangs_nor_crashes(name):
    [(_, _, problem)] = attempts([EXPLOSIVE[name].text("")])
    assert isinstance(problem, Problem)
    assert problem.compiles
