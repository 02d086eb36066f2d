"""One worker process, seen from its parent."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from multiprocessing.connection import Pipe
from pathlib import Path

from progsmith.workers.losses import WorkerLost

IMPORT_SECONDS = 300
"""For starting the interpreter and importing a task's modules, which is not the task's time."""
_LONGEST_POLL_SECONDS = 1e6

# The guard leads the worker's process group. Its input closes however the parent ends, and it
# needs nothing from a worker that is stuck in native code.
_GUARD = """trap '' HUP INT TERM; read _; rm -rf "$0"; kill -s KILL 0"""
_GUARD_IN_SUBSHELL = f"({_GUARD}); exit"  # As it ends, a Ray worker kills its direct children.
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[4:]; from progsmith.workers.child import serve; "
    "serve(*map(int, sys.argv[1:4]))"
)


class Worker:
    """A fresh interpreter with its own process group and temporary folder, and no terminal."""

    def __init__(self, memory_bytes: int | None, fork: bool, *, under_ray: bool = False) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="progsmith-", ignore_cleanup_errors=True)
        self._log = Path(self._scratch.name, "stderr").open("a+b", buffering=0)  # noqa: SIM115
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD_IN_SUBSHELL if under_ray else _GUARD, self._scratch.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self._connection, theirs = Pipe()
        with theirs:
            arguments = map(str, [theirs.fileno(), memory_bytes or 0, int(fork), *sys.path])
            self._process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                process_group=self._guard.pid,
                # OpenBLAS would reserve memory, against the limit, for a thread on every core.
                env=os.environ | {"TMPDIR": self._scratch.name, "OPENBLAS_NUM_THREADS": "1"},
            )

    def run(self, task: bytes, timeout_seconds: float) -> bytes:
        """Make a pickled call and return its pickled result. After WorkerLost, it is dead."""
        self._log.truncate(0)
        try:
            self._connection.send_bytes(task)
            self._receive(IMPORT_SECONDS)
            reply = self._receive(timeout_seconds)
        except (EOFError, OSError):
            raise self._cause_of_death() from None
        succeeded, value = pickle.loads(reply)
        if succeeded:
            return value
        if isinstance(value, MemoryError):
            self._stop()
            raise WorkerLost("memory", "ran out of memory")
        raise value

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        """Kill the worker and all that it started. Safe while another thread is in `run`."""
        # Only `close` reaps the guard, so its number cannot have gone to another group.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, signal.SIGKILL)

    def close(self) -> None:
        self._stop()
        self._guard.communicate()
        self._connection.close()
        self._log.close()
        self._scratch.cleanup()

    def _stop(self) -> int:
        self.kill()
        return self._process.wait()

    def _receive(self, timeout_seconds: float) -> bytes:
        if not self._connection.poll(min(timeout_seconds, _LONGEST_POLL_SECONDS)):
            self._stop()
            raise WorkerLost("timeout", f"took more than {timeout_seconds:g} seconds")
        return self._connection.recv_bytes()

    def _cause_of_death(self) -> WorkerLost:
        # The connection can close a moment before the process ends with its own status.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=2)
        self._scratch.cleanup()  # `_stop` ends the guard, and Ray may be killing this process too.
        return WorkerLost.of_status(self._stop(), self._last_words())

    def _last_words(self) -> str:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 300))
        return self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
