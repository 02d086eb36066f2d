"""Defines the settings of the language `text`, which is any language without a front end."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator

from progsmith.config.addresses import anchored_command
from progsmith.config.section import Section


def _as_suffix(suffix: str) -> str:
    dotted = "." + suffix.lower().removeprefix("*").removeprefix(".")
    if not re.fullmatch(r"(\.[\w+]+)+", dotted):
        raise ValueError("a suffix looks like .py")
    return dotted


def _as_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"this is no regular expression: {error}") from None
    return pattern


Pattern = Annotated[str, Field(min_length=1), AfterValidator(_as_pattern)]


class TextSettings(Section):
    suffixes: tuple[Annotated[str, AfterValidator(_as_suffix)], ...] = ()
    """The suffixes of the files to learn from, by default all. Samples get the first, or `.txt`."""
    check: tuple[str, ...] = ()
    """A command that fails on a faulty program. It gets it as `{file}`, or on standard input."""
    error_line: Pattern | None = None
    """A regular expression whose first group is the error's line, if the usual forms miss it."""
    timeout_seconds: float = Field(default=10, gt=0, le=15)
    """The check command is killed after this long, and the program has then failed."""
    programs: Pattern = "auto"
    """A program is one of the whole `files`, of their top-level `blocks`, or a match of this regex.

    `auto` cuts files of over 1,500 characters into blocks. A block starts at an unindented line
    after a blank one, and needs an indented line.
    """

    @field_validator("suffixes", mode="before")
    @classmethod
    def _one_or_many(cls, suffixes: Any) -> Any:
        return [suffixes] if isinstance(suffixes, str) else suffixes

    @field_validator("check", mode="before")
    @classmethod
    def _split_as_a_shell_would(cls, check: Any) -> Any:
        return shlex.split(check) if isinstance(check, str) else check

    @field_validator("error_line")
    @classmethod
    def _has_a_group(cls, pattern: str | None) -> str | None:
        if pattern and not re.compile(pattern).groups:
            raise ValueError(r"put the line's number in a group, as in 'line (\d+)'")
        return pattern

    @field_validator("programs")
    @classmethod
    def _is_no_misspelt_name(cls, programs: str) -> str:
        if programs.isalpha() and programs not in ("auto", "files", "blocks"):
            raise ValueError("choose auto, files or blocks, or give a regular expression")
        return programs

    def check_from(self, folder: Path) -> tuple[str, ...]:
        """Return the command, with the files of `folder` that it names made absolute."""
        return anchored_command(self.check, folder)

    def language_name(self) -> str:
        """Return a name such as `text.py`. Corpora and models store it, to keep their suffix."""
        return "text" + "".join(self.suffixes[:1])
