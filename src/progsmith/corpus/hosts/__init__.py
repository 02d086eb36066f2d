"""OpenCL kernels in the string literals of host programs, which are read but never run."""

from progsmith.corpus.hosts.kinds import kernels_in

__all__ = ["kernels_in"]
