"""Defines the settings of training."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from progsmith.config.section import Section

Decay = Annotated[float, Field(ge=0, lt=1)]
NAMED_STARTS = ("auto", "scratch", "ready-made")


class TrainingSettings(Section):
    start_from: str = Field(default="auto", min_length=1)
    """Start from `scratch`, from the `ready-made` model, or from the saved model in this folder.

    `auto` takes the language's ready-made model, unless a `model` or `tokens` setting is given.
    """
    validation_sources: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """Validate on these sources. Their programs, and near copies of them, are not trained on."""
    epochs: int | None = Field(default=None, ge=1, le=1_000_000)
    """By default 1 to 14: enough for 2.2 M tokens on a CPU, and 50 M or more on a GPU.

    Fine-tuning has its own defaults for this, for the rate and for weight decay.
    """
    optimizer: Literal["adamw", "muon", "adam", "rmsprop"] = "muon"
    """`muon` is Muon for the hidden matrices and AdamW for the rest."""
    learning_rate: float | None = Field(default=None, ge=0, le=1e30)
    """The peak rate. By default it falls with the square root of the width.

    At width 128 it is 0.008 for Muon, 0.003 for Adam and AdamW, and 0.002 for RMSprop.
    """
    schedule: Literal["linear", "exponential"] | None = None
    """It is `linear`, down to 1% of the peak, unless `decay_per_epoch` or `every_epoch` is set."""
    decay_per_epoch: Decay = 0.0
    """The share d of the rate lost after each epoch: epoch n runs at rate x (1 - d)^(n - 1)."""
    warmup_steps: NonNegativeInt | None = None
    """By default a linear schedule warms up for a twentieth of the run, and at most 200 steps."""
    betas: tuple[Decay, Decay] = (0.9, 0.99)
    """The decay of Adam's averages of the gradient and of its square."""
    rho: Decay = 0.99
    """The decay of RMSprop's average of the squared gradient."""
    weight_decay: float | None = Field(default=None, ge=0, le=1e30)
    """For `adamw` and `muon` it is decoupled. By default weights fade over two epochs, up to 1.

    For the other optimisers it is an L2 penalty, by default 0. Vectors are never decayed.
    """
    gradient_clip: float = Field(default=1.0, ge=0, le=1e30)
    """The largest norm of the gradient; 0 turns clipping off."""
    batch_rows: PositiveInt | None = None
    """The rows, or lanes of a stream, in a step: about 2,048 tokens on a CPU and 32,768 on a GPU.

    The default is lower if an epoch would have fewer than 64 steps.
    """
    shuffle: bool = True
    """Reorder the rows, or a stream's whole programs, before each epoch, the first included."""
    keep: Literal["best", "every_epoch"] = "best"
    """`every_epoch` keeps each epoch's weights; the model is then that of epoch `epochs`.

    Unless this is given, fine-tuning keeps its last weights.
    """
    patience: NonNegativeInt = 5
    """Stop after this many epochs with no better validation loss, unless 0 or `every_epoch`."""
    time_limit_seconds: PositiveFloat | None = None
    """Stop once the run has trained for this long, counting the time before any interruption."""
    retries: NonNegativeInt = 3
    """How often a diverged run may return to its last good state with a lower learning rate."""
    checkpoint_seconds: PositiveFloat = 300
    """The time between checkpoints within an epoch. The end of an epoch always gets one."""
    keep_checkpoints: PositiveInt = 2
    """How many checkpoints stay on disk. With 1, a damaged one has nothing to fall back to."""
    cuda_graph: bool = True
    """On a GPU, replay each step as one CUDA graph."""

    @field_validator("start_from", "validation_sources", mode="before")
    @classmethod
    def _paths_as_text(cls, given: Any) -> Any:
        if isinstance(given, list | tuple):
            return [*map(cls._paths_as_text, given)]
        return str(given.absolute()) if isinstance(given, Path) else given

    @model_validator(mode="after")
    def _decay_suits_the_schedule(self) -> Self:
        if self.schedule == "linear" and self.decay_per_epoch:
            raise ValueError("decay_per_epoch is for the exponential schedule, not the linear one")
        return self
