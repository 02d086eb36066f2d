"""Runs one built kernel under one launch: to check, time or checksum it, or for Oclgrind."""

import math
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from progsmith.config import ExecutionSettings
from progsmith.contracts.checksums import Checksum, checksum_of, host_data, perturbed
from progsmith.contracts.launch import Bytes, Launch
from progsmith.execution.devices import Session
from progsmith.execution.memory import GuardedBuffer, ImageObject, PlainBuffer
from progsmith.execution.outcomes import Failure, Outcome
from progsmith.execution.payloads import changed, differ, make_data
from progsmith.execution.runtimes import opencl
from progsmith.execution.steps import limit_time

Payload = dict[int, Bytes]
"""The data of arguments, by their indices."""
Result = TypeVar("Result")

# The time limit is multiplied by these for a timed launch, and on a simulator.
_TIMED_FACTOR, _SIMULATED_FACTOR = 10, 20
# A round makes the runs that were asked for, more if they are very short, and fewer if long.
_SHORTEST_ROUND, _LONGEST_ROUND = 0.003, 0.03
_OUTCOMES_OF_STATUSES = {
    Outcome.INVALID_DYNAMIC_PARAMS: """INVALID_WORK_DIMENSION INVALID_WORK_GROUP_SIZE
        INVALID_WORK_ITEM_SIZE INVALID_GLOBAL_WORK_SIZE INVALID_BUFFER_SIZE INVALID_IMAGE_SIZE""",
    Outcome.OUT_OF_MEMORY: "MEM_OBJECT_ALLOCATION_FAILURE OUT_OF_HOST_MEMORY",
    Outcome.UNSUPPORTED_BY_DEVICE: "IMAGE_FORMAT_NOT_SUPPORTED",
}
_OCLGRIND_FINDINGS = (
    (re.compile(r"Invalid (read|write)|exceeds static array"), Outcome.OUT_OF_BOUNDS),
    (re.compile(r"data race"), Outcome.DATA_RACE),
    (re.compile(r"FATAL ERROR"), Outcome.UNKNOWN_ERROR),
)


class Failed(Exception):
    def __init__(self, outcome: Outcome, detail: str) -> None:
        self.failure = Failure(outcome, detail)


@dataclass(frozen=True)
class Timing:
    local_bytes: int
    private_bytes: int
    transferred_bytes: int
    transfer_ns: int
    kernel_ns: int


