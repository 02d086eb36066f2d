"""Picks from a run's metrics what its page shows."""

import math
from dataclasses import dataclass
from typing import Any

from progsmith.errors import FormatError
from progsmith.formats.metrics import MetricsReader, Stage

PREVIEWS_SHOWN = 16
_SERIES: dict[str, tuple[Stage, str]] = {
    "loss": ("train", "loss"),
    "skipped": ("train", "skipped/loss"),
    "gradient_norm": ("train", "gradient_norm"),
    "epoch": ("train", "epoch"),
    "epoch_loss": ("train", "epoch_loss"),
    "learning_rate": ("train", "epoch_learning_rate"),
    "seconds": ("train", "epoch_seconds"),
    "validation_loss": ("eval", "loss"),
    "compile_rate": ("other", "preview/compile_rate"),
}

Series = dict[int, float]
"""Maps steps to values."""


@dataclass(frozen=True)
class Curves:
    loss: Series
    validation_loss: Series
    gradient_norm: Series
    divergences: list[tuple[int, str]]
    epochs: list[dict[str, Any]]
    """A recovery can make a run repeat an epoch, so `step` is what tells them apart."""


def read_curves(metrics: MetricsReader) -> Curves:
    if not metrics.path.is_file():
        raise FormatError(f"there are no curves, since {metrics.path} does not exist")
    found = metrics.many_scalars(list(_SERIES.values()))
    series = dict(zip(_SERIES, map(dict, found), strict=True))
    # A step whose loss is not finite is skipped, so it is in no mean. It still belongs on the plot.
    broken = {step: math.nan for step, loss in series["skipped"].items() if not math.isfinite(loss)}
    previewed = dict(metrics.texts("other", "preview/0"))
    epochs = [
        {name: values.get(step) for name, values in series.items()}
        | {"epoch": int(epoch), "step": step, "previews": step in previewed}
        for step, epoch in series["epoch"].items()
    ]
    return Curves(
        loss=dict(sorted((series["loss"] | broken).items())),
        validation_loss=series["validation_loss"],
        gradient_norm=series["gradient_norm"],
        divergences=metrics.texts("other", "divergence"),
        epochs=epochs,
    )


def read_previews(metrics: MetricsReader, step: int) -> list[str]:
    return metrics.texts_at(step, "preview/")[:PREVIEWS_SHOWN]
