"""The part of a Language that is the same for all that clang compiles."""

from progsmith.config import CorpusSettings
from progsmith.languages.clike import outline
from progsmith.languages.clike.includes import included_names
from progsmith.toolchain import clang_version, libclang_version


class ClangLanguage:
    def included_names(self, text: str) -> list[str]:
        return included_names(text)

    def front_end_version(self, settings: CorpusSettings) -> str:
        compilers = f"clang {clang_version(settings.clang)}, libclang {libclang_version()}"
        return f"{self._own_version()}, {compilers}"

    def statement_start(self, text: str, offset: int) -> int:
        return outline.statement_start(text, offset)

    def _own_version(self) -> str:
        raise NotImplementedError
