"""Training reports to this one object. No failure in reporting leaves it."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from progsmith.config.metrics import ChannelName, MetricsSettings
from progsmith.extras import needing
from progsmith.formats.metrics import MetricsWriter
from progsmith.metrics.channel import STAGES, Channel, Stage
from progsmith.metrics.console import ConsoleChannel
from progsmith.metrics.tsv import TSVChannel
from progsmith.metrics.values import as_array, flatten, histogram_of

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 5.0


class SQLiteChannel(MetricsWriter, Channel):
    name = "sqlite"


class Reporter:
    """Sends each record to the channels that want its stage. Use it in a `with` block."""

    def __init__(self, channels: Iterable[Channel]) -> None:
        self._channels = list(channels)
        self._warned: set[str] = set()
        self._flushed_at = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def scalars(self, stage: Stage, step: int, values: Any) -> None:
        """Record the numbers in a nested structure, or a single loss.

        Those of the test stage are final, and are recorded as a text too.
        """
        with self._isolated("reporting scalars"):
            flat = dict(flatten(values))
            self._send(stage, lambda channel: channel.scalars(stage, int(step), flat))
            if stage == "test":
                lines = (f"{tag}: {value:.6g}" for tag, value in flat.items())
                self.text(stage, step, "final metrics", "\n".join(lines))

    def histograms(self, stage: Stage, step: int, arrays: Mapping[str, Any]) -> None:
        """Record how the values of each array or tensor are distributed. None is skipped."""
        with self._isolated("reporting histograms"):
            found = {tag: histogram_of(array) for tag, array in arrays.items() if array is not None}
            self._send(stage, lambda channel: channel.histograms(stage, int(step), found))

    def embeddings(self, step: int, matrix: Any, labels: Sequence[str]) -> None:
        """Record a vector for each label. Further rows, which pad the matrix, are left out."""
        with self._isolated("reporting embeddings"):
            vectors = as_array(matrix)[: len(labels)]
            if vectors.ndim != 2 or len(vectors) != len(labels):
                raise ValueError(f"{len(labels)} labels for a matrix of shape {vectors.shape}")
            self._send("other", lambda channel: channel.embeddings(int(step), vectors, labels))

    def text(self, stage: Stage, step: int, tag: str, text: str) -> None:
        """Record a text, such as a sample."""
        with self._isolated("reporting text"):
            valid = text.encode(errors="backslashreplace").decode()  # Lone surrogates.
            self._send(stage, lambda channel: channel.text(stage, int(step), tag, valid))

    def rewind(self, step: int) -> None:
        """Forget the records of later steps, before training repeats them."""
        self._call(self._channels, lambda channel: channel.rewind(int(step)))

    def flush(self) -> None:
        """Write out what is buffered. Recording does so too, every few seconds."""
        self._call(self._channels, lambda channel: channel.flush())
        self._flushed_at = time.monotonic()

    def close(self) -> None:
        """Flush and release the channels. Later calls do nothing."""
        self.flush()
        channels, self._channels = self._channels, []
        self._call(channels, lambda channel: channel.close())

    def _send(self, stage: Stage, record: Callable[[Channel], None]) -> None:
        if stage not in STAGES:
            raise ValueError(f"the stage {stage!r} is not one of {', '.join(STAGES)}")
        self._call((channel for channel in self._channels if stage in channel.stages), record)
        if time.monotonic() - self._flushed_at >= FLUSH_SECONDS:
            self.flush()

    def _call(self, channels: Iterable[Channel], action: Callable[[Channel], None]) -> None:
        for channel in channels:
            with self._isolated(f"the {channel.name} metric channel"):
                action(channel)

    @contextmanager
    def _isolated(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 - no record is worth a training run
            if what not in self._warned:
                self._warned.add(what)
                logger.warning("%s failed, so records may be missing: %s", what, error)


def open_reporter(settings: MetricsSettings, folder: Path) -> Reporter:
    """Open a reporter whose files lie in `folder`. It adds to the records that are there."""
    channels = []
    for name in dict.fromkeys(settings.channels):
        try:
            channels.append(_open_channel(name, folder))
        except Exception as error:  # noqa: BLE001 - training goes on without the channel
            logger.warning("the %s metric channel is off: %s", name, error)
    return Reporter(channels)


def _open_channel(name: ChannelName, folder: Path) -> Channel:
    if name == "console":
        return ConsoleChannel()
    folder.mkdir(parents=True, exist_ok=True)
    if name == "sqlite":
        return SQLiteChannel(folder)
    if name == "tsv":
        return TSVChannel(folder)
    with needing("tensorboard", "the tensorboard channel"):
        from progsmith.metrics.tensorboard import TensorBoardChannel
    return TensorBoardChannel(folder)
