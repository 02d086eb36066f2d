"""Defines the settings of the channels that training reports to."""

from typing import Literal

from pydantic import Field, PositiveInt

from progsmith.config.section import Section

ChannelName = Literal["console", "sqlite", "tsv", "tensorboard"]


class MetricsSettings(Section):
    channels: tuple[ChannelName, ...] = ("console", "sqlite", "tsv")
    """The channels that metrics go to. `tensorboard` needs the extra of that name."""
    every_steps: PositiveInt | None = None
    """Record the training loss every so many steps: by default 10 on a CPU and 100 on a GPU."""
    previews: int = Field(default=16, ge=0, le=4096)
    """Draw this many samples of the raw model after each epoch, and report how many compile."""
    preview_tokens: int | None = Field(default=None, ge=2, le=8192)
    """Cut each preview off at this many of the model's tokens; by default, 256 lexical ones."""
