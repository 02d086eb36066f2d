"""The loop inside a worker process."""

import gc
import os
import pickle
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

_ANSWERED = 113  # A fork exits with this, since a task that calls exit is likely to use 0.


def serve(descriptor: int, memory_bytes: int, fork: bool) -> None:
    """Answer each task twice: when its modules are imported, and when it is done."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.set_inheritable(descriptor, False)
    _set_limits(memory_bytes)
    gc.set_threshold(20_000)  # The collector would visit each syntax tree many times.
    connection = Connection(descriptor)
    while True:
        task = connection.recv_bytes()
        try:
            call = pickle.loads(task)
        except Exception as error:  # noqa: BLE001 - raised again from the task's future
            call = _raise, (error,)
        connection.send_bytes(b"")
        if fork and (child := os.fork()):
            _share_fate(child)
            continue
        connection.send_bytes(_answer(*call))
        if fork:
            os._exit(_ANSWERED)


def _set_limits(memory_bytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if memory_bytes and sys.platform == "linux":  # macOS does not enforce the limit.
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        if soft == resource.RLIM_INFINITY or memory_bytes < soft:
            resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, hard))


def _answer(function: Callable[..., Any], args: tuple[Any, ...]) -> bytes:
    try:
        return pickle.dumps((True, pickle.dumps(function(*args))))
    except Exception as error:  # noqa: BLE001 - raised again from the task's future
        return pickle.dumps((False, _portable(error)))


def _raise(error: Exception) -> None:
    raise error


def _share_fate(child: int) -> None:
    """Wait for the fork. If it dies, die in the same way, so that the pool sees the cause."""
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status < 0:
        signal.raise_signal(-status)
    if status != _ANSWERED:
        os._exit(status)


def _portable(error: Exception) -> Exception:
    """Add the traceback as a note. An error that does not survive pickling gets a stand-in."""
    if isinstance(error, MemoryError):
        return MemoryError()
    trace = "".join(traceback.format_exception(error))
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except (pickle.PickleError, TypeError, AttributeError, ValueError):
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note(f"In a worker process:\n{trace}")
    return copy
