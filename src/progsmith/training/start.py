"""Holds the weights that a run starts from, in place of random ones."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Start:
    digest: str
    """The digest of the model that they were taken from."""
    weights: Mapping[str, Tensor]
