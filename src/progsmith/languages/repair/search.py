"""Looks for the remedies with which a unit compiles best. The compiler judges every guess."""

import re
from collections.abc import Collection, Iterator

from progsmith.languages.frontend.rejecting import Rejected
from progsmith.languages.protocol import Rejection, Repair
from progsmith.languages.repair.code import BUILT_IN_TYPES
from progsmith.languages.repair.gaps import ABOUT_SYNTAX, Gap, Survey
from progsmith.languages.repair.plans import (
    CONSTANT,
    LOWERED,
    SIBLING,
    TYPE,
    Plan,
    Remedy,
    loans_in,
    macro,
)
from progsmith.languages.repair.rules import Rules
from progsmith.languages.repair.sources import with_include_mended
from progsmith.languages.repair.trials import Bench, Trial, missing_name
from progsmith.toolchain.libclang import Diagnostic

MAX_NAMES = 200

_PLACE = re.compile(r"(.*?):(\d+): (.*)", re.DOTALL)
_NOT_FOUND = re.compile(r"'(.*)' file not found")
_UNDEFINED_TEST = re.compile(r"function-like macro '(\w+)' is not defined")
_ABOUT_VALUES = re.compile(
    r"array (?:index|size|with)|negative size|zero size|by zero|case value|shift count"
)
_ABOUT_OPERANDS = re.compile(r"operand|subscript|ambiguous|no matching|undeclared|to pointer")
_VECTOR = re.compile(r"vector of (\d+) '(\w+)' values")
_MAX_SUSPECTS = 4
_MAX_GUARDS = 12


