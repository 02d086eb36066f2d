"""Defines the settings of the language `text`, which is any language without a front end."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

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
    install: str = ""
    """How to install the check command, for the message that says that it is missing."""
    grammar: str | None = Field(default=None, pattern=r"^tree_sitter_\w+$")
    """The Python module of a tree-sitter grammar, which then cuts files in place of `programs`."""
    query: str = ""
    """A tree-sitter query, whose captures say what the grammar's nodes are to a program."""
    title: str = ""
    """What a pretrained model is told that the language is called, by default its suffix."""
    comment: str = Field(default="#", min_length=1)
    """What begins a comment line. Such a line heads each example for a pretrained model."""
    closing: str | None = None
    """What closes an open `{` of an unfinished sample, so that it can be checked.

    It is empty for a language without braces. If it is unset, only whole samples are checked.
    """
    inconclusive: Pattern | None = None
    """Matches the messages that an unfinished sample may get only because it is unfinished."""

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

    @model_validator(mode="after")
    def _grammar_has_a_query(self) -> Self:
        if bool(self.grammar) != bool(self.query):
            raise ValueError("a grammar and a query go together")
        return self

    def check_from(self, folder: Path) -> tuple[str, ...]:
        """Return the command, with the files of `folder` that it names made absolute."""
        return anchored_command(self.check, folder)

    def language_name(self) -> str:
        """Return a name such as `text.py`. Corpora and models store it, to keep their suffix."""
        return "text" + "".join(self.suffixes[:1])
