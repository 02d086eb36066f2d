"""Searches for the preamble with which a unit compiles best. The compiler judges every one."""

import re
from collections.abc import Collection, Iterator, Mapping

from progsmith.languages.frontend.rejecting import Rejected
from progsmith.languages.protocol import Rejection, Repair
from progsmith.languages.repair.candidates import ABOUT_SYNTAX, CandidateFinder, MissingName
from progsmith.languages.repair.code import BUILT_IN_TYPES
from progsmith.languages.repair.compilation import Compilation, TrialCompiler, missing_name
from progsmith.languages.repair.preamble import CONSTANT, LOWERED, SIBLING, TYPE, Resolution, macro
from progsmith.languages.repair.rules import LanguageRules
from progsmith.languages.repair.source_edits import with_include_redirected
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


class PreambleSearch:
    """Searches greedily. `best` is the best compilation so far, once `start` has run."""

    def __init__(
        self, compiler: TrialCompiler, rules: LanguageRules, refused: Collection[str] = ()
    ) -> None:
        self.compiler = compiler
        self._rules = rules
        self._missing: dict[str, MissingName] = {}
        self._finder = CandidateFinder(compiler.unit, rules, refused)
        self.header_repairs: list[Repair] = []
        self.first_rejection: Rejection | None = None
        """The first error that the file has before any name is defined."""

    def start(self) -> Compilation:
        """Only get past the preprocessor. Raises Rejected if that cannot be done."""
        self.best = self._compile({})
        own = (error for error in self.best.errors if self.best.is_own(error.offset))
        self.first_rejection = next(map(self.best.rejection, own), None)
        return self.best

    def run(self) -> Compilation:
        self.start()
        self._reach_entry_point()
        if self.best.errors and self._rules.entry_point:
            self._choose_branches()
        while not self.compiler.is_spent and (self._define_missing() or self._improve()):
            pass
        return self.best

    def lines_using(self, name: str) -> set[tuple[str, int]]:
        return self._missing[name].origins if name in self._missing else set()

    def _compile(self, preamble: Mapping[str, Resolution], guards: int = 0) -> Compilation:
        """Compile with a preamble, adding what it takes to get past the preprocessor."""
        while True:
            try:
                return self.compiler.run(preamble)
            except Rejected as rejected:
                place = _PLACE.fullmatch(rejected.rejection.detail)
                if not place or self.compiler.is_spent:
                    raise
                path, line, message = place[1], int(place[2]), place[3]
                if not (lost := _NOT_FOUND.match(message)):
                    if found := self._past_guard(preamble, path, line, message, guards):
                        return found
                    raise
                unit, repair = with_include_redirected(self.compiler.unit, lost[1], path, line)
                if unit == self.compiler.unit:
                    raise
                self.compiler.unit = unit
                self.header_repairs.append(repair)

    def _past_guard(
        self, preamble: Mapping[str, Resolution], path: str, line: int, message: str, guards: int
    ) -> Compilation | None:
        key = f"{path}:{line}"
        if key in preamble or guards >= _MAX_GUARDS:
            return None
        candidates = self._finder.conditions(path).to_avoid(line)
        if tested := _UNDEFINED_TEST.match(message):
            candidates = [macro(CONSTANT, tested[1], "0", "(...)")]
        for candidate in candidates:
            try:
                found = self._compile({**preamble, key: candidate}, guards + 1)
            except Rejected:
                if self.compiler.is_spent:
                    break
            else:
                self._missing[key] = MissingName(candidates, {(path, line)}, [candidate])
                return found
        return None

    def _attempt(self, candidates: Mapping[str, Resolution]) -> Compilation | None:
        if self.compiler.is_spent:
            return None
        try:
            return self._compile({**self.best.preamble, **candidates})
        except Rejected:
            return None

    def _adopt(self, candidates: Mapping[str, Resolution]) -> bool:
        """Add the candidates to the preamble, if the unit then still preprocesses."""
        self.best = (outcome := self._attempt(candidates)) or self.best
        return outcome is not None

    def _reach_entry_point(self) -> None:
        """Set a switch if every entry point is behind one."""
        pattern = self._rules.entry_point
        if not pattern or pattern.search(self.best.expanded.text):
            return
        conditions = self._finder.conditions(self.compiler.unit.path)
        for found in list(pattern.finditer(conditions.code))[:3]:
            for candidate in conditions.to_reach(conditions.line_at(found.start())):
                outcome = self._attempt({"entry point": candidate})
                if outcome and pattern.search(outcome.expanded.text):
                    self.best = outcome
                    return

    def _choose_branches(self) -> None:
        """Where the host was to pick one of several operations, pick the first."""
        path, expanded = self.compiler.unit.path, self.best.expanded
        lines = zip(expanded.origins, expanded.text.split("\n"), strict=True)
        live = {number for (origin, number), text in lines if origin == path and text.strip()}
        chosen: dict[str, Resolution] = {}
        for candidate in self._finder.conditions(path).unchosen(live):
            chosen.setdefault(f"branch {min(candidate.lines or candidate.imports)}", candidate)
        if chosen:
            self._adopt(chosen)

    def _define_missing(self) -> bool:
        """Give the names that are newly missing their likeliest candidates."""
        names = [name for name in self._finder.missing(self.best) if name not in self._missing]
        # A name that no file holds is pasted together, perhaps from one that is missing too.
        names = [name for name in names if name in self._finder.written] or names
        if not names or len(self._missing) >= MAX_NAMES:
            return False
        serials = zip(names, range(len(self._missing), MAX_NAMES), strict=False)
        new = {name: self._finder.lookup(name, self.best, serial) for name, serial in serials}
        if self.compiler.is_half_spent:  # Each switch would cost a run of its own.
            for missing in new.values():
                missing.candidates = [c for c in missing.candidates if not c.sets_switch]
        first = {name: new[name].candidates[0] for name in new if new[name].candidates}
        # What a file or a switch brings may define other names, so inference waits for it.
        if imported := self._import_together(first):
            self._missing |= {name: new[name] for name in imported}
            return True
        if name := next((name for name in first if name not in first[name].lines), None):
            self._missing[name] = new[name]
            self._define_indirectly(name)
            return True
        # A constant's value depends on the types around it, and a built-in may drop it.
        if any(candidate.kind in (TYPE, LOWERED) for candidate in first.values()):
            first = {name: first[name] for name in first if first[name].kind != CONSTANT}
        self._missing |= {n: new[n] for n in new if n in first or not new[n].candidates}
        for name, candidate in first.items():
            new[name].tried.append(candidate)
        if first and not self._adopt(first):
            for name, candidate in first.items():
                self._adopt({name: candidate})
        return True

    def _import_together(self, first: Mapping[str, Resolution]) -> list[str]:
        """Import several names at the cost of one compilation, and return those that worked."""
        names = [name for name in first if name in first[name].imports]
        while len(names) > 1 and (outcome := self._attempt({n: first[n] for n in names})):
            if (missing := set(self._finder.missing(outcome))).isdisjoint(names):
                self.best = outcome
                return names
            names = [name for name in names if name not in missing]
        return []

    def _define_indirectly(self, name: str) -> None:
        for candidate in self._missing[name].candidates:
            self._missing[name].tried.append(candidate)
            is_new = candidate not in self.best.preamble.values()
            outcome = self._attempt({name: candidate}) if is_new else None
            if outcome and name not in self._finder.missing(outcome):
                self.best = outcome
                return

    def _improve(self) -> bool:
        """Try other candidates for the names near a diagnostic, until one does better."""
        unfixable = {
            self.best.item_of(error)
            for error in self.best.errors
            if (name := missing_name(error)) in self._missing and not self._missing[name].candidates
            if name in self._finder.written
        }
        unfixable.update(self.best.code.unbalanced if self.best.errors else ())
        score = self._score(self.best)
        for diagnostic in self.best.scored:
            if self.best.item_of(diagnostic) in unfixable or self._has_fixit(diagnostic):
                continue
            for name in self._suspects(diagnostic):
                for candidate in self._alternatives(name, diagnostic):
                    self._missing[name].tried.append(candidate)
                    outcome = self._attempt({name: candidate})
                    if outcome and self._score(outcome) < score:
                        self.best = outcome
                        return True
        return False

    def _has_fixit(self, diagnostic: Diagnostic) -> bool:
        may_be_ours = re.search("ambiguous|pointer types|undeclared|vector", diagnostic.message)
        answers = (re.search(fixit.message, diagnostic.message) for fixit in self._rules.fixits)
        return not may_be_ours and any(answers)

    def _score(self, compiled: Compilation) -> tuple[int, int, int]:
        """Score a compilation, the lower the better. A newly missing name will get its turn."""
        errors = [
            error
            for error in compiled.errors
            if (name := missing_name(error)) in self._missing or name not in self._finder.written
        ]
        warnings = len(compiled.scored) - len(compiled.errors)
        return len({compiled.item_of(error) for error in errors}), len(errors), warnings

    def _suspects(self, diagnostic: Diagnostic) -> list[str]:
        path, line = self.best.origin(diagnostic.offset)
        about_values = bool(_ABOUT_VALUES.search(diagnostic.message))
        is_local = missing_name(diagnostic) or ABOUT_SYNTAX.search(diagnostic.message)
        distances = {}
        for name, candidate in self.best.preamble.items():
            if name not in self._missing or not next(self._alternatives(name, diagnostic), None):
                continue
            origins = self._missing[name].origins
            distance = min((abs(n - line) for p, n in origins if p == path), default=10**6)
            is_value = candidate.kind == CONSTANT
            if distance == 0 or (is_value == about_values and not is_local):
                distances[name] = (is_value != about_values, distance)
        return sorted(distances, key=distances.__getitem__)[:_MAX_SUSPECTS]

    def _alternatives(self, name: str, diagnostic: Diagnostic) -> Iterator[Resolution]:
        missing, chosen, message = self._missing[name], self.best.preamble[name], diagnostic.message
        if chosen.kind == SIBLING:
            return iter(())  # No inference is better than what a sibling says.
        candidates = []
        if chosen.kind == TYPE and chosen.lines.get(name, "").startswith("#"):
            quoted = [element + width for width, element in _VECTOR.findall(message)]
            quoted += " ".join(re.findall(r"(?<!aka )'([^']*)'(?! val)", message)).split()
            candidates = [macro(TYPE, name, word) for word in quoted if word in BUILT_IN_TYPES]
        if chosen.kind != CONSTANT or _ABOUT_VALUES.search(message):
            candidates += missing.candidates
        elif _ABOUT_OPERANDS.search(message):
            candidates += [*missing.candidates[:3], missing.candidates[-1]]
        return (candidate for candidate in candidates if candidate not in missing.tried)
