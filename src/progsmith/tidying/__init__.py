"""Removes from OpenCL and C programs all that cannot affect their results, and finds their flaws.

`footprints` says what an expression reads and writes, `liveness` marks what is needed, `pruning`
cuts the rest out of the text, and `naming` closes the gaps in the names. `suspicion` reads what is
left. libclang may crash or hang, so call `examine` and `find_flaws` in a worker.
"""

from collections.abc import Sequence

from progsmith.languages.protocol import Language
from progsmith.tidying.results import Examined, Flaw, FlawReport

__all__ = ["LANGUAGES", "Examined", "Flaw", "FlawReport", "examine", "find_flaws"]

LANGUAGES = ("opencl", "c")


def examine(
    language: Language, texts: Sequence[str], fixed: int = 0, renames: bool = True
) -> list[Examined | None]:
    """Clean each program up, and find its flaws. Its first `fixed` lexemes stay as they are.

    With `renames`, names such as `a` and `b` are given out again, to close the gaps.
    A text that does not compile gives None, and so does any text of another language.
    """
    if language.name not in LANGUAGES:
        return [None] * len(texts)
    from progsmith.tidying.examining import examine_all

    return examine_all(language.name, texts, fixed, renames)


def find_flaws(language: Language, texts: Sequence[str]) -> list[FlawReport | None]:
    """Give the flaws of each program as it stands, or None where `examine` does."""
    return [each.report if each else None for each in examine(language, texts)]
