"""The dialect that clang is asked for, and the one way in which text reaches libclang."""

import re

from progsmith.languages.opencl.words import HALF_PRAGMA
from progsmith.toolchain.libclang import ParsedText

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
_LANGUAGE = ("-x", "cl", "-cl-std=CL1.2")
_TARGET = "spir64"

# For `clang -cc1`.
DIALECT = (*_LANGUAGE, "-triple", _TARGET, _EXTENSION_SWITCH)

UNSOUND = (
    "-Wuninitialized",
    "-Wsometimes-uninitialized",
    "-Wdivision-by-zero",
    "-Wreturn-type",
    "-Warray-bounds",
    "-Wnull-dereference",
    "-Wincompatible-pointer-types",
)

_ARGUMENTS = (
    *_LANGUAGE,
    *(f"--target={_TARGET}", "-Xclang", _EXTENSION_SWITCH),
    *("-fno-digraphs", "-fno-trigraphs", "-fno-spell-checking", "-ferror-limit=0"),
    *UNSOUND,
    "-Wno-error=incompatible-pointer-types",  # as in the compilers that OpenCL drivers ship
    *("-Werror=c23-extensions", "-Werror=c2y-extensions"),  # which those compilers refuse
)

# Without these macros, a text cannot probe files, nor tell where in a batch it stands.
_UNDEFINED = "_Pragma __has_include __has_include_next __has_embed __COUNTER__ __LINE__"
PRELUDE = "".join(f"#undef {name}\n" for name in _UNDEFINED.split()) + HALF_PRAGMA + "\n"

_LEADING_PRAGMAS = re.compile(r"(?:\s*#pragma OPENCL EXTENSION \w+ ?: ?enable[ \t]*\r?\n)*")


def without_directives(text: str) -> str:
    """The text, at the same length, with no way left to write a directive such as `#include`.

    A `#` turns into a backtick, which is harmless in a comment or a string and an error elsewhere.
    """
    if "#" not in text:
        return text
    pragmas = _LEADING_PRAGMAS.match(text)
    end = pragmas.end() if pragmas else 0
    return " " * end + text[end:].replace("#", "`")


def parse(source: str) -> ParsedText:
    """Compile `source`: PRELUDE, then what came from `without_directives`."""
    return ParsedText(source, _ARGUMENTS)
