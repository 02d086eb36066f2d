"""Java."""

from progsmith.config import Settings
from progsmith.languages.java.language import Java

__all__ = ["create"]


def create(settings: Settings | None) -> Java:
    return Java()
