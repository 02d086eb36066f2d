"""Finds the launches of kernels, and the checksums that an exported benchmark has to give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from progsmith.contracts.checksums import Checksum
from progsmith.contracts.launch import Launch
from progsmith.execution.batches import CheckedKernel, Job
from progsmith.execution.outcomes import Failure, Outcome, failure_of
from progsmith.execution.testbed import Testbed, batches_for
from progsmith.toolchain.opencl import version_flag

_EXCUSED = (Outcome.INPUT_INSENSITIVE,)


@dataclass(frozen=True)
class RecordedKernel:
    name: str
    failure: Failure | None = None
    checksums: dict[Launch, Checksum] = field(default_factory=dict)
    build_options: str = ""
    is_proved: bool = False
    """Whether the launches are those of its job's contract."""


def record(testbed: Testbed, jobs: Sequence[Job]) -> Iterator[list[RecordedKernel]]:
    """A kernel that only initialises memory is a benchmark too, so it need not depend on input."""
    batches = batches_for(testbed.workers, [replace(j, excused=_EXCUSED) for j in jobs])
    checked = [future.result() for future in list(map(testbed.check, batches))]
    for files, future in zip(checked, list(map(testbed.checksums, checked)), strict=True):
        results = iter(future.result())
        for kernels in files:
            yield [
                _recorded(each, {launch: next(results) for launch in each.launches})
                for each in kernels
            ]


def _recorded(kernel: CheckedKernel, results: dict[Launch, Checksum | Failure]) -> RecordedKernel:
    """A launch that fails is dropped, if there are others."""
    verdict = kernel.verdict
    if failure := failure_of(verdict):
        return RecordedKernel(verdict.kernel, failure)
    checksums = {k: v for k, v in results.items() if isinstance(v, Checksum) and v.changed}
    if not checksums:
        failures = (each for each in results.values() if isinstance(each, Failure))
        idle = Failure(Outcome.NO_OUTPUT, "it changes nothing on the host's data")
        return RecordedKernel(verdict.kernel, next(failures, idle))
    standard = kernel.source.standard if kernel.source else ""
    options = version_flag(standard) if standard else ""
    return RecordedKernel(verdict.kernel, None, checksums, options, kernel.is_proved)
