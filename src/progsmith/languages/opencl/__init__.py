"""OpenCL C 1.2."""

from progsmith.languages.opencl.language import OpenCL

__all__ = ["OpenCL"]
