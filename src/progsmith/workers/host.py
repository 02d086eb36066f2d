"""What runs inside a Ray actor."""

import contextlib
import os
import pickle
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from progsmith.workers.child import portable
from progsmith.workers.cluster import ClusterError

if TYPE_CHECKING:
    from progsmith.config import Settings

# Its input closes however the actor ends. It is no child of the actor, since Ray kills those.
_SWEEPER = 'exec 3<&0; (read _ <&3; sleep 1; rm -rf "$0") &'


class Host:
    """Keeps one object, the resident, and calls functions on it."""

    def __init__(self) -> None:
        self._stack = contextlib.ExitStack()
        self._resident: Any = None
        tempfile.tempdir = os.environ["TMPDIR"] = tempfile.mkdtemp(prefix="progsmith-")
        self._sweeper = subprocess.Popen(
            ["/bin/sh", "-c", _SWEEPER, tempfile.tempdir],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def open(self, wanted: str, folder: str, paths: list[str], opener: bytes) -> bytes:
        """Take on the caller's folder and module paths, as far as this node has them."""
        with contextlib.suppress(OSError):
            os.chdir(folder)
        sys.path += [path for path in paths if path not in sys.path]

        def enter() -> None:
            if release() != wanted:
                raise ClusterError(f"{this_node()} has progsmith {release()}, not {wanted}")
            self._resident = self._stack.enter_context(pickle.loads(opener)())

        return _answer(enter)

    def call(self, task: bytes) -> bytes:
        def run() -> Any:
            function, args = pickle.loads(task)
            return function(self._resident, *args)

        return _answer(run)


def release() -> str:
    from importlib.metadata import version

    return version("progsmith")


def this_node() -> str:
    return f"the node {socket.gethostname()}"


def for_this_node(settings: "Settings", cpus: int) -> "Settings":
    """Inside an actor: settings for doing the work here, with no need of the work directory."""
    return settings.updated({"cluster": None, "workers": cpus, "work_dir": tempfile.gettempdir()})


def _answer(work: Callable[[], Any]) -> bytes:
    try:
        return pickle.dumps((True, work()))
    except Exception as error:  # noqa: BLE001 - raised again by `Actor.receive`
        return pickle.dumps((False, portable(error)))
