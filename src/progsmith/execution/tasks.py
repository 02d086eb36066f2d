"""The tasks that a testbed's workers run: check, time or inspect a batch of programs."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from progsmith.config import ExecutionSettings
from progsmith.contracts.contract import Contract
from progsmith.contracts.forms import Kernel, LoweredProgram, is_id
from progsmith.contracts.launch import Argument, Launch
from progsmith.contracts.planning import Limits, Plan, Planner
from progsmith.execution.attempts import find_launch, verdict_under
from progsmith.execution.building import (
    REVERSIBLE,
    UNOPTIMISED,
    Builder,
    BuildInput,
    Built,
    declared_names,
    forget_programs,
)
from progsmith.execution.devices import Address, Device, open_session
from progsmith.execution.health import require_health
from progsmith.execution.outcomes import Failure, Outcome, Verdict
from progsmith.execution.running import Runner, Timing, attempt
from progsmith.execution.runtimes import SERIAL, Runtime
from progsmith.execution.sizing import fits, sized_launches, under_contract
from progsmith.execution.steps import Steps
from progsmith.syntax.lexer import lex
from progsmith.workers import MachineError, WorkerLost

Result = TypeVar("Result")
_MOST_ID_CALLS = 40
"""Unoptimised builds are quicker, but not with more calls than this for PoCL to inline."""
_RUNTIME_FAULTS = (Outcome.CL_ERROR, Outcome.UNSUPPORTED_BY_DEVICE)
_UNEXPLAINED = (*_RUNTIME_FAULTS, Outcome.CRASH, Outcome.UNKNOWN_ERROR)


@dataclass(frozen=True)
class Setup:
    """Holds what every task of a testbed needs besides its batch."""

    device: Address
    settings: ExecutionSettings
    seed: int
    cache_folder: Path

    @property
    def buffer_bytes(self) -> int:
        return (self.settings.memory_mib << 20) // 16


@dataclass(frozen=True)
class Job:
    """Asks for a file's kernels to be checked, and to be given launches of these sizes."""

    text: str
    launches: tuple[Launch, ...] = ()
    """The kernels that these name are replayed with them, and get no derived launch."""
    sizes: tuple[int, ...] = ()
    peers: tuple[Device, ...] = ()
    """The derived launches must suit these other devices too."""
    contract: Contract | None = None
    """Its kernel is checked with its launch in `launches`, and gets other sizes from this."""


@dataclass(frozen=True)
class CheckedKernel:
    verdict: Verdict
    launches: Mapping[Launch, str] = field(default_factory=dict)
    """The launches to time, each with the reason why it is smaller than was asked, if it is."""
    source: BuildInput | None = None
    """The text of its file, ready to be built again."""


CheckedFile = list[CheckedKernel]
"""A file has a result for each of its kernels, or one for a failure of the whole file."""


def check_batch(setup: Setup, jobs: Sequence[Job], journal: Path) -> list[CheckedFile]:
    """Build the jobs' programs, and find a launch under which each kernel passes."""
    # One compilation of a kernel then serves every launch.
    os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"
    context = _BatchContext(setup, journal, UNOPTIMISED, checks=True)
    numbered = {n: _within_limits(job, context.limits(job.peers)) for n, job in enumerate(jobs)}
    results = dict(_check_unread(context, numbered))
    if others := {n: job for n, job in numbered.items() if n not in results}:
        results |= _read_and_check(context, others, len(jobs))
    context.finish()
    return [results[n] for n in numbered]


def prepare_batch(setup: Setup, files: Sequence[CheckedFile], journal: Path) -> None:
    """Compile for `time_batch`, which is to follow in this worker and with the same journal."""
    context = _BatchContext(setup, journal)
    for n, built in _build_again(context, files, _timed_launches):
        # PoCL compiles in a kernel's first run, and what suits a large range also serves a small.
        if setup.device.runtime is Runtime.POCL and isinstance(built, Built):
            for kernel in filter(_timed_launches, files[n]):
                largest = max(kernel.launches, key=lambda launch: launch.work_items)
                if failure := context.run(("first", n, largest), Runner.warm_up, built, largest):
                    context.steps.record(("run", (n, largest)), failure)  # A hang is not repeated.


def time_batch(
    setup: Setup, files: Sequence[CheckedFile], journal: Path
) -> list[list[Timing] | Failure]:
    """Time each launch of each kernel, and return the results in that order."""
    return _run_launches(_BatchContext(setup, journal), files, _timed_launches, Runner.time)


def inspect_batch(setup: Setup, files: Sequence[CheckedFile], journal: Path) -> list[CheckedFile]:
    """Run the kernels that passed on Oclgrind, whose findings overrule their verdicts."""
    # Optimised, a kernel may hold vector instructions that Oclgrind does not know.
    context = _BatchContext(setup, journal, UNOPTIMISED)
    findings = iter(_run_launches(context, files, _passed_launch, Runner.inspect))
    return [
        [_overruled(k, next(findings)) if k.verdict.passed else k for k in kernels]
        for kernels in files
    ]


