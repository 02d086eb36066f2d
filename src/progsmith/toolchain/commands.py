"""Runs a command for a limited time, and leaves nothing of it running."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


@contextmanager
def process_group() -> Iterator[int]:
    """Yield a group that is killed when the block ends, or if this process dies."""
    with subprocess.Popen(
        ["/bin/sh", "-c", "read _; kill -s KILL 0"], stdin=subprocess.PIPE, process_group=0
    ) as leader:
        yield leader.pid


def call(command: Sequence[str], seconds: float, **options: Any) -> int | None:
    """Do as `subprocess.call`, but give None if time runs out."""
    with process_group() as group:
        timed_out = threading.Event()

        def give_up() -> None:
            timed_out.set()
            os.killpg(group, signal.SIGKILL)

        timer = threading.Timer(seconds, give_up)
        timer.start()
        try:
            status = subprocess.call(command, process_group=group, **options)
        finally:
            timer.cancel()
            timer.join()
        return None if timed_out.is_set() else status
