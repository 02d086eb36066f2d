"""The languages that progsmith can learn."""

from pkgutil import resolve_name

from progsmith.config import Settings
from progsmith.errors import SettingsError
from progsmith.languages.protocol import Language

__all__ = ["Language", "get_language"]

_CLASSES = {
    "opencl": "opencl.language:OpenCL",
    "c": "c.language:C",
    "c++": "cpp.language:Cpp",
    "cpp": "cpp.language:Cpp",
    "cxx": "cpp.language:Cpp",
    "java": "java.language:Java",
}


def get_language(name: str, settings: Settings | None = None) -> Language:
    """Return the language of that name, in any letter case. Only `text` uses the settings."""
    # A corpus or a model names plain text with its suffix, as in `text.py`.
    if name.lower().partition(".")[0] == "text":
        from progsmith.languages import text

        return text.create(settings, name[len("text") :])
    if name.lower() not in _CLASSES:
        raise SettingsError(f"unknown language {name!r}; choose from: {', '.join(_CLASSES)}, text")
    language: Language = resolve_name(f"{__name__}.{_CLASSES[name.lower()]}")()
    return language