class _BatchContext:
    """Holds the open device and the builder, and notes each risky step in the journal."""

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
        from progsmith.toolchain.libclang import on_large_stack

        settings = self.setup.settings
        work = partial(question, self.session.device, text, settings.build_options)
        return self.steps.risk(key, settings.build_seconds, partial(on_large_stack, work))

    def explained(self, source: BuildInput, failure: Failure) -> Failure:
        """Return the real cause of a failed build, if clang can tell."""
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
        forget_programs()


def _within_limits(job: Job, limits: Limits) -> Job:
    """Where a contract's launch is too much for a device, the search may find less."""
    if not job.contract or all(fits(launch, limits) for launch in job.launches):
        return job
    return replace(job, launches=(), contract=None)


def _check_unread(
    context: _BatchContext, jobs: Mapping[int, Job]
) -> Iterator[tuple[int, CheckedFile]]:
    """Check the programs that have contracts, and leave out those whose failure needs clang."""
    sources = []
    for n, job in jobs.items():
        lexemes = lex(job.text) if job.contract else []
        if len(job.launches) == lexemes.count("kernel") + lexemes.count("__kernel") == 1:
            sources.append(BuildInput(n, job.text, declared_names(lexemes)))
    for source, built in replace(context.builder, seeks_culprit=False).build(sources):
        job = jobs[source.index]
        if isinstance(built, Failure) or _refusal(
            context.session.device, job.launches[0].arguments
        ):
            continue
        checked = _check_contracted(context, source.index, job, built)
        if checked.verdict.outcome not in _UNEXPLAINED:
            yield source.index, [replace(checked, source=source)]


def _read_and_check(
    context: _BatchContext, jobs: Mapping[int, Job], stride: int
) -> dict[int, CheckedFile]:
    """Each further build of a job has an index that is `stride` higher, to tell its steps apart."""
    from progsmith.execution.diagnosis import read_for

    setup, programs, sources, results = context.setup, {}, {}, {}
    for n, job in jobs.items():
        read = context.ask_clang(("read", n), read_for, job.text)
        program, standard = (
            (LoweredProgram(error=read.detail), "") if isinstance(read, Failure) else read
        )
        programs[n] = program
        if program.is_too_deep:  # The device's compiler might overflow its stack.
            results[n] = [CheckedKernel(Verdict(Outcome.UNKNOWN_ERROR, program.error))]
        else:
            sources[n] = BuildInput(n + stride, job.text, program.names, standard)

    def check(builder: Builder, some: Sequence[BuildInput]) -> Iterator[tuple[int, CheckedFile]]:
        for source, built in builder.build(some):
            n = source.index % stride
            work = partial(_check_program, context, source, jobs[n], programs[n], built)
            yield n, context.steps.once(("program", source.index), work)

    is_pocl = setup.device.runtime is Runtime.POCL
    light = [
        s for n, s in sources.items() if not is_pocl or _id_calls(programs[n]) <= _MOST_ID_CALLS
    ]
    results |= check(context.builder, light)
    # Runtimes are little tested without optimisation, and their faults are not the kernels'.
    settled = {
        n
        for n, kernels in results.items()
        if programs[n].error or all(k.verdict.outcome not in _RUNTIME_FAULTS for k in kernels)
    }
    again = [replace(s, index=s.index + stride) for n, s in sources.items() if n not in settled]
    results |= check(replace(context.builder, options=setup.settings.build_options), again)
    return results


def _id_calls(program: LoweredProgram) -> int:
    return max((sum(map(is_id, kernel.nodes)) for kernel in program.kernels), default=0)


def _build_again(
    context: _BatchContext,
    files: Sequence[CheckedFile],
    launches_of: Callable[[CheckedKernel], Sequence[Launch]],
) -> Iterator[tuple[int, Built | Failure]]:
    """Build the files that have launches, and yield each with its index."""
    sources = [
        replace(source, index=index)
        for index, kernels in enumerate(files)
        if any(map(launches_of, kernels)) and (source := kernels[0].source)
    ]
    for source, built in context.builder.build(sources):
        yield source.index, built if isinstance(built, Built) else context.explained(source, built)


def _run_launches(
    context: _BatchContext,
    files: Sequence[CheckedFile],
    launches_of: Callable[[CheckedKernel], Sequence[Launch]],
    action: Callable[[Runner], Result],
) -> list[Result | Failure]:
    results: dict[int, list[Result | Failure]] = {}
    for n, built in _build_again(context, files, launches_of):
        launches = [each for kernel in files[n] for each in launches_of(kernel)]
        results[n] = [
            built if isinstance(built, Failure) else context.run((n, each), action, built, each)
            for each in launches
        ]
    context.finish()
    return [result for n in sorted(results) for result in results[n]]


def _timed_launches(kernel: CheckedKernel) -> list[Launch]:
    return list(kernel.launches)


def _passed_launch(kernel: CheckedKernel) -> list[Launch]:
    return [kernel.verdict.launch] if kernel.verdict.passed and kernel.verdict.launch else []


