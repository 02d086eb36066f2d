"""Settings of the sampler and its filters."""

from typing import Self

from pydantic import Field, model_validator

from progsmith.config.section import Section


class SamplingSettings(Section):
    guided: bool = True
    """False gives the raw model: no masks, no pressure, no rewinds and no filters."""
    prompt: str = Field(default="", max_length=100_000)
    """Text that every program starts with."""
    temperature: float = Field(default=0.85, ge=0.01, le=100)
    """Below 1 the model keeps to what it knows best; above 1 it takes more risks."""
    top_k: int = Field(default=0, ge=0)
    """Draw from only this many of the likeliest allowed tokens; 0 is all."""
    top_p: float = Field(default=1.0, gt=0, le=1)
    """Draw from only the likeliest allowed tokens that make up this share."""
    min_tokens: int = Field(default=128, ge=0)
    """The least size of a program, in lexical tokens of the kernel and the helpers it calls."""
    max_tokens: int = Field(default=2048, ge=16, le=8000)
    """The most lexical tokens in a program."""
    require_compile: bool = True
    """Emit only programs that compile."""
    require_initialised: bool = True
    """Emit only programs in which the compiler sees no uninitialised read or similar fault."""
    require_store: bool = True
    """Emit only programs that write to global memory or an image."""
    require_novel: bool = True
    """Emit no near copy of a function in the corpus."""
    require_distinct: bool = True
    """Emit no near copy of an earlier program of the run."""
    max_rewinds: int = Field(default=8, ge=0, le=1000)
    """How often a sample may go back to a faulty statement before it is abandoned."""
    batch_size: int | None = Field(default=None, ge=1, le=65_535)
    """Samples in progress at once; by default it suits the device."""
    min_acceptance: float = Field(default=0.01, ge=0, le=1)
    """Stop if a smaller share of the last 1,000 samples was emitted; 0 never stops."""

    @model_validator(mode="after")
    def _sizes_leave_room(self) -> Self:
        if "min_tokens" not in self.model_fields_set:
            object.__setattr__(self, "min_tokens", min(self.min_tokens, self.max_tokens // 2))
        elif "max_tokens" not in self.model_fields_set:
            object.__setattr__(self, "max_tokens", min(max(2048, 2 * self.min_tokens), 8000))
        if self.min_tokens > self.max_tokens:
            raise ValueError(
                f"min_tokens ({self.min_tokens}) is above max_tokens ({self.max_tokens})"
            )
        return self
