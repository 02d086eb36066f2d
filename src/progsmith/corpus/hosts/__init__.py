"""Finds OpenCL kernels in the string literals of host programs, which are read but never run."""

from progsmith.corpus.hosts.kinds import kernels_in, marked_in, opencl_in, why_no_kernel

__all__ = ["kernels_in", "marked_in", "opencl_in", "why_no_kernel"]
