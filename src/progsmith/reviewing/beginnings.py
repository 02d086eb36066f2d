"""Finds the traits that a prompt already has."""

from collections.abc import Sequence

from progsmith.analysis.traits import traits_of
from progsmith.config.traits import Trait
from progsmith.syntax.lexer import lex

_MOST_TRIED = 8


def traits_of_beginning(language: str, lexemes: Sequence[str]) -> dict[Trait, int]:
    """Give each trait of the longest part that compiles once closed, with its lexeme's number."""
    from progsmith.tidying.dialects import DIALECTS

    ends = [at + 1 for at, lexeme in enumerate(lexemes) if lexeme in ";{}"]
    texts = [_closed(lexemes[:end]) for end in [len(lexemes), *ends[::-1][:_MOST_TRIED]]]
    for text, parsed in zip(texts, DIALECTS[language].parse(texts, []), strict=True):
        if parsed:
            return {trait: len(lex(text[:at])) for trait, at in traits_of(parsed.tree).items()}
    return {}


def _closed(lexemes: Sequence[str]) -> str:
    text = " ".join(lexemes).removesuffix(",")
    parentheses = lexemes.count("(") - lexemes.count(")")
    body = " { }" * bool(parentheses or text.endswith(")"))
    return text + " )" * parentheses + body + " }" * (lexemes.count("{") - lexemes.count("}"))
