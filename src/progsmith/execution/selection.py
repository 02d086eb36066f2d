"""Chooses a device that works. Runtimes are loaded in workers, since a broken one may crash."""

import logging
import math
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from progsmith.config import ExecutionSettings, Settings
from progsmith.errors import BrokenDevice, SettingsError, ToolchainError
from progsmith.execution.building import REVERSIBLE
from progsmith.execution.devices import Device, list_devices
from progsmith.execution.health import require_room, try_device
from progsmith.execution.runtimes import (
    Runtime,
    how_to_get_a_device,
    oclgrind_library,
    packaged_libraries,
)
from progsmith.workers import Pool, WorkerLost, surviving_kills

logger = logging.getLogger(__name__)

AUTO = "auto"
_CHOICE = re.compile(r"(?P<part>.*?)(?::(?:(?P<threads>basic|[1-9]\d{0,3})|pthread)?)?", re.DOTALL)
_SECONDS = 120
_BYTES_FOR_A_THREAD = 128 << 20  # its stack, and its arena for malloc


def names_a_cpu(choice: str) -> bool:
    return _parse(choice)[0] in (AUTO, "cpu", "pocl")


@contextmanager
def open_inventory(settings: Settings) -> Iterator["Inventory"]:
    """Yield this machine's devices, with a temporary folder for their compilers."""
    (parent := settings.work_dir / "cache" / "opencl").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        yield Inventory(Path(folder).resolve(), settings.execution)


