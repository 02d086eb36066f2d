"""Finds the C and C++ headers in the ziglang wheel: musl's and libc++'s, for x86-64 Linux."""

from functools import cache
from pathlib import Path

from progsmith.errors import ToolchainError
from progsmith.toolchain.probes import in_package

TARGET = "x86_64-linux-musl"
# Left to itself, clang searches the machine for headers and for an installation of gcc.
NO_SYSTEM = ("-nostdinc", "--sysroot=/dev/null", "--gcc-toolchain=/dev/null")

# The wheel has no `__config_site`; zig passes these instead.
_LIBCXX_SITE = """ABI_VERSION=1 ABI_NAMESPACE=__1 HAS_THREADS HAS_MONOTONIC_CLOCK HAS_TERMINAL
    HAS_MUSL_LIBC HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0 HAS_FILESYSTEM HAS_RANDOM_DEVICE
    HAS_LOCALIZATION HAS_UNICODE HAS_WIDE_CHARACTERS HAS_TIME_ZONE_DATABASE PSTL_BACKEND_SERIAL
    HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE
    ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE"""
LIBCXX_OPTIONS = tuple(f"-D_LIBCPP_{setting}" for setting in _LIBCXX_SITE.split())


@cache
def c_header_folders() -> tuple[Path, ...]:
    """Return the folders of C's headers, in the order in which they are searched."""
    names = (TARGET, "generic-musl", "x86-linux-any", "any-linux-any")
    return tuple(_folder(f"libc/include/{name}") for name in names)


@cache
def cpp_header_folders() -> tuple[Path, ...]:
    return (_folder("libcxx/include"), _folder("libcxxabi/include"), *c_header_folders())


def headers_version() -> str:
    """Return the version of the wheel, once it is clear that it has the headers."""
    from importlib.metadata import version

    cpp_header_folders()
    return version("ziglang")


def _folder(name: str) -> Path:
    if (folder := in_package("ziglang", f"lib/{name}")) and folder.is_dir():
        return folder
    raise ToolchainError("C and C++ need the headers of ziglang: run `pip install ziglang`")
