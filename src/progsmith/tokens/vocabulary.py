"""What every vocabulary offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int32]

PAD, START, END = 0, 1, 2
SPECIAL_LABELS = ("<pad>", "<start>", "<end>")


class Vocabulary(ABC):
    """Maps programs to token ids and back. `kind` and `labels` are all there is to store."""

    kind: ClassVar[str]

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = list(labels)
        self.ids = {label: number for number, label in enumerate(self.labels)}

    def __len__(self) -> int:
        return len(self.labels)

    @abstractmethod
    def encode(self, text: str) -> Ids:
        """A whole program, from START to END."""

    @abstractmethod
    def decode(self, ids: Ids) -> str:
        """The text of any sequence of ids. Its layout is left to the language."""
