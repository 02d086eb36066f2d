"""Measures the static features of OpenCL kernels: Grewe et al.'s, and LLVM instruction counts.

`vectors` needs no compiler; `table` measures files.
"""
