"""Tasks for the pool's tests. Workers cannot import a test module, but they can import this."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path


class TwoPartError(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


def raise_what_cannot_be_unpickled():
    raise TwoPartError("this", "that")


def crash_noisily():
    print("noise")
    print("last words", file=sys.stderr, flush=True)
    ctypes.string_at(0)


def imported_modules():
    return set(sys.modules)


def hang_with_a_child(report):
    """Write this process's id, a child's and a temporary folder to `report`, then hold the GIL."""
    child = subprocess.Popen(["sleep", "600"])
    draft = Path(f"{report}.draft")
    draft.write_text(f"{os.getpid()} {child.pid} {tempfile.mkdtemp()}")
    draft.rename(report)
    ctypes.PyDLL(None).sleep(600)


def kill_parent_once(text, mark):
    """A pass. On a cluster, its parent is Ray's worker."""
    try:
        Path(mark).touch(exist_ok=False)
    except FileExistsError:
        return text
    os.kill(os.getppid(), signal.SIGKILL)
    time.sleep(600)
    return None


def meet(folder, count):
    """Return once `count` processes are in this function."""
    (folder / str(os.getpid())).touch()
    while len(list(folder.iterdir())) < count:
        time.sleep(0.01)
    return os.getpid()


def be_killed_once(mark):
    if not mark.exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return mark.name
