"""The series from which CLgen draws names."""

from collections.abc import Iterator
from itertools import count, product
from string import ascii_lowercase


def series() -> Iterator[str]:
    """a..z, aa..zz, aaa and so on, without `do` and `if`."""
    for length in count(1):
        names = map("".join, product(ascii_lowercase, repeat=length))
        yield from (name for name in names if name not in ("do", "if"))
