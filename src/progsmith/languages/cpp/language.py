"""C++17 as a Language. What needs a compiler is imported on first use."""

import re
from collections.abc import Sequence
from functools import partial

from progsmith.config import CorpusSettings
from progsmith.languages.c.language import FINGERPRINTER
from progsmith.languages.clike import effects
from progsmith.languages.clike.outline import FunctionSpan
from progsmith.languages.cpp import words
from progsmith.languages.cpp.reading import outlined
from progsmith.languages.frontend.language import ClangLanguage
from progsmith.languages.protocol import Conventions, Extraction, Problem, Unit
from progsmith.toolchain import headers_version
from progsmith.toolchain.formatter import NotFormatted, clang_format, formatter_version

# Raise this with every change to what `extract` returns.
_NORMALISER_VERSION = 2

_DEFINITION = re.compile(r"\)[^;(){}]{0,200}\{")
_MUTATORS = frozenset(
    """append assign clear emplace emplace_back erase insert pop pop_back pop_front push push_back
    push_front reset resize store swap write""".split()
)
_STYLE = {
    "BasedOnStyle": "Chromium",
    "ColumnLimit": 100,
    "Standard": "c++17",
    "AlignAfterOpenBracket": "DontAlign",
    "AllowShortFunctionsOnASingleLine": "Empty",
    "BinPackParameters": True,
    "BreakStringLiterals": False,
    "FixNamespaceComments": False,
    "SeparateDefinitionBlocks": "Always",
    "SortUsingDeclarations": False,
}


class Cpp(ClangLanguage):
    name = "c++"
    suffix = ".cpp"
    suffixes: tuple[str, ...] = (".cpp", ".cc", ".cxx", ".c++", ".hpp", ".hh", ".hxx", ".h++", ".h")
    tokens = "subword"
    conventions = Conventions("C++", inconclusive="undeclared label|not defined")
    _type_words = words.NORMALISED_TYPE_WORDS
    _fingerprinter = FINGERPRINTER

    def may_hold_programs(self, text: str) -> bool:
        return bool(_DEFINITION.search(text))

    def extract(self, unit: Unit, settings: CorpusSettings) -> Extraction:
        from progsmith.languages.cpp.compiler import CPP
        from progsmith.languages.cpp.extraction import normaliser
        from progsmith.languages.frontend.extraction import extract

        write = partial(normaliser, normalises=settings.normalise)
        return extract(unit, settings, self, CPP, write)

    def check(self, texts: Sequence[str]) -> list[Problem | None]:
        from progsmith.languages.cpp.checking import check

        return list(map(check, texts))

    def check_quickly(self, texts: Sequence[str]) -> list[Problem | None]:
        from progsmith.languages.cpp.checking import check_with_every_header

        return list(map(check_with_every_header, texts))

    def format(self, text: str) -> str:
        lexemes, _ = outlined(text)
        includes = words.include_lines(lexemes)
        return includes + "\n" * bool(includes) + _laid_out(" ".join(lexemes) + "\n")

    def has_effect(self, text: str) -> bool:
        lexemes, functions = outlined(text)
        if functions and ":" in lexemes[functions[-1].start : functions[-1].body]:
            return True  # a constructor that initialises members
        return effects.has_effect(
            _with_plain_writes(lexemes), functions, words.NORMALISED_TYPE_WORDS
        )

    def _outline(self, text: str) -> tuple[Sequence[str], Sequence[FunctionSpan]]:
        return outlined(text)

    def _own_names(self, lexemes: Sequence[str], functions: Sequence[FunctionSpan]) -> set[str]:
        return set(lexemes) - words.FROM_C.keys() - words.IN_STD.keys() - _MUTATORS

    def _own_version(self) -> str:
        return (
            f"c++ {_NORMALISER_VERSION}, headers {headers_version()}, "
            f"clang-format {formatter_version()}"
        )


def _laid_out(text: str) -> str:
    """Run clang-format. Text that it cannot cope with comes back as it is."""
    try:
        return re.sub(r"\r\n?", "\n", clang_format(text, ".cpp", _STYLE, seconds=10))
    except NotFormatted:
        return text


def _with_plain_writes(lexemes: Sequence[str]) -> list[str]:
    """Turn `a.push_back` and `std::cout <<` into assignments, keeping the number of lexemes."""
    return [
        "="
        if (lexeme in (".", "->") and following in _MUTATORS)
        or (lexeme == "<<" and before in ("cout", "cerr", "clog"))
        else lexeme
        for before, lexeme, following in zip(
            ["", *lexemes], lexemes, [*lexemes[1:], ""], strict=False
        )
    ]