def _overruled(kernel: CheckedKernel, finding: Failure | None) -> CheckedKernel:
    if not finding:
        return kernel
    detail = f"Oclgrind: {finding.detail}"
    verdict = replace(kernel.verdict, outcome=finding.outcome, detail=detail)
    return replace(kernel, verdict=verdict, launches={})


def _check_program(
    context: _BatchContext,
    source: BuildInput,
    job: Job,
    program: LoweredProgram,
    built: Built | Failure,
) -> CheckedFile:
    from progsmith.execution.diagnosis import unlinkable

    if isinstance(built, Failure):
        failure = context.explained(source, built)
        return [CheckedKernel(Verdict(failure.outcome, failure.detail))]
    if program.error:
        detail = f"the device builds it, but progsmith cannot read it: {program.error}"
        return [CheckedKernel(Verdict(Outcome.UNKNOWN_ERROR, detail))]
    if not program.kernels:
        return [CheckedKernel(Verdict(Outcome.NO_KERNELS_IN_PROGRAM))]
    if unknown := {a.kernel for a in job.launches} - {k.name for k in program.kernels}:
        detail = f"the launch is for a kernel named {min(unknown)}, and there is none"
        return [CheckedKernel(Verdict(Outcome.INVALID_DYNAMIC_PARAMS, detail))]
    results = []
    for kernel in program.kernels:
        keys = ((source.index, kernel.name, n) for n in count())
        try:
            checked = _check_kernel(context, keys, job, kernel, built)
        except (OSError, MachineError, WorkerLost):
            raise
        except Exception as error:  # noqa: BLE001 - one odd kernel must not end the others' run
            detail = f"{type(error).__name__}: {error}"
            checked = CheckedKernel(Verdict(Outcome.UNKNOWN_ERROR, detail, kernel.name))
        # Some runtimes link only when a kernel runs, and PoCL takes a variable from anywhere.
        if checked.verdict.outcome in (Outcome.CRASH, Outcome.CL_ERROR) or "extern" in source.text:
            question = partial(unlinkable, kernel=kernel.name)
            if isinstance(cause := context.ask_clang(next(keys), question, source.text), Verdict):
                checked = CheckedKernel(cause)
        results.append(replace(checked, source=source))
    return results


def _check_kernel(
    context: _BatchContext, keys: Iterator[Any], job: Job, kernel: Kernel, built: Built
) -> CheckedKernel:
    settings, device = context.setup.settings, context.session.device

    def judge(plan: Plan) -> Verdict:
        failure = context.run(next(keys), Runner.check, built, plan.launch)
        return verdict_under(plan, failure, find_races=settings.find_races)

    saved = next((launch for launch in job.launches if launch.kernel == kernel.name), None)
    if refusal := _mismatch(device, kernel, saved):
        return CheckedKernel(Verdict(refusal.outcome, refusal.detail, kernel.name))
    if saved and job.contract and job.contract.kernel == kernel.name:
        return _check_contracted(context, next(keys), replace(job, launches=(saved,)), built)
    planner = Planner(kernel, context.limits(job.peers), context.setup.seed)
    if saved:
        verdict = judge(planner.adopted(saved))
        return CheckedKernel(verdict, {saved: ""} if verdict.passed and device.is_timed else {})
    verdict, plan = find_launch(planner, judge, settings.attempts)
    sizes = job.sizes if verdict.passed and device.is_timed else ()
    return CheckedKernel(verdict, sized_launches(partial(planner.scaled, plan), sizes))


def _check_contracted(context: _BatchContext, key: Any, job: Job, built: Built) -> CheckedKernel:
    (launch,) = job.launches
    if failure := context.run(key, Runner.check, built, launch):
        return CheckedKernel(Verdict(failure.outcome, failure.detail, launch.kernel, launch))
    assert job.contract
    scaled = partial(under_contract, job.contract, context.limits(job.peers), context.setup.seed)
    launches = sized_launches(scaled, job.sizes if context.session.device.is_timed else ())
    return CheckedKernel(Verdict(Outcome.PASS, "", launch.kernel, launch), launches)


def _mismatch(device: Device, kernel: Kernel, saved: Launch | None) -> Failure | None:
    if kernel.unsupported:
        return Failure(Outcome.UNSUPPORTED_ARGUMENTS, kernel.unsupported)
    if refusal := _refusal(device, kernel.arguments):
        return refusal
    if saved and [(a.kind, a.stride) for a in saved.arguments] != [
        (a.kind, a.stride) for a in kernel.arguments
    ]:
        return Failure(Outcome.INVALID_DYNAMIC_PARAMS, "the launch is for other parameters")
    return None


def _refusal(device: Device, arguments: Sequence[Argument]) -> Failure | None:
    if not arguments:
        return Failure(Outcome.NO_ARGUMENTS)
    if not any(argument.writable for argument in arguments):
        return Failure(Outcome.NO_MUTABLE_ARGUMENTS)
    if any(argument.image for argument in arguments) and not device.has_images:
        return Failure(Outcome.UNSUPPORTED_BY_DEVICE, "the device lacks images")
    return None
