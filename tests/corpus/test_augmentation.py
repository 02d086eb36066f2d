"""Tests what the recipe of the OpenCL model makes of kernels, and which it calls exemplary."""

from importlib import import_module
from pathlib import Path
from random import Random

import pytest

from progsmith.syntax.lexer import lex

GRID = """
kernel void A(global const float* a, global float* b, int w, int h, int k) {{
  int x = get_global_id(0), y = get_global_id(1);
  if (x >= w || y >= h) return;
  b[{store}] = a[{load}] * k;
}}"""
FLAT = """
kernel void A(global const float* a, global float* b, const int c, float d) {
  int e = get_global_id(0);
  if (e >= c) return;
  float f = d * 2.0f;
  float g = a[e];
  b[e] = g * f;
}"""


@pytest.fixture
def recipe(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "recipes")
    return import_module


def test_an_exemplary_kernel_is_proved_and_its_indices_hang_together(recipe):
    faults = {
        ("y * w + x", "x * h + y"): None,
        ("mad24(y, w, x)", "(y * w + x) * 3 + 1"): None,
        ("y * w + x", "y * h + x"): "steps over a row of another length",
        ("y * w + x", "x * y"): "multiplies two coordinates",
        ("y * w + x", "(y * w + y) * k + x"): "gives a coordinate two strides",
        ("y * w + x", "y * w * w + x"): "multiplies a size by itself",
        ("y * w + x", "x + y"): "gives two ids one stride",
        ("0", "y * w + x"): "work-items may race",
    }
    texts = [GRID.format(store=store, load=load) for store, load in faults]
    found = [verdict.fault or verdict.oddity for verdict in recipe("reviews").verdicts(texts)]
    assert [fault and fault.message for fault in found] == [*faults.values()]


def test_the_variants_of_a_kernel_are_exemplary(recipe):
    random, flat = Random(0), " ".join(lex(FLAT))
    made = sorted({each for _ in range(12) for each in recipe("variants").variants(flat, random)})
    for sign in ("float4 * a", "get_global_id ( 1 )", "read_imagef", "barrier", "atomic_"):
        assert any(sign in text for text in made)
    for verdict in recipe("reviews").verdicts(made):
        assert verdict.is_exemplary, verdict
