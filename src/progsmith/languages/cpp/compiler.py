"""Defines the dialects of C++. The standard headers take seconds, so they are precompiled."""

import re
from dataclasses import replace
from functools import cache

from progsmith.languages.c.library import c_headers, names_in, standard_header
from progsmith.languages.c.words import include_directives
from progsmith.languages.cpp.tree import find_items
from progsmith.languages.cpp.words import FROM_C, IN_STD, RESERVED
from progsmith.languages.frontend.dialect import (
    INCLUDE_LINES,
    PORTABLE,
    PREDEFINED,
    STANDARD_FOLDER,
    STRICT_READING,
    WITHOUT_FILE_PROBES,
    Dialect,
    Library,
)
from progsmith.languages.frontend.preprocessing import macros_of
from progsmith.languages.frontend.verdicts import UNSOUND_ON_HOSTS
from progsmith.languages.protocol import Unit
from progsmith.toolchain.headers import LIBCXX_OPTIONS, NO_SYSTEM, TARGET, cpp_header_folders

_CONSTANT = re.compile(r"M_\w+|E[A-Z]{3,}|(?:PRI|SCN)\w+|U?INT\w+_C|PATH_MAX")
_C_HEADERS = sorted(set(FROM_C.values()))
_HEADERS = (*sorted(set(IN_STD.values())), *_C_HEADERS, *(f"c{name[:-2]}" for name in _C_HEADERS))
# So that a file which uses them compiles, and loses only those functions.
_POSIX_HEADERS = ("sys/time.h", "sys/types.h", "unistd.h")
_PREPROCESSING = ("-x", "c++", "-triple", TARGET, "-fcxx-exceptions", "-fexceptions", *PORTABLE)


def _library(unit: Unit, clang: str | None) -> Library:
    """Give the preprocessor the C library's macros, and headers that are empty."""
    names = [
        name
        for name in names_in(unit.text, *unit.headers.values())
        if standard_header(name, cpp_header_folders()) is not None
    ]
    return Library(_macros(clang), kept=FROM_C, headers=dict.fromkeys(names, ""))


@cache
def _macros(clang: str | None) -> dict[str, str]:
    includes = include_directives(_C_HEADERS)
    files = {f"{STANDARD_FOLDER}/{name}": text for name, text in c_headers(includes).items()}
    arguments = (*_PREPROCESSING, "-D_GNU_SOURCE", "-isystem", STANDARD_FOLDER)
    macros = macros_of(files | {PREDEFINED: includes}, arguments, clang)
    return {
        name: body
        for name, body in macros.items()
        if name in FROM_C or name.startswith(("__PRI", "__LONG")) or _CONSTANT.fullmatch(name)
    }


CPP = Dialect(
    entry_point="function",
    is_entry_point=lambda tokens: True,
    version="-std=c++17",
    other_versions=(),
    preprocessor_arguments=_PREPROCESSING,
    library=_library,
    arguments=(
        *("-x", "c++", f"--target={TARGET}", *NO_SYSTEM, "-D_GNU_SOURCE", "-D_LARGEFILE64_SOURCE"),
        *(f"-isystem{folder}" for folder in cpp_header_folders()),
        *LIBCXX_OPTIONS,
        "-fpch-instantiate-templates",  # or every program would pay for the headers' own
        *STRICT_READING,
        *UNSOUND_ON_HOSTS,
        *("-Wno-register", "-Wno-builtin-macro-redefined"),
    ),
    prelude=WITHOUT_FILE_PROBES,
    find_items=find_items,
    reserved=RESERVED,
    unsound=UNSOUND_ON_HOSTS,
    harmless_directives=INCLUDE_LINES,
    precompiled=include_directives((*_HEADERS, *_POSIX_HEADERS)),
    header_suffixes=(".h", ".hh", ".hpp", ".hxx", ".h++"),
)

# Pragmas, unlike options, leave the precompiled headers fit for both dialects.
_EXTENSIONS = """pedantic gnu c99-extensions c++20-extensions c++23-extensions vla-cxx-extension
    register writable-strings undefined-internal undefined-inline extra-qualification"""
_EVERYWHERE = "gnu-anonymous-struct nested-anon-types overlength-strings format-pedantic"
STRICT_CPP = replace(
    CPP,
    prelude=CPP.prelude
    + "".join(f'#pragma clang diagnostic error "-W{name}"\n' for name in _EXTENSIONS.split())
    + "".join(f'#pragma clang diagnostic ignored "-W{name}"\n' for name in _EVERYWHERE.split()),
)
