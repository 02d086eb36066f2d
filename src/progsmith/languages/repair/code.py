"""Indexes the lexemes of preprocessed code, which may lack declarations and even brackets."""

import re
from bisect import bisect_right
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property

from progsmith.languages.clike.keywords import TAG_KEYWORDS
from progsmith.languages.opencl import words
from progsmith.languages.repair.old_style import body_after, with_types
from progsmith.syntax.lexer import is_name, lex_with_offsets

BUILT_IN_TYPES = words.TYPE_NAMES | {"signed", "unsigned", "_Bool"}
_SPECIFIERS = words.QUALIFIERS | {"kernel", "inline", "static", "extern", "register", "typedef"}
SPECIFIERS = _SPECIFIERS | {f"__{word}{tail}" for word in _SPECIFIERS for tail in ("", "__")}
KEYWORDS = words.KEYWORDS | BUILT_IN_TYPES | SPECIFIERS
BOUNDARIES = frozenset({"", ";", "{", "}"})

_NEED_THEIR_BODY = frozenset({"template", "auto", "constexpr", ":"})
_OPENERS = {")": "(", "]": "[", "}": "{"}
_KERNEL = ("kernel", "__kernel")
_STRUCTURAL = frozenset({*_OPENERS, *_OPENERS.values(), *_KERNEL})


