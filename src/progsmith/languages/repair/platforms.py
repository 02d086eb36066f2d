"""Recognises the names of other systems, processors and compilers, which repair never defines."""

import re

from progsmith.languages.repair.scanning import words_of

_PLATFORMS = re.compile(
    r"win(?:16|32|64|ce|nt|dows|rt)?|mswin\d*|(?:ms)?dos|os2|cygwin\d*|mingw\d*|msc|msvc|vms"
    r"|mac(?:os|osx|intosh)?|osx|ios|darwin|apple|android|amiga(?:os)?|beos|haiku|solaris|sunos"
    r"|aix|hpux|irix|qnx|vxworks|(?:free|net|open)?bsd|emscripten|wasm|wasi|borland|watcom"
    r"|arm(?:32|64)?|aarch64|neon|ppc(?:64)?|powerpc|altivec|mips(?:64)?|sparc|s390|riscv"
    r"|bigendian|cuda|cudacc|nvcc|hip|metal"
)
_EVERYDAY_WORDS = {"win", "arm", "mac", "hip", "dos", "metal"}
_VENDOR_EXTENSION = re.compile(r"cl_(?!khr_)[a-z]+_\w+")
# Feature test macros, include guards, and the version that a file is read as.
_PORTABLE = re.compile(r".*_SOURCE|.*_H_*|.*_(?:INSIDE|INCLUDED)_*|__OPENCL_(?:C_)?VERSION__")


def names_platform(name: str) -> bool:
    """Say whether a word of a macro's or a file's name is a platform."""
    words = words_of(name)
    # OS_WIN names a platform, and WIN_SIZE a window's size.
    telling = [word for word in words[:-1] if word not in _EVERYDAY_WORDS] + words[-1:]
    pairs = ({"big", "endian"}, {"mac", "os"})
    return any(map(_PLATFORMS.fullmatch, telling)) or any(pair <= {*words} for pair in pairs)


def is_platform_macro(name: str, reserved_prefix: str) -> bool:
    is_reserved = name.startswith(reserved_prefix) and not _PORTABLE.fullmatch(name)
    return is_reserved or names_platform(name) or bool(_VENDOR_EXTENSION.fullmatch(name))
