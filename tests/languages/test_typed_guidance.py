import numpy as np
import pytest
from typed_tools import SLOT, at_mark, factors, guide_for, kernel, vocabulary_for

from progsmith.config import SamplingSettings
from progsmith.languages import get_language
from progsmith.syntax.lexer import lex
from progsmith.tokens.vocabulary import START

OPENCL = get_language("opencl")

UNWISE = [
    "float a; p[0] = @a;",
    "float a; if (i) a = 1; p[0] = @a;",
    "float a; while (i--) { a = 1; } p[0] = @a;",
    "float2 a; a.x = 1; w = @a;",
    "float a[4]; p[0] = @a[0];",
    "float a[4]; a[4@] = 1;",
    "p[@f > 0] = 1;",
    "p[0] = i / @0;",
    "if (i < @i) p[0] = 1;",
    "if (i @= 1) p[0] = 1;",
    "i @+ 1;",
    "v = read_imagef(in, @i);",
    "if (i) { return; @p[0] = 1; }",
    "if (i) {@}",
    "switch (i) { case 1: break; case @1: break; }",
    "f = 1; @}",
]

WISE = [
    "float a; if (i) a = 1; else a = 2; p[0] = a;",
    "float a; if (i) return; else a = 2; p[0] = a;",
    "float2 a; a.x = 1; a.y = 2; p[0] = length(a);",
    "float a; p[0] = modf(f, &a); p[1] = a;",
    "p[(int)f] = twice(c[i].q.x) + read_imagef(in, s, (int2)(i, u)).x;",
    "for (int a = 0, b = 9; a < b; a++, b--) p[a] += l[b];",
]


@pytest.mark.parametrize("body", UNWISE)
def test_full_guidance_forbids_what_the_masks_must_allow(body):
    (*before, marked), _ = at_mark(kernel(body), "full")
    assert all(before)
    assert marked == 0
    assert all(at_mark(kernel(body))[0])


@pytest.mark.parametrize("body", WISE)
def test_full_guidance_lets_sensible_code_through(body):
    vocabulary = vocabulary_for(kernel(body))
    assert all(factors(vocabulary, vocabulary.encode(kernel(body)), "full"))


def test_a_kernel_cannot_close_below_the_least_size():
    text = "kernel void A(global int* a) { a[0] = 1; @}"
    size = OPENCL.size(text.replace("@", ""))
    assert at_mark(text, "full", min_tokens=size)[0][-1] > 0
    assert at_mark(text, "full", min_tokens=size + 1)[0][-1] == 0


def test_an_overgrown_kernel_must_close_and_then_is_given_up():
    def last(count, rest):
        text = "kernel void A(global int* a) { " + "a[0] += a[1]; " * count + rest
        vocabulary = vocabulary_for(text)
        ids = vocabulary.codec.read(text, is_whole=False).tokens
        return factors(vocabulary, [START, vocabulary.ids["<size 50>"], *ids], "full")[-1]

    assert [last(6, "a"), last(7, "a"), last(7, "}")] == [1, 0, 1]
    for count, terms in ((7, 13), (0, 15)):  # The kernel is too long, and then the statement.
        assert [last(count, "a[0] = a[1]" + " + a[1]" * n) for n in (terms - 1, terms)] == [1, 0]


def test_a_long_prompt_uses_up_no_room():
    prompt = "kernel void A(global int* a) { " + "a[0] += a[1]; " * 40 + "*a = 1" + " + a[1]" * 20
    vocabulary, settings = vocabulary_for(prompt), SamplingSettings(prompt=prompt, min_tokens=0)
    guide, opening = vocabulary.guide(1, settings), vocabulary.prompt(settings).openings[0]
    guide.push(np.zeros(len(opening), np.int32), opening)
    guide.weigh(SLOT, weights := np.ones((1, len(vocabulary)), np.float32))
    assert weights[0, vocabulary.ids["+"]] == 1


def test_a_kernel_cannot_do_without_an_output_unless_that_is_allowed():
    text = "kernel void A(global const int* a, local int* b@) { *b = *a; }"
    assert at_mark(text, "full")[0][-1] == 0
    assert at_mark(text, "full", require_store=False)[0][-1] == 1


def test_a_kernel_may_state_its_work_group_size():
    text = "__attribute__((reqd_work_group_size(8, 1, 1))) kernel void A(global int* a) { *a = 1; }"
    vocabulary = vocabulary_for(text)
    assert set(factors(vocabulary, vocabulary.encode(text), "full")) == {1}


def test_drawing_lazily_gives_the_weighed_distribution():
    text = "kernel void A(global int* a, int b, float c) { int d = 1; int e = 2; a[0] = b;"
    vocabulary, draws = vocabulary_for(text), 20_000
    guide, ids = guide_for(vocabulary), vocabulary.encode(text)[:-1]
    guide.push(np.zeros(len(ids), np.int32), ids)
    odds = np.random.default_rng(0).uniform(0.2, 1, (1, len(vocabulary))).astype(np.float32)
    odds[0, vocabulary.ids["}"]] = 300
    expected = odds.copy()
    guide.weigh(SLOT, expected)
    expected = expected[0] / expected.sum()
    streams = np.zeros(1, np.uint64)
    drawn = [guide.draw(np.zeros(500, np.int32), odds.repeat(500, 0), streams) for _ in range(40)]
    shares = np.bincount(np.concatenate(drawn), minlength=len(vocabulary)) / draws
    assert not shares[expected == 0].any()
    assert np.all(abs(shares - expected) <= 5 * np.sqrt(expected / draws))


@pytest.mark.parametrize(
    ("body", "stores"),
    [
        ("p[i] = 1;", True),
        ("c->q.x += 1;", True),
        ("global float* a = p + 4; (*a)++;", True),
        ("atomic_inc((global int*)p);", True),
        ("vstore4(v, 0, p);", True),
        ("l[i] = p[i]; vstore4(v, 0, l);", False),
        ("p += 1; f = twice(p[0]);", False),
    ],
)
def test_stores_to_global_memory_are_recognised(body, stores):
    assert OPENCL.has_effect(kernel(body)) == stores


def test_a_store_in_a_helper_counts_only_if_it_is_called():
    text = "void put(global int* a) { *a = 1; } kernel void run(global int* a) { %s; }"
    assert OPENCL.has_effect(text % "put(a)")
    assert not OPENCL.has_effect(text % "a++")


def test_condensing_keeps_three_of_a_kind_and_every_declaration():
    steps = "".join(
        f"int b{n} = a[{n}]; if (b{n}) {{ a[0] += {n}; }} else a[1]++; " for n in range(9)
    )
    condensed = OPENCL.condense(f"kernel void A(global int* a) {{ {steps} a[2] = b8; }}")
    assert [lex(condensed).count(word) for word in ("if", "else", "int", "b8")] == [3, 3, 10, 2]
    assert OPENCL.check([condensed]) == [None]
