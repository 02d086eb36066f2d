"""C++17 as a Language. What needs a compiler is imported on first use."""

import re
from collections.abc import Sequence

from progsmith.config import CorpusSettings
from progsmith.languages.c.language import SHAPES
from progsmith.languages.clike import effects, outline
from progsmith.languages.clike.repeats import without_repeats
from progsmith.languages.cpp import words
from progsmith.languages.cpp.reading import outlined
from progsmith.languages.frontend.language import ClangLanguage
from progsmith.languages.protocol import Extraction, Fingerprint, Problem, Unit
from progsmith.toolchain import headers_version
from progsmith.toolchain.formatter import formatted, formatter_version

# Raise this with every change to what `extract` returns.
_NORMALISER_VERSION = 2

_DEFINITION = re.compile(r"\)[^;(){}]{0,200}\{")
_MUTATORS = frozenset(
    """append assign clear emplace emplace_back erase insert pop pop_back pop_front push push_back
    push_front reset resize store swap write""".split()
)


class Cpp(ClangLanguage):
    name = "c++"
    suffix = ".cpp"
    suffixes: tuple[str, ...] = (".cpp", ".cc", ".cxx", ".c++", ".hpp", ".hh", ".hxx", ".h++", ".h")
    tokens = "subword"

    def may_hold_programs(self, text: str) -> bool:
        return bool(_DEFINITION.search(text))

    def extract(self, unit: Unit, settings: CorpusSettings) -> Extraction:
        from progsmith.languages.cpp.extraction import extract

        return extract(unit, settings, self)

    def check(self, texts: Sequence[str]) -> list[Problem | None]:
        from progsmith.languages.cpp.checking import check

        return list(map(check, texts))

    def format(self, text: str) -> str:
        lexemes, _ = outlined(text)
        includes = words.include_lines(lexemes)
        return includes + "\n" * bool(includes) + formatted(" ".join(lexemes))

    def condense(self, text: str) -> str:
        lexemes, _ = outlined(text)
        kept = without_repeats(lexemes, words.NORMALISED_TYPE_WORDS)
        return text if len(kept) == len(lexemes) else self.format(" ".join(kept))

    def size(self, text: str) -> int:
        lexemes, functions = outlined(text)
        return outline.live_size(lexemes, functions, {f.name for f in functions[-1:]})

    def fingerprints(self, text: str) -> list[Fingerprint]:
        lexemes, functions = outlined(text)
        own = set(lexemes) - words.FROM_C.keys() - words.IN_STD.keys() - _MUTATORS
        return [
            Fingerprint(SHAPES.gram_hashes(lexemes[f.start : f.end], own), f is functions[-1])
            for f in functions
        ]

    def has_effect(self, text: str) -> bool:
        lexemes, functions = outlined(text)
        if functions and ":" in lexemes[functions[-1].start : functions[-1].body]:
            return True  # a constructor that initialises members
        return effects.has_effect(
            _with_plain_writes(lexemes), functions, words.NORMALISED_TYPE_WORDS
        )

    def _own_version(self) -> str:
        return (
            f"c++ {_NORMALISER_VERSION}, headers {headers_version()}, "
            f"clang-format {formatter_version()}"
        )


def _with_plain_writes(lexemes: Sequence[str]) -> list[str]:
    """The same number of lexemes, with `a.push_back` and `std::cout <<` as assignments."""
    return [
        "="
        if (lexeme in (".", "->") and following in _MUTATORS)
        or (lexeme == "<<" and before in ("cout", "cerr", "clog"))
        else lexeme
        for before, lexeme, following in zip(
            ["", *lexemes], lexemes, [*lexemes[1:], ""], strict=False
        )
    ]
