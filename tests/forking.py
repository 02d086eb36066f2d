"""Processes that start with torch imported, which saves seconds each.

They are forked from a server, since a fork of pytest would inherit its threads and its state.
"""

import multiprocessing
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["preloading"])


@contextmanager
def forked(function, *arguments):
    """The process that makes this call, in our environment. It is killed at the end."""
    process = CONTEXT.Process(target=_call, args=(dict(os.environ), function, arguments))
    with pytest.MonkeyPatch.context() as patch:  # The server does not get our sys.path.
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def status_of(process):
    process.join()
    return process.exitcode


def _call(environment, function, arguments):
    os.environ.clear()
    os.environ.update(environment)
    function(*arguments)
