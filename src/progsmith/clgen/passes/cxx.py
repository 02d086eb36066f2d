"""CLgen's passes for C++, which C corpora use too."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from posixpath import normpath

from progsmith.clgen.passes.compiler import PassCompiler
from progsmith.clgen.passes.expanding import expand_own_code, unit_of
from progsmith.clgen.passes.formatting import clang_format, formatter_version
from progsmith.clgen.passes.versions import versioned
from progsmith.config import CorpusSettings
from progsmith.languages.c.compiler import MINED_C
from progsmith.languages.c.library import standard_header
from progsmith.languages.cpp.words import KEYWORDS
from progsmith.languages.frontend.dialect import STANDARD_FOLDER, Library
from progsmith.languages.protocol import Unit
from progsmith.syntax.graphs import reachable
from progsmith.toolchain import clang_version, libclang_version
from progsmith.toolchain.headers import LIBCXX_OPTIONS, TARGET, cpp_header_folders, headers_version
from progsmith.toolchain.libclang import header_folder

_VERSION = "-std=gnu++17"
_DEFINES = (
    *(option.removeprefix("-D") for option in LIBCXX_OPTIONS),
    # CLgen compiled C++14, which still had these.
    *(
        f"_LIBCPP_ENABLE_CXX17_REMOVED_{feature}"
        for feature in ("AUTO_PTR", "BINDERS", "RANDOM_SHUFFLE", "UNARY_BINARY_FUNCTION")
    ),
)
_SETTINGS = CorpusSettings(defines=_DEFINES, timeout_seconds=60)
_INCLUDE = re.compile(r"""include(?:_next)?\s*\(?\s*["<](\w[\w./+-]{0,100})[">]""")
_KEPT_INCLUDE = re.compile(r"^(#\s*(?:include|import).*) /\* clang -E .*\*/$", re.MULTILINE)


def _tools() -> str:
    return f"clang {clang_version()}, libclang {libclang_version()}, zig {headers_version()}"


@versioned(_tools)
def preprocess(text: str, *, unit: Unit | None = None) -> str:
    """Expand macros and the user's headers. Includes of the system's headers stay."""
    dialect = replace(
        MINED_C,
        version=_VERSION,
        preprocessor_arguments=(
            *("-x", "c++", "-triple", TARGET, "-fgnuc-version=4.2.1", "-fkeep-system-includes"),
            *("-fexceptions", "-fcxx-exceptions"),
            *(f"-isystem{STANDARD_FOLDER}/{number}" for number in range(len(_folders()))),
        ),
        library=_library,
    )
    expanded = expand_own_code(unit_of(text, unit), _SETTINGS, dialect, _compiler())
    return _KEPT_INCLUDE.sub(r"\1", expanded)


@versioned(_tools)
def check(text: str, *, unit: Unit | None = None) -> str:
    return _compiler().check(text, unit)


@versioned(_tools)
def normalise_identifiers(text: str, *, unit: Unit | None = None) -> str:
    """Rename, and check the result, as C++ can name things in ways that libclang hides."""
    compiler = _compiler()
    renamed = compiler.rename(text, unit)
    if not compiler.first_error(text, unit) and (error := compiler.first_error(renamed, unit)):
        raise ValueError(f"renaming would break it: {error}")
    return renamed


@versioned(formatter_version)
def lay_out(text: str) -> str:
    return clang_format(text, ".cpp")


@cache
def _folders() -> tuple[str, ...]:
    """Return the header folders. libc++ is first, as it wraps C's headers and clang's own."""
    return tuple(map(str, (*cpp_header_folders(), header_folder())))


@cache
def _compiler() -> PassCompiler:
    return PassCompiler(
        arguments=(
            *("-x", "c++", _VERSION, f"--target={TARGET}", "-fno-spell-checking"),
            *("-ferror-limit=0", "-Wno-register", "-Wno-dynamic-exception-spec"),
            *(f"-D{define}" for define in _DEFINES),
        ),
        reserved=KEYWORDS | {"asm", "EOF", "NAN"},
        system_folders=_folders(),
        is_cpp=True,
    )


def _library(unit: Unit, clang: str | None) -> Library:
    """Gather every header of the system that the unit might reach."""
    names = reachable(_included(unit.text, *unit.headers.values()), lambda name: _copies(name)[1])
    return Library(
        headers=dict(copy for name in sorted(names) for copy in _copies(name)[0].items())
    )


@cache
def _copies(name: str) -> tuple[dict[str, str], set[str]]:
    """Return a header's text in each folder that has one, by path, and all that they include."""
    texts = (standard_header(name, (Path(folder),)) for folder in _folders())
    copies = {f"{number}/{name}": text for number, text in enumerate(texts) if text is not None}
    return copies, _included(*copies.values())


def _included(*texts: str) -> set[str]:
    return {normpath(name) for text in texts for name in _INCLUDE.findall(text)}
