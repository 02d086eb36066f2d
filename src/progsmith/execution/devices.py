"""Describes and opens OpenCL devices. Call this in a worker, which then serves one runtime."""

import shutil
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from progsmith.errors import ToolchainError
from progsmith.execution.runtimes import SERIAL, Runtime, configure, opencl

_CPU_RUNTIMES = {"Portable Computing Language": Runtime.POCL, "Intel(R) OpenCL": Runtime.INTEL}
_ON_CALLERS_THREAD = 1 << 31  # CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL


@dataclass(frozen=True)
class Address:
    """Holds what another process needs in order to open a device."""

    library: Path | None
    """The library of its runtime, if the loader does not know of it."""
    platform: str
    position: int
    runtime: Runtime | None
    threads: str = ""

    @property
    def has_threads(self) -> bool:
        """Tell whether the runtime lets the number of its threads be chosen."""
        return self.runtime in (Runtime.POCL, Runtime.INTEL)

    def serial(self) -> "Address":
        return replace(self, threads=SERIAL) if self.has_threads else self


@dataclass(frozen=True)
class Device:
    address: Address
    name: str
    kind: str
    """CPU, GPU, ACCELERATOR or SIMULATOR."""
    standards: tuple[str, ...]
    """The versions of OpenCL C that it compiles, such as `1.2`."""
    features: frozenset[str]
    """Its extensions, and the optional features of OpenCL C 3.0 that it has."""
    has_images: bool
    buffer_bytes: int
    local_bytes: int
    constant_bytes: int
    group_items: int
    group_sides: tuple[int, ...]

    @property
    def is_on_host(self) -> bool:
        """Tell whether its kernels use the time and the memory of the process that starts them."""
        return self.kind in ("CPU", "SIMULATOR")

    @property
    def is_timed(self) -> bool:
        """A simulator's times say nothing of any device."""
        return self.kind != "SIMULATOR"


@dataclass(frozen=True)
class Session:
    """Holds an open device with its OpenCL context and command queue."""

    device: Device
    handle: Any
    context: Any
    queue: Any


def list_devices(library: Path | None, folder: Path) -> list[Device]:
    configure(library, None, "", folder)
    return [
        _describe(handle, Address(library, _identity(platform), position, _runtime(handle)))
        for platform in _platforms()
        for position, handle in enumerate(_handles(platform))
    ]


@cache
def open_session(address: Address, folder: Path) -> Session:
    configure(address.library, address.runtime, address.threads, folder)
    if address.runtime is Runtime.POCL and not shutil.which("ld"):
        raise ToolchainError("it needs the linker `ld`; on Debian, run apt-get install binutils")
    platform = next((p for p in _platforms() if _identity(p) == address.platform), None)
    position = 0 if address.runtime is Runtime.POCL else address.position  # see POCL_DEVICES
    if not platform or len(handles := _handles(platform)) <= position:
        raise ToolchainError("its runtime has stopped listing it")
    cl, handle = opencl(), handles[position]
    context = cl.Context([handle])
    properties = cl.command_queue_properties.PROFILING_ENABLE
    # Otherwise a second thread takes each command, and spins on another core between them.
    if address.threads == SERIAL and "cl_intel_exec_by_local_thread" in handle.extensions:
        properties |= _ON_CALLERS_THREAD
    queue = cl.CommandQueue(context, properties=properties)
    return Session(_describe(handle, address), handle, context, queue)


def _platforms() -> list[Any]:
    try:
        return list(opencl().get_platforms())
    except opencl().Error:  # There is none.
        return []


def _handles(platform: Any) -> list[Any]:
    try:
        return list(platform.get_devices())
    except opencl().Error:  # A driver whose hardware is absent.
        return []


def _identity(platform: Any) -> str:
    return f"{platform.name} {platform.version}"


def _runtime(handle: Any) -> Runtime | None:
    if handle.platform.name == "Oclgrind":
        return Runtime.OCLGRIND
    is_cpu = handle.type & opencl().device_type.CPU
    return _CPU_RUNTIMES.get(handle.platform.name) if is_cpu else None


def _describe(handle: Any, address: Address) -> Device:
    kinds = opencl().device_type
    kind = next((k for k in ("CPU", "GPU") if handle.type & getattr(kinds, k)), "ACCELERATOR")
    if address.runtime is Runtime.OCLGRIND:  # It claims to be a GPU, or every kind at once.
        kind = "SIMULATOR"
    standards, features = _language(handle)
    return Device(
        address,
        _name(handle, kind, address),
        kind,
        standards,
        frozenset([*handle.extensions.split(), *features]),
        has_images=bool(handle.image_support),
        buffer_bytes=handle.max_mem_alloc_size,
        local_bytes=handle.local_mem_size,
        constant_bytes=handle.max_constant_buffer_size,
        group_items=handle.max_work_group_size,
        group_sides=tuple(handle.max_work_item_sizes[:3]),
    )


def _language(handle: Any) -> tuple[tuple[str, ...], list[str]]:
    if int(handle.version.split()[1].partition(".")[0]) < 3:
        return tuple(dict.fromkeys(["1.2", handle.opencl_c_version.split()[2]])), []
    # A cl_version holds 10 bits of major version, 10 of minor and 12 of patch.
    versions = (entry.version for entry in handle.opencl_c_all_versions)
    standards = tuple(f"{version >> 22}.{version >> 12 & 1023}" for version in versions)
    return standards, [feature.name for feature in handle.opencl_c_features]


def _name(handle: Any, kind: str, address: Address) -> str:
    """Name the device as cldrive does, adding the number of threads if one was chosen."""
    threads = address.threads
    if threads == SERIAL:
        threads = "" if address.runtime is Runtime.POCL else "1"
    name = handle.name.strip() + (f" x{threads}" if threads else "")
    parts = (kind, handle.platform.name, name, handle.driver_version, handle.version.split()[1])
    return "|".join(part.strip() for part in parts).replace(" ", "_")
