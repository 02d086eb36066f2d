"""Compiling a unit with one set of remedies after another, within a limit on the work."""

import re
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from progsmith.config import CorpusSettings
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.frontend.preprocessing import Expanded, expand
from progsmith.languages.frontend.rejecting import Hopeless, Rejected, cause_of
from progsmith.languages.opencl.words import is_kernel
from progsmith.languages.protocol import Rejection, Unit
from progsmith.languages.repair.code import Code, Piece
from progsmith.languages.repair.edits import Edit, applied
from progsmith.languages.repair.plans import Plan, definitions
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

_END_OF_SIBLINGS = "__end_of_siblings"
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

    @property
    def is_spent(self) -> bool:
        return self.trials >= MAX_TRIALS or self.characters >= MAX_CHARACTERS

    def run(self, plan: Plan) -> Trial:
        """Raises Rejected if the unit does not preprocess."""
        try:
            return self._compile(plan)
        except Hopeless:
            self.trials = MAX_TRIALS
            raise

    def _compile(self, plan: Plan) -> Trial:
        unit, plain = self.unit, None if plan else self.plain
        # A sibling that was found later is one that an earlier one needs.
        siblings = dict.fromkeys(r.sibling for r in reversed([*plan.values()]) if not r.lines)
        preamble = definitions(plan.values())
        preamble += "".join(f"{including(sibling, unit.path)}\n" for sibling in siblings)
        if preamble:
            mark = f"{_END_OF_SIBLINGS};\n" if siblings else ""
            unit = replace(unit, text=f"{preamble}{mark}#line 1\n{unit.text}")
        self.trials += 1
        self.characters += len(unit.text)
        expanded = plain.expanded if plain else expand(unit, self.settings, self.dialect)
        self.characters += len(expanded.text)
        expanded = _with_braces_closed(expanded)
        if plain and expanded is plain.expanded:
            return plain
        return Trial(_without_idle_parts(expanded) if siblings else expanded, self.dialect)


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


def _without_idle_parts(expanded: Expanded) -> Expanded:
    """Of a sibling and its headers, only what the file needs is kept, and never a kernel."""
    code = Code(expanded.text)
    if _END_OF_SIBLINGS not in code.places:
        raise Rejected("a sibling file is damaged")
    mark = code.places[_END_OF_SIBLINGS][0]
    own = [piece for piece in code.pieces if piece.start > mark]
    needed = {code[index] for piece in own for index in piece.span}
    defined = {n for piece in own if piece.body is not None for n in code.declared_by(piece)}
    idle = []
    for piece in reversed(code.pieces[: len(code.pieces) - len(own)]):
        if (code.declared_by(piece) - defined) & needed and not is_kernel(code.head(piece)):
            needed.update(code.lexemes[piece.start : piece.end])
        elif not code.is_scope(piece):
            idle.append(piece)
    return replace(expanded, text=applied(code, [Edit(p.start, p.end, "") for p in idle]))
