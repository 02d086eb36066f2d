"""Printing a program's tree gives a program with the same optimised IR."""

import itertools
import pickle
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from syntax_tools import OPENCL, C, optimised_ir, reprinted

from progsmith.syntax.builder import parse
from progsmith.syntax.nodes import Operator, Span
from progsmith.syntax.printer import to_source
from progsmith.syntax.traversal import walk

# A grammar in which E is an expression, L an lvalue, V a vector and S a statement. It puts
# parentheses everywhere, so the printer has to find out which of them matter. The first three
# rules of each list end the recursion. What is undefined is avoided, or -O2 would delete it.
COMMON = {
    "E": [
        *("x", "(*p)", "s.n[1]", "0x1Fu", "'a'", "RED", "sizeof(T)", "sizeof(x)", "UINT_MAX"),
        *(f"(<E> {op} <E>)" for op in "+ - * & | ^ < > <= >= == != && || ,".split()),
        *("(<E> / (<E> | 1))", "(<E> % (<E> | 1))", "(<E> << (<E> & 7))", "(<E> >> (<E> & 7))"),
        *(f"({op}<E>)" for op in ("-", "+", "~", "!", "(char)", "(unsigned long)")),
        *(f"(<L> {op}= <E>)" for op in ("", "+", "-", "*", "&", "|", "^")),
        *("(<L>++)", "(<L>--)", "(++<L>)", "(--<L>)", "(<E> ? <E> : <E>)", "g(<E>, <E>)", "<L>"),
        "(((T){.n = {[1] = <E>}}).n[1])",
    ],
    "L": ["x", "(*p)", "(s.n[0])", "(p[<E>])", "(*(p + <E>))", "((&s)->n[1])", "((*(&s)).u.i)"],
    "S": [
        *("*p += x;", ";", "x ^= *p;", "p[1] += <E>;", "p[2] = <E>;", "<E>;", "{ <S> <S> }"),
        *("if (<E>) <S>", "if (<E>) <S> else <S>", "if (<E>) { if (<E>) <S> } else <S>"),
        *("for (int i = 0, j = 9; i < j; i++, j--) <S>", "for (; g(<E>, 0);) <S>"),
        *("for (x = <E>;;) { <S> if (g(x, 1)) break; }", "for (;; <E>) if (g(x, 2)) break;"),
        *("while (g(<E>, 3)) { if (<E>) continue; <S> }", "do <S> while (g(<E>, 4));"),
        "switch (<E>) { case 1: case RED: <S> break; default: <S> }",
        *(
            "{ unsigned y = <E>, *q = &y, r[2][2] = {{<E>}}; p[3] = *q + r[0][0]; }",
            "if (<E>) return;",
        ),
    ],
}
VECTORS = {
    "E": ["((<V>).x)", "((<V>).hi.s1)", "as_uint((float)(<E> & 255))", "(v->w)"],
    "V": [
        *("(*v)", "(v[1])", "(v->wzyx)", "((uint4)(<E>))", "((uint4)((<V>).lo, <E>, <E>))"),
        *("((<V>).yxwz)", "(<V> + <V>)", "(-<V>)", "as_uint4(<V> < <V>)", "max(<V>, <V>)"),
    ],
    "S": ["v[2] += <V>;", "v->xz = (<V>).even;", "barrier(CLK_LOCAL_MEM_FENCE);"],
}
PRELUDE = """
enum colour {BLUE, RED = 1 << 2};
typedef struct { char c; unsigned n[2]; union { unsigned i; float f; } u; } T;
unsigned g(unsigned, unsigned);
"""


def random_program(seed, is_opencl):
    rules = {name: COMMON.get(name, []) + VECTORS.get(name, []) * is_opencl for name in "ELVS"}
    chance = random.Random(seed)

    def expand(name, depth):
        first, *rest = chance.choice(rules[name] if depth else rules[name][:3]).split("<")
        return first + "".join(
            expand(part[0], depth - 1) + part[2:]
            if part[1:2] == ">" and part[0] in rules
            else f"<{part}"
            for part in rest
        )

    head = "kernel void f{}(global uint4* v, global" if is_opencl else "void f{}("
    return (
        "#include <limits.h>\n" * (not is_opencl)
        + PRELUDE
        + "\n".join(
            f"{head.format(n)} unsigned* p, unsigned x) {{ T s = {{1}}; "
            f"{expand('S', 3)} p[4] = {expand('E', 4)}; p[5] = x + s.n[0] + s.n[1] + s.u.i; }}"
            for n in range(12)
        )
    )


