"""CLgen's passes for OpenCL."""

import re
from contextlib import suppress

from progsmith.clgen.passes.compiler import PassCompiler
from progsmith.clgen.passes.expanding import expand_own_code, unit_of
from progsmith.clgen.passes.formatting import clang_format, formatter_version
from progsmith.clgen.passes.versions import versioned
from progsmith.config import CorpusSettings
from progsmith.languages.opencl.compiler import OPENCL
from progsmith.languages.opencl.language import OpenCL
from progsmith.languages.opencl.words import HALF_PRAGMA, RESERVED
from progsmith.languages.protocol import Unit
from progsmith.languages.repair.steps import missing_definitions
from progsmith.syntax.lexer import scan, scan_with_directives
from progsmith.toolchain.libclang import Diagnostic
from progsmith.toolchain.opencl import BASELINE, LENIENT, version_flag, version_macro

_QUALIFIERS = "const constant global kernel local private read_only read_write restrict write_only"
_PREFIXED = frozenset(f"__{word}" for word in _QUALIFIERS.split())

# What CLgen's preprocessor left in old corpora, in the place of these built-ins.
_LEAKED = "ceil fabs floor fma pow rint round trunc".split()
_DEFINES = (
    *(f"__clc_{name}={name}" for name in _LEAKED),
    *(version_macro(BASELINE), "__FAST_RELAXED_MATH__=1", "__IMAGE_SUPPORT__=1"),
)
_SETTINGS = CorpusSettings(defines=_DEFINES, timeout_seconds=60)
# With nothing to define, the front end starts no process for text that is already preprocessed.
_WITHOUT_DEFINES = CorpusSettings(timeout_seconds=60)
_NEEDS_CLANG = re.compile(r"#|/[/*]|__[A-Z]|__clc_")
_LIKE_A_MACRO = re.compile(r"\b(?:[A-Z]{3}|_\w)")

# Errors today, but warnings in the clang that CLgen ran.
_TOLERATED = (*LENIENT, "-Wno-implicit-int", "-Wno-incompatible-function-pointer-types")
# Nor did it mind these as types of a kernel's parameters, which clang now knows by their names.
_SIZES = "".join(
    f"typedef {integer} __any_{name};\n#define {name} __any_{name}\n"
    for name, integer in (
        *(("size_t", "ulong"), ("ptrdiff_t", "long")),
        *(("uintptr_t", "ulong"), ("intptr_t", "long")),
    )
)
_STORAGE_CLASSES = "cl_clang_storage_class_specifiers"
_COMPILER = PassCompiler(
    arguments=(
        *("-x", "cl", version_flag(BASELINE), "--target=nvptx64-nvidia-nvcl", "-nogpulib"),
        *("-Xclang", f"-cl-ext=+cl_khr_fp16,+cl_khr_fp64,+{_STORAGE_CLASSES}"),
        *("-fno-spell-checking", "-ferror-limit=0", *_TOLERATED),
        *(f"-D{define}" for define in _DEFINES),
    ),
    prelude=f"{HALF_PRAGMA}\n#pragma OPENCL EXTENSION {_STORAGE_CLASSES} : enable\n{_SIZES}",
    reserved=RESERVED,
)


def _front_end_version() -> str:
    return OpenCL().front_end_version(_SETTINGS)


@versioned(_front_end_version)
def preprocess(text: str, *, unit: Unit | None = None) -> str:
    settings = _SETTINGS if _NEEDS_CLANG.search(text) else _WITHOUT_DEFINES
    return expand_own_code(unit_of(text, unit), settings, OPENCL, _COMPILER)


@versioned(_front_end_version)
def preprocess_with_repair(text: str, *, unit: Unit | None = None) -> str:
    """Preprocess with definitions of what the file lacks, where CLgen had a fixed list."""
    with suppress(ValueError):  # A definition may also get it past the preprocessor.
        expanded = preprocess(text, unit=unit)
        error = _COMPILER.parse(expanded).first_error()
        if not error or not ("#" in text or _may_lack_a_name(expanded, error)):
            return expanded
    definitions = missing_definitions(unit_of(text, unit), _SETTINGS, OPENCL)
    return preprocess(f"{definitions}\n{text}", unit=unit)


def _may_lack_a_name(text: str, error: Diagnostic) -> bool:
    """Tell whether a definition might help. Repair is slowest on files where none can."""
    line = text.split("\n")[text.count("\n", 0, error.offset)]
    return bool(re.search("undeclared|unknown", error.message) or _LIKE_A_MACRO.search(line))


@versioned(_front_end_version)
def check(text: str, *, unit: Unit | None = None) -> str:
    return _COMPILER.check(text, unit)


@versioned(_front_end_version)
def normalise_identifiers(text: str, *, unit: Unit | None = None) -> str:
    return _COMPILER.rename(text, unit)


@versioned()
def strip_underscores(text: str) -> str:
    words = (token[0] for token in scan(text))
    return "".join(word[2:] if word in _PREFIXED else word for word in words)


@versioned()
def join_prototype(text: str) -> str:
    """Join the lines before the first brace, except after a directive or a `//` comment."""
    parts: list[str] = []
    needs_line_break = False
    for token, in_directive in scan_with_directives(text):
        if in_directive:
            if not needs_line_break and parts and parts[-1] == " ":
                parts[-1] = "\n"
            parts.append(token[0])
        elif token[0] == "{":
            return "".join(parts).lstrip() + text[token.start() :]
        elif token.lastgroup == "space":
            parts.append("\n" if needs_line_break else " ")
        else:
            parts.append(
                re.sub(r"\s+", " ", token[0]) if token.lastgroup == "comment" else token[0]
            )
        needs_line_break = in_directive or token[0].startswith("//")
    return text


@versioned(formatter_version)
def lay_out(text: str) -> str:
    return clang_format(text, ".cl")
