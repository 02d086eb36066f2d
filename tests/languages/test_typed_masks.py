"""The masks are held against clang: they refuse only what it refuses."""

import random

import numpy as np
import pytest
from typed_tools import (
    SLOT,
    assert_judged_as_clang_does,
    at_mark,
    factors,
    guide_for,
    kernel,
    vocabulary_for,
)

import progsmith
from progsmith.languages import get_language
from progsmith.languages.typed.dialects import builtins
from progsmith.languages.typed.parser import reading, state, values
from progsmith.syntax.lexer import lex
from progsmith.tokens.vocabulary import END

OPENCL = get_language("opencl")

UNUSUAL = [
    "p[0] = i[r] + v[1] + sizeof(float4) + sizeof v + vec_step(v);",
    "unsigned long a = 1; short int b = 2; signed char d = 3; unsigned e = 4; p[a + b + d] = e;",
    "int a[2][3] = {{1, 2, 3}, {4, 5, 6}}, b[] = {1, 2,}; p[0] = a[1][2] + b[0];",
    "Cell a = {1, (float4)(w, w)}, b = {.n = 2}; c[0] = i ? a : b;",
    "global float* a = 0; if (!a || a == p || p) p[0] = *(p + i) - (a - p);",
    "p[0] = ((float4){1, 2, 3, 4}).hi.x + (float4)(f).y + (v > 0 ? v : 1.0f).s3;",
    "if (i) goto done; again: i--; if (i) goto again; done: p[0] = 1;",
    "switch (i) { case 1: case 1 + 1: p[0] = 1; break; default: { return; } }",
    "do ; while (0); for (;;) break; while (i) { if (u) continue; else i--; }",
    "enum Colour { RED, GREEN = 3, } a = GREEN; struct Pair { int x; } b = {RED}; p[a] = b.x;",
    "float a[4]; float (*b)[4] = &a; (*b)[0] = 1; p[0] = a[0];",
    'printf("%d\\n" "é%", i); p[0] = \'x\' + __builtin_clz(u);',
    "const int n = 4; local float a[n * 2] __attribute__((aligned(16))); a[0] = (min)(f, f);",
    "atomic_add((global uint*)p, 1); p[0] = max(i, 2) + clamp(v, 0.0f, 1.0f).x + abs((char)i);",
    "event_t a = async_work_group_copy(l, p, 4, 0); wait_group_events(1, &a);",
    "int i2 = i, *a = &i2; p[0] = (i++, *a += 2, c->q.xy.y), (void)0;",
    "p[0] = f > 0 ? r[f > 0] : i ?: u;",
    "int a = ({ int b = 1; b; }); p[a] = 1;",
]

INVALID = [
    "p[f@] = 1;",
    "f@[0] = 1;",
    "p[0] = w.@z;",
    "p[0] = f@.x;",
    "p[0] = c@.n;",
    "p[0] = i@->n;",
    "p[0] = f @% 2;",
    "p[0] = i << f@;",
    "p[0] = ~f@;",
    "p[0] = v@;",
    "v = w@;",
    "v = v * 0.5@;",
    "v = (float4)(f, f@);",
    "v = (float4)(w, w@, f);",
    "v.xx @= w;",
    "r[0] @= 1;",
    "i + 1 @= 2;",
    "p = l@;",
    "p = (global float*)l@;",
    "p[0] = twice(@);",
    "p[0] = twice(f@, f);",
    "p[0] = twice(p@);",
    "p[0] = max(i, u@);",
    "p[0] = sqrt(i@);",
    "p[0] = dot(v@);",
    "v = read_imagef(in, s, v@);",
    "write_imagef(in@, (int2)(0), v);",
    "p[0] = (f + 1@];",
    "p[(i@] = 1;",
    "if (v@) p[0] = 1;",
    "p[0] = f @? 1 : 2;",
    "switch (f@) {}",
    "switch (i) { case u@: break; }",
    "switch (i) { default: break; @default: break; }",
    "@break;",
    "switch (i) { case 0: @continue; }",
    "@else p[0] = 1;",
    "if (i) @int a = 1;",
    "int @5;",
    "float a[i@];",
    "global float a@;",
    "local float a @= 1;",
    "if (i) { local float a@; }",
    "void a@;",
    "return i@;",
]

INVALID_FILES = [
    "kernel @float run() { return 1; }",
    "kernel void run(float* a@) {}",
    "kernel void run(size_t a@) {}",
    "kernel void run(global float a@) {}",
    "int n @= 1; kernel void run() {}",
    "int one() { return @; } kernel void run() {}",
    "void work() { local int a@; } kernel void run() {}",
]


def compiles(text):
    [problem] = OPENCL.check([text])
    return problem is None or problem.compiles


@pytest.fixture(scope="module")
def programs(small_corpus, tiny_settings):
    return [p.text for p in progsmith.build_corpus(small_corpus, settings=tiny_settings).programs()]


