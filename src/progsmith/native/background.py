"""Runs large functions in the interpreter while another process compiles them.

Both work on the same arrays, so a caller can pass from one to the other between any two calls.
A lock lets one compiler run at a time. It stores each helper as it goes, and stops soon after the
process that started it. So a short run leaves no process behind, and the next one goes on
from there.
"""

import fcntl
import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event

from progsmith.native import compiling
from progsmith.native.records import python_view

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_BOOTSTRAP = "from progsmith.native.background import serve; serve()"


class BackgroundEntryPoint:
    """Decorates a function that takes long to compile, and that neither allocates nor returns."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function, self.dispatcher = function, compiling.dispatcher(function)
        self._is_ready, self._next_poll = False, 0.0
        self._compiler: subprocess.Popen[bytes] | None = None
        self._polling = threading.Lock()

    def __call__(self, *arguments: Any) -> None:
        if not (self._is_ready or numba.config.DISABLE_JIT):  # type: ignore[attr-defined]
            self._poll(arguments)
            while _waits() and not self._is_ready:
                time.sleep(_POLL_SECONDS)
                self._poll(arguments)
        if self._is_ready:
            compiling.call(self.dispatcher, *arguments)
        else:
            self.interpret(*arguments)

    def interpret(self, *arguments: Any) -> None:
        with np.errstate(over="ignore"):  # Unsigned integers wrap around, as in compiled code.
            self._function(*map(python_view, arguments))

    def _poll(self, arguments: tuple[Any, ...]) -> None:
        """Load the code if it is stored, and otherwise see that some process is compiling it."""
        with self._polling:
            is_compiling = self._compiler and self._compiler.poll() is None
            if is_compiling or time.monotonic() < self._next_poll:
                return
            signature = tuple(map(numba.typeof, arguments))
            # If our compiler ended by itself and stored nothing, Numba must compile it here.
            has_ended = self._compiler is not None and self._compiler.returncode >= 0
            try:
                self._is_ready = has_ended or self._load(signature)
                self._compiler = None if self._is_ready else self._start_compiler(signature)
            except OSError:  # The cache cannot be locked, or no process can be started.
                self._is_ready = True
            self._next_poll = time.monotonic() + _POLL_SECONDS

    def _load(self, signature: tuple[Any, ...]) -> bool:
        try:
            with event.install_listener("numba:compile", _CacheOnly(self.dispatcher)):
                self.dispatcher.compile(signature)
        except _CacheMiss:
            return False
        return True

    def _start_compiler(self, signature: tuple[Any, ...]) -> subprocess.Popen[bytes] | None:
        """Start a compiler, which inherits the lock, unless another holds that."""
        with _lock_path().open("w") as lock:
            _announce()
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return None
            compiler = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOTSTRAP],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[lock.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            )
        assert compiler.stdin
        with compiler.stdin as pipe:
            function = self._function
            pickle.dump((os.getpid(), function.__module__, function.__name__, signature), pipe)
        return compiler


def serve() -> None:
    """Compile the entry point that standard input names into the cache."""
    parent, module, name, signature = pickle.load(sys.stdin.buffer)
    compiling.caches_helpers = True
    with event.install_listener("numba:compile", _StopWithParent(parent)):
        getattr(import_module(module), name).dispatcher.compile(signature)


class _CacheMiss(Exception):
    pass


class _CacheOnly(event.Listener):
    """Keeps a dispatcher from compiling what its cache lacks."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"] is self._dispatcher:
            raise _CacheMiss

    def on_end(self, event: Any) -> None:
        pass


class _StopWithParent(event.Listener):
    """Once the parent has gone, it ends this process as soon as one more function is stored."""

    def __init__(self, parent: int) -> None:
        self._parent, self._is_done = parent, False

    def on_start(self, event: Any) -> None:
        if self._is_done:
            os._exit(0)

    def on_end(self, event: Any) -> None:
        is_stored = event.data["dispatcher"].stats.cache_path is not None
        self._is_done |= is_stored and os.getppid() != self._parent


@cache
def _lock_path() -> Path:
    """All entry points share one lock, since they may share helpers."""
    folder = compiling.dispatcher(serve).stats.cache_path
    if folder is None:
        raise PermissionError("no folder is writable")
    return Path(folder, "compiler.lock")


def _waits() -> bool:
    """Say whether calls wait for the compiled code, as benchmarks and tests want."""
    return os.environ.get("PROGSMITH_WAIT_FOR_COMPILER") == "1"


@cache
def _announce() -> None:
    if not _waits():
        logger.info("Compiling the parser in the background, once; until then it runs slowly")
