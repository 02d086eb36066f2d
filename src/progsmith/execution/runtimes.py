"""Finds OpenCL runtimes that the loader does not know of, and sets a process up for one."""

import os
import platform
import shutil
import site
import sys
import warnings
from enum import StrEnum
from pathlib import Path
from typing import Any

from progsmith.errors import ToolchainError
from progsmith.extras import install_command, needing

SERIAL = "basic"
"""This stands in place of a number of threads. It is PoCL's name for its device without any."""


class Runtime(StrEnum):
    """These runtimes run kernels on this machine's processor, and their settings are known."""

    POCL = "PoCL"
    INTEL = "Intel's CPU runtime"
    OCLGRIND = "Oclgrind"


def opencl() -> Any:
    with needing("drive", "running kernels"):
        import pyopencl

    return pyopencl


def packaged_libraries() -> list[Path]:
    """Find the runtimes that pip or conda installed, where PyOpenCL's loader does not look."""
    prefixes = filter(None, (sys.prefix, site.getuserbase(), os.environ.get("CONDA_PREFIX")))
    libraries = [
        # Intel's wheel names a folder that only conda would have filled in.
        Path(prefix, "lib", Path(entry.read_text(errors="replace").strip()).name)
        for prefix in prefixes
        for entry in sorted(Path(prefix, "etc", "OpenCL", "vendors").glob("*.icd"))
        if entry.is_file()
    ]
    return list(dict.fromkeys(filter(Path.is_file, libraries)))


def oclgrind_library() -> Path:
    """Find Oclgrind's client driver, which lies at a fixed place beside the command."""
    if command := shutil.which("oclgrind"):
        prefix = Path(command).resolve().parent.parent
        for pattern in ("lib*/oclgrind", "lib*"):
            for library in prefix.glob(f"{pattern}/liboclgrind-rt-icd.*"):
                return library
    raise ToolchainError("Oclgrind is not installed; on Debian, run apt-get install oclgrind")


def how_to_get_a_device(*, has_intel: bool) -> str:
    if not has_intel and (sys.platform, platform.machine()) == ("linux", "x86_64"):
        return f"for Intel's CPU runtime, which also suits AMD, run {install_command('intel')}"
    return "for a current PoCL, run conda install -c conda-forge pocl-cpu"


def configure(library: Path | None, runtime: Runtime | None, threads: str, folder: Path) -> None:
    """Set the runtime's environment, which it reads only once, when OpenCL is first used.

    With a library, that runtime alone is loaded. Without, those that the loader knows of are.
    """
    own = folder / str(os.getpid())
    (own / "pocl").mkdir(parents=True, exist_ok=True)
    os.environ.update(
        POCL_CACHE_DIR=str(own / "pocl"), POCL_KERNEL_CACHE="1", PYOPENCL_NO_CACHE="1"
    )
    warnings.simplefilter("ignore")  # PyOpenCL warns of every word from a compiler.
    opencl()
    if library:
        (own / "runtime.icd").write_bytes(bytes(library) + b"\n")
        os.environ["OCL_ICD_VENDORS"] = str(own)
        # PyOpenCL's loader looks here too, for the PoCL of the wheel. Older ones crash without it.
        os.environ["PYOPENCL_HOME"] = str(own)
        os.environ.pop("OCL_ICD_FILENAMES", None)
    os.environ.update(environment_for(runtime, threads))


def empty_cache() -> None:
    """Delete what PoCL has cached, since programs are built in batches that never recur."""
    for entry in Path(os.environ["POCL_CACHE_DIR"]).iterdir():
        shutil.rmtree(entry, ignore_errors=True)


def _has_first_cores(threads: str) -> bool:
    """PoCL pins thread N to core N, and aborts if the process may not use that one."""
    cores = range(int(threads or os.cpu_count() or 1))
    return sys.platform == "linux" and os.sched_getaffinity(0).issuperset(cores)


def environment_for(runtime: Runtime | None, threads: str) -> dict[str, str]:
    match runtime:
        case Runtime.POCL if threads == SERIAL:
            return {"POCL_DEVICES": "basic"}
        case Runtime.POCL:
            count = {"POCL_MAX_PTHREAD_COUNT": threads, "POCL_CPU_MAX_CU_COUNT": threads}
            # Left to the scheduler, threads that wake for a short kernel often share one core.
            pinned = os.environ.get("POCL_AFFINITY", str(int(_has_first_cores(threads))))
            return {"POCL_DEVICES": "pthread", "POCL_AFFINITY": pinned} | (count if threads else {})
        case Runtime.INTEL if threads:
            return {"CL_CONFIG_CPU_TBB_NUM_WORKERS": "1" if threads == SERIAL else threads}
        case Runtime.OCLGRIND:
            return {
                "OCLGRIND_DATA_RACES": "1",
                "OCLGRIND_NUM_THREADS": "1",
                "OCLGRIND_MAX_ERRORS": str(2**31 - 1),
                "OCLGRIND_LOCAL_MEM_SIZE": str(1 << 24),
                "OCLGRIND_CONSTANT_MEM_SIZE": str(1 << 24),
                "OCLGRIND_MAX_WGSIZE": "4096",
            }
    return {}
