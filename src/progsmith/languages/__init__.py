"""The languages that progsmith can learn."""

from pkgutil import resolve_name

from progsmith.config import Settings
from progsmith.errors import SettingsError
from progsmith.languages.protocol import Language

__all__ = ["Language", "get_language", "is_text"]

_CLASSES = {
    "opencl": "opencl.language:OpenCL",
    "c": "c.language:C",
    "c++": "cpp.language:Cpp",
    "cpp": "cpp.language:Cpp",
    "cxx": "cpp.language:Cpp",
    "java": "java.language:Java",
}
_DESCRIBED = ("python", "rust", "cuda")


def is_text(name: str) -> bool:
    """Tell whether a language's programs stay as they were written. All others have C's syntax."""
    return name not in _CLASSES


def get_language(name: str, settings: Settings | None = None) -> Language:
    """Return the language of that name, in any letter case. Only `text` uses the settings."""
    # A corpus or a model names plain text with its suffix, as in `text.py`.
    if name.lower().partition(".")[0] == "text":
        from progsmith.languages import text

        return text.create(settings, name[len("text") :])
    if name.lower() in _DESCRIBED:
        from progsmith.languages import text

        return text.built_in(name.lower())
    if name.lower() not in _CLASSES:
        known = ", ".join([*_CLASSES, *_DESCRIBED, "text"])
        raise SettingsError(f"unknown language {name!r}; choose from: {known}")
    language: Language = resolve_name(f"{__name__}.{_CLASSES[name.lower()]}")()
    return language
