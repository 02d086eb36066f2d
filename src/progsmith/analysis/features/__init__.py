"""Static features of OpenCL kernels: those of Grewe et al., and counts of LLVM instructions.

`vectors` needs no compiler; `table` measures files.
"""
