"""Hot loops are plain Python that Numba compiles on first use, and keeps on disk.

With NUMBA_DISABLE_JIT=1 the same code runs in the interpreter, which is the way to debug it.
"""

from progsmith.native.background import BackgroundEntryPoint
from progsmith.native.compiling import entry_point, helper
from progsmith.native.records import Table, clear, copy_bytes, dtype_of, offset_of, table

__all__ = [
    "BackgroundEntryPoint",
    "Table",
    "clear",
    "copy_bytes",
    "dtype_of",
    "entry_point",
    "helper",
    "offset_of",
    "table",
]
