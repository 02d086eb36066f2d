"""Chooses the network for a spec."""

from progsmith.models.network import Network
from progsmith.models.pretrained.network import PretrainedNetwork
from progsmith.models.recurrent_network import RecurrentNetwork
from progsmith.models.spec import ModelSpec, PretrainedSpec
from progsmith.models.transformer import Transformer


def build_network(spec: ModelSpec) -> Network:
    """Build a network with fresh weights, drawn from torch's global generator."""
    if isinstance(spec, PretrainedSpec):
        return PretrainedNetwork(spec)
    return Transformer(spec) if spec.architecture == "transformer" else RecurrentNetwork(spec)
