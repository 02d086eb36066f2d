"""Settings of the channels that training reports to."""

from typing import Literal

from progsmith.config.section import Section

ChannelName = Literal["console", "sqlite", "tsv", "tensorboard"]


class MetricsSettings(Section):
    channels: tuple[ChannelName, ...] = ("console", "sqlite", "tsv")
    """Where metrics go. `tensorboard` needs the extra of that name."""
