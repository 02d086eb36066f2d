"""Ctrl-C and SIGTERM end a command with one line, from its first import to its exit.

This is imported before the signals are handled, so it imports only what Python has loaded already.
"""

import os
import sys

TYPE_CHECKING = False  # `typing` takes as long to load as Python does to start
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import NoReturn

_SIGINT, _SIGTERM = 2, 15
_LABELS = {_SIGINT: "interrupted", _SIGTERM: "terminated"}
_RETRY_SECONDS, _MOST_RETRIES = 0.005, 40
_ERASE_PROGRESS_BAR = "\r\x1b[2K\x1b[?25h"


def run_until_stopped(command: "Callable[[], None]", *, interrupted_status: int = 130) -> None:
    """Run a command. A signal unwinds it, so that workers stop and partial files are removed."""
    stop = _Stop({_SIGINT: interrupted_status, _SIGTERM: 128 + _SIGTERM})
    try:
        try:
            stop.listen()
            command()
        finally:
            stop.finish()
    except KeyboardInterrupt:
        stop.number = _SIGINT
    except SystemExit as ending:  # Typer turns Ctrl-C into its status, and training holds both.
        if not (isinstance(ending.code, int) and ending.code - 128 in _LABELS):
            raise
        stop.number = ending.code - 128
    except Exception:
        if not stop.number:  # Otherwise a library has turned the signal into an error of its own.
            raise
    else:
        return
    sys.exit(stop.announce())


class _Stop:
    def __init__(self, statuses: dict[int, int]) -> None:
        self.number, self._can_unwind = 0, True
        self._statuses, self._retries, self._is_announced = statuses, 0, False

    def listen(self) -> None:
        import signal

        signal.signal(signal.SIGALRM, lambda _, frame: self._handle(self.number, frame))
        signal.signal(signal.SIGTERM, self._handle)
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is for a background job
            signal.signal(signal.SIGINT, self._handle)
        sys.unraisablehook = self._on_unraisable

    def finish(self) -> None:
        """Note that the command is over, and act on a signal that was still being put off."""
        self._can_unwind = False
        if self._retries:
            self._exit()

    def announce(self) -> int:
        """Say why the command ends, and return its exit status."""
        if not self._is_announced:
            self._is_announced = True
            line = f"{_LABELS[self.number]}: finished work is kept; the same command continues\n"
            os.write(2, (_ERASE_PROGRESS_BAR * os.isatty(2) + line).encode())
        return self._statuses[self.number]

    def _handle(self, number: int, frame: "FrameType | None") -> None:
        self.number = number or _SIGTERM  # An alarm that is not ours ends a process too.
        if not self._can_unwind or self._retries > _MOST_RETRIES:
            self._exit()
        # An exception in the middle of an import can be swallowed, or make torch abort. A short
        # import is waited for. A long one comes before any work, so there is nothing to unwind.
        if _is_importing(frame):
            self._retry()
            return
        self._retries = 0
        raise KeyboardInterrupt if self.number == _SIGINT else SystemExit(128 + self.number)

    def _on_unraisable(self, unraisable: "sys.UnraisableHookArgs") -> None:
        """Raise the stop again if a finaliser or a C library's callback has swallowed it."""
        if self.number and unraisable.exc_type in (KeyboardInterrupt, SystemExit):
            self._retry()
        else:
            sys.__unraisablehook__(unraisable)

    def _retry(self) -> None:
        import signal

        self._retries += 1
        signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS)

    def _exit(self) -> "NoReturn":
        os._exit(self.announce())


def _is_importing(frame: "FrameType | None") -> bool:
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None
