"""Searches for a few calls that are defined, and that together execute most of a function.

Like a fuzzer, it keeps each guess that did something new, and varies those.
"""

from collections import Counter
from collections.abc import Hashable
from random import Random

from progsmith.contracts.c import running
from progsmith.contracts.c.faults import Fault, TooLong
from progsmith.contracts.c.guessing import Guess, Guesser
from progsmith.contracts.c.inputs import MAX_CALLS, MAX_STEPS, Call, Inputs
from progsmith.contracts.c.interpreter import Interpreter
from progsmith.contracts.c.program import Program
from progsmith.contracts.c.running import Outcome
from progsmith.languages.protocol import Problem
from progsmith.syntax import nodes
from progsmith.syntax.nodes import Statement, TranslationUnit
from progsmith.syntax.traversal import deep_recursion

LEAST_COVERAGE = 0.75  # Tools count statements differently, and each should find 70% or more.
# The effort is counted, and not timed, so that a seed always gives the same inputs.
_BUDGET, _STEPS_PER_TRIAL, _FIRST_STEPS = 16_000, 100, 1500
_PATIENCE = 12  # trials that find nothing new, once the calls are good enough
_SIZES = (4, 2, 8, 1)
_LOOPS = (nodes.For, nodes.While, nodes.DoWhile)
_HAS_RESULT, _REPEATS = "has a result", "repeats"

Feats = frozenset[Hashable]
"""What a call achieves: the statements that it executes, and each loop that it goes round."""


@deep_recursion()
def find_inputs(tree: TranslationUnit, seed: int) -> Inputs | Problem:
    """Give calls for which the last function is defined, or else the statement to blame."""
    try:
        search = _Search(Program(tree), Random(seed))
    except Fault as fault:
        return Problem(fault.offsets[0], str(fault), compiles=True)
    search.run()
    calls = tuple(Call.of(outcome) for outcome in search.best)
    return search.problem() or Inputs(function=search.program.entry.symbol.name, calls=calls)


