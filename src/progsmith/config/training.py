"""Settings of training."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from progsmith.config.section import Section


class TrainingSettings(Section):
    epochs: int | None = Field(default=None, ge=1, le=1_000_000)
    """Passes over the corpus; by default derived from its size. Raising it continues a run."""
    optimizer: Literal["adamw", "muon", "adam", "rmsprop"] = "muon"
    """`muon` is Muon for the hidden matrices and AdamW for the rest."""
    learning_rate: float | None = Field(default=None, gt=0, le=1e30)
    """The peak of the schedule; by default derived from the optimiser and the model's width."""
    warmup_steps: NonNegativeInt | None = None
    """Steps to reach the peak; by default a twentieth of the run, and at most 200."""
    weight_decay: float | None = Field(default=None, ge=0, le=1e30)
    """Derived for `adamw` and `muon`. For the others it is an L2 penalty, by default 0."""
    gradient_clip: float = Field(default=1.0, ge=0, le=1e30)
    """The largest norm of the gradient; 0 turns clipping off."""
    batch_rows: PositiveInt | None = None
    """Rows per step; by default derived from the corpus and the device."""
    patience: NonNegativeInt = 5
    """Stop after this many epochs without a better validation loss; 0 never stops early."""
    time_limit_seconds: PositiveFloat | None = None
    """Stop once the run has trained for this long, counting earlier sittings."""
    retries: NonNegativeInt = 3
    """How often a diverged run may return to its last good state with a lower learning rate."""
    checkpoint_seconds: PositiveFloat = 300
    """The time between checkpoints within an epoch. The end of an epoch always gets one."""
    keep_checkpoints: PositiveInt = 2
    """How many checkpoints stay on disk. With 1, a damaged one has nothing to fall back to."""
    cuda_graph: bool = True
    """On a GPU, replay each step as one CUDA graph."""
