"""Small changes to preprocessed code, each the answer to one diagnostic, that keep its meaning."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from progsmith.languages.repair.code import BUILT_IN_TYPES, Code

if TYPE_CHECKING:
    from progsmith.languages.repair.trials import Trial


class Edit(NamedTuple):
    """Lexemes `start` up to `end` give way to the text."""

    start: int
    end: int
    text: str


Fix = Callable[["Trial", int, re.Match[str]], Iterable[Edit]]
"""Takes the lexeme that a diagnostic points at, and the match in its message."""


class Rule(NamedTuple):
    kind: str
    message: str
    fix: Fix


def insert(index: int, text: str) -> Edit:
    return Edit(index, index, text)


def cast(expression: range, type_name: str) -> list[Edit]:
    if len(expression) == 1:
        return [insert(expression.start, f"({type_name})")]
    return [insert(expression.start, f"({type_name})("), insert(expression.stop, ")")]


def applied(code: Code, edits: Iterable[Edit]) -> str:
    """Every line stays where it was. Of two edits that overlap, the first counts."""
    parts, done = [], 0
    for start, end, text in sorted(set(edits)):
        first = code.offsets[start] if start < len(code.offsets) else len(code.text)
        last = code.extent(start, end)[1] if end > start else first
        if first >= done:
            parts += [code.text[done:first], f" {text} ", "\n" * code.text.count("\n", first, last)]
            done = last
    return "".join(parts) + code.text[done:]


def _declare_earlier(trial: "Trial", at: int, found: re.Match[str]) -> Iterator[Edit]:
    code = trial.code
    piece = code.definition(found[1])
    if piece and piece.start > at and code.places[found[1]][0] == at:
        yield insert(code.piece_at(at).start, code.prototype(piece) or "")


def _drop_prototype(trial: "Trial", at: int, found: re.Match[str]) -> Iterator[Edit]:
    """A borrowed function that conflicts is not the one that was meant."""
    for piece in trial.code.functions.get(found[1], []):
        if piece.body is None and piece.end <= at and trial.is_own(trial.code.offsets[at]):
            yield Edit(piece.start, piece.end, "")


def _add_tag(trial: "Trial", at: int, found: re.Match[str]) -> Iterator[Edit]:
    yield insert(at, found[1])


def _add_int(trial: "Trial", at: int, found: re.Match[str]) -> Iterator[Edit]:
    code = trial.code
    has_specifier = code[at - 1] in ("const", "static", "extern", "register", "volatile")
    if has_specifier and code.is_identifier(at) and code[at + 1] in ("=", ",", ";", ")"):
        yield insert(at, "int")


def _end_label(trial: "Trial", at: int, found: re.Match[str]) -> Iterator[Edit]:
    if trial.code[at - 1] == ":":
        yield insert(at, ";")


def _initialise(trial: "Trial", at: int, found: re.Match[str]) -> Iterator[Edit]:
    """Zero is one of the values that the variable might have had."""
    code = trial.code
    declared = code.declaration(found[1], at)
    if declared is None or code[declared + 1] not in (",", ";"):
        return
    if "*" not in code.lexemes[declared - 2 : declared]:
        is_plain = code.declared_type(declared) in BUILT_IN_TYPES
        yield insert(declared + 1, "= 0" if is_plain else "= {0}")


def _cast_pointer(trial: "Trial", at: int, found: re.Match[str]) -> Iterator[Edit]:
    code = trial.code
    if found["declared"] or found["assigned"]:
        at = next((i + 1 for i in range(at, at + 4) if code[i] == "="), 0)
    wanted = next(filter(None, found.groups()))
    halves_atomic = code.call_around(at)[0].startswith("atomic_") and "long *" in found[0]
    if at and "(" not in wanted and "[" not in wanted and not halves_atomic:
        pointer = wanted[: wanted.rfind("*") + 1].replace("__private", "")
        yield from cast(range(at, code.expression_end(at)), pointer)


C_RULES = (
    Rule("declared a function before its use", r"undeclared \w+ '(\w+)'", _declare_earlier),
    Rule(
        "dropped a conflicting prototype",
        r"(?:conflicting types for|static declaration of) '(\w+)'",
        _drop_prototype,
    ),
    Rule("added a missing keyword", r"must use '(\w+)' tag", _add_tag),
    Rule("added a missing keyword", r"type specifier missing", _add_int),
    Rule("ended a label", r"label (?:at end|followed by)", _end_label),
    Rule("initialised a variable", r"variable '(\w+)' is (?:used )?uninitialized", _initialise),
    Rule(
        "cast a pointer",
        r"incompatible pointer types (?:initializing '(?P<declared>[^']*\*[^']*)'"
        r"|assigning to '(?P<assigned>[^']*\*[^']*)'|passing .* of type '([^']*\*[^']*)')",
        _cast_pointer,
    ),
)
