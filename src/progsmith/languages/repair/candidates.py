"""Finds the names that a unit lacks, and the candidate definitions of each."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from progsmith.languages.protocol import Unit
from progsmith.languages.repair import scanning
from progsmith.languages.repair.code import Code
from progsmith.languages.repair.compilation import Compilation, missing_name
from progsmith.languages.repair.conditions import Conditions
from progsmith.languages.repair.inference import infer
from progsmith.languages.repair.platforms import is_platform_macro
from progsmith.languages.repair.preamble import CONSTANT, SIBLING, TYPE, Resolution, macro
from progsmith.languages.repair.rules import LanguageRules
from progsmith.languages.repair.source_edits import files_of
from progsmith.toolchain.libclang import Diagnostic

ABOUT_SYNTAX = re.compile(r"expected |type specifier missing|incomplete type '(?:__private )?void'")
_LIKE_A_MACRO = re.compile(r"[A-Z_][A-Z\d_]+|__\w+")


@dataclass
class MissingName:
    candidates: list[Resolution]
    """The likeliest comes first."""
    origins: set[tuple[str, int]]
    """The files and lines that use the name."""
    tried: list[Resolution] = field(default_factory=list)


class CandidateFinder:
    def __init__(self, unit: Unit, rules: LanguageRules, refused: Collection[str]) -> None:
        """The `refused` names are not to be imported."""
        self._unit = unit
        self._rules = rules
        self._files = files_of(unit)
        self._refused = refused
        self._siblings = unit.siblings
        self._is_platform = partial(is_platform_macro, reserved_prefix=rules.reserved_prefix)
        self.conditions = cache(
            lambda path: Conditions(self._files.get(path, ""), self._siblings, self._is_platform)
        )
        self._defined = cache(lambda path: scanning.defined_names(self._files[path]))
        self.written = set().union(*map(scanning.NAME.findall, self._files.values()))
        """The names that some file spells out. Any other is pasted together by a macro."""

    def missing(self, compiled: Compilation) -> list[str]:
        found: list[str | None] = []
        for error in compiled.errors:
            if compiled.code.unbalanced and compiled.item_of(error) in compiled.code.unbalanced:
                continue  # No definition can help.
            found.append(missing_name(error))
            if ABOUT_SYNTAX.search(error.message):
                found += _attribute_macros(compiled, error)
        found += [
            name
            for name in (compiled.code.functions if compiled.dialect.needs_bodies else ())
            if not compiled.code.definition(name) and len(compiled.code.uses(name)) > 1
            if self._exporter(name)
        ]
        return [name for name in dict.fromkeys(found) if name and name not in self._rules.keywords]

    def lookup(self, name: str, compiled: Compilation, serial: int) -> MissingName:
        code = compiled.code
        origins = {compiled.origin(code.offsets[use]) for use in code.uses(name)}
        if code.definition(name) or _is_hidden_type(code, name):
            return MissingName([], origins)  # A macro would only break the file's own definition.
        if standard := self._rules.standard_definition(name):
            return MissingName([*self._imports(name), standard], origins)
        paths = sorted({path for path, _ in origins} & self._files.keys())
        expected = [v for path in paths for v in self.conditions(path).compared_values(name)]
        inferred = [*self._pasted_parts(name), *infer(code, name, self._rules, serial, expected)]
        if self._is_platform(name) and any(self.conditions(p).tests(name) for p in paths):
            inferred = []
        return MissingName([*self._switches(name, paths), *self._imports(name), *inferred], origins)

    def _switches(self, name: str, paths: Sequence[str]) -> Iterator[Resolution]:
        """Yield the switches that turn on a definition which the file has."""
        for conditions in map(self.conditions, dict.fromkeys([self._unit.path, *paths])):
            for line in conditions.lines_declaring(name)[:2]:
                yield from (r for r in conditions.to_reach(line)[:3] if name not in r.lines)

    def _imports(self, name: str) -> Iterator[Resolution]:
        """Import from the sibling as it is, or else with a switch that turns the name on."""
        if sibling := self._exporter(name):
            yield Resolution(SIBLING, imports={name: sibling})
            conditions = self.conditions(sibling)
            for line in conditions.lines_declaring(name)[:1]:
                for switch in conditions.to_reach(line)[:3]:
                    if name not in switch.lines:
                        yield Resolution(SIBLING, switch.lines, {**switch.imports, name: sibling})

    def _exporter(self, name: str) -> str | None:
        """Find the file to import a name from. One that a macro uses may be defined beside it."""
        if name in self._siblings or name in self._refused or not self._siblings:
            return self._siblings.get(name)
        if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self._unit.text):
            return None
        paths = dict.fromkeys([*self._siblings.values(), *self._unit.headers])
        return next((p for p in paths if name in self._files[p] and name in self._defined(p)), None)

    def _pasted_parts(self, name: str) -> Iterator[Resolution]:
        """Define the second part of a pasted name: a number in `vloadN`, a type in `convert_T`."""
        for cut in range(1, len(name)) if name not in self.written else ():
            if name[:cut] in self.written and name[cut:] in self.written:
                yield from self._imports(name[cut:])
                if name[cut - 1] == "_":
                    yield macro(TYPE, name[cut:], self._rules.scalars[0])
                yield macro(CONSTANT, name[cut:], "4")


def _is_hidden_type(code: Code, name: str) -> bool:
    """Say whether a typedef comes first, so that only a variable can be hiding the name."""
    return any(
        code[code.item_at(first).start] == "typedef" and code[first + 1] == ";"
        for first in code.uses(name)[:1]
        if code.enclosing[first] < 0
    )


def _attribute_macros(compiled: Compilation, error: Diagnostic) -> Iterator[str]:
    """Yield names that clang took for a declaration's own, but that look like macros around it."""
    code = compiled.code
    at = compiled.index_of(error)
    for index in [code.item_at(at).start, at - 2, at - 1, at] if code.lexemes else ():
        if not code.is_identifier(index) or not _LIKE_A_MACRO.fullmatch(code[index]):
            continue
        is_call = code[index + 1] == "(" and code.enclosing[index] < 0
        after = code.matching.get(index + 1, index) + 1 if is_call else index + 1
        if code.is_identifier(after) if code.declared_type(index) else is_call:
            yield code[index]
