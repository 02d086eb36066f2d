"""The names by which the Java passes import the lexer."""

from progsmith.syntax.edits import replace_spans as spliced
from progsmith.syntax.lexer import scan as pieces

__all__ = ["pieces", "spliced"]
