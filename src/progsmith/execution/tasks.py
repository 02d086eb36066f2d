"""What the workers do with a batch of programs."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeVar

from progsmith.config import ExecutionSettings
from progsmith.execution.building import REVERSIBLE, Builder, Built, Source
from progsmith.execution.derivation.planning import Limits, Plan, Planner
from progsmith.execution.derivation.tree import Kernel, Program, is_id
from progsmith.execution.devices import SERIAL, empty_cache, open_session
from progsmith.execution.launch import Launch
from progsmith.execution.outcomes import Failure, Outcome, Verdict
from progsmith.execution.running import Runner, Timing, attempt
from progsmith.execution.steps import Steps

Result = TypeVar("Result")
_WILD_BYTES = 1 << 36
"""No 32-bit index reaches further."""
_MOST_ID_CALLS = 40
"""Unoptimised builds are quicker, but not with more calls than this for PoCL to inline."""
_IDLE = (Outcome.NO_OUTPUT, Outcome.INPUT_INSENSITIVE)


@dataclass(frozen=True)
class Setup:
    device: str
    settings: ExecutionSettings
    seed: int
    cache_folder: Path

    @property
    def buffer_bytes(self) -> int:
        return (self.settings.memory_mib << 20) // 16


@dataclass(frozen=True)
class Job:
    text: str
    launch: Launch | None = None
    """Is replayed, and not derived, for the kernel that it names."""
    sizes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Checked:
    """A kernel's verdict, and its launches at the job's sizes if it passed."""

    verdict: Verdict
    names: tuple[str, ...] = ()
    launches: tuple[Launch, ...] = ()


@dataclass(frozen=True)
class Order:
    """Launches of the kernels of one text."""

    source: Source
    launches: tuple[Launch, ...]


def check_batch(setup: Setup, jobs: Sequence[Job], journal: Path) -> list[list[Checked]]:
    """For each job, a result for each of its kernels, or one for the program."""
    from progsmith.execution.derivation.reading import read_program

    # One compilation of a kernel then serves every launch.
    os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"
    bench = _Bench(setup, journal, "-cl-opt-disable", checks=True)
    seconds, programs = setup.settings.build_seconds, []
    for index, job in enumerate(jobs):
        read = bench.steps.risk(("read", index), seconds, partial(read_program, job.text))
        programs.append(Program(error=read.detail) if isinstance(read, Failure) else read)
    sources = [Source(n, job.text, programs[n].names) for n, job in enumerate(jobs)]
    results = {}
    heavy = [source for source in sources if _id_calls(programs[source.index]) > _MOST_ID_CALLS]
    optimising = replace(bench.builder, options=setup.settings.build_options)
    light = bench.builder.build([source for source in sources if source not in heavy])
    for source, built in chain(light, optimising.build(heavy)):
        n = source.index
        work = partial(_check_program, bench, n, jobs[n], programs[n], built)
        results[n] = bench.steps.once(("program", n), work)
    empty_cache()
    return [results[n] for n in range(len(jobs))]


def time_batch(
    setup: Setup, orders: Sequence[Order], journal: Path
) -> list[list[Timing] | Failure]:
    """A result for each launch of each order, in turn."""
    return _run_orders(_Bench(setup, journal), orders, Runner.time)


def inspect_batch(setup: Setup, orders: Sequence[Order], journal: Path) -> list[Failure | None]:
    # Optimised, a kernel may hold vector instructions that Oclgrind does not know.
    return _run_orders(_Bench(setup, journal, "-cl-opt-disable"), orders, Runner.inspect)


class _Bench:
    def __init__(
        self, setup: Setup, journal: Path, options: str = "", *, checks: bool = False
    ) -> None:
        self.setup, self.session = setup, open_session(setup.device, setup.cache_folder)
        self.steps = Steps(journal, forks=setup.device == SERIAL and checks)
        options = f"{options} {setup.settings.build_options}"
        seconds = setup.settings.build_seconds
        self.builder = Builder(
            self.session, self.steps, REVERSIBLE if checks else "", options, seconds, checks
        )

    def run(
        self, key: Any, action: Callable[[Runner], Result], built: Built, launch: Launch
    ) -> Result | Failure:
        settings, name = self.setup.settings, built.name_of(launch.kernel)
        if launch.bytes > 2 * self.setup.buffer_bytes:
            return Failure(Outcome.OUT_OF_MEMORY, f"its buffers take {launch.bytes >> 20:,} MiB")
        work = partial(attempt, action, self.session, built.program, name, launch, settings)
        return self.steps.isolate(("run", key), settings.build_seconds, work)

    def limits(self) -> Limits:
        device = self.session.device
        return Limits(
            buffer_bytes=min(self.setup.buffer_bytes, device.max_mem_alloc_size // 2),
            local_bytes=device.local_mem_size // 2,
            constant_bytes=min(device.max_constant_buffer_size, self.setup.buffer_bytes // 4),
            group_items=device.max_work_group_size,
        )


def _id_calls(program: Program) -> int:
    return max((sum(map(is_id, kernel.walk())) for kernel in program.kernels), default=0)


def _run_orders(
    bench: _Bench, orders: Sequence[Order], action: Callable[[Runner], Result]
) -> list[Result | Failure]:
    results: dict[tuple[int, int], Result | Failure] = {}
    launches = {order.source.index: order.launches for order in orders}
    for source, built in bench.builder.build([order.source for order in orders]):
        for n, launch in enumerate(launches[source.index]):
            key = (source.index, n)
            results[key] = (
                built if isinstance(built, Failure) else bench.run(key, action, built, launch)
            )
    empty_cache()
    return [results[index, n] for index in launches for n in range(len(launches[index]))]


def _check_program(
    bench: _Bench, index: int, job: Job, program: Program, built: Built | Failure
) -> list[Checked]:
    if isinstance(built, Failure):
        return [Checked(Verdict(built.outcome, built.detail))]
    if program.error:
        detail = f"the device builds it, but its signature cannot be read: {program.error}"
        return [Checked(Verdict(Outcome.UNSUPPORTED_ARGUMENTS, detail))]
    if not program.kernels:
        return [Checked(Verdict(Outcome.NO_KERNELS_IN_PROGRAM))]
    if job.launch and all(kernel.name != job.launch.kernel for kernel in program.kernels):
        detail = f"the launch is for a kernel named {job.launch.kernel}, and there is none"
        return [Checked(Verdict(Outcome.INVALID_DYNAMIC_PARAMS, detail))]
    results = []
    for kernel in program.kernels:
        keys = ((index, kernel.name, n) for n in count())
        try:
            checked = _check_kernel(bench, keys, job, kernel, built)
        except Exception as error:  # noqa: BLE001 - one odd kernel must not end the others' run
            detail = f"{type(error).__name__}: {error}"
            checked = Checked(Verdict(Outcome.UNKNOWN_ERROR, detail, kernel.name))
        results.append(replace(checked, names=program.names))
    return results


def _check_kernel(
    bench: _Bench, keys: Iterator[Any], job: Job, kernel: Kernel, built: Built
) -> Checked:
    def judge(plan: Plan) -> Verdict:
        failure = bench.run(next(keys), Runner.check, built, plan.launch)
        if not failure and bench.setup.settings.find_races:
            failure = _lost_update(plan)
        if not failure:
            return Verdict(Outcome.PASS, "", kernel.name, plan.launch)
        if "Segmentation" in failure.detail and plan.strays and plan.farthest < _WILD_BYTES:
            failure = Failure(Outcome.OUT_OF_BOUNDS, "it indexes far outside any buffer")
        return Verdict(failure.outcome, failure.detail, kernel.name, plan.launch)

    saved = job.launch if job.launch and job.launch.kernel == kernel.name else None
    if refusal := _refusal(bench, kernel, saved):
        return Checked(Verdict(refusal.outcome, refusal.detail, kernel.name))
    planner = Planner(kernel, bench.limits(), bench.setup.seed)
    if saved:
        verdict = judge(planner.adopted(saved))
        return Checked(verdict, launches=(saved,) * verdict.passed)
    verdict, plan = _search(planner, judge, bench.setup.settings.attempts)
    launches = (planner.scaled(plan, size) for size in job.sizes if verdict.passed)
    return Checked(verdict, launches=tuple(dict.fromkeys(launches)))


def _search(
    planner: Planner, judge: Callable[[Plan], Verdict], attempts: int
) -> tuple[Verdict, Plan]:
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
            plans = chain([planner.roomier(plan)], plans)
    # The launch that got furthest says most about the kernel.
    order = (Outcome.NONDETERMINISTIC, Outcome.INPUT_INSENSITIVE, Outcome.OUT_OF_BOUNDS)
    ranks = {outcome: rank for rank, outcome in enumerate(order)} | {Outcome.NO_OUTPUT: 4}
    return min(tried, key=lambda pair: ranks.get(pair[0].outcome, 3))


def _may_clear(plan: Plan, verdict: Verdict, failed: Plan) -> bool:
    """After a fault, a launch that merely skips the faulty code must not make the kernel pass."""
    if verdict.outcome in _IDLE:
        return plan.stores_input
    if verdict.outcome is Outcome.OUT_OF_BOUNDS:
        return plan.coverage(failed) == 1
    racy = verdict.outcome is Outcome.NONDETERMINISTIC and plan.trace.clashes
    return plan.coverage(failed) > 0.6 and not racy


def _lost_update(plan: Plan) -> Failure | None:
    """A sum comes out the same in any order, but not when work-items add to it at once."""
    for clash in plan.trace.clashes.values():
        if clash.accumulates:
            detail = f"work-items update one element of {clash.argument} without an atomic"
            return Failure(Outcome.NONDETERMINISTIC, detail)
    return None


def _refusal(bench: _Bench, kernel: Kernel, saved: Launch | None) -> Failure | None:
    arguments = kernel.arguments
    if kernel.unsupported:
        return Failure(Outcome.UNSUPPORTED_ARGUMENTS, kernel.unsupported)
    if not arguments:
        return Failure(Outcome.NO_ARGUMENTS)
    if not any(argument.writable for argument in arguments):
        return Failure(Outcome.NO_MUTABLE_ARGUMENTS)
    if any(argument.image for argument in arguments) and not bench.session.device.image_support:
        return Failure(Outcome.UNSUPPORTED_ARGUMENTS, "the device has no images")
    if saved and [(a.kind, a.stride) for a in saved.arguments] != [
        (a.kind, a.stride) for a in arguments
    ]:
        return Failure(Outcome.INVALID_DYNAMIC_PARAMS, "the launch is for other parameters")
    return None
