"""Telling kernel files from host programs and from documents that only talk of kernels."""

import posixpath
import re

from progsmith.corpus.hosts import c_strings, python_strings
from progsmith.corpus.hosts.holes import defines_kernel

_DOCUMENT = re.compile(
    r"(?i)(?:readme|changelog|changes|news)(?:\.txt)?|metadata|pkg-info|record|cmakelists\.txt"
    r"|.*\.(?:md|markdown|rst|adoc|tex|html?|xml|svg|jsonl?|ipynb|ya?ml|diff|patch|pyi|log)"
)
_PYTHON = re.compile(r"\A#!.*python|^(?:import|from) (?:pyopencl|numpy)\b", re.MULTILINE)
_HOST_CODE = re.compile(
    r"\bcl(?:CreateKernel|SetKernelArg|BuildProgram|Enqueue\w+|GetPlatformIDs)\b|\bcl_(?:mem|kernel)\b"
    r"|\b(?:cl|std)::|\bint\s+main\s*\(|#\s*include\s*<(?:(?:Open)?CL/|stdio\.h|iostream)"
)
_DEVICE_CODE = re.compile(r"\bget_(?:global|local|group)_id\s*\(|\b__kernel\b")


def kernels_in(name: str, text: str) -> tuple[bool, dict[int, str]]:
    """Whether the file itself may be OpenCL, and the kernels in its strings, by line."""
    lower = posixpath.basename(name).lower()
    if _DOCUMENT.fullmatch(lower):
        return False, {}
    is_named_opencl = lower.endswith((".cl", ".ocl", ".clh", ".opencl"))
    has_keyword = "kernel" in text or "KERNEL" in text
    if lower.endswith((".py", ".pyw", ".pyx")) or (not is_named_opencl and _PYTHON.search(text)):
        return False, python_strings.kernels(text) if has_keyword else {}
    code, kernels = c_strings.split(text) if has_keyword else (text, {})
    if not kernels and (is_named_opencl or not _HOST_CODE.search(code)):
        return True, {}
    return bool(_DEVICE_CODE.search(code)) or defines_kernel(code), kernels
