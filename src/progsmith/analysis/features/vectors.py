"""Defines the feature vectors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

COSTLY_CALLS, COST_OF_A_CALL = ("exp", "log", "sqrt"), 15


class GreweCounts(NamedTuple):
    """The counts have the names of the published tables. `rational` counts comparisons."""

    comp: int = 0
    rational: int = 0
    mem: int = 0
    localmem: int = 0
    coalesced: int = 0
    atomic: int = 0

    def vector(self) -> tuple[float, ...]:
        """Return the six counts and the two ratios, in the order of `GREWE_COLUMNS`."""
        accesses = max(self.mem, 1)
        return (
            *self,
            _three_digits(self.coalesced / accesses),
            _three_digits(self.comp / accesses),
        )

    def for_mapping(self, transfer: float, work_items: float) -> tuple[float, ...]:
        """Return `MAPPING_COLUMNS` for a launch that moves `transfer` bytes."""
        *_, coalescing, intensity = self.vector()
        communication = transfer / max(self.comp + self.mem, 1)
        return communication, coalescing, self.localmem / max(self.mem, 1) * work_items, intensity


_F2, _F4 = "F2:coalesced/mem", "F4:comp/mem"
GREWE_COLUMNS = (*GreweCounts._fields, _F2, _F4)
MAPPING_COLUMNS = ("F1:transfer/(comp+mem)", _F2, "F3:(localmem/mem)*avgws", _F4)


@dataclass(frozen=True)
class FunctionFeatures:
    file: str
    name: str
    is_kernel: bool
    counts: GreweCounts
    instructions: Mapping[str, int]
    """Empty if they were not asked for, or the function was optimised away."""

    def row(self) -> dict[str, object]:
        grewe = dict(zip(GREWE_COLUMNS, self.counts.vector(), strict=True))
        return {"file": self.file, "kernel": self.name, **grewe, **self.instructions}


def relative_proximity(target: Sequence[float], distance: float) -> float:
    """Rate a distance: 1 is an exact match, and 0 is as far from the target as an empty kernel."""
    length = math.hypot(*target)
    return 1 - distance / length if length else float(distance == 0)


def _three_digits(ratio: float) -> float:
    return float(f"{ratio:.3g}")
