"""Checks many programs in one translation unit, which spares reading the header for each.

Macros give each program's file-scope names a suffix of its own. A program that might still affect
its neighbours, or whose calls need a closer look, is checked alone.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from progsmith.languages.clike.lexer import is_name, lex
from progsmith.languages.clike.outline import Function, find_functions
from progsmith.languages.frontend.verdicts import UNSOUND, verdict
from progsmith.languages.opencl.checking import check_alone, missing_kernel
from progsmith.languages.opencl.compiler import OPENCL
from progsmith.languages.opencl.words import KEYWORDS, TYPE_NAMES, TYPE_WORDS
from progsmith.languages.protocol import Problem
from progsmith.toolchain.libclang import CompilerCrashed, Diagnostic, header_folder
from progsmith.toolchain.symbols import file_scope_names

_MARK = "__in_batch_"
_SUFFIX = re.compile(rf"{_MARK}\d+")
_END = f"{_MARK}end"

# Clang and our lexer may read these differently, and `extern` reaches out of a function.
_UNPREDICTABLE = re.compile(rf"[^\n\t -~]|#|\\[^nt]|/\*|\bextern\b|{_MARK}")
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_SWIZZLE = re.compile(r"[xyzwrgba]+|[sS][\da-fA-F]+|hi|lo|even|odd")
_BEFORE_DECLARATOR = TYPE_WORDS | {f"__{word}" for word in TYPE_WORDS}


@dataclass
class _Member:
    """A program in a batch."""

    number: int
    text: str
    names: list[str]
    missing_kernel: Problem | None


@dataclass
class _Outcome:
    """What one compilation showed about one program."""

    start: int
    diagnostics: list[Diagnostic] = field(default_factory=list)
    ended: bool = False
    leaked: bool = False

    @property
    def is_contained(self) -> bool:
        return self.ended and not self.leaked and not any(d.is_fatal for d in self.diagnostics)


def check_together(texts: Sequence[str]) -> list[Problem | None]:
    """The same as `check_alone` on each text."""
    problems: dict[int, Problem | None] = {}
    waiting = [member for n, text in enumerate(texts) if (member := _admit(n, text))]
    try:
        while waiting:
            waiting = _settle(waiting, problems)
    except CompilerCrashed:
        pass  # the culprit shows when each is checked alone
    return [problems[n] if n in problems else check_alone(text) for n, text in enumerate(texts)]


def _settle(members: Sequence[_Member], problems: dict[int, Problem | None]) -> list[_Member]:
    """Compile once, record the verdicts that can be trusted, and return who must go again."""
    again = []
    disturbed = after_error = False
    for member, outcome in zip(members, _compile(members), strict=True):
        problem = verdict(member.text, outcome.start, outcome.diagnostics)
        failed = problem is not None and not problem.compiles
        if not outcome.is_contained:
            disturbed = True
        elif disturbed or (after_error and not failed):
            # After any error, clang skips the analyses that find unsoundness.
            again.append(member)
        else:
            problem = problem if failed else member.missing_kernel or problem
            problems[member.number] = problem and replace(
                problem, message=_SUFFIX.sub("", problem.message)
            )
        after_error |= failed
    return again


def _compile(members: Sequence[_Member]) -> list[_Outcome]:
    parts, outcomes, length = [], [], len(OPENCL.prelude)
    for member in members:
        before = "".join(f"#define {name} {name}{_MARK}{member.number}\n" for name in member.names)
        after = "".join(f"#undef {name}\n" for name in member.names)
        # If this typedef turns up at file scope, the parser has found its feet again.
        parts.append(f"{before}{member.text}\n{after};typedef int {_END};\n")
        outcomes.append(_Outcome(length + len(before)))
        length += len(parts[-1])
    parsed = OPENCL.parse_trusted("".join(parts))
    starts = [outcome.start for outcome in outcomes]

    def outcome_at(offset: int) -> _Outcome:
        return outcomes[max(bisect_right(starts, offset) - 1, 0)]

    for diagnostic in parsed.diagnostics(UNSOUND):
        outcome_at(diagnostic.offset).diagnostics.append(diagnostic)
    for offset, name, is_prototype in file_scope_names(parsed):
        outcome = outcome_at(offset)
        outcome.ended |= name == _END
        outcome.leaked |= is_prototype or _MARK not in name
    for member, outcome in zip(members, outcomes, strict=True):
        end = outcome.start + len(member.text)
        outcome.leaked |= any(diagnostic.offset > end for diagnostic in outcome.diagnostics)
    return outcomes


def _admit(number: int, text: str) -> _Member | None:
    source = OPENCL.without_directives(text)
    if _UNPREDICTABLE.search(source) or "`" in source:
        return None
    lexemes = lex(source)
    functions = find_functions(lexemes)
    if not functions or functions[-1].end != len(lexemes) or not _is_balanced(lexemes):
        return None
    if not _has_plain_calls(lexemes, functions):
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
    return _Member(number, source, names, missing_kernel(text, lexemes, functions))


def _is_balanced(lexemes: Sequence[str]) -> bool:
    expected = []
    for lexeme in lexemes:
        if lexeme in _BRACKETS:
            expected.append(_BRACKETS[lexeme])
        elif lexeme in ")]}'\"" and (not expected or expected.pop() != lexeme):
            return False
    return not expected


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
            if body[at - 1] in _BEFORE_DECLARATOR or body[at + 2] in _BEFORE_DECLARATOR:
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
