"""Versions a pass by what its result depends on, besides its text and its own source file."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

from progsmith.store import digest_of
from progsmith.syntax import lexer

Pass = TypeVar("Pass", bound=Callable[..., str])


def versioned(*tools: Callable[[], str]) -> Callable[[Pass], Pass]:
    """Give a pass the `version` that the corpus asks for, a digest of this code and its tools."""

    def mark(function: Pass) -> Pass:
        vars(function)["version"] = lambda: digest_of(_code(), *(tool() for tool in tools))
        return function

    return mark


@cache
def _code() -> str:
    files = [*sorted(Path(__file__).parent.glob("*.py")), Path(lexer.__file__)]
    return digest_of(*(file.read_text(encoding="utf-8") for file in files))
