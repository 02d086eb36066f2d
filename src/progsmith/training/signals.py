"""Holds back Ctrl-C and SIGTERM until training has saved its state."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class Interrupts:
    """The first signal is only noted. A second one does not wait."""

    def __init__(self) -> None:
        self.pending: int | None = None
        self.agreed: int | None = None
        """A signal that every rank knows of. If this rank is sent it too, that is no second one."""
        self._holding = True

    @contextmanager
    def held(self) -> Iterator[None]:
        """Outside the main thread this does nothing: Python delivers no signals there."""
        in_main_thread = threading.current_thread() is threading.main_thread()
        previous = {
            number: signal.signal(number, self._note)
            for number in (signal.SIGINT, signal.SIGTERM)
            if in_main_thread and signal.getsignal(number) not in (signal.SIG_IGN, None)
        }
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
        self.raise_pending()

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """Let signals act at once, while nothing is unsaved."""
        self._holding = False
        try:
            self.raise_pending()
            yield
        finally:
            self._holding = True

    def raise_pending(self) -> None:
        number = self.pending or self.agreed
        if number == signal.SIGINT:
            raise KeyboardInterrupt
        if number:
            raise SystemExit(128 + number)

    def _note(self, number: int, frame: FrameType | None) -> None:
        repeated, self.pending = self.pending is not None, number
        if repeated or not self._holding:
            self.raise_pending()
