"""Preprocessed text as lexemes and top-level pieces. It may be damaged and lack declarations."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from progsmith.languages.opencl import words
from progsmith.languages.repair.old_style import body_after, with_types
from progsmith.syntax.lexer import is_name, lex_with_offsets

BUILT_IN_TYPES = words.TYPE_NAMES | {"signed", "unsigned", "_Bool"}
_SPECIFIERS = words.QUALIFIERS | {"kernel", "inline", "static", "extern", "register", "typedef"}
SPECIFIERS = _SPECIFIERS | {f"__{word}{tail}" for word in _SPECIFIERS for tail in ("", "__")}
KEYWORDS = words.KEYWORDS | BUILT_IN_TYPES | SPECIFIERS
ASSIGNMENTS = frozenset({"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="})
BOUNDARIES = frozenset({"", ";", "{", "}"})

_NEED_THEIR_BODY = frozenset({"template", "auto", "constexpr", ":"})
_OPENERS = {")": "(", "]": "[", "}": "{"}
_KERNEL = ("kernel", "__kernel")
_STRUCTURAL = frozenset({*_OPENERS, *_OPENERS.values(), *_KERNEL})


@dataclass(frozen=True)
class Piece:
    """A declaration or function at file scope: lexemes `start` up to `end`."""

    start: int
    end: int
    body: int | None
    """Where a function's opening brace is."""

    @property
    def span(self) -> range:
        return range(self.start, self.end)


