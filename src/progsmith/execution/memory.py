"""Allocates the buffers and images of a launch, with guard zones that show stray writes."""

import ctypes
import mmap
from typing import Any

import numpy as np

from progsmith.contracts.launch import Argument, Bytes
from progsmith.execution.devices import Session
from progsmith.execution.payloads import noise
from progsmith.execution.runtimes import opencl

_PROTECTED_BYTES = 1 << 24
_CHANNELS = {"int32": "SIGNED_INT32", "uint32": "UNSIGNED_INT32"}


class PlainBuffer:
    """A buffer of the exact size, for a device that checks each access itself."""

    def __init__(self, session: Session, argument: Argument) -> None:
        self._queue, self.argument = session.queue, argument
        self.handle = self._allocate(session)

    def write(self, data: Bytes) -> Any:
        """Copy the data to the device. Return the transfer's event, as `read` does."""
        return opencl().enqueue_copy(self._queue, self.handle, data[-self.argument.bytes :])

    def read(self, data: Bytes) -> Any:
        return opencl().enqueue_copy(self._queue, data, self.handle)

    def guard(self, data: Bytes, pattern: int) -> None:
        """Fill the guard zones, if the buffer has any."""

    def stray_write(self) -> int | None:
        """Return the index of an element outside the buffer that was written since `guard`."""
        return None

    def _allocate(self, session: Session) -> Any:
        cl = opencl()
        return cl.Buffer(session.context, cl.mem_flags.READ_WRITE, self.argument.bytes)


class ImageObject(PlainBuffer):
    def write(self, data: Bytes) -> Any:
        return opencl().enqueue_copy(self._queue, self.handle, data, **self._whole())

    def read(self, data: Bytes) -> Any:
        return opencl().enqueue_copy(self._queue, data, self.handle, **self._whole())

    def _whole(self) -> dict[str, tuple[int, ...]]:
        return {"origin": (0, 0, 0), "region": (*self.argument.shape, 1, 1)[:3]}

    def _allocate(self, session: Session) -> Any:
        cl, argument = opencl(), self.argument
        kind = str(argument.image)
        channel = getattr(cl.channel_type, _CHANNELS.get(argument.fields[0][1], "FLOAT"))
        layout = cl.ImageDescriptor()
        layout.image_type = getattr(cl.mem_object_type, f"IMAGE{kind.upper()}")
        layered = kind.endswith("array")
        layout.shape = (*argument.shape[: -1 if layered else None], 1, 1)[:3]
        layout.array_size = argument.shape[-1] if layered else 0
        layout.pitches, layout.num_mip_levels, layout.num_samples = (0, 0), 0, 0
        pixel = cl.ImageFormat(cl.channel_order.RGBA, channel)
        return cl.Image(session.context, cl.mem_flags.READ_WRITE, pixel, desc=layout)


class GuardedBuffer(PlainBuffer):
    """A buffer that is part of a larger one, between two guard zones."""

    def guard(self, data: Bytes, pattern: int) -> None:
        margin = data[: -self.argument.bytes]
        before = np.concatenate([noise(self._start - len(margin), pattern, 0), margin])
        after = noise(self.argument.guard, pattern, 1)
        self._zones = {0: before, self._start + self.argument.bytes: after}
        for offset, zone in self._zones.items():
            opencl().enqueue_copy(self._queue, self._whole, zone, dst_offset=offset)

    def stray_write(self) -> int | None:
        for offset, zone in self._zones.items():
            found = np.empty_like(zone)
            opencl().enqueue_copy(self._queue, found, self._whole, src_offset=offset)
            if not np.array_equal(found, zone):
                place = offset + int(np.argmax(found != zone)) - self._start
                return place // self.argument.stride
        return None

    def _allocate(self, session: Session) -> Any:
        cl, argument = opencl(), self.argument
        alignment = max(session.handle.mem_base_addr_align // 8, 128)
        self._start = _rounded_up(argument.guard + argument.margin * argument.stride, alignment)
        size, flags = self._start + argument.bytes + argument.guard, cl.mem_flags
        if session.device.kind == "CPU":
            self._whole = cl.Buffer(
                session.context, flags.USE_HOST_PTR, hostbuf=_between_guard_pages(size)
            )
        else:
            self._whole = cl.Buffer(session.context, flags.READ_WRITE, size)
        return self._whole.get_sub_region(self._start, argument.bytes)


def _rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def _between_guard_pages(size: int) -> Bytes:
    """Allocate memory between protected pages, so that a write beyond a guard zone faults."""
    inner = _rounded_up(size, mmap.PAGESIZE)
    try:
        whole = np.frombuffer(
            mmap.mmap(-1, inner + 2 * _PROTECTED_BYTES, mmap.MAP_PRIVATE), np.uint8
        )
    except OSError:
        raise MemoryError from None
    protect = ctypes.CDLL(None).mprotect
    for start in (0, _PROTECTED_BYTES + inner):
        protect(ctypes.c_void_p(whole.ctypes.data + start), ctypes.c_size_t(_PROTECTED_BYTES), 0)
    return whole[_PROTECTED_BYTES : _PROTECTED_BYTES + size]
