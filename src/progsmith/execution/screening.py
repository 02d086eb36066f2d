"""Finds, without running it, why a kernel is unlikely to pass."""

from dataclasses import replace
from itertools import islice

from progsmith.arguments import checked
from progsmith.contracts.planning import Limits, Plan, Planner
from progsmith.contracts.tree import Slot
from progsmith.languages.inspection import Review
from progsmith.languages.protocol import Problem

_LAUNCHES = 3
_PATIENCE = 1 / 16  # The sampler waits for it.
_MOST_STEPS, _LEAST_SHARE = 1e7, 1 / 256  # the share of work-items that reach a store


@checked
def screen(text: str) -> Problem | None:
    """A fault that each of the likeliest launches has. It uses libclang: call it in a worker.

    The offset lies within the faulty statement. A text that does not compile has no such fault.
    """
    from progsmith.contracts.reading import read_program

    for kernel in read_program(text).kernels:
        if kernel.arguments:
            plans = Planner(kernel, Limits(), seed=0, patience=_PATIENCE).plans()
            problems = []
            for plan in islice(plans, _LAUNCHES):
                if not (problem := _problem(plan)):
                    break
                problems.append(problem)
            else:
                return problems[0]
    return None


def screened(text: str, review: Review) -> Review:
    """`screen` as a probe of the sampler's."""
    return replace(review, problem=screen(text))


def _problem(plan: Plan) -> Problem | None:
    if not (trace := plan.trace).complete:
        return None
    found = [(offset, "the loop never ends") for offset in trace.endless]
    found += [(at, "the index may leave its array") for at in trace.overruns]
    found += [(at, "the divisor may be zero") for at in trace.zero_divisors]
    found += [(at, "it writes before the start of a buffer") for at in trace.early_stores]
    found += [(c.offset, f"work-items race to write {c.argument}") for c in trace.clashes.values()]
    if plan.excess:
        found.append((max(trace.reaches, key=lambda r: r.end).offset, "the index is too large"))
    for collision in () if found else plan.conflicts.collisions:
        if isinstance(collision.region, Slot) and not collision.is_local:
            name = plan.launch.arguments[collision.region.index].name
            found.append((collision.offset, f"work-items race to write {name}"))
    if not found and plan.steps > _MOST_STEPS:
        found.append((trace.last_store, "it would run for too long"))
    if not found and not (plan.stores_input and max(trace.shares.values()) >= _LEAST_SHARE):
        found.append((trace.last_store, "no store that is reached depends on the input"))
    return Problem(*min(found), compiles=True) if found else None
