"""Lays lexemes out in lines. The result depends on the lexemes alone, and any will do."""

from collections.abc import Container, Sequence
from itertools import pairwise

from progsmith.languages.clike.keywords import CONTROL_KEYWORDS, TAG_KEYWORDS
from progsmith.languages.clike.spacing import space_out
from progsmith.syntax.wrapping import wrap

INDENT = "  "
_MAX_INDENT = 24  # keeps the output linear in the input
_SIGNIFICANT = frozenset([*"(){};:?=", *CONTROL_KEYWORDS, "else", "do", "'", '"'])


def lay_out(lexemes: Sequence[str], type_words: Container[str]) -> str:
    """Lay out a program. `type_words` are the words that a type can begin or end with."""
    return _Layout(lexemes, space_out(lexemes, type_words)).text()


class _Layout:
    def __init__(self, lexemes: Sequence[str], pieces: list[str]) -> None:
        self._lexemes = [*lexemes, "", ""]  # so that neighbours exist at both ends
        self._pieces = pieces
        self._lines: list[str] = []
        self._start = 0  # of the current line
        self._item_start = 0  # the first line of the current top-level item
        self._indent = 0
        # What is open: "block", "record", "label", or the keyword whose body this is.
        self._open: list[tuple[str, int]] = []
        self._brackets: list[str] = []  # the lexeme before each "(", or "{" for a list
        self._assigned = False
        self._questions = 0

    def text(self) -> str:
        for index in [i for i, lexeme in enumerate(self._lexemes) if lexeme in _SIGNIFICANT]:
            self._take(index, self._lexemes[index])
        self._end_line(len(self._pieces))
        return "\n".join(self._lines).rstrip("\n") + "\n" if self._lines else ""

    def _take(self, index: int, lexeme: str) -> None:
        brackets = self._brackets
        if lexeme == "(":
            brackets.append(self._lexemes[index - 1])
        elif lexeme == ")":
            if brackets and brackets[-1] != "{":
                keyword = brackets.pop()
                if keyword in CONTROL_KEYWORDS and not brackets:
                    self._begin_body(index, keyword)
        elif lexeme == "=":
            self._assigned |= not brackets
        elif lexeme == ";":
            if not brackets or brackets[-1] != "for":
                self._end_statement(index)
        elif lexeme == "{":
            self._open_brace(index)
        elif lexeme == "}":
            self._close_brace(index)
        elif lexeme == "?":
            self._questions += 1
        elif lexeme == ":":
            self._colon(index)
        elif lexeme in ("else", "do"):
            if not brackets and (lexeme, self._lexemes[index + 1]) != ("else", "if"):
                self._begin_body(index, lexeme)
        elif lexeme in "'\"":
            self._end_line(index + 1)  # or a later quote would close it

    def _end_line(self, end: int) -> None:
        if end > self._start:
            indent = INDENT * min(self._indent, _MAX_INDENT)
            self._lines += wrap(self._pieces[self._start : end], indent)
            self._start = end

    def _push(self, kind: str, *, indented: bool = True) -> None:
        self._open.append((kind, self._indent))
        self._indent += indented

    def _pop(self) -> str:
        kind, self._indent = self._open.pop()
        return kind

    def _innermost(self) -> str:
        return self._open[-1][0] if self._open else ""

    def _begin_body(self, index: int, keyword: str) -> None:
        following = self._lexemes[index + 1]
        if following not in ("{", ";"):
            self._end_line(index + 1)
        self._push(keyword, indented=following not in ("{", ";"))

    def _end_statement(self, index: int, *, after_brace: bool = False) -> None:
        """Close the brace-less bodies that end here, up to one that an `else` or `while` joins."""
        self._brackets.clear()
        self._assigned, self._questions = False, 0
        joined_by = {"else": "if", "while": "do"}.get(self._lexemes[index + 1])
        if not (after_brace and self._innermost() == joined_by):
            self._end_line(index + 1)
        while self._innermost() not in ("", "block", "record", "label"):
            if self._pop() == joined_by:
                return
        if not self._open:
            self._end_item(index)

    def _end_item(self, index: int) -> None:
        """Set items apart with a blank line, except in a run of one-line declarations."""
        lines, first = self._lines, self._item_start
        if len(lines) - first > 1 or self._lexemes[index] == "}":
            if first and lines[first - 1]:
                lines.insert(first, "")
            lines.append("")
        self._item_start = len(lines)

    def _open_brace(self, index: int) -> None:
        head = self._lexemes[max(self._start, index - 16) : index]
        is_record = not TAG_KEYWORDS.isdisjoint(head[-2:]) and head[-1] != ")"
        is_record |= any(
            word in TAG_KEYWORDS and following == "__attribute__"
            for word, following in pairwise(head)
        )
        is_enum = is_record and "enum" in head
        if self._brackets or self._assigned or is_enum or head[:1] == ["return"]:
            self._brackets.append("{")
            return
        if self._start < index:
            self._pieces[index] = " {"
        self._end_line(index + 1)
        self._push("record" if is_record else "block")

    def _close_brace(self, index: int) -> None:
        if self._brackets and self._brackets[-1] == "{":
            self._brackets.pop()
            return
        self._end_line(index)
        kind = ""
        while self._open and kind not in ("block", "record"):
            kind = self._pop()
        if kind != "record" and self._lexemes[index + 1] != ";":
            self._end_statement(index, after_brace=True)

    def _colon(self, index: int) -> None:
        if self._questions:
            self._questions -= 1
            return
        is_case = self._lexemes[self._start] in ("case", "default")
        if self._brackets or not (is_case or index == self._start + 1):
            return
        self._pieces[index] = ":"
        if is_case and self._innermost() == "label":
            self._pop()
        if self._lexemes[index + 1] == "{":
            return
        outdent = not is_case and self._indent > 0
        self._indent -= outdent
        self._end_line(index + 1)
        self._indent += outdent
        if is_case:
            self._push("label")
