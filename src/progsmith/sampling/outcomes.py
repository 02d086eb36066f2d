"""What becomes of a sample."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from progsmith.languages.inspection import Review
from progsmith.observers import Ending


@dataclass(frozen=True)
class RejectedSample:
    """The stage of the funnel that a sample did not get through, and why."""

    stage: str
    reason: str


@dataclass(frozen=True)
class Candidate:
    """A sample that has passed every filter so far."""

    review: Review
    length: int
    """Its tokens with the prompt's, and without the special ones."""
    tokens_drawn: int
    ended_by: Ending
    rewinds: int
    started_at: float
    facts: Mapping[str, Any] = field(default_factory=dict)
    """More for its line in the manifest."""


class Outcome(NamedTuple):
    final: Candidate | RejectedSample
    unproved: Candidate | RejectedSample | None = None
    """What it would have come to if no proof were needed, where that is something else."""
