"""What repair knows of a language. These are the rules of C and C++; OpenCL's extend them."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from progsmith.languages.c.library import standard_header
from progsmith.languages.c.words import HEADER_OF
from progsmith.languages.repair.code import Code
from progsmith.languages.repair.edits import C_RULES, Edit, Rule
from progsmith.languages.repair.names import bodiless_functions
from progsmith.languages.repair.plans import Remedy
from progsmith.languages.repair.trials import Trial
from progsmith.toolchain.headers import c_header_folders

_SIZED_INTEGER = re.compile(r"(?i)_*(?:(u)(?:_?int)?|s|i|int)(8|16|32|64)(?:_t)?")
_POSIX_HEADERS = ("strings.h", "sys/time.h", "sys/stat.h", "fcntl.h", "unistd.h")
_INTEGERS = {"8": "char", "16": "short", "32": "int", "64": "long"}


class Rules:
    scalars: tuple[str, ...] = ("int", "double")
    """For a type of which nothing is known, likeliest first."""
    keywords: Collection[str] = ()
    """Never defined, though clang may stumble over one."""
    edits: tuple[Rule, ...] = C_RULES
    """What to change in the code, and upon which diagnostic."""
    entry_point: re.Pattern[str] | None = None
    """Finds in source where an entry point is defined, unless every function is one."""

    reserved_prefix = "_"
    """Macros that start with it are the compiler's to define."""

    def is_worth_mending(self, code: str) -> bool:
        return True

    def is_entry_point(self, head: Collection[str]) -> bool:
        return True

    def standard_remedy(self, name: str) -> Remedy | None:
        """For a name that the language's standard defines, if only elsewhere."""
        if not (header := HEADER_OF.get(name) or _posix().get(name)):
            return None
        return Remedy("included a standard header", {name: f"#include <{header}>"})

    def moved_variables(self, trial: Trial) -> tuple[list[str], list[Edit]]:
        """Those that the language does not allow where they are, and the edits that move them."""
        return [], []

    def spelled_type(self, name: str) -> str | None:
        """The built-in type that a name such as `u32` says it is."""
        if sized := _SIZED_INTEGER.fullmatch(name):
            return ("unsigned " if sized[1] else "") + _INTEGERS[sized[2]]
        if unsigned := re.fullmatch(r"u_?(char|short|int|long)", name.lower()):
            return f"unsigned {unsigned[1]}"
        return None

    def vector_for(self, members: Collection[str], scalar: str) -> str | None:
        """The vector type that has all these members."""
        return None

    def qualifiers(self, code: Code, name: str) -> list[str]:
        """What a macro among a declaration's specifiers may stand for."""
        return [""]

    def special_guesses(self, code: Code, name: str, uses: Sequence[int]) -> Iterator[Remedy]:
        """Those that come before all others, because they rest on the language's built-ins."""
        yield from ()


@cache
def _posix() -> dict[str, str]:
    """The functions of the headers that code most often includes only if `config.h` says so."""
    texts = {name: standard_header(name, c_header_folders()) or "" for name in _POSIX_HEADERS}
    return {found: name for name, text in texts.items() for found in bodiless_functions(text)}
