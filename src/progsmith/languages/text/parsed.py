"""Text with a grammar, which says how to cut a file into programs and what is substantial."""

from collections.abc import Sequence
from functools import lru_cache
from importlib.metadata import PackageNotFoundError, version
from typing import TYPE_CHECKING

from progsmith.config import CorpusSettings
from progsmith.languages.protocol import Fingerprint, Problem, Program
from progsmith.languages.text.grammar import Definition, Outline, all_of
from progsmith.languages.text.language import Text
from progsmith.languages.text.shapes import gram_hashes
from progsmith.languages.text.slicing import Slicer, without_dropped

if TYPE_CHECKING:
    from tree_sitter import Node

# Raise this with every change to what `extract` returns.
_SLICER_VERSION = 1
_LEAST_TO_BE_A_COPY = 32  # lexemes of a helper; many shorter ones are alike by chance

# A sample is sized, fingerprinted and searched for effects in turn.
_outlined = lru_cache(maxsize=1)(Outline)


class ParsedText(Text):
    def front_end_version(self, settings: CorpusSettings) -> str:
        self._outline("")
        try:
            grammar = version(str(self.settings.grammar))
        except PackageNotFoundError:
            grammar = "of the user's"
        return f"{super().front_end_version(settings)}, slicer {_SLICER_VERSION}, grammar {grammar}"

    def check(self, texts: Sequence[str]) -> list[Problem | None]:
        return [self._forbidden(text) or self._check(text) for text in texts]

    def size(self, text: str) -> int:
        outline = self._outline(text)
        return sum(len(outline.lexemes(each.node)) for each in _live_functions(outline))

    def fingerprints(self, text: str) -> list[Fingerprint]:
        outline = self._outline(text)
        functions = [each for each in all_of(outline.definitions) if each.is_function]
        own = {name for function in functions for name in function.names}
        shapes = [_shape(outline, outline.lexemes(each.node), own) for each in functions]
        return [
            Fingerprint(
                gram_hashes(shape), len(shape) >= _LEAST_TO_BE_A_COPY or shape is shapes[-1]
            )
            for shape in shapes
        ]

    def has_effect(self, text: str) -> bool:
        """Tell whether a live function holds an `@effect`, if the query knows of any."""
        outline, is_known = self._outline(text), "@effect" in self.settings.query
        return any(not is_known or outline.holds(f, "effect") for f in _live_functions(outline))

    def without_unused(self, text: str) -> str:
        """Keep the last top-level definition that holds a function, and what it needs."""
        outline = self._outline(text)
        live = _live(outline)
        return Slicer(outline).written(live) if live else text

    def _programs(self, text: str, stem: str) -> list[Program]:
        programs = Slicer(self._outline(without_dropped(self._outline(text)))).programs()
        return [program for program in programs if self.has_effect(program.text)]

    def _forbidden(self, text: str) -> Problem | None:
        outline = self._outline(text)
        for node in sorted(outline.captured["forbidden"], key=lambda node: node.start_byte):
            offset = len(outline.data[: node.start_byte].decode(errors="replace"))
            return Problem(offset, f"'{outline.text_of(node)[:40]}' is not allowed in a program")
        return None

    def _outline(self, text: str) -> Outline:
        return _outlined(text, str(self.settings.grammar), self.settings.query)


def _live(outline: Outline) -> list[Definition]:
    """Give the last top-level definition with a function, and its needs, if it has an entry."""
    last = next((each for each in outline.definitions[::-1] if _functions(each)), None)
    if not last or not any("entry" in each.roles for each in _functions(last)):
        return []
    return Slicer(outline).needed_by(list(last.with_members())[::-1])


def _live_functions(outline: Outline) -> list[Definition]:
    return [each for each in _live(outline) if each.is_function]


def _functions(definition: Definition) -> list[Definition]:
    return [each for each in definition.with_members() if each.is_function]


def _shape(outline: Outline, lexemes: Sequence["Node"], own: set[str]) -> list[str]:
    """Blank out literals and names, but not the names of what is called and defined elsewhere."""
    shapes = []
    for lexeme, after in zip(lexemes, [*lexemes[1:], None], strict=False):
        text, is_called = outline.text_of(lexeme), after and after.type in ("(", "!")
        if lexeme.type.endswith("identifier"):
            shapes.append(text if is_called and text not in own else "$")
        else:
            shapes.append("0" if lexeme.is_named else text)
    return shapes
