"""What repair knows of a language. These are the rules of C and C++; OpenCL's extend them."""

import re
from collections.abc import Collection, Iterator, Sequence

from progsmith.languages.c.words import HEADER_OF
from progsmith.languages.repair.code import Code
from progsmith.languages.repair.edits import C_RULES, Rule
from progsmith.languages.repair.plans import Remedy

_SIZED_INTEGER = re.compile(r"(?i)_*(?:(u)(?:_?int)?|s|i|int)(8|16|32|64)(?:_t)?")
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

    def is_worth_mending(self, code: str) -> bool:
        return True

    def is_entry_point(self, head: Collection[str]) -> bool:
        return True

    def standard_remedy(self, name: str) -> Remedy | None:
        """For a name that the language's standard defines, if only elsewhere."""
        if name not in HEADER_OF:
            return None
        return Remedy("included a standard header", {name: f"#include <{HEADER_OF[name]}>"})

    def spelled_type(self, name: str) -> str | None:
        """The built-in type that a name such as `u32` says it is."""
        if sized := _SIZED_INTEGER.fullmatch(name):
            return ("unsigned " if sized[1] else "") + _INTEGERS[sized[2]]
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
