"""Decides which programs can share a translation unit, and checks the others alone."""

import re
from collections.abc import Sequence
from functools import cache

from progsmith.languages.clike.outline import Function, find_functions
from progsmith.languages.frontend.batching import Member, check_batch, is_predictable
from progsmith.languages.opencl.checking import check_alone, missing_kernel
from progsmith.languages.opencl.compiler import OPENCL
from progsmith.languages.opencl.words import KEYWORDS, SOURCE_TYPE_WORDS, TYPE_NAMES
from progsmith.languages.protocol import Problem
from progsmith.syntax.lexer import is_name, lex
from progsmith.toolchain.libclang import header_folder

_SWIZZLE = re.compile(r"[xyzwrgba]+|[sS][\da-fA-F]+|hi|lo|even|odd")


def check_together(texts: Sequence[str]) -> list[Problem | None]:
    """The same as `check_alone` on each text."""
    members = [member for n, text in enumerate(texts) if (member := _admit(n, text))]
    problems = check_batch(members, OPENCL)
    return [problems[n] if n in problems else check_alone(text) for n, text in enumerate(texts)]


def _admit(number: int, text: str) -> Member | None:
    source = OPENCL.without_directives(text)
    lexemes = lex(source)
    functions = find_functions(lexemes)
    if not is_predictable(source, lexemes, functions) or not _has_plain_calls(lexemes, functions):
        return None
    if "extern" in lexemes:  # it reaches out of a function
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
    return Member(number, source, names, missing_kernel(text, lexemes, functions))


def _has_plain_calls(lexemes: Sequence[str], functions: Sequence[Function]) -> bool:
    """Whether every call is to a built-in or an earlier function, and none is a prototype."""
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
    """The names that mean something before a program declares them."""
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
