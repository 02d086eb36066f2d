"""Measures a target as a sample would be measured."""

from progsmith.analysis.features.profiles import Profile, profile_of
from progsmith.languages.protocol import Language
from progsmith.tidying import examine


def cleaned_profile(language: Language, text: str, clang: str | None) -> tuple[Profile, int] | None:
    """Give the profile and the size of what the clean-up leaves of a kernel."""
    [examined] = examine(language, [text])
    text = language.format(" ".join(examined.lexemes)) if examined else text
    return (profile, language.size(text)) if (profile := profile_of(text, clang)) else None
