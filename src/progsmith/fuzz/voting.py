"""Decides which testbeds are at fault.

Each compiler has one vote, which its testbeds share, so that its many levels cannot outvote the
others. progsmith's own reading of a test has a vote too: that it is valid, and for C its output.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from fractions import Fraction
from typing import NamedTuple

from progsmith.formats.campaign import Symptom
from progsmith.fuzz.languages import Undefined
from progsmith.fuzz.testbeds import Result, Testbed


class Failure(NamedTuple):
    symptom: Symptom
    is_outvoted: bool
    """If not, the testbeds only disagree."""


class Verdict(NamedTuple):
    expected: str | None
    """The interpreter's output, or else the one with the most votes."""
    failures: dict[Testbed, Failure]

    def failing(self, symptom: Symptom) -> list[Testbed]:
        return [testbed for testbed, failure in self.failures.items() if failure.symptom == symptom]


def vote(results: Mapping[Testbed, Result], expected: str | None) -> Verdict:
    """Raise Undefined if several compilers are all against progsmith's reading."""
    failures = {
        testbed: Failure(result.kind, True)
        for testbed, result in results.items()
        if result.kind == "crash" or result.kind == "hang"
    }
    voters = [testbed for testbed in results if not (testbed in failures or testbed.may_refuse)]
    builds = {testbed: results[testbed].kind != "refusal" for testbed in voters}
    has_majority = _count(builds, True, "no compiler builds it")[1]
    failures |= {t: Failure("refusal", has_majority) for t, does in builds.items() if not does}
    outputs = {testbed: r.behaviour for testbed, r in results.items() if r.kind == "ran"}
    if not outputs:
        return Verdict(expected, failures)
    winner, has_majority = _count(outputs, expected, "all compilers contradict the interpreter")
    wrong = Failure("wrong result", has_majority)
    failures |= {testbed: wrong for testbed, output in outputs.items() if output != winner}
    return Verdict(str(winner), failures)


def _count(
    ballots: Mapping[Testbed, Hashable], ours: Hashable | None, objection: str
) -> tuple[Hashable, bool]:
    """Give our ballot or else the strongest, and whether it has more than half of the votes."""
    sizes = Counter(testbed.compiler for testbed in ballots)
    votes: dict[Hashable, Fraction] = defaultdict(Fraction)
    for testbed, ballot in ballots.items():
        votes[ballot] += Fraction(1, sizes[testbed.compiler])
    if ours is not None:
        if ours not in votes and len(votes) == 1 and len(sizes) > 1:
            raise Undefined(objection)
        votes[ours] += 1
    winner = max(votes, key=votes.__getitem__) if ours is None else ours
    return winner, 2 * votes[winner] > sum(votes.values())
