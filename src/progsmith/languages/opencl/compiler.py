"""Defines the dialect of OpenCL C in which files are mined and programs are checked."""

import re
from functools import cache

from progsmith.languages.frontend.binding import split_into_items
from progsmith.languages.frontend.dialect import (
    PREDEFINED,
    STRICT_READING,
    WITHOUT_PROBES,
    Dialect,
    Library,
)
from progsmith.languages.frontend.preprocessing import macros_of
from progsmith.languages.frontend.verdicts import UNSOUND
from progsmith.languages.opencl.words import HALF_PRAGMA, RESERVED, is_kernel
from progsmith.toolchain import opencl
from progsmith.toolchain.libclang import header_folder

# Those that most devices have. Left to itself, clang turns on vendors' extensions too.
_EXTENSIONS = (
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_3d_image_writes",
    "cl_khr_depth_images",
    "cl_khr_byte_addressable_store",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
)
_EXTENSION_SWITCH = f"-cl-ext=-all,+{',+'.join(_EXTENSIONS)}"
_EXPANDED_AS_USUAL = re.compile(r"_|cl_|CL_VERSION|kernel_exec")


@cache
def _library(clang: str | None) -> Library:
    header = (header_folder() / "opencl-c-base.h").read_text(encoding="utf-8")
    arguments = (*OPENCL.preprocessor_arguments, OPENCL.version)
    macros = macros_of({PREDEFINED: header}, arguments, clang)
    macros |= {"true": " true", "false": " false"}
    return Library(macros, kept={name for name in macros if not _EXPANDED_AS_USUAL.match(name)})


OPENCL: Dialect = Dialect(
    entry_point="kernel",
    is_entry_point=is_kernel,
    version=opencl.version_flag(opencl.BASELINE),
    other_versions=tuple(map(opencl.version_flag, opencl.FOR_MINING[1:])),
    preprocessor_arguments=(
        *("-x", "cl", "-triple", opencl.TARGET, _EXTENSION_SWITCH),
        f"-D{opencl.version_macro(opencl.BASELINE)}",
    ),
    library=lambda unit, clang: _library(clang),
    arguments=(
        *opencl.LANGUAGE,
        *("-Xclang", _EXTENSION_SWITCH),
        *STRICT_READING,
        *UNSOUND,
        "-Wzero-length-array",  # tells repair that it has guessed too small a size
        "-Wno-error=incompatible-pointer-types",  # as in the compilers that OpenCL drivers ship
        *("-Werror=c23-extensions", "-Werror=c2y-extensions"),  # which those compilers refuse
    ),
    prelude=f"{WITHOUT_PROBES}{HALF_PRAGMA}\n",
    find_items=split_into_items,
    reserved=RESERVED,
    unsound=UNSOUND,
    needs_bodies=True,
    keeps_layout=True,
    harmless_directives=re.compile(r"(?:\s*#pragma OPENCL EXTENSION \w+ ?: ?enable[ \t]*\r?\n)*"),
)
