"""The HDF5 file of training rows or of one stream of ids, which also holds their vocabulary."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import h5py
import numpy as np

from progsmith.errors import FormatError
from progsmith.store.hdf5 import Draft, drafting
from progsmith.tokens.kinds import load_vocabulary
from progsmith.tokens.packing import Rows, pack, unpack
from progsmith.tokens.vocabulary import PAD, Ids, Vocabulary

FORMAT, VERSION = "progsmith tokens", 2
SPLITS = ("train", "validation")
CHUNK_BYTES = 1 << 17  # Shuffling permutes chunks, so they are kept small.
BLOCK_TOKENS = 1 << 22


@dataclass(frozen=True)
class TokenStore:
    """The datasets `train` and `validation`, of shape [rows, context + 1], padded with PAD.

    In a stream they have one axis and no special tokens, and a row is a window of the context.
    """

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
    is_stream: bool = False

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Read a store's description. The rows stay on disk."""
        path = Path(path)
        with reading(path) as file:
            if not is_store(file):
                raise FormatError(f"{path} is not a progsmith token store")
            if (version := file.attrs["version"]) > VERSION:
                raise FormatError(
                    f"{path} has format version {version}, newer than this progsmith reads "
                    f"({VERSION}); upgrade progsmith"
                )
            vocabulary = json.loads(file["vocabulary"][()])
            is_stream = file["train"].ndim == 1
            context = int(file.attrs["context"]) if is_stream else file["train"].shape[1] - 1
            train_rows, validation_rows = (_row_count(file[name], context) for name in SPLITS)
            return cls(
                path=path,
                context=context,
                vocabulary=load_vocabulary(vocabulary["kind"], vocabulary["labels"]),
                train_rows=train_rows,
                validation_rows=validation_rows,
                train_tokens=int(file["train"].attrs["tokens"]),
                digest=str(file.attrs["digest"]),
                left_out=json.loads(file.attrs["left_out"]),
                is_stream=is_stream,
            )

    def programs(self, splits: Iterable[str] = SPLITS) -> Iterator[Ids]:
        """Each stored program, from START. One that was cut short has no END.

        Of a stream's programs, which have neither, at most `BLOCK_TOKENS` each are given.
        """
        step = max(1, BLOCK_TOKENS // (self.context + 1))
        with reading(self.path) as file:
            for split in splits:
                rows = file[split]
                if not self.is_stream:
                    yield from unpack(rows[row : row + step] for row in range(0, len(rows), step))
                    continue
                for start, end in pairwise([0, *file[ends_of(split)][:].tolist()]):
                    yield rows[start : min(end, start + BLOCK_TOKENS)].astype(np.int32)


class Stretch(NamedTuple):
    """The next ids of a stream, and the places among them after which a program is over."""

    split: str
    ids: Rows
    ends: Sequence[int]


def ends_of(split: str) -> str:
    """The name of the dataset that says where each program of a stream ends."""
    return f"{split}_ends"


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
    with drafting(path) as draft:
        writers = {name: _Writer(draft, name, id_type(vocabulary), context + 1) for name in SPLITS}
        for split, rows in blocks:
            writers[split].append(rows, targets=int(np.count_nonzero(rows[:, 1:] != PAD)))
        draft.run(_seal, draft.file, vocabulary, context, writers.values(), left_out)
    return TokenStore.open(path)


def write_stream(
    path: Path,
    vocabulary: Vocabulary,
    context: int,
    stretches: Iterable[Stretch],
    left_out: Mapping[str, int],
) -> TokenStore:
    """Write each split as one stream, to be read in windows of `context` ids."""
    with drafting(path) as draft:
        writers = {name: _Writer(draft, name, id_type(vocabulary)) for name in SPLITS}
        ends: dict[str, list[int]] = {name: [] for name in SPLITS}
        for split, ids, ends_within in stretches:
            before = writers[split].length
            ends[split] += [before + end for end in ends_within]
            writers[split].append(ids, targets=len(ids) if before else max(len(ids) - 1, 0))
        for split in SPLITS:
            index = writers[ends_of(split)] = _Writer(draft, ends_of(split), np.int64)
            index.append(np.setdiff1d([*ends[split], writers[split].length], [0]))
        draft.run(_seal, draft.file, vocabulary, context, writers.values(), left_out)
    return TokenStore.open(path)


class _Writer:
    """A growing dataset of rows of some width, or else of single numbers."""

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


def _seal(
    file: h5py.File,
    vocabulary: Vocabulary,
    context: int,
    writers: Iterable[_Writer],
    left_out: Mapping[str, int],
) -> None:
    description = json.dumps({"kind": vocabulary.kind, "labels": vocabulary.labels})
    contents = [description, context, *(writer.finish() for writer in writers)]
    file["vocabulary"] = description
    file.attrs.update(
        format=FORMAT,
        version=VERSION,
        context=context,
        digest=hashlib.sha256(json.dumps(contents).encode()).hexdigest(),
        left_out=json.dumps(dict(left_out)),
    )


def _row_count(dataset: h5py.Dataset, context: int) -> int:
    """Of a stream: its whole windows, or one if it has fewer targets than a window holds."""
    if dataset.ndim > 1:
        return len(dataset)
    return max((len(dataset) - 1) // context, 1) if len(dataset) > 1 else 0


@contextmanager
def reading(path: Path) -> Iterator[h5py.File]:
    """The open file of a store. Damage that shows while it is read becomes a FormatError."""
    try:
        with h5py.File(path, "r") as file:
            yield file
    except FileNotFoundError:
        raise FormatError(f"{path} does not exist") from None
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise FormatError(f"{path} is damaged or not a token store: {error}") from error
