"""A channel is a place that metrics go to."""

from collections.abc import Collection, Mapping, Sequence
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from progsmith.formats.metrics import Histogram, Stage

STAGES: tuple[Stage, ...] = get_args(Stage)


class Channel:
    """This base ignores everything. A channel overrides what it can keep, and may raise freely."""

    name = "unnamed"
    stages: Collection[Stage] = STAGES
    """Records of other stages are not sent to it."""

    def scalars(self, stage: Stage, step: int, values: Mapping[str, float]) -> None:
        """Record numbers by tag. They may be NaN or infinite."""

    def histograms(self, stage: Stage, step: int, histograms: Mapping[str, Histogram]) -> None:
        """Record distributions by tag."""

    def embeddings(self, step: int, matrix: NDArray[np.float64], labels: Sequence[str]) -> None:
        """Record one vector for each label."""

    def text(self, stage: Stage, step: int, tag: str, text: str) -> None:
        """Record a sample, or a summary for people."""

    def rewind(self, step: int) -> None:
        """Forget the records of later steps."""

    def flush(self) -> None:
        """Make the records so far visible to readers."""

    def close(self) -> None:
        """Release the files. It is called once, after a flush."""
