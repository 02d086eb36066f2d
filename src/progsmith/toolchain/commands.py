"""Runs a command for a limited time, and leaves nothing of it running."""

import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from typing import Any


def call(command: Sequence[str], seconds: float, **options: Any) -> int | None:
    """Do as `subprocess.call`, but give None if time runs out.

    All that the command starts is killed when it ends, when time is up, or if this process dies.
    """
    with subprocess.Popen(
        ["/bin/sh", "-c", "read _; kill -s KILL 0"], stdin=subprocess.PIPE, process_group=0
    ) as leader:
        timed_out = threading.Event()

        def give_up() -> None:
            timed_out.set()
            os.killpg(leader.pid, signal.SIGKILL)

        timer = threading.Timer(seconds, give_up)
        timer.start()
        try:
            status = subprocess.call(command, process_group=leader.pid, **options)
        finally:
            timer.cancel()
            timer.join()
        return None if timed_out.is_set() else status
