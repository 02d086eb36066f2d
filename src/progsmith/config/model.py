"""Settings of the network."""

from typing import Literal

from progsmith.config.section import Section


class ModelSettings(Section):
    architecture: Literal["transformer", "lstm", "gru", "rnn"] = "transformer"
    """The kind of network."""
    size: Literal["auto", "tiny", "small", "medium", "large"] = "auto"
    """The preset that the other settings derive from; `auto` suits the corpus and the device."""
