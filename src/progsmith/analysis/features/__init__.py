"""Measures the static features of OpenCL kernels: Grewe et al.'s, and LLVM instruction counts.

`vectors` and `constructs` need no compiler; `table` measures files.
"""
