"""The HDF5 file of training rows, which also holds their vocabulary."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from progsmith.errors import FormatError
from progsmith.store import atomic_write
from progsmith.tokens.kinds import load_vocabulary
from progsmith.tokens.packing import Rows, pack, unpack
from progsmith.tokens.vocabulary import PAD, Ids, Vocabulary

FORMAT, VERSION = "progsmith tokens", 1
SPLITS = ("train", "validation")
CHUNK_BYTES = 1 << 17  # Shuffling permutes chunks, so they are kept small.
BLOCK_TOKENS = 1 << 22


@dataclass(frozen=True)
class TokenStore:
    """The datasets `train` and `validation`, of shape [rows, context + 1], padded with PAD."""

    path: Path
    context: int
    vocabulary: Vocabulary
    train_rows: int
    validation_rows: int
    train_tokens: int
    """The number of targets in the training rows."""
    digest: str
    """SHA-256 of the vocabulary and the rows."""
    left_out: Mapping[str, int]
    """How much of the corpus the caps on weight removed."""

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Read a store's description. The rows stay on disk."""
        path = Path(path)
        with _reading(path) as file:
            if not is_store(file):
                raise FormatError(f"{path} is not a progsmith token store")
            if (version := file.attrs["version"]) > VERSION:
                raise FormatError(
                    f"{path} has format version {version}, newer than this progsmith reads "
                    f"({VERSION}); upgrade progsmith"
                )
            vocabulary = json.loads(file["vocabulary"][()])
            train_rows, width = file["train"].shape
            return cls(
                path=path,
                context=width - 1,
                vocabulary=load_vocabulary(vocabulary["kind"], vocabulary["labels"]),
                train_rows=train_rows,
                validation_rows=len(file["validation"]),
                train_tokens=int(file["train"].attrs["tokens"]),
                digest=str(file.attrs["digest"]),
                left_out=json.loads(file.attrs["left_out"]),
            )

    def programs(self, splits: Iterable[str] = SPLITS) -> Iterator[Ids]:
        """Each stored program, from START. One that was cut short has no END."""
        step = max(1, BLOCK_TOKENS // (self.context + 1))
        with _reading(self.path) as file:
            for split in splits:
                rows = file[split]
                yield from unpack(rows[row : row + step] for row in range(0, len(rows), step))


def is_store(file: h5py.File) -> bool:
    """Whether an open HDF5 file is one of ours."""
    name = file.attrs.get("format")
    return isinstance(name, str) and name == FORMAT


def id_type(vocabulary: Vocabulary) -> type[np.integer[Any]]:
    """The narrowest type that holds every input and that torch fully supports."""
    if vocabulary.cues:
        return np.int64
    size = len(vocabulary)
    return np.uint8 if size <= 1 << 8 else np.int16 if size <= 1 << 15 else np.int32


def write_store(
    path: Path,
    vocabulary: Vocabulary,
    context: int,
    train: Iterable[Ids],
    validation: Iterable[Ids],
    *,
    seed: int = 0,
    left_out: Mapping[str, int] | None = None,
) -> TokenStore:
    """Pack programs into a new store, in an order that `seed` fixes."""
    blocks = (
        (split, rows)
        for split, programs in zip(SPLITS, (train, validation), strict=True)
        for rows in pack(map(vocabulary.inputs, programs), context, seed)
    )
    return write_rows(path, vocabulary, context, blocks, left_out or {})


def write_rows(
    path: Path,
    vocabulary: Vocabulary,
    context: int,
    blocks: Iterable[tuple[str, Rows]],
    left_out: Mapping[str, int],
) -> TokenStore:
    """Write blocks of finished rows, each named by its split. The file appears whole or not."""
    description = json.dumps({"kind": vocabulary.kind, "labels": vocabulary.labels})
    with atomic_write(path) as temporary, h5py.File(temporary, "w") as file:
        writers = {name: _SplitWriter(file, name, context, id_type(vocabulary)) for name in SPLITS}
        for split, rows in blocks:
            writers[split].append(rows)
        contents = [description, context, *(writer.finish() for writer in writers.values())]
        file["vocabulary"] = description
        file.attrs.update(
            format=FORMAT,
            version=VERSION,
            digest=hashlib.sha256(json.dumps(contents).encode()).hexdigest(),
            left_out=json.dumps(dict(left_out)),
        )
    return TokenStore.open(path)


class _SplitWriter:
    def __init__(self, file: h5py.File, name: str, context: int, dtype: type[Any]) -> None:
        width = context + 1
        chunk_rows = max(1, CHUNK_BYTES // (width * np.dtype(dtype).itemsize))
        self._dataset = file.create_dataset(
            name, (0, width), dtype, maxshape=(None, width), chunks=(chunk_rows, width)
        )
        self._hash = hashlib.sha256()
        self._tokens = 0

    def append(self, rows: Rows) -> None:
        rows = np.ascontiguousarray(rows, self._dataset.dtype)
        first = len(self._dataset)
        self._dataset.resize(first + len(rows), axis=0)
        self._dataset[first:] = rows
        self._hash.update(rows.data)
        self._tokens += int(np.count_nonzero(rows[:, 1:] != PAD))

    def finish(self) -> str:
        """Record the number of targets, and return the digest of the rows."""
        self._dataset.attrs["tokens"] = self._tokens
        return self._hash.hexdigest()


@contextmanager
def _reading(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r") as file:
            yield file
    except FileNotFoundError:
        raise FormatError(f"{path} does not exist") from None
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise FormatError(f"{path} is damaged or not a token store: {error}") from error
