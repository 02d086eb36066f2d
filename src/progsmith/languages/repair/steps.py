"""Runs the steps of a repair in order: search for a preamble, fix, change version, prune."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from progsmith.config import CorpusSettings
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.frontend.rejecting import Rejected, Unrepairable
from progsmith.languages.protocol import Rejection, Repair, Unit
from progsmith.languages.repair.compilation import Compilation, TrialCompiler, missing_name
from progsmith.languages.repair.edits import apply_edits
from progsmith.languages.repair.opencl.rules import OpenCLRules
from progsmith.languages.repair.preamble import Resolution, definitions, imports_in
from progsmith.languages.repair.pruning import Fault, pruned
from progsmith.languages.repair.rules import LanguageRules
from progsmith.languages.repair.scanning import code_of
from progsmith.languages.repair.search import PreambleSearch
from progsmith.languages.repair.source_edits import files_of, without_quotes, without_templating

MAX_EDIT_ROUNDS = 8
MAX_REFUSALS = 3


class Repaired(NamedTuple):
    compiled: Compilation | None
    """It has no errors, and is None if nothing is left."""
    repairs: Sequence[Repair] = ()
    faults: Sequence[Fault] = ()
    """The errors in the parts that were left out."""


def repair_unit(
    given: Unit, settings: CorpusSettings, dialect: Dialect, plain: Compilation | None
) -> Iterator[Repaired]:
    """Yield the fullest repair, and then ever plainer ones, for functions that it may have cost.

    `plain` is the unit as it is, if it preprocesses.
    """
    rules = _rules_for(dialect)
    unit, repairs = without_quotes(replace(given, text=_with_plain_lines(given.text)))
    if not _is_worth_repairing(unit, rules):
        fault = Fault(Rejection(f"the file defines no {dialect.entry_point}", unit.path))
        yield Repaired(None, faults=[fault])
        return
    if not plain or plain.diagnostics:
        unit, named = without_templating(unit)
        repairs += named

    def attempt(chosen: Unit, infers: bool, refused: Collection[str] = ()) -> _RepairAttempt:
        compiler = TrialCompiler(chosen, settings, dialect, plain if unit == given else None)
        return _RepairAttempt(PreambleSearch(compiler, rules, refused), rules, repairs, infers)

    alone = replace(unit, siblings={})
    refused: set[str] = set()
    last = attempt(unit, True)
    for refusals in range(1, MAX_REFUSALS + 2):
        if not (harmful := last.harmful_imports()):
            break
        refused |= harmful
        rest = {name: path for name, path in unit.siblings.items() if name not in refused}
        fewer = replace(unit, siblings=rest) if refusals <= MAX_REFUSALS else alone
        last = attempt(fewer, True, refused)
    yield last.finished()
    if imports_in(last.preamble) or (last.has_given_up and unit.siblings):
        yield (last := attempt(alone, True)).finished()
    if last.has_given_up:
        return
    if last.preamble:
        yield attempt(alone, False).finished()
    if unit.elsewhere:
        yield attempt(replace(alone, elsewhere={}), False).finished()


class _RepairAttempt:
    """Runs one search, and the fix-its after it."""

    def __init__(
        self, search: PreambleSearch, rules: LanguageRules, before: list[Repair], infers: bool
    ) -> None:
        self._search, self._rules = search, rules
        self._outcome: Compilation | Rejected
        self.preamble: Mapping[str, Resolution] = {}
        try:
            compiled = search.run() if infers else search.start()
            self.preamble = compiled.preamble
            defined = (repair for chosen in self.preamble.values() for repair in chosen.repairs)
            self._repairs = [*before, *search.header_repairs, *defined]
            compiled = _with_fixits(compiled, rules, self._repairs)
            self._outcome = _in_best_version(compiled, self._repairs)
        except Rejected as rejected:
            self._outcome = rejected
        self.has_given_up = isinstance(self._outcome, Unrepairable) or search.compiler.has_given_up

    def harmful_imports(self) -> set[str]:
        """Return the imports whose text has an error, or that fit none of their uses."""
        if isinstance(compiled := self._outcome, Rejected):
            return set()
        harmful = set().union(*(compiled.expanded.imported_for(e.offset) for e in compiled.errors))
        wrong = {compiled.origin(e.offset) for e in compiled.errors if not missing_name(e)}
        uses = {name: self._search.lines_using(name) for name in imports_in(self.preamble)}
        return harmful or {name for name, lines in uses.items() if lines and lines <= wrong}

    def finished(self) -> Repaired:
        if isinstance(compiled := self._outcome, Rejected):
            return Repaired(None, faults=[Fault(compiled.rejection)])
        if not compiled.errors:
            return Repaired(compiled, self._repairs)
        rest, faults = pruned(compiled, self._rules)
        first = self._search.first_rejection or compiled.rejection(compiled.errors[0])
        faults = faults or [Fault(first)]
        if not rest:
            return Repaired(None, faults=faults)
        self._repairs.append(Repair("left out what does not compile", faults[0].rejection.cause))
        # Only now does clang look for uninitialised variables.
        return Repaired(_with_fixits(rest, self._rules, self._repairs), self._repairs, faults)


def missing_definitions(unit: Unit, settings: CorpusSettings, dialect: Dialect) -> str:
    """Return the macros and typedefs which, put before a file, repair it as far as they can."""
    unit = replace(unit, text=_with_plain_lines(unit.text), siblings={})
    search = PreambleSearch(TrialCompiler(unit, settings, dialect), _rules_for(dialect))
    try:
        chosen = search.run().preamble.values()
    except Rejected:
        return ""
    # A table or a work-group function needs edits as well.
    needs_edits = re.compile("extern |local ").match
    return definitions(c for c in chosen if not any(map(needs_edits, c.lines.values())))


def _is_worth_repairing(unit: Unit, rules: LanguageRules) -> bool:
    """Look for an entry point in the unit. A sibling's kernels do not count."""
    texts = (text for path, text in files_of(unit).items() if path not in unit.siblings.values())
    return any(rules.is_worth_repairing(code_of(text)) for text in texts)


