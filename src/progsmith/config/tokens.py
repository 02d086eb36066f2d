"""Settings for turning programs into training rows."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from progsmith.config.section import Section


class TokenSettings(Section):
    kind: Literal["auto", "typed", "char", "subword", "greedy"] = "auto"
    """`auto` is what suits the language: typed tokens, which the validity masks need, if it can."""
    subwords: int | None = Field(default=None, ge=1, le=100_000)
    """The most tokens that `subword` learns. By default the root of the corpus's length."""
    candidates: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """For `greedy`: text is cut into the longest of these at each point, or else one character."""
    layout: Literal["rows", "stream"] = "rows"
    """`rows` packs whole programs; `stream` joins them into one text, read with carried state."""
    validation_share: float = Field(default=0.05, ge=0, le=0.5)
    """The share of the corpus held out, in whole near-copy groups; 0 holds nothing out."""
    condense: bool | None = None
    """Train on only three of a block's statements that are alike. By default only in rows."""
    max_per_group: PositiveInt | None = None
    """The most programs kept of each near-copy group. By default 3 in rows, all in a stream."""
    max_program_tokens: int | None = Field(default=None, ge=2)
    """Of a longer program only the head is kept. For rows, by default 512 or 1,536 characters."""
    max_file_tokens: PositiveInt | None = None
    """The most tokens kept of one file. For rows, by default 20 programs or 4 average files."""
    dataset: str | None = None
    """In your own HDF5 file, the dataset of ids. By default its only integer one, or `tokens`."""
    vocabulary_file: Path | None = None
    """A JSON list of that file's tokens, or a mapping from token to id."""
    separator: str | None = None
    """The text after each program of a stream (by default "\\n\\n"), or of your own HDF5 file."""

    @property
    def stream_separator(self) -> str:
        return "\n\n" if self.separator is None else self.separator

    @model_validator(mode="after")
    def _suit_the_kind(self) -> Self:
        if (self.kind == "greedy") != bool(self.candidates):
            raise ValueError('kind = "greedy" and a list of candidates go together')
        if self.kind in ("typed", "subword") and self.layout == "stream":
            raise ValueError(f"{self.kind} tokens need whole programs, so cannot form a stream")
        return self
