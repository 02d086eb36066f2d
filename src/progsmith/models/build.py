"""Chooses the network for a spec. Torch is imported only when one is built."""

from typing import TYPE_CHECKING

from progsmith.models.spec import ModelSpec

if TYPE_CHECKING:
    from progsmith.models.network import Network


def build_network(spec: ModelSpec) -> "Network":
    """A network with fresh weights, drawn from torch's global generator."""
    from progsmith.models.transformer import Transformer

    return Transformer(spec)
