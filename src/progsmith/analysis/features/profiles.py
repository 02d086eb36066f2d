"""A profile holds all that steering compares of two kernels."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from progsmith.analysis.features.instructions import OPCODE_COLUMNS, NotCompiled, count_instructions
from progsmith.analysis.features.measuring import kernel_counts, optimised_ir
from progsmith.analysis.features.structure import Structure, structure_of
from progsmith.analysis.features.vectors import GreweCounts
from progsmith.config.traits import Trait
from progsmith.languages.clike.outline import outlined
from progsmith.languages.inspection import Review
from progsmith.languages.opencl.checking import parse_together


@dataclass(frozen=True)
class Profile:
    """One that comes from a table has no structure, and may have no instructions."""

    counts: GreweCounts
    structure: Structure | None = None
    instructions: Mapping[str, int] = field(default_factory=dict)

    def mismatch(self, other: "Profile") -> float:
        """Average, over the groups of features that both have, how far off the other is.

        Each distance is relative to the length of our own vector, so that no group outweighs.
        """
        return fmean(math.dist(a, b) / (1 + math.hypot(*a)) for a, b in self._beside(other))

    def _beside(self, other: "Profile") -> Iterator[tuple[Sequence[float], Sequence[float]]]:
        yield self.counts.vector(), other.counts.vector()
        if self.instructions and other.instructions:
            yield self._opcodes(), other._opcodes()
        if (own := self.structure) and (theirs := other.structure):
            yield own.loops, theirs.loops
            yield own.accesses, theirs.accesses
            yield [t in own.traits for t in Trait], [t in theirs.traits for t in Trait]

    def _opcodes(self) -> list[int]:
        return [self.instructions.get(column, 0) for column in OPCODE_COLUMNS]


def profile_of(text: str, clang: str | None, is_whole: bool = True) -> Profile | None:
    """Measure a program's last kernel, or if not `is_whole` only count it. Call it in a worker."""
    if not (counts := kernel_counts(text)):
        return None
    if not is_whole:
        return Profile(counts)
    [parsed] = parse_together([text], [])
    try:
        instructions = count_instructions(optimised_ir(text, "opencl", 1, clang))
    except NotCompiled:
        instructions = {}
    own = instructions.get(outlined(text)[1][-1].name, {})
    return Profile(counts, structure_of(parsed.tree) if parsed else None, own)


def with_profile(text: str, review: Review, clang: str | None, is_whole: bool) -> Review:
    return replace(review, profile=profile_of(text, clang, is_whole))
