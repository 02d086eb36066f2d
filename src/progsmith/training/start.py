"""Holds the weights that a run starts from, in place of random ones."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from progsmith.models import Network

A_ROW_FOR_EACH_TOKEN = ("embedding.weight", "head.weight")


@dataclass(frozen=True)
class Start:
    digest: str
    """The digest of the model that they were taken from."""
    weights: Mapping[str, Tensor]
    learning: Tensor
    """Says of each token whether its rows are trained."""

    def apply_to(self, network: Network) -> None:
        network.load_state_dict(self.weights)
        for name in A_ROW_FOR_EACH_TOKEN:
            rows = network.get_parameter(name)
            rows.register_hook(self.learning.to(rows)[:, None].mul)
