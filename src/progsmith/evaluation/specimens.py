"""What the measures need to know of one program."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from progsmith.analysis.nearness import Grams
from progsmith.languages import Language, is_text
from progsmith.languages.text import shapes
from progsmith.syntax import lexer

MAX_LEXEMES = 4000


@dataclass(frozen=True)
class Specimen:
    """A normalised program, which is a sample or a human's."""

    text: str
    file: str
    is_sample: bool
    size: int
    functions: int
    grams: Grams
    """Those of its entry point, which comes last and stands for it."""

    @classmethod
    def of(cls, language: Language, text: str, file: str, *, is_sample: bool) -> Self:
        functions = language.fingerprints(text)
        grams = functions[-1].grams if functions else np.zeros(0, np.uint64)
        return cls(text, file, is_sample, language.size(text), len(functions), grams)

    def lexemes(self, language: Language) -> list[str]:
        """Return the last MAX_LEXEMES, which bounds the work for a huge program or table."""
        if is_text(language.name):
            return shapes.lex(self.text)[-MAX_LEXEMES:]
        return lexer.lex(self.text, cpp=language.name == "c++")[-MAX_LEXEMES:]
