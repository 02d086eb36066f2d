"""What an evaluation of samples finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Figure:
    """A measure of the samples, and what human programs of the same sizes get for it."""

    samples: float
    humans: float


@dataclass(frozen=True)
class Giveaway:
    """An n-gram that the classifier relies on, and the share of each side that has it."""

    gram: str
    samples: float
    humans: float


@dataclass(frozen=True)
class Side:
    """Counts the programs of one side."""

    programs: int
    median_tokens: float
    compared: int
    """Those of a size that the other side has too, up to a limit."""
    families: int
    """How many of those are left when near copies count as one."""


@dataclass(frozen=True)
class EvaluationReport:
    """Compares samples with human programs. A measure that does not apply is left out."""

    language: str
    samples: Side
    humans: Side
    auc: float
    """The chance that the classifier ranks a sample above a human program. 0.5 is perfect."""
    auc_interval: tuple[float, float]
    human_auc: float
    """The mean AUC of one half of the human programs against the other."""
    human_auc_interval: tuple[float, float]
    """Where 95% of such halves score, and so where a perfect generator would."""
    giveaways: Sequence[Giveaway]
    """Empty if `auc` is no higher than chance could make it."""
    features: Mapping[str, Figure] = field(default_factory=dict)
    flaws: Mapping[str, Figure] = field(default_factory=dict)
    nearness: Mapping[str, Figure] = field(default_factory=dict)
    constructs: Mapping[str, Figure] = field(default_factory=dict)
    left_out: Mapping[str, int] = field(default_factory=dict)
    """The number of sample files that gave no program, by cause."""
