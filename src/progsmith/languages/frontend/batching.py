"""Compiles many programs in one translation unit, which spares starting clang for each.

Macros give each program's file-scope names a suffix of its own. A program that might still affect
its neighbours is left for its language to check alone.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from progsmith.languages.clike.outline import FunctionSpan, find_functions
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.frontend.verdicts import verdict
from progsmith.languages.protocol import Problem
from progsmith.syntax.lexer import lex
from progsmith.toolchain.libclang import CompilerCrashed, Diagnostic, ParsedText
from progsmith.toolchain.symbols import file_scope_names

_MARK = "__in_batch_"
_SUFFIX = re.compile(rf"{_MARK}\d+")
_END = f"{_MARK}end"

# Clang and our lexer may read these differently.
_UNPREDICTABLE = re.compile(rf"[^\n\t -~]|#|\\[^ntr0]|/\*|{_MARK}")
_BRACKETS = {"(": ")", "[": "]", "{": "}"}


@dataclass
class BatchEntry:
    """A program in a batch."""

    text: str
    names: list[str]
    """Those that it may declare at file scope."""
    flaw: Problem | None = None
    """What is wrong with it even if it compiles."""


Admit = Callable[[str, Sequence[str], Sequence[FunctionSpan]], BatchEntry | None]
"""Sees a text, its lexemes and its functions, and gives None if it must be compiled alone."""


@dataclass
class Compiled:
    """Records what one compilation showed about one program."""

    entry: BatchEntry
    parsed: ParsedText
    start: int
    diagnostics: list[Diagnostic] = field(default_factory=list)
    ended: bool = False
    leaked: bool = False

    @property
    def is_contained(self) -> bool:
        return self.ended and not self.leaked and not any(d.is_fatal for d in self.diagnostics)

    @property
    def failed(self) -> bool:
        return any(diagnostic.is_error for diagnostic in self.diagnostics)


def check_in_batches(
    texts: Sequence[str],
    dialect: Dialect,
    admit: Admit,
    check_alone: Callable[[str], Problem | None],
) -> list[Problem | None]:
    """Return what `check_alone` would."""
    compiled = compile_in_batches(texts, dialect, admit)
    return [
        _problem(compiled[number]) if number in compiled else check_alone(text)
        for number, text in enumerate(texts)
    ]


def compile_in_batches(texts: Sequence[str], dialect: Dialect, admit: Admit) -> dict[int, Compiled]:
    """Give the results that can be trusted, by the numbers of their texts."""
    members = {}
    for number, text in enumerate(map(dialect.without_directives, texts)):
        lexemes = lex(text)
        outline = text, lexemes, find_functions(lexemes)
        if _is_predictable(*outline) and (member := admit(*outline)):
            members[number] = member
    settled: dict[int, Compiled] = {}
    with suppress(CompilerCrashed):  # the culprit shows when each is compiled alone
        while members:
            members = _settle(members, dialect, settled)
    return settled


def as_written(text: str) -> str:
    """Take the suffixes off the names in one of clang's messages, or off one name."""
    return _SUFFIX.sub("", text)


def _problem(result: Compiled) -> Problem | None:
    problem = verdict(result.entry.text, result.start, result.diagnostics)
    problem = problem if result.failed else result.entry.flaw or problem
    return problem and replace(problem, message=as_written(problem.message))


def _settle(
    members: Mapping[int, BatchEntry], dialect: Dialect, settled: dict[int, Compiled]
) -> dict[int, BatchEntry]:
    """Compile once, record the results that can be trusted, and return who must go again."""
    again = {}
    disturbed = after_error = False
    for number, result in zip(members, _compile(members, dialect), strict=True):
        if not result.is_contained:
            disturbed = True
        elif disturbed or (after_error and not result.failed):
            # After any error, clang skips the analyses that find unsoundness.
            again[number] = result.entry
        else:
            settled[number] = result
        after_error |= result.failed
    return again


def _compile(members: Mapping[int, BatchEntry], dialect: Dialect) -> list[Compiled]:
    parts, starts, length = [], [], len(dialect.prelude)
    for number, member in members.items():
        before = "".join(f"#define {name} {name}{_MARK}{number}\n" for name in member.names)
        after = "".join(f"#undef {name}\n" for name in member.names)
        # If the last typedef turns up at file scope, the parser has found its feet again.
        parts.append(
            f"{before}{member.text}\n{after}typedef int {_MARK}stop; typedef int {_END};\n"
        )
        starts.append(length + len(before))
        length += len(parts[-1])
    parsed = dialect.parse_trusted("".join(parts))
    placed = zip(members.values(), starts, strict=True)
    results = [Compiled(member, parsed, start) for member, start in placed]

    def result_at(offset: int) -> Compiled:
        return results[max(bisect_right(starts, offset) - 1, 0)]

    for diagnostic in parsed.diagnostics(dialect.unsound):
        result_at(diagnostic.offset).diagnostics.append(diagnostic)
    for offset, name, is_prototype in file_scope_names(parsed):
        result = result_at(offset)
        result.ended |= name == _END
        result.leaked |= _MARK not in name or (is_prototype and dialect.needs_bodies)
    for result in results:
        end = result.start + len(result.entry.text)
        result.leaked |= any(diagnostic.offset > end for diagnostic in result.diagnostics)
    return results


def _is_predictable(source: str, lexemes: Sequence[str], functions: Sequence[FunctionSpan]) -> bool:
    """Tell whether clang will read a text as our lexer does, and stand at file scope after it."""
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
