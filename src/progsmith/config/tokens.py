"""Settings for turning programs into training rows."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from progsmith.config.section import Section


class TokenSettings(Section):
    kind: Literal["auto", "typed", "char"] = "auto"
    """`auto` is what suits the language: typed tokens, which the validity masks need, if it can."""
    validation_share: float = Field(default=0.05, gt=0, le=0.5)
    """The share of the corpus held out, in whole near-copy groups."""
    condense: bool = True
    """Train on only three of a block's statements that differ just in names and numbers."""
    max_per_group: PositiveInt = 3
    """The most programs kept of each near-copy group."""
    max_program_tokens: int | None = Field(default=None, ge=2)
    """Of a longer program only the head is kept. By default 512 tokens, or 1,536 characters."""
    max_file_tokens: PositiveInt | None = None
    """The most tokens kept of one file. By default 20 full programs or 4 average files."""
    dataset: str | None = None
    """In your own HDF5 file, the dataset of ids. By default its only integer one, or `tokens`."""
    vocabulary_file: Path | None = None
    """A JSON list of that file's tokens, or a mapping from token to id."""
    separator: str | None = None
    """The token that separates programs in that file."""
