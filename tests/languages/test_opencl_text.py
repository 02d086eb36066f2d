"""What OpenCL offers without a compiler: layout, size, fingerprints and statement starts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opencl_tools import OPENCL, kernel

from progsmith.languages.clike.parentheses import without_redundant_parentheses
from progsmith.languages.opencl.words import NORMALISED_TYPE_WORDS
from progsmith.syntax.lexer import lex

LAID_OUT = """\
typedef struct {
  float ma[2];
  uint mb : 3;
} Ta;

enum Tb {Ea, Eb = -1};
constant int Ga[2][2] = {{1, 2}, {3, 4}};

Ta* A(Ta* a, global const float* restrict b) {
  a->ma[0] = (float)*b * -b[1] - -sizeof(int) * 2;
  *a = (Ta){.ma = {1, 2}, .mb = 1};
  return (Ta*)&a[0];
}

kernel void B(global float4* a, int b) {
  for (int c = 0; c < b; ++c, b--)
    if (c & 1)
      a[c].x = b ? !c : ~c;
    else if (b)
      continue;
    else
      for (;;) {
        break;
      }
  if (b) {
    a[0] = (float4)(1.0f, 2.0f, b++ + 1, - -b);
  } else {
    goto La;
  }
  do {
    b--;
  } while (b > 0);
  do
    b++;
  while (b < 0);
  while (b--);
  switch (b) {
    case 0:
    case 1: {
      break;
    }
    default:
      b = 2;
      break;
  }
La:
  a[get_global_id(0)] = a[get_global_id(0) + 1] * a[get_global_id(0) + 2] +
      a[get_global_id(0) + 3] * a[get_global_id(0) + 4];
}
"""

PIECES = [*sorted(set(lex(LAID_OUT))), *"'\"\\/#.<>é\n", '"s"', "1e", "L", "...", "half", "<<"]
SOUP = st.lists(st.sampled_from(PIECES), max_size=60).map(" ".join)


def test_layout():
    assert OPENCL.format(" ".join(lex(LAID_OUT))) == LAID_OUT


@given(SOUP | st.text())
def test_any_text_keeps_its_lexemes_and_settles(text):
    formatted = OPENCL.format(text)
    assert lex(formatted) == lex(text)
    assert OPENCL.format(formatted) == formatted
    assert OPENCL.size(text) <= len(lex(text))
    assert all(len(found.grams) <= len(lex(text)) for found in OPENCL.fingerprints(text))
    assert 0 <= OPENCL.statement_start(text, len(text) // 2) <= len(text) // 2


@pytest.mark.parametrize(
    ("body", "needed"),
    [("half4 b;", True), ("*a = 1.0h;", True), ("*a = half_sqrt(1.0f) + 0xf16;", False)],
)
def test_half_values_bring_their_pragma(body, needed):
    assert OPENCL.format(kernel(body)).startswith("#pragma OPENCL EXTENSION cl_khr_fp16") == needed


def test_size_counts_kernels_and_what_they_call():
    used, unused, main = "int f() { return 1; }", "int g() { return 2; }", kernel("*a = f();")
    assert OPENCL.size("constant int G[] = {1};" + used + unused + main) == len(lex(used + main))


def grams(text):
    return OPENCL.fingerprints(text)[-1].grams


def test_fingerprints_ignore_disguises_only():
    original = grams("int f() {} kernel void A(global float* a) { a[0] = sin(a[1]) + f(2); }")
    disguised = (
        "int g() {} __kernel void k(__global const double* x) { x[7] = (sin(x[8])) + g(.5); }"
    )
    assert np.array_equal(grams(disguised), original)
    for old, new in [("sin", "cos"), ("+", "-"), ("double", "int"), ("double", "double2")]:
        assert not np.array_equal(grams(disguised.replace(old, new)), original)


def test_fingerprints_are_per_function_and_stable():
    helper, main = OPENCL.fingerprints("struct S { int a; }; void f() {}" + kernel(""))
    assert (helper.is_entry_point, main.is_entry_point) == (False, True)
    assert len(helper.grams) == 0
    # kernel void $ global int * $ { } has four 6-grams. Saved models hold these numbers.
    assert main.grams.tolist() == [
        297099351155779454,
        5958662812515645468,
        7072458120630634842,
        18350275713190795726,
    ]


@pytest.mark.parametrize(
    "marked",
    [
        "void f() { a = 1; ^b = @2; }",
        "void f() { a = 1; ^b = 2@; }",
        "void f() { a = 1; ^for (int i = 0; i < 3; @i++) {} }",
        "void f() { for (;;) { ^b = @2; } }",
        "void f() { if (a) { b; } ^int c[2][1] = {{1}, {@2}}; }",
        "void f() { g(a; ^b = @2; }",
        "void f() {} ^kernel void g(int @a) {}",
        "void f() { ^b = 1 +@",
        "^@",
    ],
)
def test_statement_start(marked):
    text = marked.replace("^", "").replace("@", "")
    assert OPENCL.statement_start(text, marked.index("@") - 1) == marked.index("^")


@pytest.mark.parametrize(
    ("written", "tidied"),
    [
        ("a = ((64)) * (b) + (c[(i + 1)].x);", "a = 64 * b + c[i + 1].x;"),
        ("return ((a + b) * f((c - d), g()));", "return (a + b) * f(c - d, g());"),
        ("if ((a < b) && (c)) d = (float)(e);", "if ((a < b) && c) d = (float)(e);"),
        ("a = ((Ta*)b)->ma + (-c) + sizeof(d);", None),
        ("a = (float2)((b, c)) + f((d = 1)) + (*e)[0];", None),
        ("int a __attribute__((packed));", None),
    ],
)
def test_only_idle_parentheses_go(written, tidied):
    assert without_redundant_parentheses(lex(written), NORMALISED_TYPE_WORDS) == lex(
        tidied or written
    )
