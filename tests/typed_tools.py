"""Helpers for tests of the typed tokens."""

from itertools import pairwise

import numpy as np

from progsmith.config import SamplingSettings
from progsmith.languages.typed.guidance.guide import TypedGuide
from progsmith.languages.typed.parser import reading, state
from progsmith.tokens.typed import TYPED_KINDS

SLOT = np.zeros(1, np.int32)


def vocabulary_for(*texts, kind="typed"):
    return TYPED_KINDS[kind].fit(texts * 2)  # twice, so that every literal gets a token


def guide_for(vocabulary, slots=1, **settings):
    chosen = SamplingSettings(**{"min_tokens": 0} | settings)
    return TypedGuide(vocabulary.codec, slots, chosen)


def factors(vocabulary, ids, guidance="masks", **options):
    """What the guide makes of each token after the first, given those before it."""
    guide, result = guide_for(vocabulary, guidance=guidance, **options), []
    for before, token in pairwise(ids):
        guide.push(SLOT, np.array([before], np.int32))
        weights = np.zeros((1, len(vocabulary)), np.float32)
        weights[0, token] = 1
        guide.weigh(SLOT, weights)
        result.append(float(weights[0, token]))
    return result


def at_mark(text, guidance="masks", kind="typed", **options):
    """The factors up to and including the token after `@`, and the text without the mark."""
    plain = text.replace("@", "")
    vocabulary = vocabulary_for(plain, kind=kind)
    marked = len(vocabulary.codec.read(text.partition("@")[0], is_whole=False).tokens) + 2
    return factors(vocabulary, vocabulary.encode(plain)[: marked + 1], guidance, **options), plain


def verdict(vocabulary, text):
    """The parser's worst verdict on any token of a whole program."""
    steps = reading.steps_for(vocabulary.encode(text))
    vocabulary.codec.follow(steps)
    return steps["verdict"].max()


def assert_judged_as_clang_does(vocabulary, texts, compiled):
    """What the parser rejects does not compile, and what draws not even a warning does."""
    judged = list(zip(texts, (verdict(vocabulary, t) for t in texts), compiled, strict=True))
    assert {ours for _, ours, _ in judged} == {state.OK, state.WARNING, state.INVALID}
    assert [text for text, ours, theirs in judged if ours == state.INVALID and theirs] == []
    assert [text for text, ours, theirs in judged if ours == state.OK and not theirs] == []


def kernel(body):
    return (
        "typedef struct { int n; float4 q; } Cell; float twice(float t) { return t + t; } "
        "kernel void run(global float* p, global const int* r, local float* l, global Cell* c, "
        "read_only image2d_t in, sampler_t s, int i, uint u, float f, float2 w, float4 v) { "
        f"{body} }}"
    )
