"""Finds what makes a program sound: a contract for a kernel, or inputs for a C function."""

from progsmith.contracts.launch import Described
from progsmith.contracts.prover.search import find_contract
from progsmith.contracts.prover.trace import Unproved
from progsmith.languages.opencl.checking import parse_together
from progsmith.languages.protocol import Problem
from progsmith.syntax.nodes import TranslationUnit


def prove_kernel(tree: TranslationUnit, seed: int = 0) -> Described | Problem:
    try:
        return find_contract(tree)
    except Unproved as unproved:
        return Problem(unproved.offset, unproved.fault.value, compiles=True)


def prove_text(text: str) -> Described | Problem:
    """The compiler may crash on any text, so call this in a worker."""
    parsed = parse_together([text], [])[0]
    return prove_kernel(parsed.tree) if parsed else Problem(0, "it does not compile")
