"""Defines the settings of the network."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from progsmith.config.section import Section

MIN_HEAD_SIZE = 16

Architecture = Literal["transformer", "lstm", "gru", "rnn"]
Connections = Literal["plain", "skip", "residual"]
Layers = Annotated[int, Field(ge=1, le=64)]
Width = Annotated[int, Field(ge=1, le=8192)]
Context = Annotated[int, Field(ge=1, le=8192)]
Rate = Annotated[float, Field(ge=0, lt=1)]


class RecurrentOptions(Section):
    """The architecture, and the options that only the recurrent ones have."""

    architecture: Architecture = "transformer"
    """The kind of network."""
    learned_initial_state: bool = False
    """A recurrent network learns the state that a program starts from, in place of zeros."""
    connections: Connections = "plain"
    """The way in which the layers of a recurrent network are joined."""
    recurrent_dropout: Rate = 0.0
    """The share of a recurrent network's previous hidden state that training drops."""
    projection: Width | None = None
    """An LSTM projects its hidden state down to this width, which must be below `width`."""
    embedding_width: Width | None = None
    """The width of a token's vector in a recurrent network, by default that of a layer's output."""

    @model_validator(mode="after")
    def _suit_the_architecture(self) -> Self:
        if self.projection is not None and self.architecture != "lstm":
            raise ValueError(f"projection is for the lstm, not the {self.architecture}")
        if self.architecture == "transformer":
            options = RecurrentOptions.model_fields.keys() - {"architecture"}
            for name in sorted(options):
                if getattr(self, name) != RecurrentOptions.model_fields[name].default:
                    raise ValueError(f"{name} is for recurrent networks, not the transformer")
        return self


class ModelSettings(RecurrentOptions):
    size: Literal["auto", "tiny", "small", "medium", "large"] = "auto"
    """The preset that the other settings derive from; `auto` suits the corpus and the device."""
    layers: Layers | None = None
    """The number of layers."""
    width: Width | None = None
    """The width of each layer; for a transformer, a multiple of 16."""
    context: Context | None = None
    """The tokens in a training row or window, and the furthest that a transformer looks back."""
    dropout: Rate | None = None
    """The share of each layer's output, and of a recurrent network's embedding, that is dropped.

    With typed tokens the embedding is spared, and this share of tokens is hidden behind its cues.
    """
    pointer: bool | None = None
    """Show the network the symbol table, and let it point at the names in scope.

    This needs a transformer and typed tokens. It is their default if the context is 512 or more.
    """

    @model_validator(mode="after")
    def _width_splits_into_heads(self) -> Self:
        if self.architecture == "transformer" and self.width and self.width % MIN_HEAD_SIZE:
            raise ValueError(
                f"a transformer's width must be a multiple of {MIN_HEAD_SIZE}, not {self.width}"
            )
        return self
