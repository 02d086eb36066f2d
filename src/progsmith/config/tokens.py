"""Settings for turning programs into training rows."""

from typing import Literal

from pydantic import Field

from progsmith.config.section import Section


class TokenSettings(Section):
    kind: Literal["typed", "char"] = "typed"
    """Typed lexical tokens, which the validity masks work on, or single characters."""
    validation_share: float = Field(0.05, gt=0, le=0.5)
    """The share of the corpus held out, in whole near-copy groups."""
