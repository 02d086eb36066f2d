"""Checks many programs in one translation unit, which spares starting clang for each.

Macros give each program's file-scope names a suffix of its own. A program that might still affect
its neighbours is left for its language to check alone.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from progsmith.languages.clike.outline import Function
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.frontend.verdicts import verdict
from progsmith.languages.protocol import Problem
from progsmith.toolchain.libclang import CompilerCrashed, Diagnostic
from progsmith.toolchain.symbols import file_scope_names

_MARK = "__in_batch_"
_SUFFIX = re.compile(rf"{_MARK}\d+")
_END = f"{_MARK}end"

# Clang and our lexer may read these differently.
_UNPREDICTABLE = re.compile(rf"[^\n\t -~]|#|\\[^ntr0]|/\*|{_MARK}")
_BRACKETS = {"(": ")", "[": "]", "{": "}"}


@dataclass
class Member:
    """A program in a batch."""

    number: int
    text: str
    names: list[str]
    """Those that it may declare at file scope."""
    flaw: Problem | None = None
    """What is wrong with it even if it compiles."""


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


def check_batch(members: Sequence[Member], dialect: Dialect) -> dict[int, Problem | None]:
    """The verdicts that can be trusted, by the members' numbers."""
    problems: dict[int, Problem | None] = {}
    with suppress(CompilerCrashed):  # the culprit shows when each is checked alone
        while members:
            members = _settle(members, dialect, problems)
    return problems


def _settle(
    members: Sequence[Member], dialect: Dialect, problems: dict[int, Problem | None]
) -> list[Member]:
    """Compile once, record the verdicts that can be trusted, and return who must go again."""
    again = []
    disturbed = after_error = False
    for member, outcome in zip(members, _compile(members, dialect), strict=True):
        problem = verdict(member.text, outcome.start, outcome.diagnostics)
        failed = problem is not None and not problem.compiles
        if not outcome.is_contained:
            disturbed = True
        elif disturbed or (after_error and not failed):
            # After any error, clang skips the analyses that find unsoundness.
            again.append(member)
        else:
            problem = problem if failed else member.flaw or problem
            problems[member.number] = problem and replace(
                problem, message=_SUFFIX.sub("", problem.message)
            )
        after_error |= failed
    return again


def _compile(members: Sequence[Member], dialect: Dialect) -> list[_Outcome]:
    parts, outcomes, length = [], [], len(dialect.prelude)
    for member in members:
        before = "".join(f"#define {name} {name}{_MARK}{member.number}\n" for name in member.names)
        after = "".join(f"#undef {name}\n" for name in member.names)
        # If the last typedef turns up at file scope, the parser has found its feet again.
        parts.append(
            f"{before}{member.text}\n{after}typedef int {_MARK}stop; typedef int {_END};\n"
        )
        outcomes.append(_Outcome(length + len(before)))
        length += len(parts[-1])
    parsed = dialect.parse_trusted("".join(parts))
    starts = [outcome.start for outcome in outcomes]

    def outcome_at(offset: int) -> _Outcome:
        return outcomes[max(bisect_right(starts, offset) - 1, 0)]

    for diagnostic in parsed.diagnostics(dialect.unsound):
        outcome_at(diagnostic.offset).diagnostics.append(diagnostic)
    for offset, name, is_prototype in file_scope_names(parsed):
        outcome = outcome_at(offset)
        outcome.ended |= name == _END
        outcome.leaked |= _MARK not in name or (is_prototype and dialect.needs_bodies)
    for member, outcome in zip(members, outcomes, strict=True):
        end = outcome.start + len(member.text)
        outcome.leaked |= any(diagnostic.offset > end for diagnostic in outcome.diagnostics)
    return outcomes


def is_predictable(source: str, lexemes: Sequence[str], functions: Sequence[Function]) -> bool:
    """Whether clang will read a text as our lexer does, and stand at file scope after it."""
    if _UNPREDICTABLE.search(source) or "`" in source:
        return False
    return bool(functions) and functions[-1].end == len(lexemes) and _is_balanced(lexemes)


def _is_balanced(lexemes: Sequence[str]) -> bool:
    expected = []
    for lexeme in lexemes:
        if lexeme in _BRACKETS:
            expected.append(_BRACKETS[lexeme])
        elif lexeme in ")]}'\"" and (not expected or expected.pop() != lexeme):
            return False
    return not expected
