"""Tells kernel files from host programs and from documents that only talk of kernels."""

import posixpath
import re

from progsmith.corpus.hosts import c_strings, python_strings
from progsmith.corpus.hosts.holes import defines_kernel, defines_something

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
_OPENCL_SUFFIXES = (".cl", ".ocl", ".clh", ".opencl", ".clc", ".oclh")
_C_AT_FILE_SCOPE = re.compile(
    r"^[ \t]*(?:#[ \t]*define\b|typedef\s|(?:__)?constant\s)"
    r"|^(?:static |inline |unsigned )*(?:void|u?(?:char|short|int|long)|float|double)\d*"
    r"[ *]+\w+ ?\(",
    re.MULTILINE,
)
_CODE_IN_STRING = re.compile(
    r"""R"|"[^"\n]{0,200}?(?:#[ \t]*define|[;{])|(?i:stringi?fy)|define.*#"""
)
_BUILDS_PROGRAM = re.compile(r"(?i)opencl|clBuildProgram|\bcl::")
_OPTION = re.compile(r"""["'\s]-D ?(\w+)=(-?[\w.]+)(?=\s|["'](?!\s*[+%<]))""")


def kernels_in(name: str, text: str) -> tuple[bool, dict[int, str]]:
    """Return whether the file itself may be OpenCL, and the kernels in its strings by line."""
    lower = posixpath.basename(name).lower()
    if _DOCUMENT.fullmatch(lower):
        return False, {}
    is_named_opencl = lower.endswith(_OPENCL_SUFFIXES)
    has_keyword = "kernel" in text or "KERNEL" in text
    if _is_python(lower, text):
        return False, python_strings.kernels(text) if has_keyword else {}
    code, kernels = c_strings.split(text) if has_keyword else (text, {})
    if not kernels and (is_named_opencl or not _HOST_CODE.search(code)):
        return True, {}
    return bool(_DEVICE_CODE.search(code)) or defines_kernel(code), kernels


def marked_in(name: str, text: str, marker: re.Pattern[str]) -> dict[int, str]:
    """Return the code in which a marker is found: Python's strings by line, or the file under 0."""
    lower = posixpath.basename(name).lower()
    if _DOCUMENT.fullmatch(lower) or not marker.search(text):
        return {}
    return python_strings.matching(text, marker) if _is_python(lower, text) else {0: text}


def why_no_kernel(name: str, text: str) -> str:
    lower = posixpath.basename(name).lower()
    if _DOCUMENT.fullmatch(lower):
        return "a document"
    is_host = _is_python(lower, text) or _HOST_CODE.search(text)
    return "host code with no kernel in its strings" if is_host else "defines no kernel"


def opencl_in(name: str, text: str, is_header: bool) -> dict[int, str]:
    """Return the code that another file may import from: the file under 0, and strings by line.

    A host's `-D` options count as definitions.
    """
    lower = posixpath.basename(name).lower()
    if _DOCUMENT.fullmatch(lower):
        return {}
    if _is_python(lower, text):
        found = python_strings.definitions(text) if defines_something(text) else {}
    else:
        may_quote = _CODE_IN_STRING.search(text)
        code, found = c_strings.split(text, defines_something) if may_quote else (text, {})
        is_named = is_header or lower.endswith(_OPENCL_SUFFIXES)
        if is_named or (_C_AT_FILE_SCOPE.search(code) and not _HOST_CODE.search(code)):
            found[0] = text
    for option in _OPTION.finditer(text) if "-D" in text and _BUILDS_PROGRAM.search(text) else ():
        line = text.count("\n", 0, option.start(1)) + 1
        found[line] = f"#define {option[1]} {option[2]}\n{found.get(line, '')}"
    return found


def _is_python(name: str, text: str) -> bool:
    if name.endswith(_OPENCL_SUFFIXES):
        return False
    return name.endswith((".py", ".pyw", ".pyx")) or bool(_PYTHON.search(text))