@dataclass(frozen=True)
class TopLevelItem:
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
        self.positions: dict[str, list[int]] = {}
        """Where each lexeme occurs."""
        self.matching: dict[int, int] = {}
        """The other bracket of each pair."""
        self.enclosing: list[int] = []
        """The innermost bracket that is open at each lexeme, or -1."""
        self._declarations: dict[str, list[int]] = {}
        self._scope_braces: set[int] = set()
        self._match_brackets()

    def __getitem__(self, index: int) -> str:
        return self.lexemes[index] if 0 <= index < len(self.lexemes) else ""

    def extent(self, start: int, end: int) -> tuple[int, int]:
        """Return the offsets of the lexemes from `start` up to `end`."""
        return self.offsets[start], self.offsets[end - 1] + len(self[end - 1])

    def is_identifier(self, index: int) -> bool:
        return bool(self[index]) and is_name(self[index]) and self[index] not in KEYWORDS

    def uses(self, name: str, within: range | None = None) -> list[int]:
        """Return where the name occurs, other than as a member."""
        places = self.positions.get(name, [])
        if within is not None:
            first, last = (bisect_right(places, at - 1) for at in (within.start, within.stop))
            places = places[first:last]
        return [index for index in places if self[index - 1] not in (".", "->")]

    def arguments(self, opening: int) -> list[range]:
        """Return the spans that the commas inside a pair of brackets separate."""
        close = self.matching.get(opening, opening + 1)
        inside = range(opening + 1, close)
        commas = [i for i in inside if self[i] == "," and self.enclosing[i] == opening]
        bounds = zip([opening, *commas], [*commas, close], strict=True)
        return [range(before + 1, after) for before, after in bounds] if inside else []

    def call_around(self, index: int) -> tuple[str, int]:
        """Return the name before the innermost parenthesis, and which argument `index` is in."""
        opening = self.enclosing[index]
        if self[opening] != "(":
            return "", 0
        before = range(opening, index)
        return self[opening - 1], sum(
            self[i] == "," and self.enclosing[i] == opening for i in before
        )

    def statement_start(self, index: int, boundaries: Container[str] = BOUNDARIES) -> int:
        while self[index - 1] not in boundaries:
            index -= 1
        return index

    def next_of(self, wanted: Container[str], index: int) -> int:
        while self[index] and self[index] not in wanted:
            index += 1
        return index

    def skip_specifiers(self, index: int, step: int = 1) -> int:
        """Move past any specifiers and stars, forwards or backwards."""
        while self[index] == "*" or self[index] in SPECIFIERS:
            index += step
        return index

    def expression_end(self, index: int) -> int:
        """Find the comma, semicolon or bracket that ends the expression which starts here."""
        while self[index] not in ("", ",", ";", *_OPENERS):
            index = self.matching.get(index, index) + 1
        return index

    def declared_type(self, index: int) -> str | None:
        """Return the word for the type, if the name at `index` is being declared."""
        if not self.is_identifier(index):
            return None
        before = self.skip_specifiers(index - 1, step=-1)
        if self[before] in BUILT_IN_TYPES:
            return self[before]
        if self.is_identifier(before) and self._may_start_declaration(before, index):
            return self[before]
        if self[before] == "," and self[self.enclosing[index]] in ("{", ""):
            first = self.statement_start(index)
            while self[first] in SPECIFIERS or self[first] in ("*", *TAG_KEYWORDS):
                first += 1
            named = next(i for i in range(first + 1, len(self.lexemes) + 2) if self[i] != "*")
            is_type = self[first] in BUILT_IN_TYPES or self.is_identifier(first)
            if is_type and named < before and is_name(self[named]):
                return self[first]
        return None

    def declaration(self, name: str, index: int) -> int | None:
        """Find where the variable that is used at `index` is declared."""
        if name not in self._declarations:
            self._declarations[name] = [use for use in self.uses(name) if self.declared_type(use)]
        places = self._declarations[name]
        earlier = bisect_right(places, index)
        if earlier and places[earlier - 1] >= self.item_at(index).start:
            return places[earlier - 1]
        return next((place for place in places if self.enclosing[place] < 0), None)

    @cached_property
    def items(self) -> list[TopLevelItem]:
        items, start = [], 0
        while start < len(self.lexemes):
            items.append(self._item_from(start))
            start = items[-1].end
        return items

    @cached_property
    def functions(self) -> dict[str, list[TopLevelItem]]:
        """Map each function's name to its prototypes and definitions."""
        found: dict[str, list[TopLevelItem]] = {}
        for item in self.items:
            if (name := self.function_name(item)) is not None:
                found.setdefault(self[name], []).append(item)
        return found

    @cached_property
    def unbalanced(self) -> dict[TopLevelItem, int]:
        """Map each item with an unmatched round or square bracket to the first such bracket."""
        brackets = (index for bracket in "()[]" for index in self.positions.get(bracket, ()))
        alone = sorted((index for index in brackets if index not in self.matching), reverse=True)
        return {self.item_at(index): index for index in alone}

    def definition(self, function: str) -> TopLevelItem | None:
        return next((p for p in self.functions.get(function, []) if p.body is not None), None)

    def item_at(self, index: int) -> TopLevelItem:
        return self.items[bisect_right(self.items, index, key=lambda item: item.start) - 1]

    def head(self, item: TopLevelItem) -> list[str]:
        return self.lexemes[item.start : item.end if item.body is None else item.body]

    def prototype(self, item: TopLevelItem) -> str | None:
        """Return a prototype for a function's definition, if one can stand for it."""
        name, head = self.function_name(item), self.head(item)
        if item.body is None or name is None or _NEED_THEIR_BODY & {*head}:
            return None
        if head[-1] == ";":
            close = self.matching[name + 1]
            parameters = with_types(self.lexemes[name + 2 : close], head[close + 1 - item.start :])
            head = [*head[: name + 2 - item.start], *parameters, ")"]
        return " ".join([*head, ";"])

    def is_scope(self, item: TopLevelItem) -> bool:
        """Say whether the item only opens or closes a namespace or an `extern "C"` block."""
        return item.end - 1 in self._scope_braces

    def function_name(self, item: TopLevelItem) -> int | None:
        """Find a function's name in its definition or its prototype."""
        level = self.enclosing[item.start]
        names = [
            index
            for index in range(item.start, item.start + len(self.head(item)))
            if self[index + 1] == "(" and self.enclosing[index] == level
            if self.is_identifier(index) and self[index + 2] != "*"
        ]
        if item.body is not None and self[item.body - 1] == ";":
            names = names[:1]  # The others are K&R parameters.
        return names[-1] if names and "=" not in self.head(item) else None

    def declared_by(self, item: TopLevelItem) -> set[str]:
        if (function := self.function_name(item)) is not None:
            return {self[function]}
        return {self[index] for index in self._declarators(item)}

    def _declarators(self, item: TopLevelItem) -> Iterator[int]:
        for index in filter(self.is_identifier, item.span):
            opening = self.enclosing[index]
            if opening < item.start:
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
        if "*" not in self.lexemes[type_name:name] or before in SPECIFIERS | TAG_KEYWORDS:
            return True
        if before in BOUNDARIES:
            return self[type_name - 2] != "="
        opening = self.enclosing[type_name]
        return before in ("(", ",") and self[opening] == "(" and self.enclosing[opening] < 0

    def _match_brackets(self) -> None:
        stack: list[int] = []
        scopes = 0
        for index, lexeme in enumerate(self.lexemes):
            self.positions.setdefault(lexeme, []).append(index)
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
                self.matching[opening], self.matching[index] = index, opening
            self.enclosing.append(stack[-1] if stack else -1)
            if lexeme == "{" and not stack and self._opens_scope(index):
                self._scope_braces.add(index)
                scopes += 1
            elif lexeme in ("(", "[", "{"):
                stack.append(index)

    def _starts_kernel(self, index: int) -> bool:
        return self[index] in _KERNEL and self[index + 1] in ("void", "__attribute__")

    def _opens_scope(self, brace: int) -> bool:
        """Say whether this is the brace of a namespace or of `extern "C"`."""
        before = " ".join(self.lexemes[max(brace - 8, 0) : brace])
        return bool(re.search(r'(?:\bnamespace[ \w:]*|\bextern "\S+")$', before))

    def _item_from(self, start: int) -> TopLevelItem:
        index, body, assigned = start, None, False
        while lexeme := self[index]:
            if index > start and self._starts_kernel(index) and self[index - 1] in ";{}":
                break
            if self.enclosing[index] < 0:
                is_scope = index in self._scope_braces
                is_stray = lexeme == "}" and index not in self.matching
                if lexeme == ")" and not assigned and index in self.matching:
                    brace = body_after(self.lexemes, self.matching[index], index)
                    if brace in self.matching:
                        return TopLevelItem(start, self.matching[brace] + 1, brace)
                if lexeme == ";" or is_scope or is_stray or (lexeme == "}" and body is not None):
                    index += 1
                    break
                assigned |= lexeme == "=" and self[index - 1] != "operator"
                if lexeme == "{" and not assigned and self._ends_head(start, index):
                    body = index
            index = max(index + 1, self.matching.get(index, 0))
        return TopLevelItem(start, index, body)

    def _ends_head(self, start: int, brace: int) -> bool:
        """Say whether the brace follows parameters, and not a tag or a struct's attribute."""
        last = brace - 1
        while last >= start:
            if self[last] != ")":
                if self[last] in ("class", *TAG_KEYWORDS):
                    return False
                last -= 1
            elif self[self.matching.get(last, 0) - 1] == "__attribute__":
                last = self.matching[last] - 2
            else:
                return True
        return False
