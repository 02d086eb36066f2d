"""Runs clang, as a process to preprocess and as a library to parse. Both load on first use."""

from progsmith.toolchain.headers import headers_version
from progsmith.toolchain.probes import clang_version, libclang_version

__all__ = ["clang_version", "headers_version", "libclang_version"]
