"""Compiles a unit with one preamble after another, within a limit on the work."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property

from progsmith.config import CorpusSettings
from progsmith.languages.frontend.dialect import STANDARD_FOLDER, Dialect
from progsmith.languages.frontend.preprocessing import Expanded, expand, macros_in
from progsmith.languages.frontend.rejecting import Unrepairable, cause_of
from progsmith.languages.protocol import Rejection, Unit
from progsmith.languages.repair.code import Code, TopLevelItem
from progsmith.languages.repair.edits import Edit, apply_edits
from progsmith.languages.repair.importing import MacroImporter, with_declarations
from progsmith.languages.repair.preamble import Resolution, definitions, imports_in
from progsmith.languages.repair.source_edits import including
from progsmith.toolchain.libclang import CompilerCrashed, Diagnostic, ParsedText

MAX_RUNS = 100
MAX_CHARACTERS = 4 << 20

# Warnings that a bad guess at a value causes, and those that an edit can answer.
BAD_VALUE = (
    "-Wdivision-by-zero",
    "-Warray-bounds",
    "-Wshift-count-overflow",
    "-Wzero-length-array",
)
FIXABLE = ("-Wuninitialized", "-Wsometimes-uninitialized", "-Wincompatible-pointer-types")

DEFINITIONS = "repair/definitions.h"
"""The header that holds a preamble's lines."""

_MISSING = re.compile(
    r"(?:use of undeclared identifier|unknown type name|call to undeclared (?:library )?function"
    r"|implicit declaration of function) '([\w$]+)'"
    r"|incomplete (?:definition of |element )?type '[\w ]*\b(?:struct|union) (\w+)"
)


def missing_name(diagnostic: Diagnostic) -> str | None:
    found = _MISSING.search(diagnostic.message)
    return found and (found[1] or found[2])


class Compilation:
    """A preprocessed text and what the compiler says of it."""

    def __init__(self, expanded: Expanded, dialect: Dialect) -> None:
        self.expanded = expanded
        self.dialect = dialect
        self.preamble: Mapping[str, Resolution] = {}
        try:
            self.parsed: ParsedText = dialect.parse(expanded.text)
        except CompilerCrashed as crash:
            raise Unrepairable("the compiler crashed", expanded.where(0)) from crash
        self.diagnostics = [
            replace(diagnostic, offset=max(diagnostic.offset - len(dialect.prelude), 0))
            for diagnostic in self.parsed.diagnostics(BAD_VALUE + FIXABLE)
        ]
        self.errors = [d for d in self.diagnostics if d.is_error]
        self.scored = [d for d in self.diagnostics if "uninitialized" not in d.message]
        """The diagnostics that score a preamble. Clang looks for the rest only if all is well."""

    @property
    def has_fixable_warning(self) -> bool:
        return any(re.search("uninitialized|pointer types", d.message) for d in self.diagnostics)

    @cached_property
    def code(self) -> Code:
        return Code(self.expanded.text)

    def index_of(self, diagnostic: Diagnostic) -> int:
        """Return the index of the lexeme that a diagnostic points at."""
        return max(bisect_right(self.code.offsets, diagnostic.offset) - 1, 0)

    def item_of(self, diagnostic: Diagnostic) -> TopLevelItem:
        return self.code.item_at(self.index_of(diagnostic))

    def origin(self, offset: int) -> tuple[str, int]:
        return self.expanded.origins[bisect_left(self._line_ends, offset)]

    def is_own(self, offset: int) -> bool:
        """Say whether the text there is the file's or its headers', and not added by repair."""
        is_added = self.origin(offset)[0].startswith((DEFINITIONS, STANDARD_FOLDER))
        return not is_added and not self.expanded.imported_for(offset)

    def rejection(self, diagnostic: Diagnostic) -> Rejection:
        path, line = self.origin(diagnostic.offset)
        return Rejection(cause_of(diagnostic.message), f"{path}:{line}: {diagnostic.message}")

    def with_text(self, text: str) -> "Compilation":
        """Compile an edited text, whose lines are where they were."""
        return Compilation(replace(self.expanded, text=text), self.dialect)

    @cached_property
    def _line_ends(self) -> list[int]:
        return [found.start() for found in re.finditer("\n", self.expanded.text)]


@dataclass
class TrialCompiler:
    """Compiles one unit. Its limit counts work and not time, so results are reproducible."""

    unit: Unit
    settings: CorpusSettings
    dialect: Dialect
    plain: Compilation | None = None
    """The unit as it is, if it has been compiled already."""
    runs: int = 0
    characters: int = 0
    has_given_up: bool = False
    """Whether a compiler has crashed or reached a limit."""

    @property
    def is_spent(self) -> bool:
        return self.has_given_up or self.runs >= MAX_RUNS or self.characters >= MAX_CHARACTERS

    @property
    def is_half_spent(self) -> bool:
        return 2 * self.runs >= MAX_RUNS or 2 * self.characters >= MAX_CHARACTERS

    def run(self, preamble: Mapping[str, Resolution]) -> Compilation:
        """Raises Rejected if the unit does not preprocess."""
        try:
            return self._compile(preamble)
        except Unrepairable:
            self.has_given_up = True
            raise

    @cached_property
    def _importer(self) -> MacroImporter:
        @cache
        def macros_at_end(text: str) -> Mapping[str, str]:
            return macros_in(replace(self.unit, text=text), self.settings, self.dialect)

        return MacroImporter(self.unit, macros_at_end)

    def _compile(self, preamble: Mapping[str, Resolution]) -> Compilation:
        self.runs += 1
        unit, plain = (self._with(preamble), None) if preamble else (self.unit, self.plain)
        self.characters += len(unit.text)
        expanded = plain.expanded if plain else expand(unit, self.settings, self.dialect)
        self.characters += len(expanded.text)
        if imports := imports_in(preamble):
            expanded = with_declarations(expanded, imports, self.dialect.needs_bodies)
        expanded = _with_braces_closed(expanded)
        if plain and expanded is plain.expanded:
            return plain
        compiled = Compilation(expanded, self.dialect)
        compiled.preamble = preamble
        return compiled

    def _with(self, preamble: Mapping[str, Resolution]) -> Unit:
        unit, candidates, appendix = self.unit, list(preamble.values()), ""
        if imports := imports_in(preamble):
            macros, appendix = self._importer.prepare(imports, candidates)
            candidates.append(macros)
        text = f"{including(DEFINITIONS, unit.path)}\n#line 1\n{unit.text}{appendix}"
        headers = {**unit.headers, DEFINITIONS: definitions(candidates)}
        return replace(unit, text=text, headers=headers)


def _with_braces_closed(expanded: Expanded) -> Expanded:
    """Close each open function, which stays faulty but does not swallow the next kernel."""
    if expanded.text.count("{") <= expanded.text.count("}"):
        return expanded
    code = Code(expanded.text)
    unclosed = Counter(
        code.item_at(at) for at in code.positions.get("{", []) if at not in code.matching
    )
    ends = [
        Edit(item.end - 1, item.end, f"{code[item.end - 1]} ) ; {'}' * count}")
        for item, count in unclosed.items()
        if not code.is_scope(item)
    ]
    return replace(expanded, text=apply_edits(code, ends))
