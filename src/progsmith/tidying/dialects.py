"""What the clean-up has to know of OpenCL and of C."""

import re
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

from progsmith.languages.c import words as c_words
from progsmith.languages.frontend.trees import ParsedProgram
from progsmith.languages.opencl import checking as opencl_checking
from progsmith.languages.opencl import words as opencl_words


@dataclass(frozen=True)
class Dialect:
    parse: Callable[[Sequence[str], Sequence[str]], list[ParsedProgram | None]]
    reserved: Container[str]
    has_kernels: bool
    """If not, the last function is the entry point."""
    may_be_pure: Callable[[str], bool]
    """Tells the library functions that act only through their results and their arguments."""


_OPENCL_ACTING = re.compile(r"printf|sub_group_|work_group_|__")
_C_PURE_HEADERS = ("math.h", "complex.h", "ctype.h")
_C_PURE = frozenset(
    """abs labs llabs div ldiv lldiv atoi atol atoll atof difftime memchr memcmp strchr strcmp
    strcspn strlen strncmp strpbrk strrchr strspn strstr""".split()
)


def _may_be_pure_in_c(name: str) -> bool:
    name = name.removeprefix("__builtin_").lstrip("_")  # as in the expansion of `isnan`
    return name in _C_PURE or c_words.HEADER_OF.get(name) in _C_PURE_HEADERS


def _parse_c(texts: Sequence[str], warnings: Sequence[str]) -> list[ParsedProgram | None]:
    from progsmith.languages.c.checking import parse_together  # OpenCL works without C's headers.

    return parse_together(texts, warnings)


DIALECTS = {
    "opencl": Dialect(
        opencl_checking.parse_together,
        opencl_words.RESERVED,
        has_kernels=True,
        may_be_pure=lambda name: not _OPENCL_ACTING.match(name),
    ),
    "c": Dialect(
        _parse_c,
        c_words.RESERVED,
        has_kernels=False,
        may_be_pure=_may_be_pure_in_c,
    ),
}
