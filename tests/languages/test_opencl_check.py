import random

import pytest
from opencl_tools import OPENCL, kernel

from progsmith.languages.opencl import checking
from progsmith.languages.opencl.checking import check_alone
from progsmith.syntax.lexer import lex

VALID = [
    kernel("*a = 1;"),
    OPENCL.format(kernel("half b = 1.0h; *a = b;")),
    kernel('printf("#%d\\n", *a); /* é */'),
    "typedef struct Ta { float4 x; int mb; } Tb; enum { Ea, Eb }; constant int Ga[2] = {Ea, Eb};"
    "float A(Tb a) { return a.x.x + a.mb; }"
    "kernel void B(global Tb* a, int b) { for (int c = 0; c < b; c++) a[c].mb = A(a[Ga[1]]); }",
    "int f(int); kernel void k(global int* a) { *a = f(1); } int f(int b) { return b; }",
    "float dot(float a) { return a; } kernel void min(global float* a) { *a = dot(*a); }",
    "kernel void A(global float4* a) { a[0].x = min(dot(a[1], a[2]), M_PI_F); }",
]

# `@` marks where the fault is.
ERRORS = [
    kernel("*a = @b;"),
    kernel("/* größe */ *a = @Ea;"),
    kernel("*a = as_int(@b);"),
    kernel("int b; *a = b; *a = @;"),
    kernel("*a = @f(1);"),
    kernel("*a = @amd_bitalign(1u, 2u, 3u);"),
    kernel("global int* @b = 1;"),
    kernel("goto La; La: @}")[:-1],
    "int A(int a) { return a; }@",
    "@",
    "@#define X 1\n" + kernel(""),
]
UNSOUND = [
    kernel("int b; *a = @b;"),
    kernel("int b; if (@*a) b = 1; *a = b;"),
    kernel("*a = *a @/ 0;"),
    kernel("int b[2] = {0}; *a = @b[2];"),
    kernel("@*(global int*)0 = 1;"),
    "int f(int a) { if (a) return 1; @}" + kernel("*a = f(1);"),
    "int f(int a) { return @f(a); }" + kernel("*a = f(1);"),
    "int f(int a);" + kernel("*a = @f(1);"),
    kernel("int f(int); *a = @f(1);"),
    kernel("float sin(float); *a = @sin(1);"),
]
SPILLING = [
    kernel("*a = 1;")[:-1],
    kernel("") + " /* open",
    kernel("") + " struct Ta { int ma; }",
    kernel("*a = " + "(" * 300 + "1" + ")" * 300 + ";"),
    "struct x { int a; }; typedef int min; " + kernel(""),
    "int f(a) " + kernel(""),
    kernel("extern constant float Ga;"),
    kernel("*a = ';"),
    "\0\ud800",
]


def test_valid_programs_pass():
    assert OPENCL.check(VALID) == [None] * len(VALID)


@pytest.mark.parametrize("marked", ERRORS + UNSOUND)
def test_faults_are_found_and_placed(marked):
    _, problem, _ = OPENCL.check([VALID[3], marked.replace("@", ""), VALID[0]])
    assert (problem.offset, problem.compiles) == (marked.index("@"), marked in UNSOUND)


def mutant(chance):
    lexemes = lex(chance.choice(VALID))
    at = chance.randrange(len(lexemes))
    lexemes[at : at + chance.randrange(3)] = chance.sample(lex(VALID[3]), chance.randrange(2))
    return " ".join(lexemes)


def test_a_batch_agrees_with_checking_each_alone():
    chance = random.Random(0)
    texts = [text.replace("@", "") for text in VALID + ERRORS + UNSOUND + SPILLING]
    texts += [mutant(chance) for _ in range(250)]
    alone = {text: check_alone(text) for text in texts}
    for _ in range(2):
        chance.shuffle(texts)
        assert OPENCL.check(texts) == [alone[text] for text in texts]


def test_ordinary_programs_share_a_translation_unit(monkeypatch):
    monkeypatch.setattr(checking, "check_alone", None)
    texts = [VALID[3], kernel("*a = b;"), VALID[3], kernel("int b; *a = b;")]
    assert [problem is None for problem in OPENCL.check(texts)] == [True, False, True, False]


@pytest.mark.parametrize(
    "directive",
    [
        '#include "{}"',
        '%:include "{}"',
        '??=include "{}"',
        '/**/ # \\\ninclude "{}"',
        '// \r#include "{}"',
        '1 _Pragma("GCC dependency \\"{}\\"")',
    ],
)
def test_a_sample_cannot_read_files(directive, tmp_path):
    outside = tmp_path / "outside.h"
    outside.write_text("1")
    (problem,) = OPENCL.check([kernel(f"*a =\n{directive.format(outside)}\n;")])
    assert not problem.compiles
