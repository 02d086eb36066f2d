"""Indexes a model's training programs, so that it can tell new programs from copies."""

import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from progsmith.analysis.frozen_index import FrozenIndex
from progsmith.errors import FormatError
from progsmith.languages.protocol import Fingerprint

_MAX_ORIGINS_BYTES = 1 << 31


class Origin(NamedTuple):
    """Names a training program by its file, its entry point's name there, and its hash."""

    origin: str
    name: str
    sha256: str


@dataclass(frozen=True)
class NoveltyIndex:
    """Holds the corpus's functions as n-gram hashes, with the origin of each, and no source."""

    index: FrozenIndex
    origins: Sequence[Origin]

    @classmethod
    def of(cls, programs: Iterable[tuple[Origin, Sequence[Fingerprint]]]) -> Self:
        distinct, origins, seen = [], [], set()
        for origin, functions in programs:
            for function in functions:
                if (key := hash(function.grams.tobytes())) not in seen:
                    seen.add(key)
                    distinct.append(function.grams)
                    origins.append(origin)
        return cls(FrozenIndex.of(distinct), origins)

    def joined(self, other: Self) -> Self:
        """Index both corpora. Of equally near functions, one of this corpus is named."""
        return type(self)(self.index.joined(other.index), [*self.origins, *other.origins])

    def has_near_copy(self, grams: NDArray[np.uint64]) -> bool:
        return self.index.find_near_copy(grams) is not None

    def nearest(self, functions: Iterable[NDArray[np.uint64]]) -> dict[str, Any] | None:
        """Find the training program that holds the function most like one of these."""
        matches = [match for grams in functions if (match := self.index.nearest(grams))]
        if not matches:
            return None
        item, similarity = max(matches, key=lambda match: match[1])
        return self.origins[item]._asdict() | {"similarity": round(similarity, 3)}

    def to_bytes(self) -> bytes:
        origins = np.frombuffer(zlib.compress(json.dumps(self.origins).encode()), np.uint8)
        return safetensors.numpy.save(self.index.to_arrays() | {"origins": origins})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            arrays = safetensors.numpy.load(data)
            index, listed = FrozenIndex.from_arrays(arrays), arrays["origins"].tobytes()
            if arrays["version"][0] > 1:
                listed = zlib.decompressobj().decompress(listed, _MAX_ORIGINS_BYTES)
            origins = [Origin(*origin) for origin in json.loads(listed)]
        except (safetensors.SafetensorError, zlib.error, LookupError, ValueError) as error:
            raise FormatError(f"the index of training programs is damaged: {error}") from None
        if len(origins) != len(index):
            raise FormatError("the index of training programs is inconsistent")
        return cls(index, origins)
