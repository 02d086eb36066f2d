"""OpenCL C."""

from progsmith.config import Settings
from progsmith.languages.opencl.language import OpenCL

__all__ = ["create"]


def create(settings: Settings | None) -> OpenCL:
    return OpenCL()
