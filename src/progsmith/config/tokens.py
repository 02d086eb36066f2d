"""Defines the settings for turning programs into training rows."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from progsmith.config.section import Section


class TokenSettings(Section):
    kind: Literal["auto", "typed", "char", "subword", "greedy"] = "auto"
    """`auto` means `typed` for OpenCL and C, `subword` for the others, and `char` in a stream."""
    subwords: int | None = Field(default=None, ge=1, le=100_000)
    """The most tokens that `subword` learns: by default the root of the corpus's size, to 8,192."""
    candidates: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """`greedy` cuts text into the longest of these at each point, or else into one character."""
    layout: Literal["rows", "stream"] = "rows"
    """`rows` packs whole programs; `stream` joins them into one text, read with carried state."""
    validation_share: float = Field(default=0.05, ge=0, le=0.5)
    """The share of the corpus held out, in whole sources or files; 0 holds nothing out."""
    condense: bool | None = None
    """Train on only three of a block's statements that are alike. By default only in rows."""
    max_per_group: PositiveInt | None = None
    """The most programs kept of each near-copy group. By default 3 in rows, all in a stream."""
    max_program_tokens: int | None = Field(default=None, ge=2)
    """Longer programs are cut short. In rows it is 512, or 1,536 `char` or `greedy` tokens."""
    max_file_tokens: PositiveInt | None = None
    """The most tokens kept of one file. In rows it is 20 programs or, if more, 4 average files."""
    max_source_tokens: PositiveInt | None = None
    """The most tokens kept of one package, repository or folder.

    In rows, with ten or more of them, it is a fifth of the corpus or, if more, 4 average ones.
    """
    dataset: str | None = None
    """The dataset of ids in your own HDF5 file: by default `tokens`, or its only integer one."""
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
