"""Saves and loads a trained model, with all that sampling needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch

from progsmith.arguments import checked
from progsmith.errors import FormatError
from progsmith.formats.model import ModelDescription, reading_model, sha256, write_model
from progsmith.models.build import build_network
from progsmith.models.network import Network
from progsmith.models.novelty import NoveltyIndex
from progsmith.models.pretrained.network import PretrainedNetwork
from progsmith.models.spec import ModelSpec, PretrainedSpec
from progsmith.store import digest_of
from progsmith.tokens.kinds import load_vocabulary
from progsmith.tokens.vocabulary import Vocabulary


@dataclass(frozen=True)
class Model:
    """Joins a trained network to its vocabulary, its language and the index of its corpus."""

    network: Network
    vocabulary: Vocabulary
    language: str
    novelty: NoveltyIndex
    training: Mapping[str, Any]
    """How training went: `validation_loss`, `epochs`, `best_epoch` and more."""

    @property
    def digest(self) -> str:
        """Models that give the same samples have the same digest."""
        weights = sha256(self._weights())
        return digest_of(self.vocabulary.labels, self.network.spec.to_json(), weights)

    @checked
    def save(self, folder: str | Path) -> None:
        """Write the model, in place of an earlier one. Other files in the folder stay."""
        vocabulary, spec = self.vocabulary.to_json(), self.network.spec.to_json()
        description = ModelDescription(self.language, spec, dict(self.training), vocabulary)
        write_model(Path(folder), description, self._weights(), self.novelty.to_bytes())

    @classmethod
    @checked
    def load(cls, folder: str | Path) -> Self:
        """Read a saved model, and check each of its files against its hash."""
        with reading_model(Path(folder)) as (saved, weights, index):
            vocabulary = load_vocabulary(**saved.vocabulary)
            spec = ModelSpec.from_json(saved.network)
            if spec.vocabulary_size != len(vocabulary):
                raise FormatError("the network and the vocabulary differ in size")
            network = _network(spec, safetensors.torch.load(weights))
            novelty = NoveltyIndex.from_bytes(index)
            return cls(network.eval(), vocabulary, saved.language, novelty, saved.training)

    def _weights(self) -> bytes:
        weights = self.network.state_dict()
        return safetensors.torch.save({name: w.cpu().contiguous() for name, w in weights.items()})


def _network(spec: ModelSpec, weights: Mapping[str, torch.Tensor]) -> Network:
    if isinstance(spec, PretrainedSpec):  # Its base is not needed until it is run.
        return PretrainedNetwork(spec, weights)
    with torch.random.fork_rng(devices=[]):
        network = build_network(spec)
    network.load_state_dict(weights)
    return network
