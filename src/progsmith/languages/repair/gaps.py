"""The names that a unit lacks, and all that might fill each gap."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from progsmith.languages.protocol import Unit
from progsmith.languages.repair import names
from progsmith.languages.repair.code import Code
from progsmith.languages.repair.conditions import Conditions
from progsmith.languages.repair.guesses import guesses
from progsmith.languages.repair.plans import CONSTANT, SIBLING, TYPE, Remedy, macro
from progsmith.languages.repair.platforms import is_platform_macro
from progsmith.languages.repair.rules import Rules
from progsmith.languages.repair.sources import files_of
from progsmith.languages.repair.trials import Trial, missing_name
from progsmith.toolchain.libclang import Diagnostic

ABOUT_SYNTAX = re.compile(r"expected |type specifier missing|incomplete type '(?:__private )?void'")
_LIKE_A_MACRO = re.compile(r"[A-Z_][A-Z\d_]+|__\w+")


@dataclass
class Gap:
    remedies: list[Remedy]
    """Likeliest first."""
    origins: set[tuple[str, int]]
    """The files and lines that use the name."""
    tried: list[Remedy] = field(default_factory=list)


class Survey:
    def __init__(self, unit: Unit, rules: Rules, refused: Collection[str]) -> None:
        """The `refused` names are not to be borrowed."""
        self._unit = unit
        self._rules = rules
        self._files = files_of(unit)
        self._refused = refused
        self._siblings = unit.siblings
        self._is_platform = partial(is_platform_macro, reserved_prefix=rules.reserved_prefix)
        self.conditions = cache(
            lambda path: Conditions(self._files.get(path, ""), self._siblings, self._is_platform)
        )
        self._defined = cache(lambda path: names.defined_names(self._files[path]))
        self.written = {name for text in self._files.values() for name in names.NAME.findall(text)}
        """Any other name is pasted together by a macro."""

    def missing(self, trial: Trial) -> list[str]:
        found: list[str | None] = []
        for error in trial.errors:
            if trial.code.damaged and trial.piece_of(error) in trial.code.damaged:
                continue  # No definition mends it.
            found.append(missing_name(error))
            if ABOUT_SYNTAX.search(error.message):
                found += _decorations(trial, error)
        found += [
            name
            for name in (trial.code.functions if trial.dialect.needs_bodies else ())
            if not trial.code.definition(name) and len(trial.code.uses(name)) > 1
            if self._lender(name)
        ]
        return [name for name in dict.fromkeys(found) if name and name not in self._rules.keywords]

    def of(self, name: str, trial: Trial, serial: int) -> Gap:
        code = trial.code
        origins = {trial.origin(code.offsets[use]) for use in code.uses(name)}
        if code.definition(name) or _is_hidden_type(code, name):
            return Gap([], origins)  # A macro would only break the file's own definition.
        if standard := self._rules.standard_remedy(name):
            return Gap([*self._loans(name), standard], origins)
        paths = sorted({path for path, _ in origins} & self._files.keys())
        expected = [
            value for path in paths for value in self.conditions(path).compared_values(name)
        ]
        inferred = [*self._pasted_parts(name), *guesses(code, name, self._rules, serial, expected)]
        if self._is_platform(name) and any(self.conditions(p).tests(name) for p in paths):
            inferred = []
        return Gap([*self._switches(name, paths), *self._loans(name), *inferred], origins)

    def _switches(self, name: str, paths: Sequence[str]) -> Iterator[Remedy]:
        """Those that turn on a definition which the file has."""
        for conditions in map(self.conditions, dict.fromkeys([self._unit.path, *paths])):
            for line in conditions.lines_declaring(name)[:2]:
                yield from (r for r in conditions.to_reach(line)[:3] if name not in r.lines)

    def _loans(self, name: str) -> Iterator[Remedy]:
        """From the sibling as it is, or else with a switch that turns its definition on."""
        if sibling := self._lender(name):
            yield Remedy(SIBLING, loans={name: sibling})
            conditions = self.conditions(sibling)
            for line in conditions.lines_declaring(name)[:1]:
                for switch in conditions.to_reach(line)[:3]:
                    if name not in switch.lines:
                        yield Remedy(SIBLING, switch.lines, {**switch.loans, name: sibling})

    def _lender(self, name: str) -> str | None:
        """A name that the file does not hold comes from a macro, and may be defined beside that."""
        if name in self._siblings or name in self._refused or not self._siblings:
            return self._siblings.get(name)
        if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self._unit.text):
            return None
        paths = dict.fromkeys([*self._siblings.values(), *self._unit.headers])
        return next((p for p in paths if name in self._files[p] and name in self._defined(p)), None)

    def _pasted_parts(self, name: str) -> Iterator[Remedy]:
        """`vloadWIDTH` wants a number for its second part, and `convert_T` a type."""
        for cut in range(1, len(name)) if name not in self.written else ():
            if name[:cut] in self.written and name[cut:] in self.written:
                yield from self._loans(name[cut:])
                if name[cut - 1] == "_":
                    yield macro(TYPE, name[cut:], self._rules.scalars[0])
                yield macro(CONSTANT, name[cut:], "4")


def _is_hidden_type(code: Code, name: str) -> bool:
    """Whether a typedef comes first, so that the name can be missing only behind a variable."""
    return any(
        code[code.piece_at(first).start] == "typedef" and code[first + 1] == ";"
        for first in code.uses(name)[:1]
        if code.enclosing[first] < 0
    )


def _decorations(trial: Trial, error: Diagnostic) -> Iterator[str]:
    """Names that clang took for a declaration's own, but that look like macros around it."""
    code = trial.code
    at = code.index_at(error.offset)
    for index in [code.piece_at(at).start, at - 2, at - 1, at] if code.lexemes else ():
        if not code.is_identifier(index) or not _LIKE_A_MACRO.fullmatch(code[index]):
            continue
        is_call = code[index + 1] == "(" and code.enclosing[index] < 0
        after = code.partners.get(index + 1, index) + 1 if is_call else index + 1
        if code.is_identifier(after) if code.declared_type(index) else is_call:
            yield code[index]
