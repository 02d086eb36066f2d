"""Mends files that do not compile, led by the compiler's diagnostics. See docs/repair.md."""

from progsmith.config import CorpusSettings
from progsmith.languages.protocol import Unit

__all__ = ["missing_definitions"]


def missing_definitions(unit: Unit, settings: CorpusSettings) -> str:
    """The lines which, put before an OpenCL file, mend it as far as definitions can.

    They are `#define` lines, and a `typedef` for each struct. Runs a compiler: call it in a worker.
    """
    from progsmith.languages.opencl.compiler import OPENCL
    from progsmith.languages.repair.mending import definitions_for

    return definitions_for(unit, settings, OPENCL)