def assert_round_trips(text, arguments):
    tree = pickle.loads(pickle.dumps(parse(text, arguments)))
    for node in walk(tree):
        node.span = Span()
    printed = to_source(tree)
    assert optimised_ir(printed, arguments) == optimised_ir(text, arguments)
    assert reprinted(printed, arguments) == printed


@pytest.mark.parametrize("arguments", [OPENCL, C], ids=["opencl", "c"])
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32))
def test_a_random_program_keeps_its_ir(arguments, seed):
    assert_round_trips(random_program(seed, arguments is OPENCL), arguments)


def test_every_pair_of_operators_keeps_its_grouping():
    operators = ["? d :", *(operator.value for operator in Operator)]
    pairs = itertools.product(operators, repeat=2)
    grouped = [text for x, y in pairs for text in (f"(a {x} b) {y} c", f"a {x} (b {y} c)")]
    body = "".join(f"*p = ({text});" for text in grouped)
    text = f"void f(volatile int* p, int a, int b, int c, int d) {{ {body} }}"
    unoptimised = (*C, "-Xclang", "-disable-llvm-passes")  # No grouping may be folded away.
    assert optimised_ir(reprinted(text, C), unoptimised) == optimised_ir(text, unoptimised)


def test_the_declarations_of_opencl_keep_their_ir():
    text = """
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    #define SQUARE(x) ((x) * (x))
    #define FOREVER(start) for (start;;)
    #define SIZE sizeof(float)
    typedef struct __attribute__((packed)) { char c; int i __attribute__((aligned(2))); } P, *Q;
    typedef global const float* Input;
    constant float table[] = {1.5f, -2e3f, M_PI_F};
    const sampler_t sampler = CLK_NORMALIZED_COORDS_FALSE | CLK_FILTER_NEAREST;
    static inline float sum(const float r[2], local float (*t)[4]) { return r[1] + 1[*t]; }
    __attribute__((reqd_work_group_size(8, 1, 1))) __attribute__((vec_type_hint(float4)))
    kernel void k(Input restrict a, global half* h, volatile global P* const p,
                  read_only image2d_t in, write_only image2d_t out) {
      local float tile[SQUARE(2)][4];
      float row[2] = {a[0], table[p->i]};
      event_t copied = async_work_group_copy(tile[0], a, SIZE, 0);
      wait_group_events(1, &copied);
      int i;
      FOREVER(i = 0) if (a[i++] == INFINITY || a[i] > FLT_MAX - NAN) break;
      #pragma unroll 2
      for (i = 0; i < p->c; i++) h[i] = 1.5h + sum(row, tile) + vec_step(float3) + sizeof(char*);
      write_imagef(out, (int2)(i, INT_MIN), read_imagef(in, sampler, (int2)0).zyxw);
      while (true) if (p->c) goto end;
      end: printf("%d" "\\n", as_uchar4(i).s3);
    }
    """
    assert_round_trips(text, OPENCL)


def test_the_declarations_of_c_keep_their_ir():
    text = """
    #include <errno.h>
    #include <math.h>
    #include <stdarg.h>
    #include <stdbool.h>
    #include <stddef.h>
    #include <stdint.h>
    #include <stdio.h>
    struct node;
    typedef struct node Node;
    struct node { Node* next; unsigned flag : 1, : 2, rest : 5; union { int i; float f; }; };
    static struct { int a; } one = {1}, *other = &one;
    extern int shared[];
    int shared[3] = {[2] = 7};
    _Thread_local _Alignas(16) long counter;
    extern int (*const handlers[2])(int, char**), legacy();
    static void (*pick(int n, void (*given)(int)))(int) { return n ? given : NULL; }
    struct pair { int a, b; } origin(void) { return (struct pair){0, 1}; }
    _Noreturn void fail(const char* format, ...);
    double total(int n, ...) {
      va_list list;
      va_start(list, n);
      double sum = va_arg(list, double) + 1.0L;
      va_end(list);
      return isnan(sum) ? HUGE_VAL : sum;
    }
    bool walk(register Node* node, int n, float rows[restrict][n]) {
      static int calls;
      float copy[2][n + 1];
      Node last = {.i = 3, .rest = 2};
      if (errno || !node) fail(__func__, "\\t\\"é", L"w", UINT64_C(1) << 40, offsetof(Node, i));
      copy[1][n] = rows[1][2] + node->f + other->a++ + sizeof copy + _Alignof(Node);
      fprintf(stderr, "%p%p%p", copy, &last, (int[]){calls++, (*handlers[n])(counter, 0)});
      pick(n, (void (*)(int))legacy)(sizeof(struct node*));
      return true;
    }
    """
    assert_round_trips(text, C)
