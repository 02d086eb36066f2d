"""The loop inside a worker process."""

import os
import pickle
import resource
import signal
import sys
import traceback
from multiprocessing.connection import Connection


def serve(descriptor: int, memory_bytes: int) -> None:
    """Answer each task twice: when its modules are imported, and when it is done."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.set_inheritable(descriptor, False)
    _set_limits(memory_bytes)
    connection = Connection(descriptor)
    while True:
        connection.send_bytes(_answer(connection.recv_bytes(), connection))


def _set_limits(memory_bytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if memory_bytes and sys.platform == "linux":  # macOS does not enforce the limit.
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        if soft == resource.RLIM_INFINITY or memory_bytes < soft:
            resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, hard))


def _answer(task: bytes, connection: Connection) -> bytes:
    try:
        try:
            function, args = pickle.loads(task)
        finally:
            connection.send_bytes(b"")
        return pickle.dumps((True, function(*args)))
    except Exception as error:  # noqa: BLE001 - raised again from the task's future
        return pickle.dumps((False, portable(error)))


def portable(error: Exception) -> Exception:
    """The error with its traceback as a note, or a stand-in if it does not survive pickling."""
    if isinstance(error, MemoryError):
        return MemoryError()
    trace = "".join(traceback.format_exception(error))
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except (pickle.PickleError, TypeError, AttributeError, ValueError):
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note(f"In a worker process:\n{trace}")
    return copy