class _Search:
    def __init__(self, program: Program, random: Random) -> None:
        self.program, self._random = program, random
        self._interpreter, self._guesser = Interpreter(program), Guesser(program, random)
        self._loops = list(filter(_is_loop, program.guards))
        self._defined: dict[Feats, Outcome] = {}
        self._faults: list[tuple[Feats, Fault]] = []
        self.best: list[Outcome] = []
        self._achieved: Feats = frozenset()

    def run(self) -> None:
        budget, steps, stale = _BUDGET, _FIRST_STEPS, 0
        untried = [Guess(self._guesser, size) for size in reversed(_SIZES)]
        promising: list[Guess] = []
        seen: set[Hashable] = set()
        while budget > 0 and not self._is_done(stale):
            guess = untried.pop() if untried else self._pick(promising).varied()
            try:
                outcome, fault = running.call(self._interpreter, guess, steps), None
            except Fault as raised:
                outcome, fault = None, raised.with_traceback(None)
            budget -= steps - self._interpreter.memory.steps_left + _STEPS_PER_TRIAL
            feats, stale = self._feats(outcome), stale + 1
            if fault:
                self._faults.append((feats, fault))
                if not untried and all(isinstance(f, TooLong) for _, f in self._faults):
                    steps = _FIRST_STEPS if self.best else MAX_STEPS
            elif outcome and not feats <= self._achieved:
                self._defined[feats], stale = outcome, 0
                self._choose()
            if not (promising and stale and feats <= seen):
                promising.append(guess)
                seen |= feats

    def _pick(self, promising: list[Guess]) -> Guess:
        return promising[-1] if self._random.random() < 0.5 else self._random.choice(promising)

    def _feats(self, outcome: Outcome | None) -> Feats:
        executed, guards = self._interpreter.executed, self.program.guards
        feats: set[Hashable] = set()
        for node in executed.keys() & guards.keys():
            feats.add(node)
            if isinstance(guard := guards[node], _LOOPS) and executed[node] > executed[guard]:
                feats |= {(guard, _REPEATS), _REPEATS}
        return frozenset(feats | ({_HAS_RESULT} if outcome and outcome.written else set()))

    def _choose(self) -> None:
        """Take the call that adds the most, for as long as one adds anything."""
        chosen: list[Outcome] = []
        left, achieved = dict(self._defined), frozenset[Hashable]()
        while len(chosen) < MAX_CALLS and (left := {f: o for f, o in left.items() if f - achieved}):
            feats = max(left, key=lambda feats: len(feats - achieved))
            chosen.append(left[feats])
            achieved |= feats
            if chosen[-1].changes_statics:
                left = {f: outcome for f, outcome in left.items() if not outcome.changes_statics}
        self.best = sorted(chosen, key=lambda outcome: outcome.changes_statics)
        self._achieved = achieved

    def _missed(self) -> list[Statement]:
        return [node for node in self.program.guards if node not in self._achieved]

    def _is_covered(self) -> bool:
        return len(self._missed()) <= (1 - LEAST_COVERAGE) * len(self.program.guards)

    def _works(self) -> bool:
        return _HAS_RESULT in self._achieved and (_REPEATS in self._achieved or not self._loops)

    def _is_done(self, stale: int) -> bool:
        if not (self._works() and self._is_covered()):
            return False
        goes_round = all((loop, _REPEATS) in self._achieved for loop in self._loops)
        return stale >= _PATIENCE or (goes_round and not self._missed())

    def problem(self) -> Problem | None:
        if self._is_covered() and self._works():
            return None
        blocked = [pair for pair in self._faults if not pair[0] <= self._achieved]
        if blocked or (self._faults and not self.best):
            _, fault = max(blocked or self._faults, key=lambda pair: len(pair[0] - self._achieved))
            return Problem(self._place_of(fault), str(fault), compiles=True)
        if not self._is_covered():
            guard = Counter(map(self._gate, self._missed())).most_common(1)[0][0]
            return Problem(guard.span.start, "has too much that no input reaches", compiles=True)
        if _HAS_RESULT in self._achieved:
            return Problem(
                self._loops[0].span.start, "has no loop that goes round twice", compiles=True
            )
        return Problem(self._last_statement(), "has no result", compiles=True)

    def _gate(self, missed: Statement) -> Statement:
        """Give the outermost statement that holds this one and was not reached, or its guard."""
        guards = self.program.guards
        while missed in guards and missed not in self._achieved:
            if guards[missed] not in guards:
                break
            missed = guards[missed]
        return missed

    def _place_of(self, fault: Fault) -> int:
        """Blame a statement of a helper only if its caller is not at fault."""
        *inner, outermost = [at for at in fault.offsets if at >= 0] or [self._last_statement()]
        return next(filter(self._fails_alone, dict.fromkeys(inner)), outermost)

    def _fails_alone(self, offset: int) -> bool:
        """Say whether a statement fails on plain inputs of its own function, and never succeeds."""
        helper = next(f for f in self.program.functions.values() if offset < f.span.end)
        fails = False
        for size in _SIZES:
            try:
                running.call(self._interpreter, Guess(self._guesser, size), _FIRST_STEPS, helper)
            except Fault as fault:
                if offset in fault.offsets:
                    fails = True
                    continue
            if any(node.span.start == offset for node in self._interpreter.executed):
                return False
        return fails

    def _last_statement(self) -> int:
        entry = self.program.entry
        return [entry, *(entry.body.statements if entry.body else ())][-1].span.start


def _is_loop(node: Statement) -> bool:
    """The `do { } while (0)` of a macro is none."""
    if isinstance(node, nodes.DoWhile) and isinstance(node.condition, nodes.Literal):
        return bool(node.condition.value)
    return isinstance(node, _LOOPS)
