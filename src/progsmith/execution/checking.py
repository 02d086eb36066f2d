"""The task that checks a batch of programs, and so finds the launches of their kernels."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from progsmith.contracts.forms import Kernel, LoweredProgram, is_id
from progsmith.contracts.launch import Argument, Launch
from progsmith.contracts.planning import Limits, Plan, Planner
from progsmith.contracts.regrouping import Unsuitable, regrouped
from progsmith.execution.attempts import find_launch, verdict_under
from progsmith.execution.batches import BatchContext, CheckedFile, CheckedKernel, Job, Setup
from progsmith.execution.building import (
    UNOPTIMISED,
    Builder,
    BuildInput,
    Built,
    declared_names,
)
from progsmith.execution.devices import Device
from progsmith.execution.outcomes import Failure, Outcome, Verdict
from progsmith.execution.running import Runner
from progsmith.execution.runtimes import Runtime
from progsmith.execution.sizing import fits, sized_launches, under_contract
from progsmith.syntax.lexer import lex
from progsmith.workers import MachineError, WorkerLost

_MOST_ID_CALLS = 40
"""Unoptimised builds are quicker, but not with more calls than this for PoCL to inline."""
_RUNTIME_FAULTS = (Outcome.CL_ERROR, Outcome.UNSUPPORTED_BY_DEVICE)
_UNEXPLAINED = (*_RUNTIME_FAULTS, Outcome.CRASH, Outcome.UNKNOWN_ERROR)


def check_batch(setup: Setup, jobs: Sequence[Job], journal: Path) -> list[CheckedFile]:
    """Build the jobs' programs, and find a launch under which each kernel passes."""
    # One compilation of a kernel then serves every launch.
    os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"
    context = BatchContext(setup, journal, UNOPTIMISED, checks=True)
    numbered = {n: _within_limits(job, context.limits(job.peers)) for n, job in enumerate(jobs)}
    results = dict(_check_unread(context, numbered))
    if others := {n: job for n, job in numbered.items() if n not in results}:
        results |= _read_and_check(context, others, len(jobs))
    context.finish()
    return [results[n] for n in numbered]


def _within_limits(job: Job, limits: Limits) -> Job:
    """Where a contract's launch is too much for a device, the search may find less."""
    if not job.contract or all(fits(launch, limits) for launch in job.launches):
        return job
    return replace(job, launches=(), contract=None)


def _check_unread(
    context: BatchContext, jobs: Mapping[int, Job]
) -> Iterator[tuple[int, CheckedFile]]:
    """Check the programs that have contracts, and leave out those whose failure needs clang."""
    sources = []
    for n, job in jobs.items():
        lexemes = lex(job.text) if job.contract and not job.work_groups else []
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
    context: BatchContext, jobs: Mapping[int, Job], stride: int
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


def _check_program(
    context: BatchContext,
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
    context: BatchContext, keys: Iterator[Any], job: Job, kernel: Kernel, built: Built
) -> CheckedKernel:
    settings, device = context.setup.settings, context.session.device

    def judge(plan: Plan) -> Verdict:
        failure = _run_check(context, next(keys), job, built, plan.launch)
        return verdict_under(plan, failure, find_races=settings.find_races)

    saved = [launch for launch in job.launches if launch.kernel == kernel.name]
    if refusal := _mismatch(device, kernel, saved):
        return CheckedKernel(Verdict(refusal.outcome, refusal.detail, kernel.name))
    limits = context.limits(job.peers)
    try:
        planner = Planner(kernel, limits, context.setup.seed, scalars=job.scalars)
    except ValueError as error:
        return CheckedKernel(Verdict(Outcome.INVALID_DYNAMIC_PARAMS, str(error), kernel.name))
    if saved and job.contract and job.contract.kernel == kernel.name:
        checked = _check_contracted(context, next(keys), replace(job, launches=(saved[0],)), built)
    elif saved:
        verdict = judge(planner.adopted(min(saved, key=lambda launch: launch.work_items)))
        is_timed = verdict.passed and device.is_timed
        checked = CheckedKernel(verdict, dict.fromkeys(saved if is_timed else (), ""))
    else:
        verdict, plan = find_launch(planner, judge, settings.attempts)
        if sizes := job.sizes if verdict.passed and device.is_timed else ():
            steady = planner.steadied(plan)
            if steady.launch == plan.launch or judge(steady).passed:
                verdict, plan = replace(verdict, launch=steady.launch), steady
        checked = CheckedKernel(verdict, sized_launches(partial(planner.scaled, plan), sizes))
    if job.work_groups and checked.launches:
        return _in_work_groups(checked, job.work_groups, planner, limits, judge)
    return checked


def _check_contracted(context: BatchContext, key: Any, job: Job, built: Built) -> CheckedKernel:
    (launch,) = job.launches
    if failure := _run_check(context, key, job, built, launch):
        return CheckedKernel(Verdict(failure.outcome, failure.detail, launch.kernel, launch))
    assert job.contract
    scaled = partial(under_contract, job.contract, context.limits(job.peers), context.setup.seed)
    launches = sized_launches(scaled, job.sizes if context.session.device.is_timed else ())
    return CheckedKernel(Verdict(Outcome.PASS, "", launch.kernel, launch), launches, is_proved=True)


def _run_check(
    context: BatchContext, key: Any, job: Job, built: Built, launch: Launch
) -> Failure | None:
    failure = context.run(key, Runner.check, built, launch)
    return None if failure and failure.outcome in job.excused else failure


def _in_work_groups(
    checked: CheckedKernel,
    sizes: Sequence[int],
    planner: Planner,
    limits: Limits,
    judge: Callable[[Plan], Verdict],
) -> CheckedKernel:
    """Keep the launches that suit work-groups of every size, and check the least in each."""
    found, reason = {}, ""
    for launch in checked.launches:
        try:
            found[launch] = {
                size: regrouped(planner.adopted(launch), size, limits) for size in sizes
            }
        except Unsuitable as unsuitable:
            reason = str(unsuitable)
    if not found:
        return CheckedKernel(
            Verdict(Outcome.INVALID_DYNAMIC_PARAMS, reason, checked.verdict.kernel)
        )
    for size, launch in found[min(found, key=lambda launch: launch.work_items)].items():
        if not (verdict := judge(planner.adopted(launch))).passed:
            return CheckedKernel(replace(verdict, detail=f"in groups of {size}, {verdict.detail}"))
    launches = {launch: checked.launches[launch] for launch in found}
    return replace(checked, launches=launches, regrouped=found)


def _mismatch(device: Device, kernel: Kernel, saved: Sequence[Launch]) -> Failure | None:
    if kernel.unsupported:
        return Failure(Outcome.UNSUPPORTED_ARGUMENTS, kernel.unsupported)
    if refusal := _refusal(device, kernel.arguments):
        return refusal
    parameters = [(a.kind, a.stride) for a in kernel.arguments]
    if any([(a.kind, a.stride) for a in launch.arguments] != parameters for launch in saved):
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
