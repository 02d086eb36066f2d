"""Finds the holes of a prompt, what each stands for, and what keeps it from being filled."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from progsmith.errors import SamplingError
from progsmith.languages.clike.outline import find_functions
from progsmith.languages.opencl.words import is_kernel
from progsmith.languages.typed.parser import words
from progsmith.sampling.infilling.template import MAX_TOKENS, Hole, Lexemes, Template
from progsmith.syntax.lexer import is_name, lex_with_offsets
from progsmith.syntax.lines import line_in
from progsmith.tokens.typed import TypedVocabulary

MAX_HOLES = 64
UNKNOWN = "__hole"
"""A name of which the parser assumes nothing."""

# A hole can be filled if the parser gets past it with one of these in its place.
_STAND_INS = (";", UNKNOWN, "", "+", "=", "int", f"int {UNKNOWN}", f"if ( {UNKNOWN} ) ;")
_BEFORE_A_STATEMENT = frozenset(["", ";", "{", "}", ":", ")", "else", "do"])
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_USUAL_TOKENS, _MOST_IN_A_PHRASE, _MOST_IN_STATEMENTS = 20, 80, 400


@dataclass(frozen=True)
class PromptWithHoles:
    """All samples have the same template."""

    template: Template
    stand_ins: tuple[Lexemes, ...]

    @property
    def longest(self) -> int:
        holes = self.template.holes
        room = (hole.most_tokens if self.template.is_whole else _USUAL_TOKENS for hole in holes)
        return len(self.template.lexemes) + sum(room)

    def for_sample(self, number: int, random: np.random.Generator) -> Template:
        return self.template


def read_holes(vocabulary: TypedVocabulary, prompt: str, as_typed: str) -> PromptWithHoles | None:
    """Give None for a prompt without holes. Messages name the lines of the prompt `as_typed`."""
    reader = _Reader(vocabulary, prompt, as_typed)
    return reader.read() if reader.places else None


class _Reader:
    def __init__(self, vocabulary: TypedVocabulary, prompt: str, as_typed: str) -> None:
        self._vocabulary, self._as_typed = vocabulary, as_typed
        self._all, offsets = lex_with_offsets(prompt)
        self.lexemes, self.places = list[str](), list[int]()
        self._origins: list[int] = []  # of the lexemes, among those with the holes' own
        self._hole_origins: list[int] = []
        skipped = range(0)
        for at, lexeme in enumerate(self._all):
            if prompt[offsets[at] : offsets[at] + 6].lower() == "<hole>":
                skipped = range(at, at + 3)
                if self.places[-1:] != [len(self.lexemes)]:  # Two in a row are one.
                    self.places.append(len(self.lexemes))
                    self._hole_origins.append(at)
            # In `<hole>=`, the lexer takes the last sign to be a part of the operator.
            if kept := lexeme[1:] if at == skipped.stop - 1 else lexeme * (at not in skipped):
                self.lexemes.append(kept)
                self._origins.append(at)

    def read(self) -> PromptWithHoles:
        lexemes = self.lexemes
        if len(lexemes) > MAX_TOKENS or len(self.places) > MAX_HOLES:
            raise SamplingError(
                f"a prompt with holes may have at most {MAX_TOKENS:,} tokens and {MAX_HOLES} "
                f"holes, and this has {len(lexemes):,} and {len(self.places):,}"
            )
        is_whole = self._is_closed() and self._has_entry_point()
        holes = [Hole(at, False, _MOST_IN_A_PHRASE) for at in self.places]
        self._template = Template(lexemes, holes, is_whole, 0)
        stand_ins: list[Lexemes] = []
        for _ in holes:
            stand_ins.append(self._stand_in(stand_ins))
        holes = list(map(self._described, self.places, self._hole_origins, stand_ins))
        for number, names in self._missing_names(holes, stand_ins).items():
            starts = holes[number].is_statement or self._opens_a_loop(holes[number])
            holes[number] = replace(holes[number], declares=names, opens_with_a_type=starts)
        size = len(lexemes) + _USUAL_TOKENS * len(holes)
        return PromptWithHoles(Template(lexemes, holes, is_whole, size), tuple(stand_ins))

    def _refusal(self, at: int, reason: str) -> SamplingError:
        origin = self._origins[min(at, len(self._origins) - 1)]
        line = line_in(self._as_typed, self._all, origin)
        return SamplingError(f"line {line} of the prompt: {reason}")

    def _is_closed(self) -> bool:
        awaited = []
        for at, lexeme in enumerate(self.lexemes):
            if lexeme in _CLOSERS:
                awaited.append(_CLOSERS[lexeme])
            elif lexeme in _CLOSERS.values() and (not awaited or awaited.pop() != lexeme):
                raise self._refusal(at, f"this `{lexeme}` closes nothing, and no hole can open it")
        return not awaited

    def _has_entry_point(self) -> bool:
        functions = find_functions(self.lexemes)
        if not self._vocabulary.dialect.features.kernels:
            return bool(functions) and functions[-1].end == len(self.lexemes)
        kernels = [f for f in functions if is_kernel(self.lexemes[f.start : f.body])]
        if kernels and (end := kernels[0].end) <= self.places[-1]:
            raise self._refusal(end - 1, "a kernel ends here, and a hole cannot come after it")
        return bool(kernels)

    def _stand_in(self, earlier: list[Lexemes]) -> Lexemes:
        """Find what lets the parser reach the next hole."""
        number, farthest = len(earlier), 0
        at = self.places[number]
        may_be_statement = ["", *self.lexemes][at] in _BEFORE_A_STATEMENT
        may_be_statement &= self.lexemes[at : at + 1] != [";"]
        for stand_in in map(str.split, _STAND_INS[not may_be_statement :]):
            later = [None] * (len(self.places) - number - 1)
            lexemes, places = self._template.filled([*earlier, stand_in, *later])
            fault = self._vocabulary.codec.read_lexemes(
                self._neutral(lexemes), self._template.is_whole
            ).stop
            if fault is None or (later and fault >= places[number + 1].start):
                return stand_in
            within = sum(min(len(each), max(fault - each.start, 0)) for each in places)
            farthest = max(farthest, fault - within)
        place = " ".join(self.lexemes[max(farthest - 4, 0) : farthest + 1])
        how = "whatever fills the hole before it" if farthest >= self.places[0] else "as it stands"
        raise self._refusal(farthest, f"`{place}` is invalid or beyond the parser, {how}")

    def _neutral(self, lexemes: list[str]) -> list[str]:
        """Hide the names that nothing declares, lest the parser take one for a built-in."""
        while hidden := set(self._undeclared(lexemes)):
            lexemes = [UNKNOWN if at in hidden else lexeme for at, lexeme in enumerate(lexemes)]
        return lexemes

    def _undeclared(self, lexemes: list[str]) -> Iterator[int]:
        """Yield those up to the parser's first fault, after which it knows no name."""
        codec, padded = self._vocabulary.codec, [*lexemes, ""]
        reading = codec.read_lexemes(lexemes, self._template.is_whole)
        labels = {name for before, name in pairwise(lexemes) if before == "goto"}
        in_attribute = 0  # the parentheses that are open
        for at, lexeme in enumerate(lexemes[: (reading.stop or len(lexemes)) + 1]):
            if in_attribute or padded[at - 1].startswith("__attribute"):
                in_attribute += (lexeme == "(") - (lexeme == ")")
                continue
            is_own = is_name(lexeme) and lexeme[0] != "_" and lexeme not in labels
            kind = codec.words[reading.tokens[reading.starts[at]]]["kind"]
            if (
                is_own
                and padded[at - 1] not in (".", "->")
                and kind in (words.OPAQUE, words.BUILTIN)
            ):
                known = codec.dialect.word_of(lexeme)
                is_uncalled = known and known.kind == words.BUILTIN and padded[at + 1] != "("
                if not known or known.kind == words.SWIZZLE or is_uncalled:
                    yield at

    def _described(self, at: int, origin: int, stand_in: Lexemes) -> Hole:
        line = line_in(self._as_typed, self._all, origin)
        if ";" not in stand_in:
            return Hole(at, False, _MOST_IN_A_PHRASE, line=line)
        is_a_body = ["", *self.lexemes][at] in (")", "else", "do")
        return Hole(at, True, _MOST_IN_STATEMENTS, may_grow=not is_a_body, line=line)

    def _missing_names(self, holes: list[Hole], stand_ins: list[Lexemes]) -> dict[int, list[str]]:
        """Give each name that nothing declares to the last hole whose scope holds its uses."""
        lexemes, places = self._template.filled(stand_ins)
        depths = [0, *accumulate((each == "{") - (each == "}") for each in lexemes)]
        uses, names = defaultdict(list), defaultdict(list)
        for at, (lexeme, shown) in enumerate(zip(lexemes, self._neutral(lexemes), strict=True)):
            if lexeme != shown:
                uses[lexeme].append(at)
        for name, (first, *others) in uses.items():
            is_called, last = lexemes[first + 1 : first + 2] == ["("], max([first, *others])
            able = [
                number
                for number, place in enumerate(places)
                if place.stop <= first
                and min(depths[place.start : last + 1]) == depths[place.start]
                if not depths[place.start] or (not is_called and self._may_declare(holes[number]))
            ]
            if able:
                names[able[-1]].append(name)
            elif not is_called:  # The compiler may know a function that the parser does not.
                within = sum(len(each) for each in places if each.start < first)
                reason = f"nothing declares `{name}`, and no hole before it could"
                raise self._refusal(first - within, reason)
        return names

    def _may_declare(self, hole: Hole) -> bool:
        before = self._vocabulary.dialect.word_of(self.lexemes[hole.at - 1])
        follows_a_type = bool(before and before.kind == words.TYPE)
        return hole.may_grow or follows_a_type or self._opens_a_loop(hole)

    def _opens_a_loop(self, hole: Hole) -> bool:
        return self.lexemes[max(hole.at - 2, 0) : hole.at] == ["for", "("]