class Runner:
    """Its methods raise Failed, or the errors of OpenCL. `attempt` turns both into a Failure."""

    def __init__(
        self, session: Session, kernel: Any, launch: Launch, settings: ExecutionSettings
    ) -> None:
        self._session, self._kernel = session, kernel
        self._launch, self._settings = launch, settings
        self._samplers: list[Any] = []  # A kernel does not keep its arguments alive.
        self._buffers: dict[int, PlainBuffer] = {}

    def check(self) -> None:
        """Run on the inputs A, B, A and B. The last two runs reverse the work-groups' order."""
        self._bind(GuardedBuffer)
        inputs = [self._payload(which) for which in (0, 1)]
        first = [self._run(payload) for payload in inputs]
        reverse = self._settings.find_races
        for payload, output in zip(inputs, first, strict=True):
            again = self._run(payload, pattern=1, reverse=reverse)
            if name := self._first_difference(output, again):
                if self._first_difference(again, self._run(payload, pattern=0, reverse=reverse)):
                    self._blame_guard_zones(payload, output, name)
                raise Failed(Outcome.NONDETERMINISTIC, f"{name} differs between runs on one input")
        self._require_useful(inputs, first)

    def warm_up(self) -> None:
        self._bind(GuardedBuffer)
        self._first_run(self._payload(0))

    def time(self) -> list[Timing]:
        self._bind(GuardedBuffer)
        payload = self._payload(0)
        return list(islice(self._timings(payload, self._first_run(payload)), self._settings.runs))

    def time_round(self) -> list[Timing]:
        """Time a few runs on new buffers. The first only warms up, unless it takes the round."""
        self._bind(GuardedBuffer)
        payload = self._payload(0)
        self._send(payload, 0)  # No timed transfer is to meet a new page of memory.
        output, timings, start = self._receive(), [], time.monotonic()
        for timing in self._timings(payload, output):
            timings.append(timing)
            has_enough = len(timings) > self._settings.runs
            if time.monotonic() - start > (_SHORTEST_ROUND if has_enough else _LONGEST_ROUND):
                break
        self._require_in_bounds()
        return timings[1:] or timings

    def checksum(self) -> Checksum:
        """Run on the data that an exported host makes, and sum up the changes as it does."""
        self._bind(GuardedBuffer)
        launch = self._launch
        payload = {index: host_data(launch, index) for index in self._payload_indices}
        outputs = map(self._first_run, (payload, perturbed(launch, payload)))
        return checksum_of(launch, payload, *outputs)

    def inspect(self) -> None:
        """Run once on Oclgrind, which reports on stderr."""
        self._bind(PlainBuffer)
        stderr = os.dup(2)
        with tempfile.TemporaryFile() as log:
            os.dup2(log.fileno(), 2)
            try:
                self._run(self._payload(0))
            finally:
                os.dup2(stderr, 2)
                os.close(stderr)
            log.seek(0)
            said = log.read(4096).decode(errors="replace").strip()
        if said:
            outcomes = (outcome for words, outcome in _OCLGRIND_FINDINGS if words.search(said))
            finding = re.sub(r" at (\w+) memory address \w+", r" in \1 memory", said.split("\n")[0])
            line = re.search(r"At line (\d+)", said)
            detail = finding + (f", line {line[1]}" if line else "")
            raise Failed(next(outcomes, Outcome.UNDEFINED_BEHAVIOUR), detail)

    def _bind(self, buffer_type: type[PlainBuffer]) -> None:
        cl, session, launch = opencl(), self._session, self._launch
        self._require_fit()
        for index, argument in enumerate(launch.arguments):
            if argument.kind == "local":
                self._kernel.set_arg(index, cl.LocalMemory(argument.bytes))
            elif argument.kind == "sampler":
                modes = (False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
                self._samplers.append(cl.Sampler(session.context, *modes))
                self._kernel.set_arg(index, self._samplers[-1])
            elif argument.kind != "value":
                self._buffers[index] = (ImageObject if argument.image else buffer_type)(
                    session, argument
                )
                self._kernel.set_arg(index, self._buffers[index].handle)

    def _require_fit(self) -> None:
        device, sides = self._session.device, self._launch.local_size
        local = sum(a.bytes for a in self._launch.arguments if a.kind == "local")
        demands = [
            ("work-items in a group", math.prod(sides), self._info("WORK_GROUP_SIZE")),
            *(
                (f"work-items along dimension {axis} of a group", side, device.group_sides[axis])
                for axis, side in enumerate(sides)
            ),
            ("bytes of local memory", local + self._info("LOCAL_MEM_SIZE"), device.local_bytes),
        ]
        for what, needed, most in demands:
            if needed > most:
                detail = f"it needs {needed:,} {what}, and the device allows {most:,}"
                raise Failed(Outcome.INVALID_DYNAMIC_PARAMS, detail)

    def _info(self, name: str) -> int:
        wanted = getattr(opencl().kernel_work_group_info, name)
        return int(self._kernel.get_work_group_info(wanted, self._session.handle))

    def _payload(self, which: int) -> Payload:
        arguments, seed = self._launch.arguments, self._launch.seed
        return {n: make_data(arguments[n], seed, which, n) for n in self._payload_indices}

    @property
    def _payload_indices(self) -> list[int]:
        arguments = enumerate(self._launch.arguments)
        return [n for n, argument in arguments if argument.kind not in ("local", "sampler")]

    def _timings(self, payload: Payload, output: Payload) -> Iterator[Timing]:
        """Time one run after another, each with its transfers."""
        memory = self._info("LOCAL_MEM_SIZE"), self._info("PRIVATE_MEM_SIZE")
        moved = self._launch.transferred_bytes
        while True:
            copies = [buffer.write(payload[index]) for index, buffer in self._buffers.items()]
            run = self._enqueue(self._settings.timeout_seconds * _TIMED_FACTOR)
            copies += [self._buffers[index].read(data) for index, data in output.items()]
            yield Timing(*memory, moved, sum(map(_nanoseconds, copies)), _nanoseconds(run))

    def _first_run(self, payload: Payload) -> Payload:
        """The driver compiles for the size of the work-group in this run."""
        seconds = self._settings.timeout_seconds * _TIMED_FACTOR + self._settings.build_seconds / 4
        return self._run(payload, seconds=seconds)

    def _run(
        self, payload: Payload, *, pattern: int = 0, reverse: bool = False, seconds: float = 0
    ) -> Payload:
        """Run the kernel once, and return what the writable arguments hold afterwards."""
        self._send(payload, pattern)
        self._enqueue(seconds or self._settings.timeout_seconds, reverse=reverse)
        self._require_in_bounds()
        return self._receive()

    def _send(self, payload: Payload, pattern: int) -> None:
        for index, data in payload.items():
            if buffer := self._buffers.get(index):
                buffer.guard(data, pattern * len(payload) + index)
                buffer.write(data)
            else:
                self._kernel.set_arg(index, data.tobytes())

    def _require_in_bounds(self) -> None:
        for buffer in self._buffers.values():
            if (place := buffer.stray_write()) is not None:
                argument = buffer.argument
                detail = f"it writes {argument.name}[{place}], of {argument.shape[0]} elements"
                raise Failed(Outcome.OUT_OF_BOUNDS, detail)

    def _receive(self) -> Payload:
        output = {}
        for index, buffer in self._buffers.items():
            if buffer.argument.writable:
                output[index] = np.empty(buffer.argument.bytes, np.uint8)
                buffer.read(output[index])
        return output

    def _enqueue(self, seconds: float, *, reverse: bool = False) -> Any:
        cl, session, launch = opencl(), self._session, self._launch
        offset = (int(reverse), 0, 0)[: len(launch.global_size)]  # see `building.REVERSIBLE`
        if not session.device.is_timed:
            seconds *= _SIMULATED_FACTOR
        limit_time(seconds, on_cpu=session.device.is_on_host)
        run = cl.enqueue_nd_range_kernel(
            session.queue, self._kernel, launch.global_size, launch.local_size, offset
        )
        run.wait()
        limit_time(self._settings.build_seconds)
        return run

    def _fields(self, *payloads: Payload) -> Iterator[tuple[str, tuple[Any, ...]]]:
        """Yield each field of each writable argument, as it is in each of the payloads."""
        for index, buffer in self._buffers.items():
            if (argument := buffer.argument).writable:
                views = (argument.numbers_in(p[index][-argument.bytes :]) for p in payloads)
                yield from ((argument.name, field) for field in zip(*views, strict=True))

    def _first_difference(self, one: Payload, other: Payload) -> str | None:
        for name, (a, b) in self._fields(one, other):
            if (unlike := changed(a, b)).any() and differ(
                a[unlike], b[unlike], self._settings.tolerance
            ).any():
                return name or "an argument"
        return None

    def _blame_guard_zones(self, payload: Payload, output: Payload, name: str) -> None:
        """Other guard zones gave another result. They are the cause if the first restore it."""
        if not self._first_difference(output, self._run(payload)):
            raise Failed(Outcome.OUT_OF_BOUNDS, f"{name} depends on a read outside a buffer")

    def _require_useful(self, inputs: list[Payload], outputs: list[Payload]) -> None:
        """Only what the kernel writes counts, or the inputs' own difference would show through."""
        wrote_a = wrote_b = sensitive = numbers = False
        for _, (in_a, in_b, out_a, out_b) in self._fields(*inputs, *outputs):
            by_a, by_b = changed(in_a, out_a), changed(in_b, out_b)
            wrote_a, wrote_b = wrote_a or bool(by_a.any()), wrote_b or bool(by_b.any())
            a, b = out_a[by_a | by_b], out_b[by_a | by_b]
            evidence = ~(np.isnan(a) | np.isnan(b))
            numbers |= bool(evidence.any())
            sensitive |= bool((differ(a, b, self._settings.tolerance) & evidence).any())
        if not (wrote_a and wrote_b):
            raise Failed(Outcome.NO_OUTPUT, "it changes none of its arguments")
        if not sensitive:
            detail = "different inputs give the same result" if numbers else "it writes only NaN"
            raise Failed(Outcome.INPUT_INSENSITIVE, detail)


def attempt(
    action: Callable[[Runner], Result],
    session: Session,
    program: Any,
    name: str,
    launch: Launch,
    settings: ExecutionSettings,
) -> Result | Failure:
    cl = opencl()
    try:
        return action(Runner(session, cl.Kernel(program, name), launch, settings))
    except Failed as failed:
        return failed.failure
    except cl.Error as error:
        status = cl.status_code.to_string(error.code, "%d")
        outcomes = (
            o for o, statuses in _OUTCOMES_OF_STATUSES.items() if status in statuses.split()
        )
        return Failure(next(outcomes, Outcome.CL_ERROR), str(error))


def _nanoseconds(event: Any) -> int:
    return int(event.profile.end - event.profile.start)
