"""The steps of a repair in order: define what is missing, edit, change version, prune."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from progsmith.config import CorpusSettings
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.frontend.rejecting import Hopeless, Rejected
from progsmith.languages.protocol import Rejection, Repair, Unit
from progsmith.languages.repair.edits import applied
from progsmith.languages.repair.names import code_of
from progsmith.languages.repair.opencl.rules import OpenCLRules
from progsmith.languages.repair.plans import definitions, loans_in
from progsmith.languages.repair.pruning import Fault, pruned
from progsmith.languages.repair.rules import Rules
from progsmith.languages.repair.search import Search
from progsmith.languages.repair.sources import files_of, without_quotes, without_templating
from progsmith.languages.repair.trials import Bench, Trial, missing_name

MAX_EDIT_ROUNDS = 8
MAX_REFUSALS = 3


class Mended(NamedTuple):
    trial: Trial | None
    """Free of errors; None if nothing is left."""
    repairs: tuple[Repair, ...]
    faults: tuple[Fault, ...]
    """Of the parts that were left out."""


def mend(
    given: Unit, settings: CorpusSettings, dialect: Dialect, plain: Trial | None
) -> Iterator[Mended]:
    """The fullest repair, and then ever plainer ones, for the functions that it may have cost.

    `plain` is the unit as it is, if it preprocesses.
    """
    rules = _rules_for(dialect)
    unit, repairs = without_quotes(replace(given, text=_with_plain_lines(given.text)))
    if not _is_worth_mending(unit, rules):
        fault = Fault(Rejection(f"the file defines no {dialect.entry_point}", unit.path))
        yield Mended(None, (), (fault,))
        return
    if not plain or plain.faults:
        unit, named = without_templating(unit)
        repairs += named

    def attempt(chosen: Unit, guesses: bool, refused: Collection[str] = ()) -> _Attempt:
        bench = Bench(chosen, settings, dialect, plain if unit == given else None)
        return _Attempt(Search(bench, rules, refused), rules, repairs, guesses)

    alone = replace(unit, siblings={})
    refused: set[str] = set()
    last = attempt(unit, True)
    for refusals in range(1, MAX_REFUSALS + 2):
        if not (harmful := last.harmful_loans()):
            break
        refused |= harmful
        rest = {name: path for name, path in unit.siblings.items() if name not in refused}
        fewer = replace(unit, siblings=rest) if refusals <= MAX_REFUSALS else alone
        last = attempt(fewer, True, refused)
    yield last.finished()
    if loans_in(last.search.plan) or (last.is_hopeless and unit.siblings):
        yield (last := attempt(alone, True)).finished()
    if last.is_hopeless:
        return
    if last.search.plan:
        yield attempt(alone, False).finished()
    if unit.elsewhere:
        yield attempt(replace(alone, elsewhere={}), False).finished()


class _Attempt:
    """A search, and the edits after it."""

    def __init__(self, search: Search, rules: Rules, before: list[Repair], guesses: bool) -> None:
        self.search = search
        self._rules = rules
        self._outcome: Trial | Rejected
        try:
            trial = search.run() if guesses else search.start()
            self._repairs = [*before, *search.repairs]
            self._outcome = _in_best_version(_edited(trial, rules, self._repairs), self._repairs)
        except Rejected as rejected:
            self._outcome = rejected

    @property
    def is_hopeless(self) -> bool:
        return isinstance(self._outcome, Hopeless) or self.search.has_hit_a_limit

    def harmful_loans(self) -> set[str]:
        """Those whose text has an error, and those that fit none of the places that use them."""
        trial = self._outcome
        if isinstance(trial, Rejected) or not trial.errors:
            return set()
        harmful = set().union(*(trial.expanded.borrowed_for(e.offset) for e in trial.errors))
        wrong = {trial.origin(error.offset) for error in trial.errors if not missing_name(error)}
        places = self.search.places_of_loans()
        return harmful or {name for name, lines in places.items() if lines and lines <= wrong}

    def finished(self) -> Mended:
        if isinstance(self._outcome, Rejected):
            return Mended(None, (), (Fault(self._outcome.rejection),))
        trial, repairs = self._outcome, self._repairs
        if not trial.errors:
            return Mended(trial, tuple(dict.fromkeys(repairs)), ())
        rest, faults = pruned(trial, self._rules)
        faults = faults or [Fault(self.search.first_rejection or trial.rejection(trial.errors[0]))]
        if not rest:
            return Mended(None, (), tuple(faults))
        repairs.append(Repair("left out what does not compile", faults[0].rejection.cause))
        # Only now does clang look for uninitialised variables.
        rest = _edited(rest, self._rules, repairs)
        return Mended(rest, tuple(dict.fromkeys(repairs)), tuple(faults))


def definitions_for(unit: Unit, settings: CorpusSettings, dialect: Dialect) -> str:
    unit = replace(unit, text=_with_plain_lines(unit.text), siblings={})
    search = Search(Bench(unit, settings, dialect), _rules_for(dialect))
    try:
        search.run()
    except Rejected:
        return ""
    # A table or a work-group function needs edits as well.
    return definitions(
        remedy
        for remedy in search.plan.values()
        if not any(line.startswith(("extern ", "local ")) for line in remedy.lines.values())
    )


def _is_worth_mending(unit: Unit, rules: Rules) -> bool:
    """A sibling's kernels do not count."""
    texts = (text for path, text in files_of(unit).items() if path not in unit.siblings.values())
    return any(rules.is_worth_mending(code_of(text)) for text in texts)


def _rules_for(dialect: Dialect) -> Rules:
    return OpenCLRules() if dialect.entry_point == "kernel" else Rules()


def _with_plain_lines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def _edited(trial: Trial, rules: Rules, repairs: list[Repair]) -> Trial:
    for _ in range(MAX_EDIT_ROUNDS):
        names, edits = rules.moved_variables(trial)
        made = [Repair("moved a variable into the kernels", name) for name in names]
        for fault in () if edits else trial.faults:
            for kind, message, fix in rules.edits:
                found = re.search(message, fault.message)
                if found and (more := [*fix(trial, trial.code.index_at(fault.offset), found)]):
                    edits += more
                    path, line = trial.origin(fault.offset)
                    made.append(Repair(kind, f"{path.partition('/')[2] or path}:{line}"))
        if not edits:
            break
        edited = trial.with_text(applied(trial.code, edits))
        if edited.errors and not trial.errors and not names:
            break
        trial = edited
        repairs += made
    return trial


def _in_best_version(trial: Trial, repairs: list[Repair]) -> Trial:
    """Programs are checked in the usual version all the same, once they are renamed."""
    if not trial.errors or any(map(missing_name, trial.errors)) or trial.code.damaged:
        return trial
    for version in trial.dialect.other_versions:
        with suppress(Rejected):
            other = Trial(trial.expanded, replace(trial.dialect, version=version))
            if not other.errors:
                repairs.append(Repair("read as another version", version.partition("=")[2]))
                return other
    return trial
