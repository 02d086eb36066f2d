"""Shows progress on stderr: a bar on a terminal, and an occasional line anywhere else."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from progsmith.cli.terminal import console, plain, printable
from progsmith.progress import Progress

SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress() -> Iterator[Progress]:
    stderr = console(stderr=True)
    if stderr.is_interactive:
        bar = _Bar(stderr)
        with bar.display:
            yield bar
    else:
        yield _Lines(stderr)


class _Bar:
    """Shows one bar, for the task that reported last."""

    def __init__(self, stderr: Console) -> None:
        self.display = rich.progress.Progress(
            rich.progress.SpinnerColumn("line"),
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeElapsedColumn(),
            rich.progress.TimeRemainingColumn(),
            console=stderr,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._label = "Starting"
        self._task = self.display.add_task(self._label, total=None)

    def __call__(self, label: str, done: int, total: int | None) -> None:
        if label != self._label:
            self.display.remove_task(self._task)
            self._label = label
            self._task = self.display.add_task(printable(label), total=total, completed=done)
        self.display.update(self._task, completed=done, total=total)


class _Lines:
    """Prints a line when a task begins, and then at most one every ten seconds."""

    def __init__(self, stderr: Console) -> None:
        self._stderr, self._label, self._shown_at = stderr, "", 0.0

    def __call__(self, label: str, done: int, total: int | None) -> None:
        now = time.monotonic()
        if label == self._label and now - self._shown_at < SECONDS_BETWEEN_LINES:
            return
        advance = f": {done:,}" + (f" of {total:,}" if total else "")
        self._stderr.print(plain(label + (advance if label == self._label else "")))
        self._label, self._shown_at = label, now
