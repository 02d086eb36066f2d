"""The languages that progsmith can learn."""

from importlib import import_module

from progsmith.config import Settings
from progsmith.errors import SettingsError
from progsmith.languages.protocol import Language

__all__ = ["Language", "get_language"]

_PACKAGES = {
    "opencl": "opencl",
    "c": "c",
    "c++": "cpp",
    "cpp": "cpp",
    "cxx": "cpp",
    "java": "java",
    "text": "text",
}


def get_language(name: str, settings: Settings | None = None) -> Language:
    """The language of that name, in any letter case. Only `text` takes anything from settings."""
    if name.lower().startswith("text."):  # as a corpus or a model names it, with its suffix
        return import_module(f"{__name__}.text").create(settings, name[len("text") :])
    if name.lower() not in _PACKAGES:
        raise SettingsError(f"unknown language {name!r}; choose from: {', '.join(_PACKAGES)}")
    language: Language = import_module(f"{__name__}.{_PACKAGES[name.lower()]}").create(settings)
    return language
