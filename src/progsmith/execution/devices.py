"""Chooses and opens OpenCL devices, in workers. PoCL reads its settings once for each process."""

import os
import re
import shutil
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from progsmith.errors import SettingsError, ToolchainError
from progsmith.extras import needing

SERIAL, OCLGRIND = "pocl:basic", "oclgrind:"
_POCL = re.compile(r"pocl(?::(basic|pthread|[1-9]\d{0,3}))?", re.IGNORECASE)


@dataclass(frozen=True)
class Description:
    name: str
    is_pocl: bool


@dataclass(frozen=True)
class Session:
    device: Any
    context: Any
    queue: Any

    @property
    def is_cpu(self) -> bool:
        return bool(self.device.type == opencl().device_type.CPU)


def names_pocl(choice: str) -> bool:
    return bool(_POCL.fullmatch(choice))


def opencl() -> Any:
    with needing("drive", "running kernels"):
        import pyopencl

    return pyopencl


def oclgrind_library() -> Path:
    """Its installable client driver, which lies at a fixed place beside the command."""
    if command := shutil.which("oclgrind"):
        prefix = Path(command).resolve().parent.parent
        for pattern in ("lib*/oclgrind", "lib*"):
            for library in prefix.glob(f"{pattern}/liboclgrind-rt-icd.*"):
                return library
    raise ToolchainError("Oclgrind is not installed; on Debian, run apt-get install oclgrind")


def list_devices(cache_folder: Path) -> list[str]:
    _configure("", cache_folder)
    return list(map(_name, _devices()))


def describe(choice: str, cache_folder: Path) -> Description:
    device = open_session(choice, cache_folder).device
    threads = choice.partition(":")[2] if names_pocl(choice) else ""
    return Description(_name(device, threads if threads.isdigit() else ""), _is_pocl(device))


@cache
def open_session(choice: str, cache_folder: Path) -> Session:
    _configure(choice, cache_folder)
    cl, device = opencl(), _choose(choice)
    if _is_pocl(device) and not shutil.which("ld"):
        raise ToolchainError("PoCL needs the linker `ld`; on Debian, run apt-get install binutils")
    context = cl.Context([device])
    profiling = cl.command_queue_properties.PROFILING_ENABLE
    return Session(device, context, cl.CommandQueue(context, properties=profiling))


def empty_cache() -> None:
    """Programs are built in batches that never recur, so what PoCL keeps of them is of no use."""
    for entry in Path(os.environ["POCL_CACHE_DIR"]).iterdir():
        shutil.rmtree(entry, ignore_errors=True)


def _configure(choice: str, cache_folder: Path) -> None:
    own_cache = cache_folder / str(os.getpid())
    own_cache.mkdir(exist_ok=True)
    os.environ.update(POCL_CACHE_DIR=str(own_cache), POCL_KERNEL_CACHE="1", PYOPENCL_NO_CACHE="1")
    warnings.simplefilter("ignore")  # PyOpenCL warns of every word from a compiler.
    if choice == OCLGRIND:
        os.environ.update(
            OCL_ICD_VENDORS=str(oclgrind_library()),
            OCLGRIND_DATA_RACES="1",
            OCLGRIND_NUM_THREADS="1",
            OCLGRIND_MAX_ERRORS=str(2**31 - 1),
            OCLGRIND_LOCAL_MEM_SIZE=str(1 << 24),
            OCLGRIND_CONSTANT_MEM_SIZE=str(1 << 24),
            OCLGRIND_MAX_WGSIZE="4096",
        )
    elif pocl := _POCL.fullmatch(choice):
        variant = (pocl[1] or "pthread").lower()
        os.environ["POCL_DEVICES"] = "basic" if variant == "basic" else "pthread"
        if variant.isdigit():
            os.environ["POCL_MAX_PTHREAD_COUNT"] = variant


def _devices() -> list[Any]:
    cl, devices = opencl(), []
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        platforms = []
    for platform in platforms:
        try:
            devices += platform.get_devices()
        except cl.Error:  # A driver whose hardware is absent.
            continue
    if not devices:
        raise ToolchainError("no OpenCL device was found; pip install pocl-binary-distribution")
    return devices


def _choose(choice: str) -> Any:
    devices = _devices()
    if names_pocl(choice):
        matches = list(filter(_is_pocl, devices))
    elif choice.isdecimal():
        matches = devices[int(choice) :]
    else:
        part = "oclgrind" if choice == OCLGRIND else choice.lower().replace(" ", "_")
        matches = [device for device in devices if part in _name(device).lower()]
    if not matches:
        known = "; ".join(f"{index}: {_name(device)}" for index, device in enumerate(devices))
        raise SettingsError(f"no OpenCL device matches {choice!r}; there are {known}")
    return matches[0]


def _is_pocl(device: Any) -> bool:
    is_cpu = device.type & opencl().device_type.CPU
    return bool(is_cpu and device.platform.name == "Portable Computing Language")


def _name(device: Any, threads: str = "") -> str:
    """As cldrive writes it."""
    kinds = opencl().device_type
    kind = next((k for k in ("CPU", "GPU") if device.type & getattr(kinds, k)), "ACCELERATOR")
    name = device.name.strip() + (f" x{threads}" if threads else "")
    parts = (kind, device.platform.name, name, device.driver_version, device.version.split()[1])
    return "|".join(part.strip() for part in parts).replace(" ", "_")
