"""What sets OpenCL and C apart outside compiled code. Within it, that is `state.in_c`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet

import numpy as np

from progsmith.languages.typed import values as v
from progsmith.languages.typed import words as w
from progsmith.native import Records

Signature = tuple[int, ...]  # the result, then the parameters


class Dialect(ABC):
    fixed: Mapping[str, w.Word]
    """The tokens of every vocabulary. A corpus adds its literals and built-ins."""
    always: Sequence[str]
    """Added as if the corpus had them, because the pressure counts on them."""
    group_names: Sequence[str]
    families: Sequence[int]
    """Bit sets of the groups that a model takes for one another."""
    reserved: AbstractSet[str]
    """What a fresh name must not be."""

    @abstractmethod
    def word_of(self, label: str) -> w.Word | None:
        """The meaning of a token, if it can have one. Its signatures are not yet placed."""

    @abstractmethod
    def signatures(self, name: str) -> Sequence[Signature]:
        """A built-in's overloads; none for a name that is not modelled."""

    @abstractmethod
    def is_keyword(self, name: str) -> bool:
        """Whether a program cannot declare this name."""

    def candidates(self, lexemes: Sequence[str]) -> set[str]:
        """The lexemes of a program that may deserve a token."""
        return set(lexemes)

    def spelling_of(self, lexeme: str) -> str:
        """The token that opens the spelling of a lexeme that has no token."""
        return w.SPELL_NUMBER if lexeme.lstrip(".")[:1].isdigit() else w.SPELL_WORD

    def with_entry(self, lexemes: Sequence[str], is_whole: bool) -> Sequence[str]:
        """The lexemes of a program, or of its beginning, with the entry point marked."""
        return lexemes

    def tables(self, labels: Sequence[str]) -> tuple[Records, Records]:
        """A WORD for each label, and the SIGNATUREs that the built-ins among them point into."""
        words = []
        signatures: list[tuple[int, int, list[int]]] = []
        for label in labels:
            word = self.word_of(label) or w.Word(w.OPAQUE)
            number = len(signatures) if word.kind == w.BUILTIN else word.number
            words.append((word.kind, word.value, number, word.count, word.traits, word.is_spelling))
            for result, *parameters in self.signatures(label) if word.kind == w.BUILTIN else ():
                padding = [v.UNKNOWN] * (w.MAX_ARGUMENTS - len(parameters))
                signatures.append((result, len(parameters), parameters + padding))
        return np.array(words, w.WORD), np.array(signatures, w.SIGNATURE)
