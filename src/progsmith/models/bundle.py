"""A saved model: a folder of safetensors and JSON that samples on its own."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.numpy
import safetensors.torch
import torch
from safetensors import SafetensorError

from progsmith.arguments import checked
from progsmith.errors import FormatError, ProgsmithError, SettingsError
from progsmith.models.build import build_network
from progsmith.models.network import Network
from progsmith.models.novelty import Memory
from progsmith.models.spec import ModelSpec
from progsmith.store import atomic_write, digest_of, read_json, write_json
from progsmith.tokens.kinds import load_vocabulary
from progsmith.tokens.vocabulary import Vocabulary

FORMAT, VERSION = "progsmith model", 1
DESCRIPTION, WEIGHTS, MEMORY = "model.json", "weights.safetensors", "novelty.safetensors"


@dataclass(frozen=True)
class Model:
    """A trained network with all that sampling needs."""

    network: Network
    vocabulary: Vocabulary
    language: str
    memory: Memory
    training: Mapping[str, Any]
    """How training went: `validation_loss`, `epochs`, `best_epoch` and more."""

    @property
    def digest(self) -> str:
        """The same for models that give the same samples."""
        return digest_of(
            self.vocabulary.labels, self.network.spec.to_json(), _sha256(self._weights())
        )

    @checked
    def save(self, folder: str | Path) -> None:
        """Write the model, in place of an earlier one. Other files in the folder stay."""
        folder = Path(folder)
        check_destination(folder)
        tensors = {
            WEIGHTS: self._weights(),
            MEMORY: safetensors.numpy.save(self.memory.to_arrays()),
        }
        description = {
            "language": self.language,
            "network": self.network.spec.to_json(),
            "training": dict(self.training),
            "sha256": {name: _sha256(data) for name, data in tensors.items()},
            "vocabulary": {"kind": self.vocabulary.kind, "labels": self.vocabulary.labels},
        }
        description["digest"] = digest_of(description)
        try:
            # Both files are written before either is moved, so a full disk leaves the old model.
            with atomic_write(folder / WEIGHTS) as weights, atomic_write(folder / MEMORY) as memory:
                weights.write_bytes(tensors[WEIGHTS])
                memory.write_bytes(tensors[MEMORY])
                write_json(folder / DESCRIPTION, FORMAT, VERSION, description)
        except OSError as error:
            raise SettingsError(f"cannot save the model in {folder}: {error.strerror}") from None

    @classmethod
    @checked
    def load(cls, folder: str | Path) -> Self:
        """Read a saved model, and check each of its files against its hash."""
        folder = Path(folder)
        if not any((folder / name).exists() for name in (DESCRIPTION, WEIGHTS)):
            state = "is not a model folder" if folder.exists() else "does not exist"
            raise FormatError(f"{folder} {state}; `progsmith train --out` writes one")
        description = read_json(folder / DESCRIPTION, FORMAT, VERSION)
        try:
            return cls._from_files(folder, description)
        except OSError as error:
            raise FormatError(f"cannot read {error.filename}: {error.strerror}") from None
        except (
            ProgsmithError,
            SafetensorError,
            LookupError,
            TypeError,
            ValueError,
            RuntimeError,
        ) as error:
            raise FormatError(f"the model {folder} is damaged: {error}") from None

    @classmethod
    def _from_files(cls, folder: Path, description: dict[str, Any]) -> Self:
        if description.pop("digest", None) != digest_of(description):
            raise FormatError(f"{DESCRIPTION} does not match its digest")
        tensors = {name: (folder / name).read_bytes() for name in (WEIGHTS, MEMORY)}
        for name, data in tensors.items():
            if _sha256(data) != description["sha256"][name]:
                raise FormatError(f"{name} does not match its hash")
        vocabulary = load_vocabulary(**description["vocabulary"])
        spec = ModelSpec.from_json(description["network"])
        if spec.vocabulary_size != len(vocabulary):
            raise FormatError("the network and the vocabulary differ in size")
        with torch.random.fork_rng(devices=[]):
            network = build_network(spec)
        network.load_state_dict(safetensors.torch.load(tensors[WEIGHTS]))
        memory = Memory.from_arrays(safetensors.numpy.load(tensors[MEMORY]))
        return cls(
            network.eval(), vocabulary, description["language"], memory, description["training"]
        )

    def _weights(self) -> bytes:
        weights = self.network.state_dict()
        return safetensors.torch.save({name: w.cpu().contiguous() for name, w in weights.items()})


def check_destination(folder: Path) -> None:
    """Refuse a place where a model cannot be saved without harm, before any work is done."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise SettingsError(f"cannot save a model in {folder}: {existing} is not a folder")
    if (folder / DESCRIPTION).exists() and not (folder / MEMORY).exists():
        raise SettingsError(f"{folder / DESCRIPTION} is not progsmith's; choose another folder")


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
