"""Measures the features of one file or program. This runs compilers, so call it in a worker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from progsmith.analysis.features.grewe import count_functions
from progsmith.analysis.features.instructions import NotCompiled, count_instructions, emit_ir
from progsmith.analysis.features.vectors import FunctionFeatures, GreweCounts
from progsmith.analysis.inputs import ProgramFile
from progsmith.config import CorpusSettings
from progsmith.toolchain import opencl
from progsmith.toolchain.libclang import CompilerCrashed, ParsedText, header_folder


@dataclass(frozen=True)
class Measured:
    functions: Sequence[FunctionFeatures] = ()
    error: str = ""


def measure_file(file: ProgramFile, settings: CorpusSettings, llvm_level: int | None) -> Measured:
    """Measure each function. With an optimisation level, count its LLVM instructions too."""
    folders = filter(None, (file.folder, *settings.include_dirs))
    options = [f"-I{folder}" for folder in folders] + [f"-D{name}" for name in settings.defines]
    errors = []
    for version in opencl.FOR_FEATURES:
        try:
            return Measured(_measure(file, _arguments(version) + options, settings, llvm_level))
        except NotCompiled as error:
            errors.append(str(error))
    return Measured(error=errors[0])


def optimised_ir(text: str, language: str, level: int, clang: str | None) -> str:
    """Compile a program of OpenCL or C that includes no header of its own."""
    if language == "opencl":
        options = [*_arguments(opencl.BASELINE), "-isystem", str(header_folder())]
    else:
        from progsmith.languages.c.compiler import STRICT_C  # It needs the headers of C.

        options = [*STRICT_C.arguments, STRICT_C.version]
    return emit_ir(text, [*options, f"-O{level}"], clang)


def kernel_counts(text: str) -> GreweCounts | None:
    """Count the features of a program's last kernel."""
    functions = count_functions(ParsedText(text, _arguments(opencl.BASELINE)))
    kernels = [function.counts for function in functions if function.is_kernel]
    return kernels[-1] if kernels else None


def _measure(
    file: ProgramFile, arguments: list[str], settings: CorpusSettings, llvm_level: int | None
) -> list[FunctionFeatures]:
    try:
        parsed = ParsedText(file.text, arguments)
    except CompilerCrashed:
        raise NotCompiled("the compiler crashed") from None
    if error := parsed.first_error():
        raise NotCompiled(error.message)
    functions = count_functions(parsed, file.name)
    if llvm_level is None:
        return functions
    options = [*arguments, f"-O{llvm_level}", "-isystem", str(header_folder())]
    instructions = count_instructions(emit_ir(file.text, options, settings.clang))
    return [replace(found, instructions=instructions.get(found.name, {})) for found in functions]


def _arguments(version: str) -> list[str]:
    return [*opencl.LANGUAGE, opencl.version_flag(version), *opencl.LENIENT, "-Wno-implicit-int"]
