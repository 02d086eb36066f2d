"""Compiling a unit with one set of remedies after another, within a limit on the work."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from progsmith.config import CorpusSettings
from progsmith.languages.frontend.dialect import STANDARD_FOLDER, Dialect
from progsmith.languages.frontend.preprocessing import Expanded, expand, macros_in
from progsmith.languages.frontend.rejecting import Hopeless, cause_of
from progsmith.languages.protocol import Rejection, Unit
from progsmith.languages.repair.borrowing import Siblings, with_declarations
from progsmith.languages.repair.code import Code, Piece
from progsmith.languages.repair.edits import Edit, applied
from progsmith.languages.repair.plans import SIBLING, SWITCH, Plan, Remedy, definitions, loans_in
from progsmith.languages.repair.sources import including
from progsmith.toolchain.libclang import CompilerCrashed, Diagnostic, ParsedText

MAX_TRIALS = 100
MAX_CHARACTERS = 4 << 20

# Warnings that a bad guess at a value causes, and those that an edit can answer.
BAD_VALUE = (
    "-Wdivision-by-zero",
    "-Warray-bounds",
    "-Wshift-count-overflow",
    "-Wzero-length-array",
)
MENDABLE = ("-Wuninitialized", "-Wsometimes-uninitialized", "-Wincompatible-pointer-types")

DEFINITIONS = "repair/definitions.h"
"""The header that holds a plan's lines."""

_MISSING = re.compile(
    r"(?:use of undeclared identifier|unknown type name|call to undeclared (?:library )?function"
    r"|implicit declaration of function) '([\w$]+)'"
    r"|incomplete (?:definition of |element )?type '[\w ]*\b(?:struct|union) (\w+)"
)


def missing_name(fault: Diagnostic) -> str | None:
    found = _MISSING.search(fault.message)
    return found and (found[1] or found[2])


class Trial:
    """A preprocessed text and what the compiler says of it."""

    def __init__(self, expanded: Expanded, dialect: Dialect) -> None:
        self.expanded = expanded
        self.dialect = dialect
        try:
            self.parsed: ParsedText = dialect.parse(expanded.text)
        except CompilerCrashed as crash:
            raise Hopeless("the compiler crashed", expanded.where(0)) from crash
        self.faults = [
            replace(fault, offset=max(fault.offset - len(dialect.prelude), 0))
            for fault in self.parsed.diagnostics(BAD_VALUE + MENDABLE)
        ]
        self.errors = [fault for fault in self.faults if fault.is_error]
        self.judged = [fault for fault in self.faults if "uninitialized" not in fault.message]
        """Those that score a guess. Clang looks for the rest only if all else is well."""

    @property
    def has_mendable_warning(self) -> bool:
        return any(re.search("uninitialized|pointer types", f.message) for f in self.faults)

    @cached_property
    def code(self) -> Code:
        return Code(self.expanded.text)

    def piece_of(self, fault: Diagnostic) -> Piece:
        return self.code.piece_at(self.code.index_at(fault.offset))

    def origin(self, offset: int) -> tuple[str, int]:
        return self.expanded.origins[bisect_left(self._line_ends, offset)]

    def is_own(self, offset: int) -> bool:
        """Whether the text there is the file's or its headers', and not what repair brought."""
        is_brought = self.origin(offset)[0].startswith((DEFINITIONS, STANDARD_FOLDER))
        return not is_brought and not self.expanded.borrowed_for(offset)

    def rejection(self, fault: Diagnostic) -> Rejection:
        path, line = self.origin(fault.offset)
        return Rejection(cause_of(fault.message), f"{path}:{line}: {fault.message}")

    def with_text(self, text: str) -> "Trial":
        """The same with other text, whose lines are where they were."""
        return Trial(replace(self.expanded, text=text), self.dialect)

    @cached_property
    def _line_ends(self) -> list[int]:
        return [found.start() for found in re.finditer("\n", self.expanded.text)]


@dataclass
class Bench:
    """The limit counts work and not time, so that a busy machine gives the same result."""

    unit: Unit
    settings: CorpusSettings
    dialect: Dialect
    plain: Trial | None = None
    """The unit as it is, if it has been compiled already."""
    trials: int = 0
    characters: int = 0
    is_hopeless: bool = False
    """Whether a compiler has crashed or reached a limit."""
    _macros: dict[str, Mapping[str, str]] = field(default_factory=dict)

    @property
    def is_spent(self) -> bool:
        return self.is_hopeless or self.trials >= MAX_TRIALS or self.characters >= MAX_CHARACTERS

    @property
    def is_half_spent(self) -> bool:
        return 2 * self.trials >= MAX_TRIALS or 2 * self.characters >= MAX_CHARACTERS

    def run(self, plan: Plan) -> Trial:
        """Raises Rejected if the unit does not preprocess."""
        try:
            return self._compile(plan)
        except Hopeless:
            self.is_hopeless = True
            raise

    @cached_property
    def _siblings(self) -> Siblings:
        return Siblings(self.unit, self._macros_in)

    def _compile(self, plan: Plan) -> Trial:
        self.trials += 1
        unit, plain, loans = self._with(plan), None if plan else self.plain, loans_in(plan)
        self.characters += len(unit.text)
        expanded = plain.expanded if plain else expand(unit, self.settings, self.dialect)
        self.characters += len(expanded.text)
        if loans:
            expanded = with_declarations(expanded, loans, self.dialect.needs_bodies)
        expanded = _with_braces_closed(expanded)
        return plain if plain and expanded is plain.expanded else Trial(expanded, self.dialect)

    def _with(self, plan: Plan) -> Unit:
        unit, remedies, appendix = self.unit, list(plan.values()), ""
        if loans := loans_in(plan):
            paths = self._siblings.in_order(loans.values())
            switches = [r for r in remedies if r.sets_switch]
            given = {n: line for r in switches for n, line in r.lines.items() if n not in loans}
            macros = self._siblings.macros(loans, paths, definitions([Remedy(SWITCH, given)]))
            remedies.append(Remedy(SIBLING, {n: macros[n] for n in macros if n not in given}))
            appendix = self._siblings.appendix(paths, macros)
        if not plan:
            return unit
        text = f"{including(DEFINITIONS, unit.path)}\n#line 1\n{unit.text}{appendix}"
        headers = {**unit.headers, DEFINITIONS: definitions(remedies)}
        return replace(unit, text=text, headers=headers)

    def _macros_in(self, text: str) -> Mapping[str, str]:
        if text not in self._macros:
            self._macros[text] = macros_in(
                replace(self.unit, text=text), self.settings, self.dialect
            )
        return self._macros[text]


def _with_braces_closed(expanded: Expanded) -> Expanded:
    """A function that lacks its end stays faulty, but no longer swallows the next kernel."""
    if expanded.text.count("{") <= expanded.text.count("}"):
        return expanded
    code = Code(expanded.text)
    unclosed = Counter(
        code.piece_at(at) for at in code.places.get("{", []) if at not in code.partners
    )
    ends = [
        Edit(piece.end - 1, piece.end, f"{code[piece.end - 1]} ) ; {'}' * count}")
        for piece, count in unclosed.items()
        if not code.is_scope(piece)
    ]
    return replace(expanded, text=applied(code, ends))
