"""What a testbed's workers are given and give back, and the context in which they run a batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from progsmith.config import ExecutionSettings
from progsmith.contracts.contract import Contract
from progsmith.contracts.launch import Launch
from progsmith.contracts.planning import Limits
from progsmith.execution.building import (
    REVERSIBLE,
    Builder,
    BuildInput,
    Built,
    forget_programs,
)
from progsmith.execution.devices import Address, Device, open_session
from progsmith.execution.health import require_health
from progsmith.execution.outcomes import Failure, Outcome, Verdict
from progsmith.execution.running import Runner, attempt
from progsmith.execution.runtimes import SERIAL, Runtime
from progsmith.execution.steps import Steps

Result = TypeVar("Result")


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
    scalars: Mapping[str, float] = field(default_factory=dict)
    """The values, by name, that arguments have in derived launches."""
    work_groups: tuple[int, ...] = ()
    """Each launch is to be timed in work-groups of each of these sizes, in place of its own."""
    excused: tuple[Outcome, ...] = ()
    """These outcomes of a run count as a pass."""


@dataclass(frozen=True)
class CheckedKernel:
    verdict: Verdict
    launches: Mapping[Launch, str] = field(default_factory=dict)
    """The launches to time, each with the reason why it is smaller than was asked, if it is."""
    source: BuildInput | None = None
    """The text of its file, ready to be built again."""
    regrouped: Mapping[Launch, Mapping[int, Launch]] = field(default_factory=dict)
    """Each of the launches, in each of the job's `work_groups`."""
    is_proved: bool = False
    """Whether the launches are those of the job's contract."""


CheckedFile = list[CheckedKernel]
"""A file has a result for each of its kernels, or one for a failure of the whole file."""


class BatchContext:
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

    def confirm_health(self) -> None:
        if self.steps.has_doubts:
            require_health(self.session, self.builder.prelude)

    def finish(self) -> None:
        self.confirm_health()
        forget_programs()
