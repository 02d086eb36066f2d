"""Any language, as text that a command checks, and that a tree-sitter grammar may cut up.

Python, Rust and CUDA are settings files in `built_in`, like those that a user would write.
"""

import logging
from functools import cache
from pathlib import Path

from progsmith.config import Settings, TextSettings
from progsmith.config.settings import read_toml, validated
from progsmith.languages.text.language import Text
from progsmith.languages.text.parsed import ParsedText
from progsmith.languages.text.python import Python

__all__ = ["built_in", "create"]

logger = logging.getLogger(__name__)


def create(settings: Settings | None, suffix: str = "") -> Text:
    """Make the language for a corpus's or model's suffix. Only settings can give a command."""
    given = (settings or Settings()).text
    table = given.model_dump() | {"check": given.check_from(Path.cwd())}
    if suffix and not given.suffixes:
        table["suffixes"] = [suffix]
    text = (ParsedText if given.grammar else Text)(validated(TextSettings, table))
    if not given.check:
        _warn_once(text.name)
    return text


def built_in(name: str) -> Text:
    table = read_toml(Path(__file__).with_name("built_in") / f"{name}.toml")["text"]
    return (Python if name == "python" else ParsedText)(validated(TextSettings, table), name)


@cache
def _warn_once(name: str) -> None:
    logger.warning("nothing is checked, as %s has no check command; give one with --check", name)
