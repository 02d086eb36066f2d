"""The part of a Language that is the same for all that clang compiles."""

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence

from progsmith.config import CorpusSettings
from progsmith.languages.clike import outline
from progsmith.languages.clike.outline import FunctionSpan
from progsmith.languages.clike.repeats import without_repeats
from progsmith.languages.clike.shapes import Fingerprinter
from progsmith.languages.protocol import Fingerprint, Problem
from progsmith.toolchain import clang_version, libclang_version
from progsmith.toolchain.includes import included_names


class ClangLanguage(ABC):
    _type_words: Container[str]
    _fingerprinter: Fingerprinter

    def included_names(self, text: str) -> list[str]:
        return included_names(text)

    def front_end_version(self, settings: CorpusSettings) -> str:
        compilers = f"clang {clang_version(settings.clang)}, libclang {libclang_version()}"
        return f"{self._own_version()}, {compilers}"

    def condense(self, text: str) -> str:
        lexemes, _ = self._outline(text)
        kept = without_repeats(lexemes, self._type_words)
        return text if len(kept) == len(lexemes) else self.format(" ".join(kept))

    def size(self, text: str) -> int:
        lexemes, functions = self._outline(text)
        roots = {function.name for function in self._entry_points(lexemes, functions)}
        return sum(f.end - f.start for f in outline.live_functions(lexemes, functions, roots))

    def fingerprints(self, text: str) -> list[Fingerprint]:
        lexemes, functions = self._outline(text)
        own = self._own_names(lexemes, functions)
        entry_points = set(self._entry_points(lexemes, functions))
        hashes = self._fingerprinter.gram_hashes
        return [
            Fingerprint(hashes(lexemes[f.start : f.end], own), f in entry_points) for f in functions
        ]

    def statement_start(self, text: str, offset: int) -> int:
        return outline.statement_start(text, offset)

    def _outline(self, text: str) -> tuple[Sequence[str], Sequence[FunctionSpan]]:
        return outline.outlined(text)

    def _entry_points(
        self, lexemes: Sequence[str], functions: Sequence[FunctionSpan]
    ) -> Sequence[FunctionSpan]:
        return functions[-1:]

    def check_quickly(self, texts: Sequence[str]) -> list[Problem | None]:
        return self.check(texts)

    @abstractmethod
    def check(self, texts: Sequence[str]) -> list[Problem | None]: ...

    @abstractmethod
    def format(self, text: str) -> str: ...

    @abstractmethod
    def _own_names(
        self, lexemes: Sequence[str], functions: Sequence[FunctionSpan]
    ) -> Container[str]:
        """Return the names that, when called, are the program's own and not the library's."""

    @abstractmethod
    def _own_version(self) -> str: ...
