"""Leaves out the parts of a file that do not compile, and the parts that need them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from progsmith.languages.protocol import Rejection
from progsmith.languages.repair.code import Code, TopLevelItem
from progsmith.languages.repair.compilation import Compilation, missing_name
from progsmith.languages.repair.edits import Edit, apply_edits
from progsmith.languages.repair.rules import LanguageRules
from progsmith.syntax.graphs import reachable
from progsmith.toolchain.libclang import Diagnostic

MAX_PRUNINGS = 16


class Fault(NamedTuple):
    rejection: Rejection
    function: str = ""
    """The function that the error is in, if any."""


def pruned(compiled: Compilation, rules: LanguageRules) -> tuple[Compilation | None, list[Fault]]:
    """Return what is left, unless no entry point is, and the errors in the file's own text."""
    faults: dict[tuple[str, str], Fault] = {}
    gone: set[str] = set()
    for _ in range(MAX_PRUNINGS):
        code = compiled.code
        faulty: set[TopLevelItem] = set()
        for error in _trusted_errors(compiled) if code.lexemes else ():
            item = compiled.item_of(error)
            is_first = item not in faulty and missing_name(error) not in gone
            if is_first and compiled.is_own(error.offset):
                name = code.function_name(item)
                fault = Fault(_rejection(compiled, error), "" if name is None else code[name])
                faults.setdefault((error.message, fault.function), fault)
            faulty.add(item)
        dropped = {item for item in faulty if not code.is_scope(item)}
        prototypes = {} if compiled.dialect.needs_bodies else _prototypes(compiled, dropped)
        dropped |= _with_callers(code, dropped - prototypes.keys())
        own = {item for item in code.items if compiled.is_own(code.offsets[item.start])}
        kept = (item for item in own - dropped if item.body is not None)
        if not dropped or not any(rules.is_entry_point(code.head(item)) for item in kept):
            break
        gone.update(*map(code.declared_by, dropped & own - prototypes.keys()))
        edits = [Edit(item.start, item.end, prototypes.get(item, "")) for item in dropped]
        compiled = compiled.with_text(apply_edits(code, edits))
        if not compiled.errors:
            return compiled, list(faults.values())
    return None, list(faults.values())[:1]


def _prototypes(compiled: Compilation, faulty: set[TopLevelItem]) -> dict[TopLevelItem, str]:
    """Write prototypes for the faulty functions whose head is sound, to save their callers."""
    code = compiled.code
    places = (compiled.index_of(error) for error in compiled.errors)
    in_head = {code.item_at(at) for at in places if at < (code.item_at(at).body or 0)}
    sound = faulty - in_head - code.unbalanced.keys()
    return {item: prototype for item in sound if (prototype := code.prototype(item))}


def _trusted_errors(compiled: Compilation) -> list[Diagnostic]:
    """Ignore the errors after an unmatched bracket, which throws the parser off."""
    unbalanced = compiled.code.unbalanced
    first = min(unbalanced.values(), default=len(compiled.code.lexemes))
    items = zip(compiled.errors, map(compiled.item_of, compiled.errors), strict=True)
    return [e for e, item in items if item in unbalanced or item.start < first] or compiled.errors


def _rejection(compiled: Compilation, error: Diagnostic) -> Rejection:
    """Blame an unmatched bracket for a name that is missing in the same item."""
    code = compiled.code
    bracket = code.unbalanced.get(compiled.item_of(error))
    if missing_name(error) and bracket is not None:
        message = f"unmatched '{code[bracket]}'"
        error = replace(error, offset=code.offsets[bracket], message=message)
    return compiled.rejection(error)


def _with_callers(code: Code, faulty: set[TopLevelItem]) -> set[TopLevelItem]:
    """Add the callers, which might else be bound to a built-in or an overload of that name."""
    names = {code.definition(name): name for name in code.functions}

    def callers(item: TopLevelItem) -> Iterator[TopLevelItem]:
        uses = code.uses(names.get(item, ""))
        return (code.item_at(at) for at in uses if code[at + 1] == "(" and code.enclosing[at] >= 0)

    return reachable(faulty, callers)