class Inventory:
    """Lists and opens the devices of this machine. Their compilers write in `folder`."""

    def __init__(self, folder: Path, settings: ExecutionSettings) -> None:
        self.folder, self._settings = folder, settings
        self._listed: dict[Path | None, list[Device]] = {}
        self._unloadable: list[str] = []

    @cached_property
    def devices(self) -> list[Device]:
        """List them in the order of their indices, first those that the loader knows of."""
        return list(self._each())

    def choose(self, choice: str) -> tuple[Device, Pool]:
        """Return the first device that fits and runs a good kernel, and a pool that has it open."""
        faults: dict[str, ToolchainError] = {}
        for device in self._candidates(choice):
            try:
                opened = self._open(device)
            except ToolchainError as fault:
                faults[device.name] = fault
                continue
            for name, reason in faults.items():
                logger.warning("%s is passed over, because %s", name, reason)
            return opened
        raise self._refusal(choice, faults)

    def faults(self) -> dict[str, str]:
        """Try every device, and give the reasons of those that do not work. There must be one."""
        if not self.devices:
            raise self._refusal(AUTO, {})
        faults = {}
        for device in self.devices:
            try:
                self._open(device)[1].close()
            except ToolchainError as fault:
                faults[device.name] = str(fault)
        return faults

    def pool(self, device: Device, workers: int, *, more_bytes: int = 0) -> Pool:
        """Open a pool for the device. It has no time limit, since its tasks limit each step."""
        if not device.address.runtime:
            # Other drivers reserve more address space than any limit would allow.
            return Pool(1, timeout_seconds=math.inf, memory_bytes=None)
        memory = (self._settings.memory_mib << 20) + more_bytes
        return Pool(workers, timeout_seconds=math.inf, memory_bytes=memory)

    def timer(self, device: Device) -> Pool:
        """Open a pool of one worker, with room for a thread on every core."""
        return self.pool(device, 1, more_bytes=(os.cpu_count() or 1) * _BYTES_FOR_A_THREAD)

    def oclgrind(self) -> Device:
        if not (devices := self._list(library := oclgrind_library())):
            raise ToolchainError(f"Oclgrind's {library} does not load")
        return devices[0]

    def _open(self, device: Device) -> tuple[Device, Pool]:
        """Try the device in a new pool, and raise ToolchainError if it does not work."""
        options = self._settings.build_options
        arguments = (device.address, REVERSIBLE, options, self.folder)
        with ExitStack() as stack:
            pool = stack.enter_context(self.timer(device))
            trial = partial(pool.submit, try_device, *arguments, timeout_seconds=_SECONDS)
            try:
                opened = surviving_kills(lambda: trial().result())
            except WorkerLost as lost:
                require_room(self.folder)
                raise BrokenDevice(f"it {lost}, on a kernel that is known to be good") from None
            stack.pop_all()
        return opened, pool

    def _each(self) -> Iterator[Device]:
        seen = set()
        for library in (None, *packaged_libraries()):
            for device in self._list(library):
                # A loader from conda knows of the packaged runtimes too.
                if (place := (device.address.platform, device.address.position)) not in seen:
                    seen.add(place)
                    yield device

    def _list(self, library: Path | None) -> list[Device]:
        if library not in self._listed:
            with Pool(1, timeout_seconds=_SECONDS, memory_bytes=None) as pool:
                try:
                    self._listed[library] = surviving_kills(
                        lambda: pool.submit(list_devices, library, self.folder).result()
                    )
                except WorkerLost as lost:
                    self._listed[library] = []
                    self._unloadable.append(f"loading {library or 'the OpenCL drivers'} {lost}")
        return self._listed[library]

    def _candidates(self, choice: str) -> Iterator[Device]:
        part, threads = _parse(choice)
        for device in self._matching(part):
            if device.address.has_threads or not threads:
                yield replace(device, address=replace(device.address, threads=threads))

    def _matching(self, part: str) -> Iterator[Device]:
        """Yield the best match first, so that runtimes are loaded only until one serves."""
        if part.isdecimal():
            yield from self.devices[int(part) : int(part) + 1]
        elif part == "oclgrind":
            yield self.oclgrind()
        elif part == "intel":  # On Intel's processors, PoCL's device has that in its name too.
            named = [device for device in self.devices if part in device.name.lower()]
            yield from sorted(named, key=lambda device: device.address.runtime is Runtime.POCL)
        elif part in (AUTO, "cpu", "pocl"):
            yield from (d for d in self._each() if d.address.runtime is Runtime.POCL)
            kinds = {AUTO: ("CPU", "GPU", "ACCELERATOR"), "cpu": ("CPU",), "pocl": ()}[part]
            others = [d for d in self.devices if d.address.runtime is not Runtime.POCL]
            yield from (device for kind in kinds for device in others if device.kind == kind)
        else:
            yield from (device for device in self._each() if part in device.name.lower())

    def _refusal(self, choice: str, faults: dict[str, ToolchainError]) -> Exception:
        known = "; ".join(f"{index}: {device.name}" for index, device in enumerate(self.devices))
        untried = any(device.name not in faults and device.is_timed for device in self.devices)
        has_intel = any(device.address.runtime is Runtime.INTEL for device in self.devices)
        remedy = how_to_get_a_device(has_intel=has_intel)
        if not faults and untried:
            wanted = f"; {remedy}" if "intel" in choice.lower() and not has_intel else ""
            return SettingsError(f"no OpenCL device matches {choice!r}; there are {known}{wanted}")
        reasons = [*(f"{name}: {fault}" for name, fault in faults.items()), *self._unloadable]
        if not reasons:
            return ToolchainError(f"no OpenCL device was found; {remedy}")
        heading = f"the device {choice!r} does not work" if untried else "no OpenCL device works"
        advice = f"Name another; there are {known}" if untried else remedy[0].upper() + remedy[1:]
        broken = self._unloadable or any(isinstance(f, BrokenDevice) for f in faults.values())
        message = "\n".join([heading, *(f"  {reason}" for reason in reasons), advice])
        return (BrokenDevice if broken else ToolchainError)(message)


def _parse(choice: str) -> tuple[str, str]:
    """Split the choice into a part of a device's name and its number of threads."""
    parts = _CHOICE.fullmatch(choice.strip().lower().replace(" ", "_"))
    assert parts
    return parts["part"], parts["threads"] or ""
