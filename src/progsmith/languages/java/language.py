"""Implements the Language protocol for Java."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from typing import TYPE_CHECKING

from progsmith.config import CorpusSettings
from progsmith.errors import ToolchainError
from progsmith.languages.clike.outline import statement_start
from progsmith.languages.java import javac, syntax
from progsmith.languages.java.extraction import extract
from progsmith.languages.java.layout import lay_out
from progsmith.languages.java.outline import Method, has_effect, outline
from progsmith.languages.protocol import Conventions, Extraction, Fingerprint, Problem, Unit
from progsmith.languages.text.lines import without_repeats
from progsmith.languages.text.shapes import gram_hashes

if TYPE_CHECKING:
    from tree_sitter import Node

# Raise this with every change to what `extract` returns.
_NORMALISER_VERSION = 3

_TYPE = re.compile(r"\b(?:class|interface|enum|record)\s")
_LONG_TABLE = re.compile(r"(\{(?:-?\d\w*, ){8})(?:-?\d\w*, )+")


@lru_cache(maxsize=1)
def _outlined(text: str) -> tuple["Node", list[Method]]:
    """Parse a text once, although a sample is formatted, sized and fingerprinted in turn."""
    root = syntax.parse(text).root_node
    return root, outline(root)


class Java:
    name = "java"
    suffix = ".java"
    suffixes: tuple[str, ...] = (".java",)
    tokens = "subword"
    conventions = Conventions("Java", inconclusive="without 'catch'|is not abstract|initialized")

    def __reduce__(self) -> tuple[Callable[[], "Java"], tuple[()]]:
        return _in_a_worker, ()

    def may_hold_programs(self, text: str) -> bool:
        return "(" in text and bool(_TYPE.search(text))

    def included_names(self, text: str) -> list[str]:
        return []

    def front_end_version(self, settings: CorpusSettings) -> str:
        syntax.parse("")
        grammar = version("tree-sitter-java")
        return f"java {_NORMALISER_VERSION}, {javac.version()}, grammar {grammar}"

    def extract(self, unit: Unit, settings: CorpusSettings) -> Extraction:
        return extract(unit, settings.normalise)

    def check(self, texts: Sequence[str]) -> list[Problem | None]:
        return [javac.first_error(text) for text in texts]

    check_quickly = check

    def format(self, text: str) -> str:
        root, _ = _outlined(text)
        return text if root.has_error else lay_out(root)

    def condense(self, text: str) -> str:
        return without_repeats(_LONG_TABLE.sub(r"\1", text))

    def size(self, text: str) -> int:
        return sum(method.size for method in _outlined(text)[1])

    def fingerprints(self, text: str) -> list[Fingerprint]:
        methods = _outlined(text)[1]
        return [Fingerprint(gram_hashes(m.shape), m.is_entry_point) for m in methods]

    def statement_start(self, text: str, offset: int) -> int:
        """Stop before the indentation, which would tell the model whether a block ends."""
        return len(text[: statement_start(text, offset)].rstrip(" "))

    def has_effect(self, text: str) -> bool:
        return any(has_effect(m.node) for m in _outlined(text)[1] if m.is_entry_point)


def _in_a_worker() -> Java:
    """Starts javac while the task is unpickled, before its time limit begins to count."""
    with suppress(ToolchainError):  # raised again if the task needs the compiler
        javac.first_error("")
    return Java()
