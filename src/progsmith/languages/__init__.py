"""The languages that progsmith can learn."""

from functools import cache

from progsmith.errors import SettingsError
from progsmith.languages.opencl import OpenCL
from progsmith.languages.protocol import Language

__all__ = ["Language", "get_language"]

_LANGUAGES: dict[str, type[Language]] = {OpenCL.name: OpenCL}


@cache
def get_language(name: str) -> Language:
    """The language of that name, in any letter case."""
    if name.lower() not in _LANGUAGES:
        raise SettingsError(f"unknown language {name!r}; choose from: {', '.join(_LANGUAGES)}")
    return _LANGUAGES[name.lower()]()
