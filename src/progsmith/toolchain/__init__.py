"""Clang, as a process for preprocessing and as a library for parsing. Both load on first use."""

from progsmith.toolchain.headers import headers_version
from progsmith.toolchain.probes import clang_version, libclang_version

__all__ = ["clang_version", "headers_version", "libclang_version"]
