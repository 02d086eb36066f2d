"""What a worker does: it runs a test, reduces a suspect, or examines one before any blame."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

from progsmith.export.functions import Source
from progsmith.formats.campaign import Case, Suspect, Symptom
from progsmith.fuzz.grouping import constructs_of
from progsmith.fuzz.languages import MOST_STEPS, Undefined
from progsmith.fuzz.plans import PATIENCE, Plan
from progsmith.fuzz.reduction import Reducer
from progsmith.fuzz.testbeds import Result, Testbed
from progsmith.fuzz.voting import Verdict, vote
from progsmith.workers import MachineError

_HASTE = 0.25  # Each step in the reduction of a hang waits for the limit.


@dataclass
class Tested:
    used: list[int]
    suspects: list[Suspect] = field(default_factory=list)
    flaky: int = 0


@dataclass
class Evidence:
    """Shows that a testbed fails on a case that the sanitizers accept."""

    case: Case
    testbed: Testbed
    results: dict[Testbed, Result]
    verdict: Verdict
    sanitizers: list[Testbed]
    constructs: list[str]

    @property
    def symptom(self) -> Symptom:
        return self.verdict.failures[self.testbed].symptom


class BrokenTestbed(Exception):
    """Its arguments are the name of a testbed that has stopped working, and the complaint."""


def run_test(plan: Plan, sources: Sequence[Source], seed: str, known: Collection[str]) -> Tested:
    """A failure whose message is `known` is not run again. This may raise Undefined."""
    random = Random(seed)
    case, used = plan.language.compose(sources, random)
    checks = _sanitized(plan, plan.sanitizers if case.expected is None else (), case)
    results = {testbed: plan.run(testbed, case) for testbed in plan.some_testbeds(random)}
    verdict, tested = vote(checks | results, case.expected), Tested(used)
    by_speed = sorted(results, key=lambda testbed: results[testbed].seconds)
    runners = [*checks, *(testbed for testbed in by_speed if results[testbed].kind == "ran")]
    right = [testbed for testbed in runners if testbed not in verdict.failures]
    tried: set[tuple[str, str]] = set()
    for testbed in filter(verdict.failures.__contains__, by_speed):
        symptom, result = verdict.failures[testbed].symptom, results[testbed]
        if (testbed.compiler, symptom) in tried:
            continue
        tried.add((testbed.compiler, symptom))
        suspect = Suspect(
            testbed=testbed.name,
            compiler=testbed.compiler,
            symptom=symptom,
            message=result.message,
            witness=right[0].name if right and case.expected is None else "",
            original=case,
            smallest=case,
        )
        is_known = result.message in known
        if is_known or _shows(suspect, _again(plan, testbed, case), verdict.expected):
            tested.suspects.append(suspect)
        else:
            tested.flaky += 1
    return tested


def reduce(plan: Plan, suspect: Suspect, seconds: float) -> tuple[Suspect, bool]:
    """Go on with its reduction for about this long. Also tell whether that is complete."""
    start, testbed = time.monotonic(), plan.named(suspect.testbed)
    is_hasty = suspect.symptom == "wrong result" or (suspect.symptom == "hang" and not suspect.ends)
    patience = _HASTE if is_hasty else PATIENCE
    # On a busy machine a sound program may run out of time, and lead the reducer astray.
    is_endless = suspect.symptom == "hang" or plan.run(testbed, suspect.smallest).status is None

    def is_interesting(case: Case) -> bool:
        result, expected = plan.run(testbed, case, patience), case.expected
        if result.status is None and not is_endless:
            return False
        if suspect.witness and suspect.symptom == "wrong result" and result.kind == "ran":
            witnessed = plan.run(plan.named(suspect.witness), case)
            expected = witnessed.output if witnessed.kind == "ran" else None
        return _shows(suspect, result, expected)

    reducer = Reducer(plan.language, suspect.smallest, is_interesting, suspect.position)
    is_complete = reducer.run(start + seconds)
    changes: dict[str, Any] = {"smallest": reducer.best.case, "position": reducer.position}
    was_a_hang = suspect.symptom == "hang" and is_hasty
    if was_a_hang and _again(plan, testbed, reducer.best.case).kind != "hang":
        changes, is_complete = {"ends": True}, False
    changes["seconds"] = suspect.seconds + time.monotonic() - start
    return suspect.model_copy(update=changes), is_complete


def examine(plan: Plan, suspect: Suspect) -> Evidence | None:
    """Give None if the failure has gone. This may raise Undefined or BrokenTestbed."""
    if suspect.smallest != suspect.original:
        try:
            if evidence := _evidence(plan, suspect, suspect.smallest):
                return evidence
        except Undefined:
            pass  # The reducer may have found a hole in our own check.
    return _evidence(plan, suspect, suspect.original)


def _evidence(plan: Plan, suspect: Suspect, case: Case) -> Evidence | None:
    # A faulty compiler could make its own sanitizer cry wolf.
    sanitizers = [each for each in plan.sanitizers if each.compiler != suspect.compiler]
    checks = _sanitized(plan, sanitizers or plan.sanitizers, case)
    results = {testbed: _again(plan, testbed, case) for testbed in plan.testbeds}
    verdict = vote(checks | results, case.expected)
    if not (failing := [each for each in verdict.failing(suspect.symptom) if each in results]):
        return None
    # After a tie the sanitizer may side with the suspect, against its witness.
    testbed = next((each for each in failing if each.name == suspect.testbed), failing[0])
    if complaint := plan.complaint(testbed):
        if all(map(plan.complaint, (*plan.testbeds, *plan.sanitizers))):
            raise MachineError(f"no compiler works any more, and {testbed.name} {complaint}")
        raise BrokenTestbed(testbed.name, complaint)
    own = suspect.model_copy(update={"message": results[testbed].message})
    if not _shows(own, _again(plan, testbed, case), verdict.expected):
        return None
    constructs = constructs_of(plan.language.check(case.text, case, MOST_STEPS).tree)
    return Evidence(case, testbed, checks | results, verdict, list(checks), constructs)


def _sanitized(plan: Plan, sanitizers: Sequence[Testbed], case: Case) -> dict[Testbed, Result]:
    """Give the results of those that can run the case. Raise Undefined if one objects to it."""
    results = {each: _again(plan, each, case) for each in sanitizers}
    for sanitizer, result in results.items():
        if result.kind == "ran" and (result.status or result.messages.strip()):
            raise Undefined(f"{sanitizer.name} objects to it")
    return {each: result for each, result in results.items() if result.kind == "ran"}


def _again(plan: Plan, testbed: Testbed, case: Case) -> Result:
    return plan.run(testbed, case, PATIENCE)


def _shows(suspect: Suspect, result: Result, expected: str | None) -> bool:
    if suspect.symptom == "wrong result":
        return result.kind == "ran" and expected is not None and result.behaviour != expected
    return (result.kind, result.message) == (suspect.symptom, suspect.message)