def _rules_for(dialect: Dialect) -> LanguageRules:
    return OpenCLRules() if dialect.entry_point == "kernel" else LanguageRules()


def _with_plain_lines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def _with_fixits(compiled: Compilation, rules: LanguageRules, repairs: list[Repair]) -> Compilation:
    for _ in range(MAX_EDIT_ROUNDS):
        names, edits = rules.moved_variables(compiled)
        made = [Repair("moved a variable into the kernels", name) for name in names]
        for diagnostic in () if edits else compiled.diagnostics:
            for kind, message, fix in rules.fixits:
                found = re.search(message, diagnostic.message)
                if found and (more := [*fix(compiled, compiled.index_of(diagnostic), found)]):
                    edits += more
                    path, line = compiled.origin(diagnostic.offset)
                    made.append(Repair(kind, f"{path.partition('/')[2] or path}:{line}"))
        if not edits:
            break
        edited = compiled.with_text(apply_edits(compiled.code, edits))
        if edited.errors and not compiled.errors and not names:
            break
        compiled = edited
        repairs += made
    return compiled


def _in_best_version(compiled: Compilation, repairs: list[Repair]) -> Compilation:
    """Try the language's other versions. Programs are still checked in the usual one."""
    if not compiled.errors or any(map(missing_name, compiled.errors)) or compiled.code.unbalanced:
        return compiled
    for version in compiled.dialect.other_versions:
        with suppress(Rejected):
            other = Compilation(compiled.expanded, replace(compiled.dialect, version=version))
            if not other.errors:
                repairs.append(Repair("read as another version", version.partition("=")[2]))
                return other
    return compiled
