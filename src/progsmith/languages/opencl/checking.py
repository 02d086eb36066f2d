"""Checks one program in a translation unit of its own. The batch checker must agree with this."""

from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

from progsmith.languages.clike.outline import Function, find_functions
from progsmith.languages.frontend.verdicts import UNSOUND, verdict
from progsmith.languages.opencl.compiler import OPENCL
from progsmith.languages.opencl.words import is_kernel
from progsmith.languages.protocol import Problem
from progsmith.syntax.lexer import lex
from progsmith.toolchain.libclang import CompilerCrashed
from progsmith.toolchain.symbols import Kind, Symbol, find_symbols


def check_alone(text: str) -> Problem | None:
    try:
        parsed = OPENCL.parse(text + "\n")
    except CompilerCrashed:
        return Problem(0, "the compiler crashed")
    lexemes = lex(text)
    problem = verdict(text, len(OPENCL.prelude), list(parsed.diagnostics(UNSOUND)))
    if problem and not problem.compiles:
        return problem
    return (
        missing_kernel(text, lexemes, find_functions(lexemes))
        or problem
        or _bad_call(find_symbols(parsed), len(OPENCL.prelude))
    )


def missing_kernel(
    text: str, lexemes: Sequence[str], functions: Iterable[Function]
) -> Problem | None:
    if any(is_kernel(lexemes[function.start : function.body]) for function in functions):
        return None
    return Problem(len(text), "the program defines no kernel")


def _bad_call(symbols: Sequence[Symbol], start: int) -> Problem | None:
    functions = [symbol for symbol in symbols if symbol.kind == Kind.FUNCTION]
    for function in functions:
        if function.uses and not function.definition:
            message = f"call to undefined function '{function.name}'"
            return Problem(min(function.uses) - start, message, compiles=True)
    calls = {
        caller: {
            callee: at for callee in functions for at in callee.uses if at in caller.definition
        }
        for caller in functions
        if caller.definition
    }
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as error:
        callee, caller = error.args[1][:2]
        message = f"recursive call to '{callee.name}'"
        return Problem(calls[caller][callee] - start, message, compiles=True)
    return None
