"""Finds the ids and the vocabulary in a user's HDF5 file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from progsmith.config.tokens import TokenSettings
from progsmith.errors import SourceError
from progsmith.formats.token_store import is_store

MAX_VOCABULARY_SIZE = 262_000  # with the special tokens, ids fit below the cues
MAX_VOCABULARY_BYTES = 64 << 20
MAX_ROW_TOKENS = 1 << 24


@dataclass(frozen=True)
class FileLayout:
    name: str
    """The file and dataset, for messages."""
    dataset: str
    rows: int
    width: int
    rows_are_programs: bool
    labels: list[str]
    separator: int | None


def read_layout(path: Path, settings: TokenSettings) -> FileLayout | None:
    """Describe what the file holds, or return None if it is a token store."""
    try:
        with h5py.File(path, "r") as file:
            if is_store(file):
                return None
            dataset = settings.dataset or _default_dataset(file, path)
            name = f"{path}, dataset {dataset!r}"
            ids = _checked_ids(file.get(dataset), name)
            labels = _labels(file, ids, path, settings.vocabulary_file)
            rows, width, rows_are_programs = len(ids), ids.size // len(ids), ids.ndim == 2
    except FileNotFoundError:
        raise SourceError(f"{path} does not exist") from None
    except (OSError, KeyError, RuntimeError) as error:
        raise SourceError(f"{path} is not a readable HDF5 file: {error}") from error
    separator = _separator_id(labels, settings.separator)
    return FileLayout(name, dataset, rows, width, rows_are_programs, labels, separator)


def _holds_integers(node: Any) -> bool:
    return isinstance(node, h5py.Dataset) and node.dtype.kind in "iu"


def _default_dataset(file: h5py.File, path: Path) -> str:
    if "tokens" in file and isinstance(file["tokens"], h5py.Dataset):
        return "tokens"
    names: list[str] = []
    file.visit(names.append)
    names = [name for name in names if _holds_integers(file[name]) and file[name].ndim]
    if not names:
        raise SourceError(f"{path} holds no dataset of integers")
    if len(names) > 1:
        shown = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
        raise SourceError(f"{path} holds several integer datasets ({shown}); set tokens.dataset")
    return names[0]


def _checked_ids(node: Any, name: str) -> h5py.Dataset:
    if not isinstance(node, h5py.Dataset):
        raise SourceError(f"{name} does not exist; check tokens.dataset")
    if not _holds_integers(node):
        raise SourceError(f"{name} holds {node.dtype}, not integers")
    if node.ndim not in (1, 2):
        raise SourceError(f"{name} has {node.ndim} axes; token ids have one or two")
    if not node.size:
        raise SourceError(f"{name} is empty")
    if node.size // len(node) > MAX_ROW_TOKENS:
        raise SourceError(f"{name} has rows of over {MAX_ROW_TOKENS:,} ids; store it with one axis")
    return node


def _labels(file: h5py.File, ids: h5py.Dataset, path: Path, json_path: Path | None) -> list[str]:
    if json_path:
        return _labels_from(_read_limited(json_path.expanduser()), str(json_path))
    where = f"the vocabulary in {path}"
    if isinstance(node := file.get("vocabulary"), h5py.Dataset):
        if (node.size or 0) > MAX_VOCABULARY_SIZE or node.nbytes > MAX_VOCABULARY_BYTES:
            raise _too_large(where)
        return _labels_from(node[()], where)
    for attributes in (ids.attrs, file.attrs):
        if "vocabulary" in attributes:
            return _labels_from(attributes["vocabulary"], where)
    raise SourceError(
        f"{path} has no vocabulary: add a string dataset or attribute named 'vocabulary', or set "
        "tokens.vocabulary_file to a JSON list of the tokens"
    )


def _read_limited(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_VOCABULARY_BYTES + 1)
    except OSError as error:
        raise SourceError(f"cannot read the vocabulary {path}: {error.strerror}") from None
    if len(data) > MAX_VOCABULARY_BYTES:
        raise _too_large(str(path))
    return data


def _labels_from(stored: Any, where: str) -> list[str]:
    """Return the labels in an array of strings, or in one string of JSON."""
    tokens: Any
    try:
        if isinstance(stored, np.ndarray):
            tokens = [_text(token) for token in stored.ravel().tolist()]
        else:
            tokens = json.loads(stored) if isinstance(stored, str | bytes) else None
    except UnicodeError:
        raise SourceError(f"{where} is not UTF-8; save it as that") from None
    except (ValueError, RecursionError) as error:
        raise SourceError(f"{where} is not valid JSON: {error}") from None
    if isinstance(tokens, dict):
        tokens = _in_order_of_ids(tokens, where)
    if not (isinstance(tokens, list) and tokens and all(isinstance(t, str) for t in tokens)):
        raise SourceError(f"{where} must be a list of strings, or a mapping from token to id")
    if len(tokens) > MAX_VOCABULARY_SIZE:
        raise _too_large(where)
    return tokens


def _text(token: Any) -> Any:
    if isinstance(token, str):  # h5py hands on an attribute's invalid bytes as surrogates.
        token = token.encode()
    return token.decode() if isinstance(token, bytes) else token


def _in_order_of_ids(ids: dict[str, Any], where: str) -> list[str]:
    tokens: dict[int, str] = {}
    for token, number in ids.items():
        if type(number) is not int or not 0 <= number < MAX_VOCABULARY_SIZE:
            raise SourceError(
                f"{where}: the id of {token!r} must be a whole number from 0 to "
                f"{MAX_VOCABULARY_SIZE - 1:,}, not {number!r:.40}"
            )
        if tokens.setdefault(number, token) != token:
            raise SourceError(f"{where}: {tokens[number]!r} and {token!r} share the id {number}")
    return [tokens.get(i, f"<unused {i}>") for i in range(max(tokens, default=-1) + 1)]


def _too_large(where: str) -> SourceError:
    return SourceError(
        f"{where} is over the limit of {MAX_VOCABULARY_SIZE:,} tokens or "
        f"{MAX_VOCABULARY_BYTES >> 20} MiB"
    )


def _separator_id(labels: list[str], separator: str | None) -> int | None:
    if separator is None:
        return None
    if separator not in labels:
        raise SourceError(f"tokens.separator is {separator!r}, which is not in the vocabulary")
    return labels.index(separator)
