"""The fix-its for C: small edits that each answer one diagnostic, and keep the code's meaning."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from progsmith.languages.repair.code import BUILT_IN_TYPES
from progsmith.languages.repair.compilation import Compilation
from progsmith.languages.repair.edits import Edit, cast, insert

Fix = Callable[[Compilation, int, re.Match[str]], Iterable[Edit]]
"""Takes the index of the lexeme that a diagnostic points at, and the match in its message."""


class FixIt(NamedTuple):
    kind: str
    """What the file's record calls the repair."""
    message: str
    """A pattern for the diagnostics that it answers."""
    fix: Fix


def _declare_earlier(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    code = compiled.code
    item = code.definition(found[1])
    if item and item.start > at and code.positions[found[1]][0] == at:
        yield insert(code.item_at(at).start, code.prototype(item) or "")


def _drop_prototype(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    """Drop a prototype that conflicts with the file's own function, but not with an import."""
    for item in compiled.code.functions.get(found[1], []):
        if item.body is None and item.end <= at and compiled.is_own(compiled.code.offsets[at]):
            yield Edit(item.start, item.end, "")


def _add_tag(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    yield insert(at, found[1])


def _add_int(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    code = compiled.code
    has_specifier = code[at - 1] in ("const", "static", "extern", "register", "volatile")
    if has_specifier and code.is_identifier(at) and code[at + 1] in ("=", ",", ";", ")"):
        yield insert(at, "int")


def _end_label(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    if compiled.code[at - 1] == ":":
        yield insert(at, ";")


def _initialise(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    """Initialise a variable to zero, which is one of the values that it might have had."""
    code = compiled.code
    declared = code.declaration(found[1], at)
    if declared is None or code[declared + 1] not in (",", ";"):
        return
    if "*" not in code.lexemes[declared - 2 : declared]:
        is_plain = code.declared_type(declared) in BUILT_IN_TYPES
        yield insert(declared + 1, "= 0" if is_plain else "= {0}")


def _cast_pointer(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    code = compiled.code
    if found["declared"] or found["assigned"]:
        at = next((i + 1 for i in range(at, at + 4) if code[i] == "="), 0)
    wanted = next(filter(None, found.groups()))
    halves_atomic = code.call_around(at)[0].startswith("atomic_") and "long *" in found[0]
    if at and "(" not in wanted and "[" not in wanted and not halves_atomic:
        pointer = wanted[: wanted.rfind("*") + 1].replace("__private", "")
        yield from cast(range(at, code.expression_end(at)), pointer)


C_FIXITS = (
    FixIt("declared a function before its use", r"undeclared \w+ '(\w+)'", _declare_earlier),
    FixIt(
        "dropped a conflicting prototype",
        r"(?:conflicting types for|static declaration of) '(\w+)'",
        _drop_prototype,
    ),
    FixIt("added a missing keyword", r"must use '(\w+)' tag", _add_tag),
    FixIt("added a missing keyword", r"type specifier missing", _add_int),
    FixIt("ended a label", r"label (?:at end|followed by)", _end_label),
    FixIt("initialised a variable", r"variable '(\w+)' is (?:used )?uninitialized", _initialise),
    FixIt(
        "cast a pointer",
        r"incompatible pointer types (?:initializing '(?P<declared>[^']*\*[^']*)'"
        r"|assigning to '(?P<assigned>[^']*\*[^']*)'|passing .* of type '([^']*\*[^']*)')",
        _cast_pointer,
    ),
)
