"""Finds what makes a program sound: a contract for a kernel, or inputs for a C function."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from progsmith.contracts.c.search import find_inputs
from progsmith.contracts.contract import Contract
from progsmith.contracts.prover.inequalities import MOST_EFFORT
from progsmith.contracts.prover.search import find_contract
from progsmith.contracts.prover.trace import Unproved
from progsmith.languages.protocol import Problem
from progsmith.syntax.nodes import TranslationUnit

Facts = Mapping[str, Any]
"""What a program's line in the manifest says of it."""

_EFFORT_FOR_DRAFTS = MOST_EFFORT // 10  # A proof that succeeds seldom takes a quarter of this.


def prove_kernel(tree: TranslationUnit, effort: int = MOST_EFFORT) -> Contract | Problem:
    try:
        return find_contract(tree, effort)
    except Unproved as unproved:
        return Problem(unproved.offset, unproved.fault.value, compiles=True)


def _kernel_facts(tree: TranslationUnit, effort: int = MOST_EFFORT) -> Facts | Problem:
    if isinstance(found := prove_kernel(tree, effort), Problem):
        return found
    return {"launch": found.launch(found.least_n).to_json(), "contract": found.to_json()}


def _function_facts(tree: TranslationUnit) -> Facts | Problem:
    if isinstance(found := find_inputs(tree, seed=0), Problem):
        return Problem(found.offset, f"the function {found.message}", compiles=True)
    return {"inputs": found.to_json()}


class Prover(NamedTuple):
    prove: Callable[[TranslationUnit], Facts | Problem]
    prove_draft: Callable[[TranslationUnit], Facts | Problem]
    """May give up sooner, since another draft is cheap."""
    unproved: Facts


PROVERS = {
    "opencl": Prover(
        _kernel_facts,
        partial(_kernel_facts, effort=_EFFORT_FOR_DRAFTS),
        {"launch": None, "contract": None},
    ),
    "c": Prover(_function_facts, _function_facts, {"inputs": None}),
}
