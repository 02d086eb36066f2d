"""What sets one language apart from the others that the parser reads."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import replace

from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.features import Features
from progsmith.native import Table, table

Prototype = tuple[int, ...]  # the result, then the parameters


class TypedDialect(ABC):
    features: Features
    fixed: Mapping[str, w.Word]
    """The tokens of every vocabulary. A corpus adds its literals and built-ins."""
    always: Sequence[str]
    """These are added as if the corpus had them, because the lookahead counts on them."""
    group_names: Sequence[str]
    reserved: AbstractSet[str]
    """What a fresh name must not be."""

    @abstractmethod
    def word_of(self, label: str) -> w.Word | None:
        """Give the meaning of a token, if it can have one. Its signatures are not yet placed."""

    @abstractmethod
    def signatures(self, name: str) -> Sequence[Prototype]:
        """Give a built-in's overloads; none for a name that is not modelled."""

    @abstractmethod
    def is_keyword(self, name: str) -> bool:
        """Say whether a program cannot declare this name."""

    def candidates(self, lexemes: Sequence[str]) -> set[str]:
        """Give the lexemes of a program that may deserve a token."""
        return set(lexemes)

    def spelling_of(self, lexeme: str) -> str:
        """Give the token that opens the spelling of a lexeme that has no token."""
        return w.SPELL_NUMBER if lexeme.lstrip(".")[:1].isdigit() else w.SPELL_WORD

    def with_entry(self, lexemes: Sequence[str], is_whole: bool) -> Sequence[str]:
        """Give the lexemes of a program, or of its beginning, with the entry point marked."""
        return lexemes

    def tables(self, labels: Sequence[str]) -> tuple[Table, Table]:
        """Give each label's Word, and the Signatures that the built-ins among them point into."""
        words, signatures = list[w.Word](), list[w.Signature]()
        for label in labels:
            word = self.word_of(label) or w.Word(w.OPAQUE)
            if word.kind == w.BUILTIN:
                word = replace(word, first_overload=len(signatures))
                for result, *parameters in self.signatures(label):
                    padding = [v.UNKNOWN] * (w.MAX_ARGUMENTS - len(parameters))
                    signatures.append(w.Signature(result, len(parameters), parameters + padding))
            words.append(word)
        return table(w.Word, words), table(w.Signature, signatures)
