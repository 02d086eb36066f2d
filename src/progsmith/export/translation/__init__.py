"""Translates a kernel from OpenCL C into C or CUDA, by rewriting its tree and printing that.

`expressions` rewrites what differs, with functions from `library` and `helpers`. `barriers` lets
one thread of C run a work-group. `program` cuts out the kernel and puts its file together.
"""

from progsmith.export.translation.helpers import Target, Untranslatable
from progsmith.export.translation.program import translate

__all__ = ["Target", "Untranslatable", "translate"]
