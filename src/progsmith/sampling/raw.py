"""Samples straight from a network, without masks or a compiler."""

from progsmith.config import SamplingSettings
from progsmith.models import Network
from progsmith.sampling.batch import Batch
from progsmith.tokens.vocabulary import Vocabulary


def raw_samples(
    network: Network, vocabulary: Vocabulary, settings: SamplingSettings, count: int, seed: int
) -> list[str]:
    """Give the texts of `count` samples, decoded on the network's own device."""
    device = next(network.parameters()).device
    with Batch(network, vocabulary, settings, count, device) as batch:
        for slot in range(count):
            batch.start(slot, seed, slot)
        running = count
        while running:
            running -= len(batch.step())
        return ["".join(batch.spelling(slot)) for slot in range(count)]
