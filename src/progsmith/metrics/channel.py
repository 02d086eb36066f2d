"""The interface of a place that metrics go to."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from progsmith.metrics.values import Histogram

Stage = Literal["train", "eval", "test", "other"]
STAGES: tuple[Stage, ...] = get_args(Stage)


class Channel:
    """Ignores everything. A channel overrides what it can keep, and may raise freely."""

    name = "unnamed"
    stages: Collection[Stage] = STAGES
    """Records of other stages are not sent to it."""

    def scalars(self, stage: Stage, step: int, values: Mapping[str, float]) -> None:
        """Numbers by tag. They may be NaN or infinite."""

    def histograms(self, stage: Stage, step: int, histograms: Mapping[str, Histogram]) -> None:
        """Distributions by tag."""

    def embeddings(self, step: int, matrix: NDArray[np.float64], labels: Sequence[str]) -> None:
        """One vector for each label."""

    def text(self, stage: Stage, step: int, tag: str, text: str) -> None:
        """A sample, or a summary for people."""

    def rewind(self, step: int) -> None:
        """Forget the records of later steps."""

    def flush(self) -> None:
        """Make the records so far visible to readers."""

    def close(self) -> None:
        """Release the files. It is called once, after a flush."""
