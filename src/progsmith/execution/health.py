"""Tells a failure of the machine or the device from a kernel's. Call this in a worker."""

import os
import tempfile
from pathlib import Path

import numpy as np

from progsmith.errors import BrokenDevice, SettingsError
from progsmith.execution.devices import Address, Device, Session, open_session
from progsmith.execution.logs import build_log, first_error
from progsmith.execution.runtimes import empty_cache, opencl
from progsmith.workers import MachineError

_ROOM_BYTES = 16 << 20
_KNOWN_GOOD = """\
#line 1
kernel void progsmith_trial(global int* progsmith_data) {
  progsmith_data[get_global_id(0)] += get_global_id(0);
}
"""


def try_device(address: Address, prelude: str, options: str, folder: Path) -> Device:
    """Build and run a kernel that is known to be good, with the user's build options."""
    require_room(folder)
    try:
        session = open_session(address, folder)
    except opencl().Error as error:
        raise BrokenDevice(f"it cannot be opened: {error}") from None
    if fault := _fault(session, prelude, options):
        if options and not _fault(session, prelude, ""):
            raise SettingsError(
                f"with the build options {options!r}, {session.device.name} {fault}"
            )
        raise BrokenDevice(f"it {fault}")
    empty_cache()
    return session.device


def require_health(session: Session, prelude: str) -> None:
    """Make sure that the device still works, before kernels are blamed for their failures."""
    empty_cache()
    if fault := _fault(session, prelude, ""):
        raise BrokenDevice(f"{session.device.name} has stopped working: it {fault}")


def require_room(folder: Path) -> None:
    """Refuse a full disk, on which a compiler would crash or blame the program."""
    for place in (folder, tempfile.gettempdir()):
        try:
            with tempfile.TemporaryFile(dir=place) as file:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, _ROOM_BYTES)
                else:
                    file.write(bytes(_ROOM_BYTES))
        except OSError as error:
            raise MachineError(
                f"cannot write in {place}: {error.strerror}; "
                f"the device's compiler needs room for files of {_ROOM_BYTES >> 20} MiB"
            ) from None


def _fault(session: Session, prelude: str, options: str) -> str:
    cl, data = opencl(), np.arange(64, dtype=np.int32)
    try:
        program = cl.Program(session.context, prelude + _KNOWN_GOOD).build(options)
    except cl.Error as error:
        return f"cannot build a kernel that is known to be good: {first_error(build_log(error))}"
    try:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        buffer, result = cl.Buffer(session.context, flags, hostbuf=data), np.zeros_like(data)
        kernel = cl.Kernel(program, "progsmith_trial")
        kernel.set_arg(0, buffer)
        cl.enqueue_nd_range_kernel(session.queue, kernel, data.shape, None)
        cl.enqueue_copy(session.queue, result, buffer)
    except cl.Error as error:
        return f"cannot run a kernel that is known to be good: {error}"
    right = np.array_equal(result, 2 * data)
    return "" if right else "gives a wrong result for a kernel that is known to be good"