def test_no_token_of_a_corpus_program_is_forbidden(programs):
    vocabulary = vocabulary_for(*programs)
    for text in programs:
        ids = vocabulary.encode(text)
        assert all(factors(vocabulary, ids)), text
        # The parser followed it to the end, and did not merely give up and allow everything.
        assert vocabulary.codec.follow(reading.steps_for(ids))["mode"] == state.FINISHED


@pytest.mark.parametrize("body", UNUSUAL)
def test_no_token_of_unusual_valid_code_is_forbidden(body):
    assert compiles(kernel(body))
    vocabulary = vocabulary_for(kernel(body))
    assert all(factors(vocabulary, vocabulary.encode(kernel(body))))


@pytest.mark.parametrize(
    "text", [*map(kernel, INVALID), *INVALID_FILES], ids=INVALID + INVALID_FILES
)
def test_an_invalid_continuation_is_refused_at_once(text):
    (*before, marked), plain = at_mark(text)
    assert not compiles(plain)
    assert all(before)
    assert marked == 0


def test_only_names_in_scope_can_be_used():
    text = "kernel void A(global int* a) { { float b = 1; } int c = 2; int d ="
    vocabulary = vocabulary_for(text)
    guide, ids = guide_for(vocabulary, guidance="masks"), vocabulary.encode(text)[:-1]
    guide.push(np.zeros(len(ids), np.int32), ids)
    weights = np.ones((1, len(vocabulary)), np.float32)
    guide.weigh(SLOT, weights)
    allowed = {vocabulary.labels[token] for token in np.flatnonzero(weights[0])}
    uses = {label for label in allowed if label[0] == "<" and label[-2].isdigit()}
    assert uses == {"<global int* 0>", "<int 0>"}  # not b, nor d in its own initialiser, nor A
    assert not allowed & {"<new>", vocabulary.labels[END]}


def test_what_the_masks_refuse_in_mutated_programs_clang_refuses_too(programs):
    vocabulary, chance = vocabulary_for(*programs), random.Random(0)
    refused = []
    for _ in range(800):
        lexemes = lex(chance.choice(programs))
        lexemes[chance.randrange(len(lexemes))] = chance.choice(lexemes)
        if vocabulary.codec.read(text := " ".join(lexemes)).fault:
            refused.append(text)
    assert refused
    verdicts = zip(refused, OPENCL.check(refused), strict=True)
    assert [text for text, problem in verdicts if not problem or problem.compiles] == []


def test_random_expressions_are_typed_as_clang_types_them():
    chance = random.Random(0)
    atoms = "i u f w v p l 1 2.0f 0.5 c[0] r[i] (char)i (int4)(i) (uchar4)(u) (ulong)i".split()
    forms = [f"({{}} {operator} {{}})" for operator in "+ * % << & < == &&".split()]
    forms += ["(!{})", "(-{})", "({} ? {} : {})", "(float4)({}, {})", "{}.xy", "((int){})"]
    forms += ["max({}, {})", "mad({}, {}, {})", "fabs({})", "select({}, {}, {})", "pow({}, {})"]

    def expression(depth):
        if depth == 0:
            return f"({chance.choice(atoms)})"
        return chance.choice(forms).format(*(expression(chance.randrange(depth)) for _ in range(3)))

    texts = [kernel(f"v = {expression(2)};") for _ in range(700)]
    vocabulary = vocabulary_for(*texts)
    theirs = [not problem or problem.compiles for problem in OPENCL.check(texts)]
    assert_judged_as_clang_does(vocabulary, texts, theirs)


def test_each_modelled_signature_is_one_of_clang_s():
    names = {value: name for name, value in reversed(builtins.TYPES.items())}
    spaces = {values.GLOBAL: "global", values.LOCAL: "local", values.CONSTANT: "constant"}

    def spelled(value):
        if values.level(value):
            target = values.element(value)
            qualifiers = spaces.get(target & values.SPACE, "") + " const" * bool(
                target & values.CONST
            )
            return f"{qualifiers} {names[target & values.TYPE]}*"
        if value in names:
            return names[value]
        return f"write_only {names[value & ~values.WRITE_ONLY]}"

    modelled = {name for row in builtins._GENERIC for name in row[0].split()} | set(
        builtins.WRITERS
    )
    modelled |= {"read_imagef", "read_imageui", "get_image_dim", "get_image_height", "as_int2"}
    modelled |= {"convert_uchar4_sat_rte", "convert_float", "get_image_depth", "get_image_width"}
    functions = []
    for name in sorted(modelled):
        for result, *parameters in builtins.signatures(name):
            declared = ", ".join(f"{spelled(kind)} a{at}" for at, kind in enumerate(parameters))
            call = f"{name}({', '.join(f'a{at}' for at in range(len(parameters)))})"
            same = f"__builtin_types_compatible_p(__typeof__({call}), {spelled(result)})"
            functions.append(f"void f{len(functions)}({declared}) {{ int a[{same} ? 1 : -1]; }}\n")
    assert all(map(builtins.signatures, modelled))
    text = "".join(functions) + "kernel void run() {}"
    [problem] = OPENCL.check([text])
    assert problem is None, text[text.rfind("\n", 0, problem.offset) :][:200]
