"""What the workers do with a batch of programs."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from progsmith.config import ExecutionSettings
from progsmith.contracts.launch import Launch
from progsmith.contracts.planning import Limits, Plan, Planner
from progsmith.contracts.tree import Kernel, Program, is_id
from progsmith.execution.attempts import find_launch, sized_launches, verdict_under
from progsmith.execution.building import REVERSIBLE, UNOPTIMISED, Builder, Built, Source
from progsmith.execution.devices import Address, Device, open_session
from progsmith.execution.health import require_health
from progsmith.execution.outcomes import Failure, Outcome, Verdict
from progsmith.execution.running import Runner, Timing, attempt
from progsmith.execution.runtimes import SERIAL, Runtime, empty_cache
from progsmith.execution.steps import Steps
from progsmith.workers import MachineError, WorkerLost

Result = TypeVar("Result")
_MOST_ID_CALLS = 40
"""Unoptimised builds are quicker, but not with more calls than this for PoCL to inline."""
_OF_THE_RUNTIME = (Outcome.CL_ERROR, Outcome.UNSUPPORTED_BY_DEVICE)


@dataclass(frozen=True)
class Setup:
    device: Address
    settings: ExecutionSettings
    seed: int
    cache_folder: Path

    @property
    def buffer_bytes(self) -> int:
        return (self.settings.memory_mib << 20) // 16


@dataclass(frozen=True)
class Job:
    text: str
    launches: tuple[Launch, ...] = ()
    """They are replayed, and not derived, for the kernels that they name."""
    sizes: tuple[int, ...] = ()
    peers: tuple[Device, ...] = ()
    """Other devices, which the derived launches must suit too."""


@dataclass(frozen=True)
class Checked:
    verdict: Verdict
    launches: Mapping[Launch, str] = field(default_factory=dict)
    """Those to time, each with the reason why it is smaller than was asked, if it is."""
    names: tuple[str, ...] = ()
    standard: str = ""

    def source(self, index: int, text: str) -> Source:
        return Source(index, text, self.names, self.standard)


@dataclass(frozen=True)
class Order:
    """Launches of the kernels of one text."""

    source: Source
    launches: tuple[Launch, ...]


def check_batch(setup: Setup, jobs: Sequence[Job], journal: Path) -> list[list[Checked]]:
    """For each job, a result for each of its kernels, or one for the program."""
    from progsmith.execution.diagnosis import read_for

    # One compilation of a kernel then serves every launch.
    os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"
    bench = _Bench(setup, journal, UNOPTIMISED, checks=True)
    programs, sources, results = [], [], {}
    for index, job in enumerate(jobs):
        read = bench.ask_clang(("read", index), read_for, job.text)
        program, standard = (Program(error=read.detail), "") if isinstance(read, Failure) else read
        programs.append(program)
        if program.is_too_deep:  # The device's compiler might overflow its stack.
            results[index] = [Checked(Verdict(Outcome.UNKNOWN_ERROR, program.error))]
        else:
            sources.append(Source(index, job.text, program.names, standard))

    def check(builder: Builder, some: Sequence[Source]) -> Iterator[tuple[int, list[Checked]]]:
        for source, built in builder.build(some):
            n = source.index % len(jobs)
            work = partial(_check_program, bench, source, jobs[n], programs[n], built)
            yield n, bench.steps.once(("program", source.index), work)

    is_pocl = setup.device.runtime is Runtime.POCL
    light = [s for s in sources if not is_pocl or _id_calls(programs[s.index]) <= _MOST_ID_CALLS]
    results |= check(bench.builder, light)
    # Runtimes are little tested without optimisation, and their faults are not the kernels'.
    settled = {
        n
        for n, kernels in results.items()
        if programs[n].error or all(k.verdict.outcome not in _OF_THE_RUNTIME for k in kernels)
    }
    again = [replace(s, index=s.index + len(jobs)) for s in sources if s.index not in settled]
    results |= check(replace(bench.builder, options=setup.settings.build_options), again)
    bench.finish()
    return [results[n] for n in range(len(jobs))]


def time_batch(
    setup: Setup, orders: Sequence[Order], journal: Path
) -> list[list[Timing] | Failure]:
    """A result for each launch of each order, in turn."""
    return _run_orders(_Bench(setup, journal), orders, Runner.time)


def inspect_batch(setup: Setup, orders: Sequence[Order], journal: Path) -> list[Failure | None]:
    # Optimised, a kernel may hold vector instructions that Oclgrind does not know.
    return _run_orders(_Bench(setup, journal, UNOPTIMISED), orders, Runner.inspect)


class _Bench:
    def __init__(
        self, setup: Setup, journal: Path, options: str = "", *, checks: bool = False
    ) -> None:
        self.setup, self.session = setup, open_session(setup.device, setup.cache_folder)
        is_threadless = (setup.device.runtime, setup.device.threads) == (Runtime.POCL, SERIAL)
        self.steps = Steps(journal, forks=is_threadless and checks)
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

    def ask_clang(
        self, key: Any, question: Callable[[Device, str, str], Result], text: str
    ) -> Result | Failure:
        from progsmith.contracts.library import on_large_stack

        settings = self.setup.settings
        work = partial(question, self.session.device, text, settings.build_options)
        return self.steps.risk(key, settings.build_seconds, partial(on_large_stack, work))

    def explained(self, source: Source, failure: Failure) -> Failure:
        """The real cause of a failed build, if clang can tell."""
        from progsmith.execution.diagnosis import explain, unlinkable

        is_refusal = failure.outcome is Outcome.PROGRAM_COMPILATION_FAILURE
        question = partial(explain, said=failure.detail) if is_refusal else unlinkable
        cause = self.ask_clang(("explain", source.index), question, source.text)
        return Failure(cause.outcome, cause.detail) if isinstance(cause, Verdict) else failure

    def limits(self, peers: Sequence[Device]) -> Limits:
        devices, most = [self.session.device, *peers], self.setup.buffer_bytes
        return Limits(
            buffer_bytes=min(most, *(device.buffer_bytes // 2 for device in devices)),
            local_bytes=min(device.local_bytes // 2 for device in devices),
            constant_bytes=min(most // 4, *(device.constant_bytes for device in devices)),
            group_items=min(device.group_items for device in devices),
            group_sides=tuple(map(min, zip(*(d.group_sides for d in devices), strict=True))),
        )

    def finish(self) -> None:
        if self.steps.has_doubts:
            require_health(self.session, self.builder.prelude)
        empty_cache()


def _id_calls(program: Program) -> int:
    return max((sum(map(is_id, kernel.walk())) for kernel in program.kernels), default=0)


def _run_orders(
    bench: _Bench, orders: Sequence[Order], action: Callable[[Runner], Result]
) -> list[Result | Failure]:
    results: dict[tuple[int, int], Result | Failure] = {}
    launches = {order.source.index: order.launches for order in orders}
    for source, built in bench.builder.build([order.source for order in orders]):
        if isinstance(built, Failure):
            built = bench.explained(source, built)
        for n, launch in enumerate(launches[source.index]):
            key = (source.index, n)
            results[key] = (
                built if isinstance(built, Failure) else bench.run(key, action, built, launch)
            )
    bench.finish()
    return [results[index, n] for index in launches for n in range(len(launches[index]))]


def _check_program(
    bench: _Bench, source: Source, job: Job, program: Program, built: Built | Failure
) -> list[Checked]:
    from progsmith.execution.diagnosis import unlinkable

    if isinstance(built, Failure):
        failure = bench.explained(source, built)
        return [Checked(Verdict(failure.outcome, failure.detail))]
    if program.error:
        detail = f"the device builds it, but progsmith cannot read it: {program.error}"
        return [Checked(Verdict(Outcome.UNKNOWN_ERROR, detail))]
    if not program.kernels:
        return [Checked(Verdict(Outcome.NO_KERNELS_IN_PROGRAM))]
    if strangers := {a.kernel for a in job.launches} - {k.name for k in program.kernels}:
        detail = f"the launch is for a kernel named {min(strangers)}, and there is none"
        return [Checked(Verdict(Outcome.INVALID_DYNAMIC_PARAMS, detail))]
    results = []
    for kernel in program.kernels:
        keys = ((source.index, kernel.name, n) for n in count())
        try:
            checked = _check_kernel(bench, keys, job, kernel, built)
        except (OSError, MachineError, WorkerLost):
            raise
        except Exception as error:  # noqa: BLE001 - one odd kernel must not end the others' run
            detail = f"{type(error).__name__}: {error}"
            checked = Checked(Verdict(Outcome.UNKNOWN_ERROR, detail, kernel.name))
        # Some runtimes link only when a kernel runs, and PoCL takes a variable from anywhere.
        if checked.verdict.outcome in (Outcome.CRASH, Outcome.CL_ERROR) or "extern" in source.text:
            question = partial(unlinkable, kernel=kernel.name)
            if isinstance(cause := bench.ask_clang(next(keys), question, source.text), Verdict):
                checked = Checked(cause)
        results.append(replace(checked, names=source.names, standard=source.standard))
    return results


def _check_kernel(
    bench: _Bench, keys: Iterator[Any], job: Job, kernel: Kernel, built: Built
) -> Checked:
    settings, device = bench.setup.settings, bench.session.device

    def judge(plan: Plan) -> Verdict:
        failure = bench.run(next(keys), Runner.check, built, plan.launch)
        return verdict_under(plan, failure, find_races=settings.find_races)

    saved = next((launch for launch in job.launches if launch.kernel == kernel.name), None)
    if refusal := _refusal(device, kernel, saved):
        return Checked(Verdict(refusal.outcome, refusal.detail, kernel.name))
    planner = Planner(kernel, bench.limits(job.peers), bench.setup.seed)
    if saved:
        verdict = judge(planner.adopted(saved))
        return Checked(verdict, {saved: ""} if verdict.passed and device.is_timed else {})
    verdict, plan = find_launch(planner, judge, settings.attempts)
    sizes = job.sizes if verdict.passed and device.is_timed else ()
    return Checked(verdict, sized_launches(planner, plan, sizes))


def _refusal(device: Device, kernel: Kernel, saved: Launch | None) -> Failure | None:
    arguments = kernel.arguments
    if kernel.unsupported:
        return Failure(Outcome.UNSUPPORTED_ARGUMENTS, kernel.unsupported)
    if not arguments:
        return Failure(Outcome.NO_ARGUMENTS)
    if not any(argument.writable for argument in arguments):
        return Failure(Outcome.NO_MUTABLE_ARGUMENTS)
    if any(argument.image for argument in arguments) and not device.has_images:
        return Failure(Outcome.UNSUPPORTED_BY_DEVICE, "the device lacks images")
    if saved and [(a.kind, a.stride) for a in saved.arguments] != [
        (a.kind, a.stride) for a in arguments
    ]:
        return Failure(Outcome.INVALID_DYNAMIC_PARAMS, "the launch is for other parameters")
    return None
