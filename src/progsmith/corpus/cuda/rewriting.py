"""Preprocesses a CUDA file, translates its kernels, and keeps those that compile as OpenCL."""

import posixpath
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from progsmith.config import CorpusSettings
from progsmith.corpus.cuda.definitions import definitions
from progsmith.corpus.cuda.functions import Translator
from progsmith.corpus.cuda.spelling import BUILT_INS
from progsmith.languages.frontend.preprocessing import Expanded, expand
from progsmith.languages.frontend.rejecting import Rejected
from progsmith.languages.opencl.compiler import OPENCL
from progsmith.languages.opencl.language import OpenCL
from progsmith.languages.protocol import Problem, Unit
from progsmith.store import digest_of
from progsmith.syntax.lexer import lex, lex_with_offsets

_KERNEL = "__global__"
_AS_ON_A_DEVICE = CorpusSettings(defines=("__CUDACC__", "__CUDA_ARCH__=600"))
_INCLUDE = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*(["<]([^">\n]+)[">]).*')
_ERROR = re.compile(r"(?m)^[ \t]*#[ \t]*error\b.*")
# A macro that the host would define, or a call with mixed types, which C++ allows.
_FOR_REPAIR = re.compile(r"undeclared identifier '[A-Z][A-Z\d_]+'|'(?!atomic)\w+' is ambiguous")


def to_opencl(text: str, *, unit: Unit | None = None) -> str:
    """Rewrite the `__global__` functions of a CUDA file, and what they use, as OpenCL C.

    A kernel that OpenCL C cannot express is left out, and ValueError is raised if none is left.
    A text with no CUDA kernel is returned as it is.
    """
    if _KERNEL not in text:
        return text
    unit = replace(unit, text=text) if unit else Unit("kernels.cu", text)
    kernels = _kernels(_expanded(unit), unit.path)
    if not kernels and _KERNEL not in lex(text):  # OpenCL that only mentions CUDA
        return text
    problems = OpenCL().check(["\n".join(parts) for parts in kernels.values()])
    usable = (
        k for k, problem in zip(kernels.values(), problems, strict=True) if _is_usable(problem)
    )
    if kept := dict.fromkeys(part for parts in usable for part in parts):
        return OpenCL().format("\n".join(kept))
    reasons = (f"{name}: {p.message}" for name, p in zip(kernels, problems, strict=True) if p)
    raise ValueError(next(reasons, "it defines no CUDA kernel"))


to_opencl.marker = _KERNEL  # type: ignore[attr-defined]
to_opencl.version = lambda: digest_of(  # type: ignore[attr-defined]
    [file.read_text(encoding="utf-8") for file in sorted(Path(__file__).parent.glob("*.py"))]
)


def _expanded(unit: Unit) -> Expanded:
    """Preprocess a unit, without the headers that it lacks, such as CUDA's own."""

    def lenient(path: str, text: str) -> str:
        def optional(include: re.Match[str]) -> str:
            name = include[1]
            if found := unit.elsewhere.get(include[2]):
                name = f'"{posixpath.relpath(found, posixpath.dirname(path) or ".")}"'
            return f"#if __has_include({name})\n#include {name}\n#endif"

        return _INCLUDE.sub(optional, _ERROR.sub("", text))

    # `#pragma once` would not know a header again under another name.
    headers = {
        path: f"#ifndef HEADER_{n}_\n#define HEADER_{n}_\n{lenient(path, text)}\n\n#endif\n"
        for n, (path, text) in enumerate(unit.headers.items())
    }
    unit = replace(unit, text=lenient(unit.path, unit.text), headers=headers)
    try:
        return expand(unit, _AS_ON_A_DEVICE, replace(OPENCL, keeps_layout=False))
    except Rejected as rejected:
        raise ValueError(rejected.rejection.detail) from None


def _kernels(expanded: Expanded, path: str) -> dict[str, list[str]]:
    """Translate the kernels of the file itself. Those of its headers are mined in their turn."""
    lexemes, offsets = lex_with_offsets(expanded.text, cpp=True)
    found = list(definitions(lexemes))
    translator, kernels = Translator(found), {}
    overloads: Counter[str] = Counter()
    for definition in found:
        is_kernel = definition.is_function and _KERNEL in definition.lexemes
        if is_kernel and expanded.where(offsets[definition.position]).startswith(f"{path}:"):
            [name] = definition.names
            overloads[name] += 1
            name += f"_{overloads[name]}" if overloads[name] > 1 or name in BUILT_INS else ""
            kernels[name] = translator.kernel(definition, name)
    return kernels


def _is_usable(problem: Problem | None) -> bool:
    return not problem or problem.compiles or bool(_FOR_REPAIR.search(problem.message))
