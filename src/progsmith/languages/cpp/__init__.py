"""ISO C++."""

from progsmith.config import Settings
from progsmith.languages.cpp.language import Cpp

__all__ = ["create"]


def create(settings: Settings | None) -> Cpp:
    return Cpp()
