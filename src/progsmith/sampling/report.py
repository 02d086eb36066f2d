"""What a sampling run did."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

STAGES = (
    "started",
    "finished",
    "compiled",
    "initialised",
    "flawless",
    "traits",
    "stores",
    "sized",
    "novel",
    "proved",
    "runs",
    "emitted",
)
"""The funnel. A sample that fails a filter which is switched off passes that stage."""


@dataclass(frozen=True)
class SampleReport:
    """`emitted` counts the whole folder; every other figure is about this call."""

    out: Path | None
    emitted: int
    resumed: int
    """Programs that an earlier call had written."""
    tokens_generated: int
    """All that the model drew, including rewound and abandoned ones."""
    tokens_emitted: int
    first_try_compile_rate: float
    """The share of started samples that ended and compiled without any rewind; NaN if none
    was given to the compiler."""
    seconds: float
    """From the model and its compiled code being loaded to the last file written."""
    rewinds: int
    funnel: Mapping[str, int]
    """How many samples got through each stage."""
    losses: Mapping[str, int]
    """Why the others did not, commonest first."""
    example: str
    run_outcomes: Mapping[str, int] = field(default_factory=dict)
    """With `sampling.runnable`: how the candidates that were run fared."""
    target_distances: Mapping[str, float] = field(default_factory=dict)
    """With `sampling.like`: for each target, how far off the nearest program for it is."""
