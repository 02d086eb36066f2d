"""The tasks that a testbed's workers run on checked programs, such as to time their launches."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from progsmith.contracts.checksums import Checksum
from progsmith.contracts.launch import Launch
from progsmith.execution.batches import BatchContext, CheckedFile, CheckedKernel, Setup
from progsmith.execution.building import (
    UNOPTIMISED,
    Built,
)
from progsmith.execution.outcomes import Failure
from progsmith.execution.running import Runner, Timing
from progsmith.execution.runtimes import Runtime

Result = TypeVar("Result")
Place = tuple[int, Launch]
"""The index of a file in its batch, and a launch of one of its kernels."""


def prepare_batch(setup: Setup, files: Sequence[CheckedFile], journal: Path) -> None:
    """Compile for the timing, which is to follow in this worker and with the same journal."""
    context = BatchContext(setup, journal)
    for n, built in _build_again(context, files, _timed_launches):
        # PoCL compiles in a kernel's first run, and what suits a large range also serves a small.
        if setup.device.runtime is Runtime.POCL and isinstance(built, Built):
            launches = [each for kernel in files[n] for each in _timed_launches(kernel)]
            launches.sort(key=lambda launch: launch.work_items)
            for largest in {(each.kernel, each.local_size): each for each in launches}.values():
                if failure := context.run(("first", n, largest), Runner.warm_up, built, largest):
                    context.steps.record(("run", (n, largest)), failure)  # A hang is not repeated.


def time_batch(
    setup: Setup, files: Sequence[CheckedFile], journal: Path
) -> list[list[Timing] | Failure]:
    """Time each launch of each kernel, and return the results in that order."""
    return _run_launches(BatchContext(setup, journal), files, _timed_launches, Runner.time)


def time_round(
    setup: Setup,
    files: Sequence[CheckedFile],
    journal: Path,
    *,
    wanted: Container[Place],
) -> dict[Place, list[Timing] | Failure]:
    """Time some launches briefly. The programs stay built until `finish_batch`."""
    context, results = BatchContext(setup, journal), {}
    action = Runner.time_round
    for n, built in _build_again(context, files, _timed_launches):
        for launch in (each for kernel in files[n] for each in _timed_launches(kernel)):
            if (place := (n, launch)) in wanted:
                results[place] = (
                    context.run(place, action, built, launch) if isinstance(built, Built) else built
                )
    context.confirm_health()
    return results


def finish_batch(setup: Setup, files: Sequence[CheckedFile], journal: Path) -> None:
    BatchContext(setup, journal).finish()


def checksum_batch(
    setup: Setup, files: Sequence[CheckedFile], journal: Path
) -> list[Checksum | Failure]:
    """Give the checksum of each launch of each kernel, in that order."""
    return _run_launches(BatchContext(setup, journal), files, _timed_launches, Runner.checksum)


def inspect_batch(setup: Setup, files: Sequence[CheckedFile], journal: Path) -> list[CheckedFile]:
    """Run the kernels that passed on Oclgrind, whose findings overrule their verdicts."""
    # Optimised, a kernel may hold vector instructions that Oclgrind does not know.
    context = BatchContext(setup, journal, UNOPTIMISED)
    findings = iter(_run_launches(context, files, _passed_launch, Runner.inspect))
    return [
        [_overruled(k, next(findings)) if k.verdict.passed else k for k in kernels]
        for kernels in files
    ]


def _build_again(
    context: BatchContext,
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
    context: BatchContext,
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
    regrouped = [each for by_size in kernel.regrouped.values() for each in by_size.values()]
    return regrouped or list(kernel.launches)


def _passed_launch(kernel: CheckedKernel) -> list[Launch]:
    return [kernel.verdict.launch] if kernel.verdict.passed and kernel.verdict.launch else []


def _overruled(kernel: CheckedKernel, finding: Failure | None) -> CheckedKernel:
    if not finding:
        return kernel
    detail = f"Oclgrind: {finding.detail}"
    verdict = replace(kernel.verdict, outcome=finding.outcome, detail=detail)
    return replace(kernel, verdict=verdict, launches={})
