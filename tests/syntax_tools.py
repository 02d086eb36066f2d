"""Shortcuts for the tests of the syntax tree."""

from progsmith.analysis.features.instructions import emit_ir
from progsmith.syntax.builder import parse
from progsmith.syntax.printer import to_source
from progsmith.toolchain.headers import NO_SYSTEM, TARGET, c_header_folders
from progsmith.toolchain.libclang import header_folder

OPENCL = ("-x", "cl", "--target=spir64", "-cl-std=CL1.2")
C = (
    *("-x", "c", "-std=c17", f"--target={TARGET}", *NO_SYSTEM),
    *(f"-isystem{folder}" for folder in c_header_folders()),
)


def reprinted(text, arguments=OPENCL):
    return to_source(parse(text, arguments))


def optimised_ir(text, arguments=OPENCL):
    options = (*arguments, "-O2", "-fdiscard-value-names", "-isystem", str(header_folder()))
    return emit_ir(text, options, None)
