"""Checks programs together where that is safe, and else each in a translation unit of its own."""

import re
from collections.abc import Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter

from progsmith.languages.clike.outline import FunctionSpan, find_functions
from progsmith.languages.frontend.batching import BatchEntry, check_in_batches
from progsmith.languages.frontend.trees import ParsedProgram, parse_in_batches
from progsmith.languages.frontend.verdicts import compile_alone
from progsmith.languages.opencl.compiler import OPENCL
from progsmith.languages.opencl.words import KEYWORDS, SOURCE_TYPE_WORDS, TYPE_NAMES, is_kernel
from progsmith.languages.protocol import Problem
from progsmith.syntax.lexer import is_name, lex
from progsmith.toolchain.libclang import header_folder
from progsmith.toolchain.symbols import DeclaredName, Kind, find_symbols

_SWIZZLE = re.compile(r"[xyzwrgba]+|[sS][\da-fA-F]+|hi|lo|even|odd")


def check_together(texts: Sequence[str]) -> list[Problem | None]:
    """Return what `check_alone` would for each text, in fewer translation units."""
    return check_in_batches(texts, OPENCL, _admit, check_alone)


def parse_together(texts: Sequence[str], warnings: Sequence[str]) -> list[ParsedProgram | None]:
    return parse_in_batches(texts, warnings, OPENCL, _admit, lambda text: OPENCL)


def check_alone(text: str) -> Problem | None:
    parsed, problem = compile_alone(OPENCL, text)
    if parsed is None:
        return problem
    lexemes = lex(text)
    missing = _missing_kernel(text, lexemes, find_functions(lexemes))
    return missing or problem or _bad_call(find_symbols(parsed), len(OPENCL.prelude))


def _missing_kernel(
    text: str, lexemes: Sequence[str], functions: Sequence[FunctionSpan]
) -> Problem | None:
    if any(is_kernel(lexemes[function.start : function.body]) for function in functions):
        return None
    return Problem(len(text), "the program defines no kernel")


def _bad_call(symbols: Sequence[DeclaredName], start: int) -> Problem | None:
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


def _admit(
    source: str, lexemes: Sequence[str], functions: Sequence[FunctionSpan]
) -> BatchEntry | None:
    # An `extern` reaches out of a function.
    if "extern" in lexemes or not _has_plain_calls(lexemes, functions):
        return None
    outside, end = {function.name for function in functions}, 0
    for function in functions:
        outside.update(lexemes[end : function.start])
        end = function.end
    names = [
        name
        for name in sorted(outside - _predefined())
        if is_name(name) and name[0] != "_" and not _SWIZZLE.fullmatch(name)
    ]
    return BatchEntry(source, names, _missing_kernel(source, lexemes, functions))


def _has_plain_calls(lexemes: Sequence[str], functions: Sequence[FunctionSpan]) -> bool:
    """Tell whether every call is to a built-in or an earlier function, and none is a prototype."""
    predefined, earlier = _predefined(), set()
    for function in functions:
        body = lexemes[function.body : function.end]
        if function.name in body:
            return False
        for at in [index - 1 for index, lexeme in enumerate(body) if lexeme == "("]:
            name = body[at]
            is_array_pointer = name in TYPE_NAMES and body[at + 2] == "*"
            if name in KEYWORDS or is_array_pointer or not is_name(name):
                continue
            if name not in predefined and name not in earlier:
                return False
            if body[at - 1] in SOURCE_TYPE_WORDS or body[at + 2] in SOURCE_TYPE_WORDS:
                return False
        earlier.add(function.name)
    return True


@cache
def _predefined() -> frozenset[str]:
    """Return the names that mean something before a program declares them."""
    base, functions = (
        (header_folder() / name).read_text(encoding="utf-8")
        for name in ("opencl-c-base.h", "opencl-c.h")
    )
    return frozenset(
        {"printf", "main", "aligned", "packed", "overloadable", "ext_vector_type", "vector_size"}
        | {*KEYWORDS, *TYPE_NAMES}
        | {*re.findall(r"#define (\w+)", base)}
        | {*re.findall(r"__ovld (?:__\w+ )*(\w+) ?\(", functions)}
    )