class Code:
    def __init__(self, text: str) -> None:
        self.text = text
        self.lexemes, self.offsets = lex_with_offsets(text)
        self.places: dict[str, list[int]] = {}
        """Where each lexeme occurs."""
        self.partners: dict[int, int] = {}
        """The other bracket of each pair."""
        self.enclosing: list[int] = []
        """The innermost bracket that is open at each lexeme, or -1."""
        self._declarations: dict[str, list[int]] = {}
        self._scope_braces: set[int] = set()
        self._match_brackets()

    def __getitem__(self, index: int) -> str:
        return self.lexemes[index] if 0 <= index < len(self.lexemes) else ""

    def index_at(self, offset: int) -> int:
        return max(bisect_right(self.offsets, offset) - 1, 0)

    def extent(self, start: int, end: int) -> tuple[int, int]:
        """The offsets of the lexemes from `start` up to `end`."""
        return self.offsets[start], self.offsets[end - 1] + len(self[end - 1])

    def is_identifier(self, index: int) -> bool:
        return bool(self[index]) and is_name(self[index]) and self[index] not in KEYWORDS

    def uses(self, name: str, within: range | None = None) -> list[int]:
        """Where the name occurs, other than as a member."""
        places = self.places.get(name, [])
        if within is not None:
            first, last = (bisect_right(places, at - 1) for at in (within.start, within.stop))
            places = places[first:last]
        return [index for index in places if self[index - 1] not in (".", "->")]

    def arguments(self, opening: int) -> list[range]:
        """What the commas inside a pair of brackets separate."""
        close = self.partners.get(opening, opening + 1)
        inside = range(opening + 1, close)
        commas = [i for i in inside if self[i] == "," and self.enclosing[i] == opening]
        bounds = zip([opening, *commas], [*commas, close], strict=True)
        return [range(before + 1, after) for before, after in bounds] if inside else []

    def call_around(self, index: int) -> tuple[str, int]:
        """The name before the innermost parenthesis, and the number of the argument at `index`."""
        opening = self.enclosing[index]
        if self[opening] != "(":
            return "", 0
        before = range(opening, index)
        return self[opening - 1], sum(
            self[i] == "," and self.enclosing[i] == opening for i in before
        )

    def statement_start(self, index: int) -> int:
        while self[index - 1] not in BOUNDARIES:
            index -= 1
        return index

    def expression_end(self, index: int) -> int:
        """The comma, semicolon or bracket that ends the expression which starts here."""
        while self[index] not in ("", ",", ";", *_OPENERS):
            index = self.partners.get(index, index) + 1
        return index

    def declared_type(self, index: int) -> str | None:
        """The word for the type, if the name at `index` is being declared."""
        if not self.is_identifier(index):
            return None
        before = index - 1
        while self[before] == "*" or self[before] in SPECIFIERS:
            before -= 1
        if self[before] in BUILT_IN_TYPES:
            return self[before]
        if self.is_identifier(before) and self._may_start_declaration(before, index):
            return self[before]
        if self[before] == "," and self[self.enclosing[index]] in ("{", ""):
            first = self.statement_start(index)
            while self[first] in SPECIFIERS or self[first] in ("*", *words.TAG_KEYWORDS):
                first += 1
            named = next(i for i in range(first + 1, len(self.lexemes) + 2) if self[i] != "*")
            is_type = self[first] in BUILT_IN_TYPES or self.is_identifier(first)
            if is_type and named < before and is_name(self[named]):
                return self[first]
        return None

    def declaration(self, name: str, index: int) -> int | None:
        """Where the variable that is used at `index` is declared."""
        if name not in self._declarations:
            self._declarations[name] = [use for use in self.uses(name) if self.declared_type(use)]
        places = self._declarations[name]
        earlier = bisect_right(places, index)
        if earlier and places[earlier - 1] >= self.piece_at(index).start:
            return places[earlier - 1]
        return next((place for place in places if self.enclosing[place] < 0), None)

    @cached_property
    def pieces(self) -> list[Piece]:
        pieces, start = [], 0
        while start < len(self.lexemes):
            pieces.append(self._piece_from(start))
            start = pieces[-1].end
        return pieces

    @cached_property
    def functions(self) -> dict[str, list[Piece]]:
        """The prototypes and definitions of each."""
        found: dict[str, list[Piece]] = {}
        for piece in self.pieces:
            if (name := self.function_name(piece)) is not None:
                found.setdefault(self[name], []).append(piece)
        return found

    @cached_property
    def damaged(self) -> dict[Piece, int]:
        """The pieces in which a round or square bracket lacks its partner, and where it is."""
        brackets = (index for bracket in "()[]" for index in self.places.get(bracket, ()))
        alone = sorted((index for index in brackets if index not in self.partners), reverse=True)
        return {self.piece_at(index): index for index in alone}

    def definition(self, function: str) -> Piece | None:
        return next((p for p in self.functions.get(function, []) if p.body is not None), None)

    def piece_at(self, index: int) -> Piece:
        return self.pieces[bisect_right(self.pieces, index, key=lambda piece: piece.start) - 1]

    def head(self, piece: Piece) -> list[str]:
        return self.lexemes[piece.start : piece.end if piece.body is None else piece.body]

    def prototype(self, piece: Piece) -> str | None:
        """What may stand for a function's definition."""
        name, head = self.function_name(piece), self.head(piece)
        if piece.body is None or name is None or _NEED_THEIR_BODY & {*head}:
            return None
        if head[-1] == ";":
            close = self.partners[name + 1]
            parameters = with_types(self.lexemes[name + 2 : close], head[close + 1 - piece.start :])
            head = [*head[: name + 2 - piece.start], *parameters, ")"]
        return " ".join([*head, ";"])

    def is_scope(self, piece: Piece) -> bool:
        """Whether the piece only opens or closes a namespace or an `extern "C"` block."""
        return piece.end - 1 in self._scope_braces

    def function_name(self, piece: Piece) -> int | None:
        """Where a function's name is, in its definition or its prototype."""
        level = self.enclosing[piece.start]
        names = [
            index
            for index in range(piece.start, piece.start + len(self.head(piece)))
            if self[index + 1] == "(" and self.enclosing[index] == level
            if self.is_identifier(index) and self[index + 2] != "*"
        ]
        if piece.body is not None and self[piece.body - 1] == ";":
            names = names[:1]  # The others are K&R parameters.
        return names[-1] if names and "=" not in self.head(piece) else None

    def declared_by(self, piece: Piece) -> set[str]:
        if (function := self.function_name(piece)) is not None:
            return {self[function]}
        return {self[index] for index in self._declarators(piece)}

    def _declarators(self, piece: Piece) -> Iterator[int]:
        for index in filter(self.is_identifier, piece.span):
            opening = self.enclosing[index]
            if opening < piece.start:
                if self[index + 1] in (";", ",", "=", "[", "{", "__attribute__"):
                    yield index
            elif self[opening] == "(":
                if (opening + 2, self[index - 1]) == (index, "*") and self.enclosing[opening] < 0:
                    yield index
            elif "enum" in (self[opening - 1], self[opening - 2]) and self[index - 1] in "{,":
                yield index

    def _may_start_declaration(self, type_name: int, name: int) -> bool:
        """`a b` is a declaration, but `a * b` only where no product can stand."""
        before = self[type_name - 1]
        if "*" not in self.lexemes[type_name:name] or before in SPECIFIERS | words.TAG_KEYWORDS:
            return True
        if before in BOUNDARIES:
            return self[type_name - 2] != "="
        opening = self.enclosing[type_name]
        return before in ("(", ",") and self[opening] == "(" and self.enclosing[opening] < 0

    def _match_brackets(self) -> None:
        stack: list[int] = []
        scopes = 0
        for index, lexeme in enumerate(self.lexemes):
            self.places.setdefault(lexeme, []).append(index)
            if lexeme not in _STRUCTURAL:
                self.enclosing.append(stack[-1] if stack else -1)
                continue
            if lexeme in _KERNEL:
                if self._starts_kernel(index) and any(self[i] == "{" for i in stack):
                    stack.clear()  # A brace was left open.
            elif lexeme == "}":
                while stack and self[stack[-1]] != "{":
                    stack.pop()
                if scopes and not stack:
                    self._scope_braces.add(index)
                    scopes -= 1
            if stack and self.lexemes[stack[-1]] == _OPENERS.get(lexeme):
                opening = stack.pop()
                self.partners[opening], self.partners[index] = index, opening
            self.enclosing.append(stack[-1] if stack else -1)
            if lexeme == "{" and not stack and self._opens_scope(index):
                self._scope_braces.add(index)
                scopes += 1
            elif lexeme in ("(", "[", "{"):
                stack.append(index)

    def _starts_kernel(self, index: int) -> bool:
        return self[index] in _KERNEL and self[index + 1] in ("void", "__attribute__")

    def _opens_scope(self, brace: int) -> bool:
        """Whether this is the brace of a namespace or of `extern "C"`."""
        before = " ".join(self.lexemes[max(brace - 8, 0) : brace])
        return bool(re.search(r'(?:\bnamespace[ \w:]*|\bextern "\S+")$', before))

    def _piece_from(self, start: int) -> Piece:
        index, body, assigned = start, None, False
        while lexeme := self[index]:
            if index > start and self._starts_kernel(index) and self[index - 1] in ";{}":
                break
            if self.enclosing[index] < 0:
                is_scope = index in self._scope_braces
                is_stray = lexeme == "}" and index not in self.partners
                if lexeme == ")" and not assigned and index in self.partners:
                    brace = body_after(self.lexemes, self.partners[index], index)
                    if brace in self.partners:
                        return Piece(start, self.partners[brace] + 1, brace)
                if lexeme == ";" or is_scope or is_stray or (lexeme == "}" and body is not None):
                    index += 1
                    break
                assigned |= lexeme == "=" and self[index - 1] != "operator"
                if lexeme == "{" and not assigned and self._ends_head(start, index):
                    body = index
            index = max(index + 1, self.partners.get(index, 0))
        return Piece(start, index, body)

    def _ends_head(self, start: int, brace: int) -> bool:
        """Whether the brace follows parameters, and not a tag or a struct's attribute."""
        last = brace - 1
        while last >= start:
            if self[last] != ")":
                if self[last] in ("class", *words.TAG_KEYWORDS):
                    return False
                last -= 1
            elif self[self.partners.get(last, 0) - 1] == "__attribute__":
                last = self.partners[last] - 2
            else:
                return True
        return False
