"""What a saved model remembers of its corpus, so that it can tell new programs from copies."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from progsmith.analysis.index import NearCopyIndex
from progsmith.errors import FormatError
from progsmith.languages.protocol import Fingerprint


class Origin(NamedTuple):
    """A training program: its file, its entry point's name there, and its hash."""

    origin: str
    name: str
    sha256: str


@dataclass(frozen=True)
class Memory:
    """The corpus's functions as n-gram hashes, and the origin of each. It holds no source."""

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
        """The training program that holds the function most like one of these."""
        matches = [match for grams in functions if (match := self.index.nearest(grams))]
        if not matches:
            return None
        item, similarity = max(matches, key=lambda match: match[1])
        return self.origins[item]._asdict() | {"similarity": round(similarity, 3)}

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        origins = np.frombuffer(json.dumps(self.origins).encode(), np.uint8)
        return self.index.to_arrays() | {"origins": origins, "runs": self.runs}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        index, runs = NearCopyIndex.from_arrays(arrays), arrays["runs"]
        origins = [Origin(*origin) for origin in json.loads(arrays["origins"].tobytes())]
        if len(origins) != len(index) or runs.dtype != np.uint8 or runs.ndim != 1:
            raise FormatError("the index of training programs is inconsistent")
        return cls(index, origins, runs)
