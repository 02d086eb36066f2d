"""Any language, as plain text that the user's own command checks."""

import logging
from functools import cache
from pathlib import Path

from progsmith.config import Settings, TextSettings
from progsmith.config.settings import validated
from progsmith.languages.text.language import Text

__all__ = ["create"]

logger = logging.getLogger(__name__)


def create(settings: Settings | None, suffix: str = "") -> Text:
    """Make the language for a corpus's or model's suffix. Only settings can give a command."""
    given = (settings or Settings()).text
    table = given.model_dump() | {"check": given.check_from(Path.cwd())}
    if suffix and not given.suffixes:
        table["suffixes"] = [suffix]
    text = Text(validated(TextSettings, table))
    if not given.check:
        _warn_once(text.name)
    return text


@cache
def _warn_once(name: str) -> None:
    logger.warning("nothing is checked, as %s has no check command; give one with --check", name)
