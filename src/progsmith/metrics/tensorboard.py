"""Writes event files and projector files for TensorBoard.

Events are written in the caller's thread. TensorBoard's own writer uses a second one, whose
failure on a full disk would reach us late or not at all.
"""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from progsmith.formats.metrics import Histogram
from progsmith.formats.run import TENSORBOARD
from progsmith.metrics.channel import Channel, Stage

PROJECTOR_CONFIG = "projector_config.pbtxt"


class TensorBoardChannel(Channel):
    name = "tensorboard"

    def __init__(self, folder: Path) -> None:
        self._folder = folder / TENSORBOARD
        self._folder.mkdir(exist_ok=True)
        # TensorBoard reads the files of a run in the order of their names.
        path = self._folder / f"events.out.tfevents.{time.time():.6f}.progsmith"
        self._records = RecordWriter(path.open("xb"))
        self._write(file_version="brain.Event:2")

    def scalars(self, stage: Stage, step: int, values: Mapping[str, float]) -> None:
        entries = [Summary.Value(tag=f"{stage}/{tag}", simple_value=values[tag]) for tag in values]
        self._write(step=step, summary=Summary(value=entries))

    def histograms(self, stage: Stage, step: int, histograms: Mapping[str, Histogram]) -> None:
        for tag, histogram in histograms.items():
            counts = {f"{tag}/nan": histogram.nans, f"{tag}/inf": histogram.infinities}
            self.scalars(stage, step, counts)
            if histogram.counts:
                entry = Summary.Value(tag=f"{stage}/{tag}", histo=_histogram_proto(histogram))
                self._write(step=step, summary=Summary(value=[entry]))

    def embeddings(self, step: int, matrix: NDArray[np.float64], labels: Sequence[str]) -> None:
        self._drop_embeddings(after=-1)  # Only the latest are kept.
        vectors, names = f"embeddings-{step}.tsv", "labels.tsv"
        np.savetxt(self._folder / vectors, matrix, fmt="%.6g", delimiter="\t")
        lines = "".join(f"{_visible(label)}\n" for label in labels)
        (self._folder / names).write_text(lines, encoding="utf-8")
        config = ProjectorConfig()
        config.embeddings.add(tensor_name="tokens", tensor_path=vectors, metadata_path=names)
        (self._folder / PROJECTOR_CONFIG).write_text(str(config), encoding="utf-8")

    def text(self, stage: Stage, step: int, tag: str, text: str) -> None:
        # TensorBoard renders Markdown, in which an indented block is shown as it is.
        block = "\n".join(f"    {line}" for line in text.splitlines())
        self._write(step=step, summary=text_pb(f"{stage}/{tag}", block))

    def rewind(self, step: int) -> None:
        # A restart purges its own step and later ones. The reader skips the first that it sees.
        for _ in range(2):
            self._write(step=step + 1, session_log=SessionLog(status=SessionLog.START))
        self._drop_embeddings(after=step)

    def flush(self) -> None:
        self._records.flush()

    def close(self) -> None:
        self._records.close()

    def _write(self, **fields: Any) -> None:
        self._records.write(Event(wall_time=time.time(), **fields).SerializeToString())

    def _drop_embeddings(self, after: int) -> None:
        for path in self._folder.glob("embeddings-*.tsv"):
            if int(path.stem.removeprefix("embeddings-")) > after:
                (self._folder / PROJECTOR_CONFIG).unlink(missing_ok=True)
                path.unlink()


def _histogram_proto(histogram: Histogram) -> HistogramProto:
    return HistogramProto(
        min=histogram.edges[0],
        max=histogram.edges[-1],
        num=sum(histogram.counts),
        bucket_limit=histogram.edges[1:],
        bucket=histogram.counts,
    )


def _visible(label: str) -> str:
    """The projector skips blank lines and splits at tabs, so such labels are quoted."""
    return label if label and label.isprintable() and label == label.strip() else repr(label)
