"""The token store is an HDF5 file of rows or of one stream of ids, with their vocabulary.

Its datasets `train` and `validation` have the shape [rows, context + 1], and are padded with 0.
In a stream they have one axis and no special tokens, and a row is a window of the context.
"""

import hashlib
import json
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import h5py
import numpy as np
from numpy.typing import NDArray

from progsmith.errors import FormatError
from progsmith.formats.versions import check_version
from progsmith.store.hdf5 import Draft, drafting

_FORMAT, _VERSION = "progsmith tokens", 3
SPLITS = ("train", "validation")
CHUNK_BYTES = 1 << 17  # Shuffling permutes chunks, so they are kept small.

Rows = NDArray[np.integer[Any]]


class StoredVocabulary(Protocol):
    cues: ClassVar[int]
    labels: list[str]

    def to_json(self) -> dict[str, Any]: ...


class Segment(NamedTuple):
    """Holds the next ids of a stream, and the places among them after which a program is over."""

    split: str
    ids: Rows
    ends: Sequence[int]


@dataclass(frozen=True)
class TokenFile:
    """Describes a store. Its rows stay on disk."""

    path: Path
    context: int
    vocabulary_kind: str
    labels: list[str]
    train_rows: int
    validation_rows: int
    train_tokens: int
    """The number of targets in the training rows."""
    digest: str
    """The SHA-256 of the vocabulary and the rows."""
    left_out: Mapping[str, int]
    """How much of the corpus the caps on weight removed."""
    is_stream: bool
    tokenizer: str | None = None
    """A pretrained model's, in the JSON format of the library `tokenizers`."""

    @classmethod
    def open(cls, path: str | Path) -> Self:
        path = Path(path)
        with reading(path) as file:
            if not is_store(file):
                raise FormatError(f"{path} is not a progsmith token store")
            check_version(operator.index(file.attrs["version"]), _VERSION, path)
            vocabulary = json.loads(file["vocabulary"][()])
            is_stream = file["train"].ndim == 1
            context = int(file.attrs["context"]) if is_stream else file["train"].shape[1] - 1
            train_rows, validation_rows = (_row_count(file[name], context) for name in SPLITS)
            return cls(
                path=path,
                context=context,
                vocabulary_kind=vocabulary["kind"],
                labels=vocabulary["labels"],
                train_rows=train_rows,
                validation_rows=validation_rows,
                train_tokens=int(file["train"].attrs["tokens"]),
                digest=str(file.attrs["digest"]),
                left_out=json.loads(file.attrs["left_out"]),
                is_stream=is_stream,
                tokenizer=vocabulary.get("tokenizer"),
            )

    @classmethod
    def write_rows(
        cls,
        path: Path,
        vocabulary: StoredVocabulary,
        context: int,
        blocks: Iterable[tuple[str, Rows]],
        left_out: Mapping[str, int],
    ) -> Self:
        """Write blocks of rows, each named by its split. The file appears whole or not at all."""
        with drafting(path) as draft:
            dtype = id_type(vocabulary)
            writers = {name: _Writer(draft, name, dtype, context + 1) for name in SPLITS}
            for split, rows in blocks:
                writers[split].append(rows, targets=int(np.count_nonzero(rows[:, 1:])))
            draft.run(_write_header, draft.file, vocabulary, context, writers.values(), left_out)
        return cls.open(path)

    @classmethod
    def write_stream(
        cls,
        path: Path,
        vocabulary: StoredVocabulary,
        context: int,
        segments: Iterable[Segment],
        left_out: Mapping[str, int],
    ) -> Self:
        """Write each split as one stream, to be read in windows of `context` ids."""
        with drafting(path) as draft:
            writers = {name: _Writer(draft, name, id_type(vocabulary)) for name in SPLITS}
            ends: dict[str, list[int]] = {name: [] for name in SPLITS}
            for split, ids, ends_within in segments:
                before = writers[split].length
                ends[split] += [before + end for end in ends_within]
                writers[split].append(ids, targets=len(ids) if before else max(len(ids) - 1, 0))
            for split in SPLITS:
                index = writers[ends_of(split)] = _Writer(draft, ends_of(split), np.int64)
                index.append(np.setdiff1d([*ends[split], writers[split].length], [0]))
            draft.run(_write_header, draft.file, vocabulary, context, writers.values(), left_out)
        return cls.open(path)


def ends_of(split: str) -> str:
    """Name the dataset that says where each program of a stream ends."""
    return f"{split}_ends"


def is_store(file: h5py.File) -> bool:
    name = file.attrs.get("format")
    return isinstance(name, str) and name == _FORMAT


def id_type(vocabulary: StoredVocabulary) -> type[np.integer[Any]]:
    """Choose the narrowest type that holds every input and that torch fully supports."""
    if vocabulary.cues:
        return np.int64
    size = len(vocabulary.labels)
    return np.uint8 if size <= 1 << 8 else np.int16 if size <= 1 << 15 else np.int32


class _Writer:
    """Grows a dataset of rows of some width, or else of single numbers."""

    def __init__(self, draft: Draft, name: str, dtype: type[Any], *width: int) -> None:
        chunk_rows = max(1, CHUNK_BYTES // (max(width, default=1) * np.dtype(dtype).itemsize))
        shapes = {"maxshape": (None, *width), "chunks": (chunk_rows, *width)}
        self._dataset = draft.run(draft.file.create_dataset, name, (0, *width), dtype, **shapes)
        self._draft = draft
        self._hash = hashlib.sha256()
        self._tokens = 0
        self.length = 0

    def append(self, rows: Rows, targets: int = 0) -> None:
        rows = np.ascontiguousarray(rows, self._dataset.dtype)
        self._draft.run(self._extend, rows)
        self._hash.update(rows.data)
        self._tokens += targets
        self.length += len(rows)

    def finish(self) -> str:
        """Record the number of targets, and return the digest of the rows."""
        self._dataset.attrs["tokens"] = self._tokens
        return self._hash.hexdigest()

    def _extend(self, rows: Rows) -> None:
        self._dataset.resize(self.length + len(rows), axis=0)
        self._dataset[self.length :] = rows


def _write_header(
    file: h5py.File,
    vocabulary: StoredVocabulary,
    context: int,
    writers: Iterable[_Writer],
    left_out: Mapping[str, int],
) -> None:
    description = json.dumps(vocabulary.to_json())
    contents = [description, context, *(writer.finish() for writer in writers)]
    file["vocabulary"] = description
    file.attrs.update(
        format=_FORMAT,
        version=_VERSION,
        context=context,
        digest=hashlib.sha256(json.dumps(contents).encode()).hexdigest(),
        left_out=json.dumps(dict(left_out)),
    )


def _row_count(dataset: h5py.Dataset, context: int) -> int:
    """A stream has a row for each whole window, or one if it is shorter than a window."""
    if dataset.ndim > 1:
        return len(dataset)
    return max((len(dataset) - 1) // context, 1) if len(dataset) > 1 else 0


@contextmanager
def reading(path: Path) -> Iterator[h5py.File]:
    """Open a store's file. Damage that shows while it is read becomes a FormatError."""
    try:
        with h5py.File(path, "r") as file:
            yield file
    except FileNotFoundError:
        raise FormatError(f"{path} does not exist") from None
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise FormatError(f"{path} is damaged or not a token store: {error}") from error
