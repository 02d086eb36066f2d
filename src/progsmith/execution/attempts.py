"""Tries a kernel under one derived launch after another, without excusing a real fault."""

import signal
from collections.abc import Callable
from itertools import chain

from progsmith.contracts.planning import Plan, Planner
from progsmith.execution.outcomes import Failure, Outcome, Verdict

_WILD_BYTES = 1 << 36
"""No 32-bit index reaches further."""
_IDLE = (Outcome.NO_OUTPUT, Outcome.INPUT_INSENSITIVE)


def verdict_under(plan: Plan, failure: Failure | None, *, find_races: bool) -> Verdict:
    """Combine the result of the runs with what the analysis found."""
    if not failure and find_races:
        failure = _lost_update(plan)
    if not failure:
        return Verdict(Outcome.PASS, "", plan.launch.kernel, plan.launch)
    if failure.signal == signal.SIGSEGV and plan.leaves_buffers and plan.farthest < _WILD_BYTES:
        failure = Failure(Outcome.OUT_OF_BOUNDS, "it indexes far outside any buffer")
    return Verdict(failure.outcome, failure.detail, plan.launch.kernel, plan.launch)


def find_launch(
    planner: Planner, judge: Callable[[Plan], Verdict], attempts: int
) -> tuple[Verdict, Plan]:
    """Judge plans until one passes, and otherwise return the most telling failure."""
    tried: list[tuple[Verdict, Plan]] = []
    plans = planner.plans()
    while len(tried) < attempts and (plan := next(plans, None)):
        if not all(_may_clear(plan, *earlier) for earlier in tried):
            continue
        tried.append((verdict := judge(plan), plan))
        if verdict.passed:
            return verdict, plan
        if verdict.outcome is Outcome.TIMEOUT:
            break
        if len(tried) == 1 and verdict.outcome is Outcome.OUT_OF_BOUNDS and not plan.hazards:
            plans = chain([planner.with_larger_buffers(plan)], plans)
    # The launch that got furthest says most about the kernel.
    order = (Outcome.NONDETERMINISTIC, Outcome.INPUT_INSENSITIVE, Outcome.OUT_OF_BOUNDS)
    ranks = {outcome: rank for rank, outcome in enumerate(order)} | {Outcome.NO_OUTPUT: 4}
    verdict, plan = min(tried, key=lambda pair: ranks.get(pair[0].outcome, 3))
    return _beyond_device(planner, plan) or verdict, plan


def _beyond_device(planner: Planner, plan: Plan) -> Verdict | None:
    """A kernel is not to blame for failing in a smaller work-group than it was written for."""
    if not (group := planner.wanted_group(plan)):
        return None
    detail = f"it needs work-groups of {' x '.join(map(str, group))}, more than the device allows"
    return Verdict(Outcome.INVALID_DYNAMIC_PARAMS, detail, plan.launch.kernel)


def _may_clear(plan: Plan, verdict: Verdict, failed: Plan) -> bool:
    """After a fault, a launch that merely skips the faulty code must not make the kernel pass."""
    if verdict.outcome in _IDLE:
        return plan.stores_input
    if verdict.outcome is Outcome.OUT_OF_BOUNDS:
        return plan.coverage(failed) == 1
    racy = verdict.outcome is Outcome.NONDETERMINISTIC and plan.has_race
    return plan.coverage(failed) > 0.6 and not racy


def _lost_update(plan: Plan) -> Failure | None:
    """A sum comes out the same in any order, but not when work-items add to it at once."""
    for clash in plan.bounds.write_conflicts.values():
        if clash.accumulates:
            detail = f"work-items update one element of {clash.argument} without an atomic"
            return Failure(Outcome.NONDETERMINISTIC, detail)
    return None
