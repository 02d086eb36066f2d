"""A normalised kernel compiles to the same LLVM IR as its source, apart from names."""

import re

import pytest
from opencl_tools import extract, kernel, llvm_ir

TRICKY = {
    "shadowing": """
        __constant int a = 3;
        __kernel void k(__global int *b, int c) {
          b[0] = a;
          { int a = c + 1; b[1] = a; { float a = 2.5f; int c = a; b[2] = c; } b[3] = a + c; }
          for (int a = 0; a < c; a++) b[a] += a;
          b[4] = a;
        }""",
    "variables named like built-ins": """
        float scale(float dot) { float min = dot * 2; return max(min, dot); }
        kernel void k(global float4 *length) {
          length[0].x = min(scale(dot(length[1], length[2])), 1.0f);
          { int float4 = 2; length[float4].y = 0; }
        }""",
    "fields beside swizzles": """
        typedef struct { float x; float4 y; struct { int lo; } s0; union { int u; float v; }; } P;
        kernel void k(global P *p, float4 x) {
          p->x = x.x + p[1].y.y + p->y.lo.x + p->s0.lo + x.s0 + p->v;
        }""",
    "labels": """
        kernel void k(global int *out) {
          int again = 0;
          again: if (++again > out[0]) goto out;
          goto again;
          out: out[1] = again;
        }""",
    "enums": """
        enum colour { red, green = red + 4, blue };
        enum { SIZE = 16, UNUSED };
        typedef struct __attribute__((aligned(SIZE))) { enum colour c; } box;
        kernel void k(global box *b) {
          enum { blue = 9 } own = blue;
          switch (b[1].c) { case red: b->c = green; break; default: b[2].c = own; }
        }""",
    "designated initialisers": """
        struct pair { int first, second; };
        struct both { struct pair pair[2]; int first; };
        kernel void k(global struct both *out, int first) {
          struct both v = {.first = first, .pair[1].second = 2, .pair[0] = {.second = first}};
          *out = v;
        }""",
    "forward declarations": """
        struct node; typedef struct node node;
        static inline int weigh(node *n); int twice(int);
        struct node { int weight; node *next; };
        kernel void k(global int *out) {
          int late(int); node n = {1, 0}; *out = weigh(&n) + late(1);
        }
        int unused(void) { return 0; }
        static inline int weigh(node *n) { return twice(n->weight); }
        int twice(int x) { return 2 * x; }
        int late(int x) { return twice(x) + 1; }""",
    "a kernel that calls a kernel": """
        kernel void inner(global int *p) { p[get_global_id(0)] += 1; }
        void kernel k(global int *p) { inner(p + 1); }""",
    "overloads": """
        __attribute__((overloadable)) int f(int x) { return x + 1; }
        float __attribute__((__overloadable__, always_inline)) f(float x) { return f((int)x) * x; }
        kernel void k(global float *p) { p[0] = f(p[1]) + f(2) + abs(3); }""",
    "typedefs and spellings": """
        typedef unsigned int uint; typedef long unsigned int big; typedef big bigger;
        typedef float real4 __attribute__((ext_vector_type(4)));
        typedef float wide __attribute__((aligned(16))); typedef int *pointer;
        kernel void k(real4 const __global *__restrict__ in, bigger __global *out, unsigned n) {
          typedef short int big; big small = n; signed char c = n; wide w = n; int i = 1;
          pointer const p = &i;
          out[n] = small + c + w + *p + __builtin_astype(in[0].x, uint) + (unsigned char)n;
          out[1] = __builtin_astype((n, in[1]), int4).x + sizeof(bigger) + vec_step(real4);
        }""",
    "samplers, fences and macros": """
        #define AT(x) (int2)(x, 0)
        constant sampler_t a = 0x01 | 6 | 0x20;
        kernel void k(__read_only image2d_t image, global float4 *out) {
          const sampler_t near = 18;
          out[0] = read_imagef(image, a, AT(1)) * M_PI_F;
          barrier(1 | 2);
          out[1] = read_imagef(image, near, AT(as_int(out[0].x)));
          mem_fence(0x02);
        }""",
    "text that is not ASCII": """
        /* größe → */ kernel void k(global int *größe) { printf("é#%d\\n", 1); größe[0] = '#'; }""",
}


def canonical_ir(text, entry):
    """What the entry point can reach, with names numbered in the order in which they are met."""
    ir = llvm_ir(text)
    definitions = {
        re.search(r"[@%][\w.$]+|@\"[^\"]+\"", found)[0]: found
        for found in re.findall(r"^define .*?^}|^[@%][^\n]*", ir, re.M | re.S)
    }
    order, parts = [f"@{entry}"], []

    def number(name):
        if name[0] not in definitions:
            return name[0]
        if name[0] not in order:
            order.append(name[0])
        return f"<{order.index(name[0])}>"

    for name in order:
        plain = re.sub(r" #\d+|,? ![\w.]+ !\d+|(?:dso_local|internal) ", "", definitions[name])
        parts.append(re.sub(r"[@%][\w.$]+", number, plain))
    return parts


@pytest.mark.parametrize("source", TRICKY.values(), ids=TRICKY)
def test_normalising_keeps_the_meaning(source):
    extraction = extract(source)
    assert not extraction.rejections
    text = extraction.programs[-1].text
    entry = re.findall(r"kernel void (\w+)", text)[-1]
    assert canonical_ir(text, entry) == canonical_ir(source, "k")
    assert extract(text).programs[-1].text == text


def test_the_comparison_sees_a_captured_name():
    shadowed = kernel("int b = 1; { int b = 2; a[0] = b; }")
    captured = kernel("int b = 1; { int c = 2; a[0] = b; }")
    assert canonical_ir(shadowed, "A") != canonical_ir(captured, "A")
