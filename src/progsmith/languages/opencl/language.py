"""OpenCL C 1.2 as a Language. What needs a compiler is imported on first use."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from progsmith.config import CorpusSettings
from progsmith.languages.clike import outline
from progsmith.languages.clike.layout import lay_out
from progsmith.languages.clike.outline import FunctionSpan
from progsmith.languages.clike.shapes import Fingerprinter
from progsmith.languages.frontend.language import ClangLanguage
from progsmith.languages.opencl import words
from progsmith.languages.protocol import Conventions, Extraction, Problem, Unit

# Raise this with every change to what `extract` returns.
_NORMALISER_VERSION = 6

# Loose, because a macro from a header may stand for the keyword.
_KERNEL = re.compile(r"(?i)kernel|get_(?:global|local|group)_id")
_LIKE_C = re.compile(r"""\bvoid\s+[\w/][^;{}]{0,200}\(|#\s*include\s*["<\w]""")
# Code that was once preprocessed with libclc's headers calls these built-ins by internal names.
_LIBCLC_PREFIX = re.compile(r"\b__clc_(?=(?:pow|fabs|floor|ceil|round|trunc|rint)\b)")
_HALF = re.compile(
    r"(?:as_|convert_)?half(?:\d+)?(?:_rt.)?|HALF_\w+|M_\w+_H|\w+_imageh|"
    r"(?:0[xX].*[pP]|(?!0[xX])[\d.])[\d.eE+-]*(?:[hH]|[fF]16)"
)
_IN_SHAPES = re.compile(r"sampler_t|kernel|global|local|constant|read_only|write_only|image\w+_t")
_FINGERPRINTER = Fingerprinter(
    merged={"size_t": "int", "bool": "int"}
    | {
        f"{name}{width}": f"{'float' if name in ('half', 'float', 'double') else 'int'}{width}"
        for name in words.ELEMENT_TYPES
        for width in ("", *words.VECTOR_WIDTHS)
    },
    is_kept=lambda word: bool(_IN_SHAPES.fullmatch(word)),
)


class OpenCL(ClangLanguage):
    name = "opencl"
    suffix = ".cl"
    suffixes: tuple[str, ...] = ()
    tokens = "typed"
    conventions = Conventions("OpenCL", inconclusive="undeclared label")
    _type_words = words.NORMALISED_TYPE_WORDS
    _fingerprinter = _FINGERPRINTER

    def may_hold_programs(self, text: str) -> bool:
        return bool(_KERNEL.search(text) and _LIKE_C.search(text))

    def extract(self, unit: Unit, settings: CorpusSettings) -> Extraction:
        from progsmith.languages.frontend.extraction import extract
        from progsmith.languages.opencl.compiler import OPENCL
        from progsmith.languages.opencl.extraction import normaliser

        unit = replace(unit, text=_LIBCLC_PREFIX.sub("", unit.text))
        write = partial(normaliser, normalises=settings.normalise)
        return extract(unit, settings, self, OPENCL, write)

    def check(self, texts: Sequence[str]) -> list[Problem | None]:
        from progsmith.languages.opencl.checking import check_together

        return check_together(texts)

    def format(self, text: str) -> str:
        lexemes, _ = outline.outlined(text)
        laid_out = lay_out(lexemes, words.SOURCE_TYPE_WORDS)
        uses_half = any(map(_HALF.fullmatch, set(lexemes)))
        return f"{words.HALF_PRAGMA}\n\n{laid_out}" if uses_half else laid_out

    def has_effect(self, text: str) -> bool:
        from progsmith.languages.typed import stores_to_global

        return stores_to_global(text)

    def _entry_points(
        self, lexemes: Sequence[str], functions: Sequence[FunctionSpan]
    ) -> list[FunctionSpan]:
        return [f for f in functions if words.is_kernel(lexemes[f.start : f.body])]

    def _own_names(self, lexemes: Sequence[str], functions: Sequence[FunctionSpan]) -> set[str]:
        return {function.name for function in functions}

    def _own_version(self) -> str:
        return f"opencl {_NORMALISER_VERSION}"
