"""Whatever random kernel the prover passes, an interpreter finds no fault in its launches."""

import os
import random

import pytest
from kernel_oracle import Undefined, run_launch
from random_kernels import random_kernel

from progsmith.contracts.contract import value_at
from progsmith.contracts.prover.effects import Program
from progsmith.contracts.prover.geometry import Geometry
from progsmith.contracts.prover.polynomials import Polynomial
from progsmith.contracts.prover.proof import Family, prove
from progsmith.contracts.prover.trace import Unproved
from progsmith.languages.opencl.checking import parse_together

KERNELS = int(os.environ.get("PROGSMITH_TEST_KERNELS", "200"))
"""Raise it for a longer search after a change to the prover."""
GROUPS = Polynomial.in_n([0, 2])
SMALL_VALUES = ([2], [3], [0, 1], [1, 1])


def contract_for(seed, text, tree):
    geometry = Geometry((GROUPS,), (4,))
    if "get_global_id(1)" in text:
        geometry = Geometry((GROUPS, Polynomial.in_n([0, 1])), (4, 2))
    kernel = tree.declarations[-1]
    n, m = (each.symbol for each in kernel.parameters[:2])
    values = {n: geometry.global_size[0], m: Polynomial.in_n(SMALL_VALUES[seed % 4])}
    try:
        return prove(Program(tree), kernel, Family(geometry, values, (0, 5))).contract((0, 1))
    except Unproved:
        return None


def fault_under(contract, tree):
    try:
        for seed, n in enumerate((1, 1, 2, 3)):
            run_launch(tree, contract.launch(n), value_at(contract.steps, n), random.Random(seed))
    except Undefined as fault:
        return str(fault)
    return None


def parsed(texts):
    return [each.tree for each in parse_together(texts, [])]


@pytest.mark.parametrize("first", range(0, KERNELS, 100))
def test_what_is_proved_is_defined(first):
    texts, proved = [random_kernel(seed) for seed in range(first, first + 100)], 0
    for seed, (text, tree) in enumerate(zip(texts, parsed(texts), strict=True), first):
        if contract := contract_for(seed, text, tree):
            proved += 1
            assert fault_under(contract, tree) is None, text
    assert proved >= 10


def test_the_oracle_sees_each_fault():
    bodies = {
        None: "out[i] = 1; for (int j = 0; j < 4; j++) m++;",
        "out of bounds": "out[i + 1] = 1;",
        "race": "out[i / 2] = 1;",
        "divergent barrier": "if (i == 1) barrier(CLK_LOCAL_MEM_FENCE);",
        "zero divisor": "out[i] = 1 / i;",
        "overflow": "out[i] = i << 30;",
        "uninitialised": "int x; out[i] = x;",
        "bad argument": "out[i] = clamp(i, 1, i);",
        "too many steps": "while (n) m++;",
    }
    head = "kernel void test(int n, int m, global int* out) { int i = get_global_id(0);"
    trees = parsed([f"{head} {body} }}" for body in bodies.values()])
    contract = contract_for(0, "", trees[0])
    assert [fault_under(contract, tree) for tree in trees] == list(bodies)
