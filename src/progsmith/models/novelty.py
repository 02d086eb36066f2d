"""Indexes a model's training programs, so that it can tell new programs from copies."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from progsmith.analysis.index import NearCopyIndex
from progsmith.errors import FormatError
from progsmith.languages.protocol import Fingerprint


class Origin(NamedTuple):
    """Names a training program by its file, its entry point's name there, and its hash."""

    origin: str
    name: str
    sha256: str


@dataclass(frozen=True)
class NoveltyIndex:
    """Holds the corpus's functions as n-gram hashes, with the origin of each, and no source."""

    index: NearCopyIndex
    origins: Sequence[Origin]
    runs: NDArray[np.uint8]
    """See `Vocabulary.index_runs`."""

    @classmethod
    def of(
        cls, programs: Iterable[tuple[Origin, Sequence[Fingerprint]]], runs: NDArray[np.uint8]
    ) -> Self:
        index, origins, seen = NearCopyIndex(), [], set()
        for origin, functions in programs:
            for function in functions:
                if (key := hash(function.grams.tobytes())) not in seen:
                    seen.add(key)
                    index.add(function.grams)
                    origins.append(origin)
        return cls(index, origins, runs)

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
        origins = np.frombuffer(json.dumps(self.origins).encode(), np.uint8)
        arrays = self.index.to_arrays() | {"origins": origins, "runs": self.runs}
        return safetensors.numpy.save(arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            arrays = safetensors.numpy.load(data)
            index, runs = NearCopyIndex.from_arrays(arrays), arrays["runs"]
            origins = [Origin(*origin) for origin in json.loads(arrays["origins"].tobytes())]
        except (safetensors.SafetensorError, LookupError, ValueError) as error:
            raise FormatError(f"the index of training programs is damaged: {error}") from None
        if len(origins) != len(index) or runs.dtype != np.uint8 or runs.ndim != 1:
            raise FormatError("the index of training programs is inconsistent")
        return cls(index, origins, runs)
