"""ISO C."""

from progsmith.config import Settings
from progsmith.languages.c.language import C

__all__ = ["create"]


def create(settings: Settings | None) -> C:
    return C()
