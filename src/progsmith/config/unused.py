"""Warns of options that have no effect. They are accepted so that scripts keep working.

Only what was typed on the command line is warned of. A settings file or a `Settings` object serves
several commands, each of which takes what it needs.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

logger = logging.getLogger(__name__)

_given: dict[str, str] = {}


@contextmanager
def given_options(spellings: Mapping[str, str]) -> Iterator[None]:
    """Remember how the user spelled each given setting or option, while a command runs."""
    _given.update(spellings)
    try:
        yield
    finally:
        for name in spellings:
            _given.pop(name, None)


def warn_unused(reason: str, *names: str, but: tuple[str, ...] = ()) -> None:
    """Warn once about each of these names that the user gave.

    A name is a setting, a section, an `--option`, or the parameter of a positional argument.
    """
    unused = [name for name in _given if is_among(name, names) and not is_among(name, but)]
    if spellings := list(dict.fromkeys(_given[name] for name in unused)):
        warn_of(", ".join(spellings), reason, several=len(spellings) > 1)
    for name in [name for name, spelling in _given.items() if spelling in spellings]:
        del _given[name]


def warn_of(what: str, reason: str, *, several: bool = False) -> None:
    logger.warning("%s %s no effect: %s", what, "have" if several else "has", reason)


def is_among(setting: str, names: tuple[str, ...]) -> bool:
    return any(setting == name or setting.startswith(f"{name}.") for name in names)