class Search:
    def __init__(self, bench: Bench, rules: Rules, refused: Collection[str] = ()) -> None:
        self._bench = bench
        self._rules = rules
        self._gaps: dict[str, Gap] = {}
        self._survey = Survey(bench.unit, rules, refused)
        self._header_repairs: list[Repair] = []
        self.plan: Plan = {}
        self.first_rejection: Rejection | None = None
        """For the first error that the file has before any guess."""

    @property
    def has_hit_a_limit(self) -> bool:
        return self._bench.is_hopeless

    @property
    def repairs(self) -> list[Repair]:
        made = (repair for remedy in self.plan.values() for repair in remedy.repairs)
        return list(dict.fromkeys([*self._header_repairs, *made]))

    def start(self) -> Trial:
        """Only get past the preprocessor. Raises Rejected if that cannot be done."""
        self.plan, self.trial = self._preprocessed({})
        own = (error for error in self.trial.errors if self.trial.is_own(error.offset))
        self.first_rejection = next(map(self.trial.rejection, own), None)
        return self.trial

    def run(self) -> Trial:
        self.start()
        self._reach_entry_point()
        if self.trial.errors and self._rules.entry_point:
            self._choose_branches()
        while not self._bench.is_spent and (self._fill_gaps() or self._improve()):
            pass
        return self.trial

    def places_of_loans(self) -> dict[str, set[tuple[str, int]]]:
        """The files and lines that use each borrowed name."""
        return {n: self._gaps[n].origins if n in self._gaps else set() for n in loans_in(self.plan)}

    def _preprocessed(self, plan: Plan, guards: int = 0) -> tuple[Plan, Trial]:
        """Run a plan, adding what it takes to get past the preprocessor."""
        while True:
            try:
                return plan, self._bench.run(plan)
            except Rejected as rejected:
                place = _PLACE.fullmatch(rejected.rejection.detail)
                if not place or self._bench.is_spent:
                    raise
                path, line, message = place[1], int(place[2]), place[3]
                if not (lost := _NOT_FOUND.match(message)):
                    if found := self._past_guard(plan, path, line, message, guards):
                        return found
                    raise
                unit, repair = with_include_mended(self._bench.unit, lost[1], path, line)
                if unit == self._bench.unit:
                    raise
                self._bench.unit = unit
                self._header_repairs.append(repair)

    def _past_guard(
        self, plan: Plan, path: str, line: int, message: str, guards: int
    ) -> tuple[Plan, Trial] | None:
        key = f"{path}:{line}"
        if key in plan or guards >= _MAX_GUARDS:
            return None
        remedies = self._survey.conditions(path).to_avoid(line)
        if tested := _UNDEFINED_TEST.match(message):
            remedies = [macro(CONSTANT, tested[1], "0", "(...)")]
        for remedy in remedies:
            try:
                found = self._preprocessed({**plan, key: remedy}, guards + 1)
            except Rejected:
                if self._bench.is_spent:
                    break
            else:
                self._gaps[key] = Gap(remedies, {(path, line)}, [remedy])
                return found
        return None

    def _attempt(self, remedies: Plan) -> tuple[Plan, Trial] | None:
        if self._bench.is_spent:
            return None
        try:
            return self._preprocessed({**self.plan, **remedies})
        except Rejected:
            return None

    def _reach_entry_point(self) -> None:
        """Set a switch if every entry point is behind one."""
        pattern = self._rules.entry_point
        if not pattern or pattern.search(self.trial.expanded.text):
            return
        conditions = self._survey.conditions(self._bench.unit.path)
        for found in list(pattern.finditer(conditions.code))[:3]:
            for remedy in conditions.to_reach(conditions.line_at(found.start())):
                outcome = self._attempt({"entry point": remedy})
                if outcome and pattern.search(outcome[1].expanded.text):
                    self.plan, self.trial = outcome
                    return

    def _choose_branches(self) -> None:
        """Where the host was to pick one of several operations, pick the first."""
        path, expanded = self._bench.unit.path, self.trial.expanded
        lines = zip(expanded.origins, expanded.text.split("\n"), strict=True)
        compiled = {number for (origin, number), text in lines if origin == path and text.strip()}
        chosen: dict[str, Remedy] = {}
        for remedy in self._survey.conditions(path).unchosen(compiled):
            chosen.setdefault(f"branch {min(remedy.lines or remedy.loans)}", remedy)
        if chosen and (outcome := self._attempt(chosen)):
            self.plan, self.trial = outcome

    def _fill_gaps(self) -> bool:
        """Give the names that are newly missing their likeliest remedies."""
        fresh = [name for name in self._survey.missing(self.trial) if name not in self._gaps]
        # A name that no file holds is pasted together, perhaps from one that is missing too.
        fresh = [name for name in fresh if name in self._survey.written] or fresh
        fresh = fresh[: MAX_NAMES - len(self._gaps)]
        if not fresh or len(self._gaps) >= MAX_NAMES:
            return False
        serials = enumerate(fresh, len(self._gaps))
        gaps = {name: self._survey.of(name, self.trial, serial) for serial, name in serials}
        # What a file or a switch brings may fill other gaps, so guesses wait for it.
        if self._bench.is_half_spent:  # Each switch would cost a trial, and guesses share one.
            for gap in gaps.values():
                gap.remedies = [remedy for remedy in gap.remedies if not remedy.sets_switch]
        if self._borrow_together(gaps):
            return True
        for name, gap in gaps.items():
            if gap.remedies and name not in gap.remedies[0].lines:
                self._gaps[name] = gap
                self._bring_in(name, gap)
                return True
        first = {name: gap.remedies[0] for name, gap in gaps.items() if gap.remedies}
        # A constant's value depends on the types around it, and a built-in may drop it.
        if any(remedy.kind in (TYPE, LOWERED) for remedy in first.values()):
            first = {name: remedy for name, remedy in first.items() if remedy.kind != CONSTANT}
        self._gaps |= {name: gap for name, gap in gaps.items() if name in first or not gap.remedies}
        for name, remedy in first.items():
            gaps[name].tried.append(remedy)
        if first and not self._adopt(self._attempt(first)):
            for name, remedy in first.items():
                self._adopt(self._attempt({name: remedy}))
        return True

    def _borrow_together(self, gaps: dict[str, Gap]) -> bool:
        """One trial for many names, where each has a sibling that gives it."""
        loans = {
            n: g.remedies[0] for n, g in gaps.items() if g.remedies and n in g.remedies[0].loans
        }
        while len(loans) > 1 and (outcome := self._attempt(loans)):
            if loans.keys().isdisjoint(missing := self._survey.missing(outcome[1])):
                self._gaps |= {name: gaps[name] for name in loans}
                return self._adopt(outcome)
            loans = {name: loan for name, loan in loans.items() if name not in missing}
        return False

    def _bring_in(self, name: str, gap: Gap) -> None:
        for remedy in gap.remedies:
            gap.tried.append(remedy)
            outcome = None if remedy in self.plan.values() else self._attempt({name: remedy})
            if outcome and name not in self._survey.missing(outcome[1]):
                self._adopt(outcome)
                return

    def _adopt(self, outcome: tuple[Plan, Trial] | None) -> bool:
        if outcome:
            self.plan, self.trial = outcome
        return outcome is not None

    def _improve(self) -> bool:
        """Try other remedies for the names near a fault, until one does better."""
        hopeless = {
            self.trial.piece_of(error)
            for error in self.trial.errors
            if (name := missing_name(error)) in self._gaps and not self._gaps[name].remedies
            if name in self._survey.written
        }
        hopeless.update(self.trial.code.damaged if self.trial.errors else ())
        score = self._score(self.trial)
        for fault in self.trial.judged:
            if self.trial.piece_of(fault) in hopeless or self._is_for_an_edit(fault):
                continue
            for name in self._suspects(fault):
                for remedy in self._alternatives(name, fault):
                    self._gaps[name].tried.append(remedy)
                    outcome = self._attempt({name: remedy})
                    if outcome and self._score(outcome[1]) < score:
                        return self._adopt(outcome)
        return False

    def _is_for_an_edit(self, fault: Diagnostic) -> bool:
        may_be_our_fault = re.search("ambiguous|pointer types|undeclared|vector", fault.message)
        answers = (re.search(rule.message, fault.message) for rule in self._rules.edits)
        return not may_be_our_fault and any(answers)

    def _score(self, trial: Trial) -> tuple[int, int, int]:
        """Lower is better. A name that is newly missing will get its turn."""
        errors = [
            error
            for error in trial.errors
            if (name := missing_name(error)) in self._gaps or name not in self._survey.written
        ]
        warnings = len(trial.judged) - len(trial.errors)
        return len({trial.piece_of(error) for error in errors}), len(errors), warnings

    def _suspects(self, fault: Diagnostic) -> list[str]:
        path, line = self.trial.origin(fault.offset)
        about_values = bool(_ABOUT_VALUES.search(fault.message))
        is_local = missing_name(fault) or ABOUT_SYNTAX.search(fault.message)
        distances = {}
        for name, remedy in self.plan.items():
            if name not in self._gaps or not next(self._alternatives(name, fault), None):
                continue
            origins = self._gaps[name].origins
            distance = min((abs(n - line) for p, n in origins if p == path), default=10**6)
            is_value = remedy.kind == CONSTANT
            if distance == 0 or (is_value == about_values and not is_local):
                distances[name] = (is_value != about_values, distance)
        return sorted(distances, key=distances.__getitem__)[:_MAX_SUSPECTS]

    def _alternatives(self, name: str, fault: Diagnostic) -> Iterator[Remedy]:
        gap, remedies = self._gaps[name], []
        if self.plan[name].kind == SIBLING:
            return iter(())  # No guess is better than what a sibling says.
        if self.plan[name].kind == TYPE and self.plan[name].lines.get(name, "").startswith("#"):
            quoted = [f"{name}{width}" for width, name in _VECTOR.findall(fault.message)]
            quoted += " ".join(re.findall(r"(?<!aka )'([^']*)'(?! val)", fault.message)).split()
            remedies = [macro(TYPE, name, word) for word in quoted if word in BUILT_IN_TYPES]
        if self.plan[name].kind != CONSTANT or _ABOUT_VALUES.search(fault.message):
            remedies += gap.remedies
        elif _ABOUT_OPERANDS.search(fault.message):
            remedies += [*gap.remedies[:3], gap.remedies[-1]]
        return (remedy for remedy in remedies if remedy not in gap.tried)
