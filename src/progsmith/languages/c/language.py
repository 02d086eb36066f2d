"""C17 as a Language. What needs a compiler is imported on first use."""

import re
from collections.abc import Sequence
from functools import partial

from progsmith.config import CorpusSettings
from progsmith.languages.c import words
from progsmith.languages.clike import effects, outline
from progsmith.languages.clike.layout import lay_out
from progsmith.languages.clike.outline import FunctionSpan
from progsmith.languages.clike.shapes import Fingerprinter
from progsmith.languages.frontend.language import ClangLanguage
from progsmith.languages.protocol import Conventions, Extraction, Problem, Unit
from progsmith.toolchain import headers_version

# Raise this with every change to what `extract` returns.
_NORMALISER_VERSION = 2

# A head or K&R's last parameter before a brace, or a file that is made of other source files.
_DEFINITION = re.compile(r"""[);/]\s*\{|^\{|\.(?:c|inc)[">]""", re.MULTILINE)
FINGERPRINTER = Fingerprinter(
    merged=dict.fromkeys(
        [*(name for name in words.STANDARD_TYPES if name.endswith("_t")), "bool"], "int"
    )
    | {"char": "int", "short": "int", "long": "int", "double": "float"},
    is_kept=lambda word: False,
)


class C(ClangLanguage):
    name = "c"
    suffix = ".c"
    suffixes: tuple[str, ...] = (".c", ".h")
    tokens = "typed_c"
    conventions = Conventions("C", inconclusive="undeclared label")
    _type_words = words.NORMALISED_TYPE_WORDS
    _fingerprinter = FINGERPRINTER

    def may_hold_programs(self, text: str) -> bool:
        return bool(_DEFINITION.search(text))

    def extract(self, unit: Unit, settings: CorpusSettings) -> Extraction:
        from progsmith.languages.c.compiler import MINED_C
        from progsmith.languages.c.extraction import normaliser
        from progsmith.languages.frontend.extraction import extract

        write = partial(normaliser, normalises=settings.normalise)
        return extract(unit, settings, self, MINED_C, write)

    def check(self, texts: Sequence[str]) -> list[Problem | None]:
        from progsmith.languages.c.checking import check_together

        return check_together(texts)

    def format(self, text: str) -> str:
        lexemes, _ = outline.outlined(text)
        includes = words.include_lines(lexemes)
        return includes + "\n" * bool(includes) + lay_out(lexemes, words.NORMALISED_TYPE_WORDS)

    def has_effect(self, text: str) -> bool:
        return effects.has_effect(*outline.outlined(text), words.NORMALISED_TYPE_WORDS)

    def _own_names(self, lexemes: Sequence[str], functions: Sequence[FunctionSpan]) -> set[str]:
        return set(lexemes) - words.HEADER_OF.keys()

    def _own_version(self) -> str:
        return f"c {_NORMALISER_VERSION}, headers {headers_version()}"
