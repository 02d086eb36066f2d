"""A corpus pass that rewrites CUDA kernels as OpenCL C."""

from progsmith.corpus.cuda.rewriting import to_opencl

__all__ = ["to_opencl"]
