"""A saved model is a folder of two safetensors files, and a description that holds their hashes."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from progsmith.errors import FormatError, ProgsmithError, SettingsError
from progsmith.formats.versions import JsonFormat, parse
from progsmith.store import atomic_write, digest_of

_FORMAT = JsonFormat("progsmith model", 3)
DESCRIPTION, _WEIGHTS, _NOVELTY = "model.json", "weights.safetensors", "novelty.safetensors"
_SIGNS_OF_DAMAGE = ProgsmithError, SafetensorError, LookupError, TypeError, ValueError, RuntimeError


@dataclass(frozen=True)
class ModelDescription:
    language: str
    network: dict[str, Any]
    """The fields of a `ModelSpec`."""
    training: dict[str, Any]
    """The figures that `Model.training` and `train --json` give."""
    vocabulary: dict[str, Any]
    """Its `kind` and its `labels`."""


def write_model(folder: Path, model: ModelDescription, weights: bytes, novelty: bytes) -> None:
    """Write a model in place of an earlier one. Other files in the folder stay."""
    check_destination(folder)
    content = vars(model) | {"sha256": {_WEIGHTS: sha256(weights), _NOVELTY: sha256(novelty)}}
    content["vocabulary"] = content.pop("vocabulary")  # It is long, so it goes last.
    try:
        # Both files are written before either is moved, so a full disk leaves the old model.
        with atomic_write(folder / _WEIGHTS) as first, atomic_write(folder / _NOVELTY) as second:
            first.write_bytes(weights)
            second.write_bytes(novelty)
            _FORMAT.write(folder / DESCRIPTION, content | {"digest": digest_of(content)})
    except OSError as error:
        raise SettingsError(f"cannot save the model in {folder}: {error.strerror}") from None


@contextmanager
def reading_model(folder: Path) -> Iterator[tuple[ModelDescription, bytes, bytes]]:
    """Yield what `write_model` was given, checked against its hashes.

    An error in the block, where the contents are decoded, is reported as damage too.
    """
    if not any((folder / name).exists() for name in (DESCRIPTION, _WEIGHTS)):
        state = "is not a model folder" if folder.exists() else "does not exist"
        raise FormatError(f"{folder} {state}; `progsmith train --out` writes one")
    content = _FORMAT.read(folder / DESCRIPTION)
    try:
        if content.pop("digest", None) != digest_of(content):
            raise FormatError(f"{DESCRIPTION} does not match its digest")
        files = {name: (folder / name).read_bytes() for name in (_WEIGHTS, _NOVELTY)}
        for name, data in files.items():
            if sha256(data) != content["sha256"][name]:
                raise FormatError(f"{name} does not match its hash")
        yield parse(ModelDescription, content, DESCRIPTION), files[_WEIGHTS], files[_NOVELTY]
    except OSError as error:
        raise FormatError(f"cannot read {error.filename}: {error.strerror}") from None
    except _SIGNS_OF_DAMAGE as error:
        raise FormatError(f"the model {folder} is damaged: {error}") from None


def read_description(folder: Path) -> ModelDescription:
    """Read a model's description alone, without checking any hash."""
    return _FORMAT.load(folder / DESCRIPTION, ModelDescription)


def is_model(folder: Path) -> bool:
    return (folder / DESCRIPTION).is_file()


def check_destination(folder: Path) -> None:
    """Refuse a place where a model cannot be saved without harm, before any work is done."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise SettingsError(f"cannot save a model in {folder}: {existing} is not a folder")
    if (folder / DESCRIPTION).exists() and not (folder / _NOVELTY).exists():
        raise SettingsError(f"{folder / DESCRIPTION} is not progsmith's; choose another folder")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
