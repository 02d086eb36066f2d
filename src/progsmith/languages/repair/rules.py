"""Says what repair needs to know of a language. These rules are for C; OpenCL's extend them."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from progsmith.languages.c.library import standard_header
from progsmith.languages.c.words import HEADER_OF
from progsmith.languages.repair.code import Code
from progsmith.languages.repair.compilation import Compilation
from progsmith.languages.repair.edits import Edit
from progsmith.languages.repair.fixits import C_FIXITS, FixIt
from progsmith.languages.repair.preamble import Resolution
from progsmith.languages.repair.scanning import bodiless_functions
from progsmith.toolchain.headers import c_header_folders

_SIZED_INTEGER = re.compile(r"(?i)_*(?:(u)(?:_?int)?|s|i|int)(8|16|32|64)(?:_t)?")
_POSIX_HEADERS = ("strings.h", "sys/time.h", "sys/stat.h", "fcntl.h", "unistd.h")
_INTEGERS = {"8": "char", "16": "short", "32": "int", "64": "long"}


class LanguageRules:
    scalars: tuple[str, ...] = ("int", "double")
    """The types to try when nothing is known of one, likeliest first."""
    keywords: Collection[str] = ()
    """The names that are never defined, even if clang reports one as missing."""
    fixits: tuple[FixIt, ...] = C_FIXITS
    entry_point: re.Pattern[str] | None = None
    """Finds in source where an entry point is defined, unless every function is one."""
    reserved_prefix = "_"
    """Macros that start with it are the compiler's to define."""

    def is_worth_repairing(self, code: str) -> bool:
        return True

    def is_entry_point(self, head: Collection[str]) -> bool:
        return True

    def standard_definition(self, name: str) -> Resolution | None:
        """Define a name that the language's standard has, in a header or in another version."""
        if not (header := HEADER_OF.get(name) or _posix().get(name)):
            return None
        return Resolution("included a standard header", {name: f"#include <{header}>"})

    def moved_variables(self, compiled: Compilation) -> tuple[list[str], list[Edit]]:
        """Return the variables that may not be where they are, and the edits that move them."""
        return [], []

    def spelled_type(self, name: str) -> str | None:
        """Return the built-in type that a name such as `u32` spells."""
        if sized := _SIZED_INTEGER.fullmatch(name):
            return ("unsigned " if sized[1] else "") + _INTEGERS[sized[2]]
        if unsigned := re.fullmatch(r"u_?(char|short|int|long)", name.lower()):
            return f"unsigned {unsigned[1]}"
        return None

    def vector_for(self, members: Collection[str], scalar: str) -> str | None:
        """Return the vector type that has all these members."""
        return None

    def qualifiers(self, code: Code, name: str) -> list[str]:
        """Return what a macro among a declaration's specifiers may stand for."""
        return [""]

    def from_built_ins(self, code: Code, name: str, uses: Sequence[int]) -> Iterator[Resolution]:
        """Infer a name from the built-ins around it. These candidates replace all others."""
        yield from ()


@cache
def _posix() -> dict[str, str]:
    """Map functions to the headers that code tends to include only if `config.h` says so."""
    texts = {name: standard_header(name, c_header_folders()) or "" for name in _POSIX_HEADERS}
    return {found: name for name, text in texts.items() for found in bodiless_functions(text)}
