"""The steps of a repair in order: define what is missing, edit, change version, prune."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from progsmith.config import CorpusSettings
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.frontend.rejecting import Rejected
from progsmith.languages.protocol import Rejection, Repair, Unit
from progsmith.languages.repair.edits import Edit, applied
from progsmith.languages.repair.names import code_of
from progsmith.languages.repair.opencl.rules import OpenCLRules
from progsmith.languages.repair.plans import definitions
from progsmith.languages.repair.pruning import pruned
from progsmith.languages.repair.rules import Rules
from progsmith.languages.repair.search import Search
from progsmith.languages.repair.sources import files_of, without_quotes, without_templating
from progsmith.languages.repair.trials import Bench, Trial, missing_name

MAX_EDIT_ROUNDS = 8


class Mended(NamedTuple):
    trial: Trial
    """Free of errors."""
    repairs: tuple[Repair, ...]
    rejections: tuple[Rejection, ...]
    """Of the parts that were left out."""


def mend(given: Unit, settings: CorpusSettings, dialect: Dialect, plain: Trial | None) -> Mended:
    """Raises Rejected if it is beyond repair. `plain` is the unit as it is, if it preprocesses."""
    rules = _rules_for(dialect)
    unit, repairs = without_quotes(replace(given, text=_with_plain_lines(given.text)))
    if not any(rules.is_worth_mending(code_of(text)) for text in files_of(unit).values()):
        raise Rejected(f"the file defines no {dialect.entry_point}", unit.path)
    unit, named = without_templating(unit)
    search = Search(Bench(unit, settings, dialect, plain if unit == given else None), rules)
    trial = search.run()
    repairs += [*named, *search.repairs]
    trial = _in_best_version(_edited(trial, rules, repairs), repairs)
    rejections: list[Rejection] = []
    if trial.errors:
        trial, rejections = pruned(trial, rules)
        repairs.append(Repair("left out what does not compile", rejections[0].cause))
        # Only now does clang look for uninitialised variables.
        trial = _edited(trial, rules, repairs)
    return Mended(trial, tuple(dict.fromkeys(repairs)), tuple(rejections))


def definitions_for(unit: Unit, settings: CorpusSettings, dialect: Dialect) -> str:
    unit = replace(unit, text=_with_plain_lines(unit.text), siblings={})
    search = Search(Bench(unit, settings, dialect), _rules_for(dialect))
    try:
        search.run()
    except Rejected:
        return ""
    return definitions(search.plan.values())


def _rules_for(dialect: Dialect) -> Rules:
    return OpenCLRules() if dialect.entry_point == "kernel" else Rules()


def _with_plain_lines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def _edited(trial: Trial, rules: Rules, repairs: list[Repair]) -> Trial:
    for _ in range(MAX_EDIT_ROUNDS):
        edits: list[Edit] = []
        made = []
        for fault in trial.faults:
            for kind, message, fix in rules.edits:
                found = re.search(message, fault.message)
                if found and (more := [*fix(trial, trial.code.index_at(fault.offset), found)]):
                    edits += more
                    path, line = trial.origin(fault.offset)
                    made.append(Repair(kind, f"{path.partition('/')[2] or path}:{line}"))
        if not edits:
            break
        edited = trial.with_text(applied(trial.code, edits))
        if edited.errors and not trial.errors:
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
