"""Turns text into typed tokens and back."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from urllib.parse import quote, unquote

import numpy as np

from progsmith.errors import FormatError
from progsmith.languages.clike.names import Namer, Role
from progsmith.languages.cues import TOKEN_BITS
from progsmith.languages.guide import Inputs, Tokens
from progsmith.languages.scopes import MOST_MARKS, ROW_LENGTH
from progsmith.languages.typed.dialects import builtins
from progsmith.languages.typed.dialects.dialect import TypedDialect
from progsmith.languages.typed.dialects.opencl import OPENCL
from progsmith.languages.typed.parser import reading
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.features import Features
from progsmith.languages.typed.parser.state import State
from progsmith.native import Table, dtype_of, table
from progsmith.syntax.lexer import is_name, lex

MAX_LITERALS = 400
_UNQUOTED = "".join(chr(code) for code in range(ord(" "), ord("~") + 1) if chr(code) != "%")
_NO_ROWS = np.zeros((0, ROW_LENGTH), np.int64)


def is_mark(label: str) -> bool:
    """Tell whether a label only announces a kind of program. See `tokens.marks`."""
    return label.startswith("<mark ")


def choose_labels(dialect: TypedDialect, texts: Iterable[str]) -> list[str]:
    """Give the fixed tokens, and the built-ins, swizzles and recurring literals of a corpus."""
    seen = Counter([*dialect.always] * 2)
    for text in texts:
        seen.update(sorted(dialect.candidates(lex(text))))
    words = {label: dialect.word_of(label) for label in seen if label not in dialect.fixed}
    known = [label for label, _ in seen.most_common() if words.get(label)]
    literals = [label for label in known if not is_name(label) and seen[label] > 1]
    return [*dialect.fixed, *literals[:MAX_LITERALS], *filter(is_name, known)]


@dataclass(frozen=True)
class Reading:
    """A text as tokens, without the START and size tokens before it and the END after it."""

    tokens: list[int]
    names: list[str]
    """What the text called each name that it declares."""
    stores: bool
    size: int
    fault: str | None
    """The text up to the first lexeme that no valid program could have there."""
    stop: int | None
    """The number of that lexeme, or of the one at which the parser gave up."""
    starts: list[int]
    """The number of tokens before each lexeme, and last that of all."""


class Codec:
    """The tables of one typed vocabulary."""

    def __init__(self, dialect: TypedDialect, labels: Sequence[str]) -> None:
        self.dialect, self.labels = dialect, list(labels)
        self.ids = {label: token for token, label in enumerate(labels)}
        if self.labels[: len(dialect.fixed)] != list(dialect.fixed):
            raise FormatError("the typed vocabulary is damaged, or from another progsmith")
        meanings = ["<start>" if is_mark(label) else label for label in labels]
        self.words, self.signatures = dialect.tables(meanings)
        marks = [token for token, label in enumerate(labels) if is_mark(label)][:MOST_MARKS]
        self.words["mark"][marks] = 1 << np.arange(len(marks))
        first_use = [self.ids.get(w.use_label(name, 0), -1) for name in dialect.group_names]
        ids = reading.TokenIds(self.ids[w.NEW_LABEL], self.ids[w.SPELL_WORD], first_use)
        self.token_ids = table(reading.TokenIds, [ids])
        self._features = table(Features, [dialect.features])
        self._opening = [self.ids["<start>"], self.ids[w.IDLE_LABEL]]
        self._kinds: list[int] = self.words["kind"].tolist()
        self._spells: list[int] = self.words["is_spelling"].tolist()
        self._texts = [
            label if kind < w.NEW and not spelling and label != w.ENTRY_LABEL else ""
            for label, kind, spelling in zip(labels, self._kinds, self._spells, strict=True)
        ]

    def new_states(self, count: int) -> Table:
        states = np.zeros(count, dtype_of(State))
        states["has"] = self._features
        return states

    def follow(self, steps: Table, rows: Inputs = _NO_ROWS) -> np.void:
        """Run steps that begin with START through a new parser, and give its last state."""
        states, slots = self.new_states(1), np.zeros(len(steps), np.int32)
        tables = (self.words, self.signatures, self.token_ids)
        reading.follow(states, slots, steps, *tables, rows)
        return states[0]

    def inputs(self, ids: Tokens) -> Inputs:
        """Give a program's tokens, from START, each with its cues."""
        steps = reading.steps_for(ids)
        self.follow(steps)
        return steps["input"].copy()

    def scopes(self, ids: Tokens) -> Inputs:
        """Give a row of `languages.scopes` for each token of some programs, from START."""
        rows = np.zeros((len(ids), ROW_LENGTH), np.int64)
        self.follow(reading.steps_for(ids), rows)
        return rows

    def parse(self, lexemes: Sequence[str]) -> tuple[Table, np.void]:
        """Give a step for each lexeme, with its name resolved, and the parser's last state."""
        numbered = {lexeme: self._step_for(lexeme, at) for at, lexeme in enumerate(set(lexemes))}
        opening = [(token, reading.GIVEN) for token in self._opening]
        tokens, names = zip(*opening, *map(numbered.__getitem__, lexemes), strict=True)
        steps = reading.steps_for(tokens, names)
        return steps[len(opening) :], self.follow(steps)

    def _step_for(self, lexeme: str, number: int) -> tuple[int, int]:
        word = self.dialect.fixed.get(lexeme.strip("_")) if lexeme.startswith("__") else None
        if word and word.kind == w.QUALIFIER:  # A corpus spells `__global` as `global`.
            lexeme = lexeme.strip("_")
        token = self.ids.get(lexeme) or self.ids[self.dialect.spelling_of(lexeme)]
        is_fixed = not is_name(lexeme) or self.dialect.is_keyword(lexeme)
        return token, reading.NAMELESS if is_fixed else number

    def read(self, text: str, is_whole: bool = True) -> Reading:
        """Tokenise a text. `is_whole` is false for one that is to be continued."""
        return self.read_lexemes(lex(text), is_whole)

    def read_lexemes(self, given: Sequence[str], is_whole: bool) -> Reading:
        lexemes = self.dialect.with_entry(given, is_whole)
        steps, state = self.parse(lexemes)
        result, declared, starts = list[int](), [], [0]
        for lexeme, token, older in zip(
            lexemes, steps["token"].tolist(), steps["older"].tolist(), strict=True
        ):
            result += [self.ids[w.OLDER_LABEL]] * older
            result.append(token)
            if self._kinds[token] == w.NEW:
                declared.append(lexeme)
            elif self._spells[token]:
                result += (self.ids[w.piece_label(piece)] for piece in quote(lexeme, _UNQUOTED))
                result.append(self.ids[w.END_SPELLING])
            if lexeme != w.ENTRY_LABEL:
                starts.append(len(result))
        fault = stop = None
        is_invalid = steps["verdict"] == s.INVALID
        is_lost = steps["input"] >> TOKEN_BITS == 0  # A parser that has given up has no cues.
        for first in np.flatnonzero(is_invalid | is_lost)[:1]:
            stop = sum(lexeme != w.ENTRY_LABEL for lexeme in lexemes[:first])
        for first in np.flatnonzero(is_invalid)[:1]:
            fault = " ".join(x for x in lexemes[: first + 1] if x != w.ENTRY_LABEL)
        stores, size = bool(state["stores"]), int(state["size"])
        return Reading(result, declared, stores, size, fault, stop, starts)

    def spell(self, ids: Tokens, names: Sequence[str] = ()) -> list[str]:
        """Give the text of each token. The first declarations take the given names."""
        tokens = ids.tolist()
        texts = [self._texts[token] for token in tokens]
        headless = tokens[:1] != self._opening[:1]
        steps = reading.steps_for(self._opening * headless + tokens)
        self.follow(steps)
        steps = steps[len(self._opening) * headless :]
        serials, roles = steps["serial"].tolist(), steps["role"].tolist()
        namer = Namer(self.dialect.reserved | set(names) if names else self.dialect.reserved)
        given = dict[int, str]()
        opener = 0
        for at, token in enumerate(tokens):
            kind = self._kinds[token]
            if kind < w.NEW:
                opener = at
            elif kind == w.USE:
                texts[at] = given.get(serials[at], "undeclared")
            elif kind == w.NEW:
                is_function = roles[at] == Role.GLOBAL and texts[at + 1 : at + 2] == ["("]
                if 0 <= serials[at] < len(names):
                    texts[at] = names[serials[at]]
                else:
                    role = Role(roles[at]) if serials[at] >= 0 else Role.VARIABLE
                    texts[at] = namer.fresh(Role.FUNCTION if is_function else role)
                if serials[at] >= 0:
                    given[serials[at]] = texts[at]
            elif kind == w.PIECE:
                texts[opener] += self.labels[token][2]
            elif kind == w.SPELLED:
                texts[opener] = unquote(texts[opener])
        return texts


def stores_to_global(text: str) -> bool:
    """Say whether the last function, or one that it calls, writes global memory or an image."""
    return bool(_effects_codec().parse(lex(text))[1]["stores"])


@cache
def _effects_codec() -> Codec:
    return Codec(OPENCL, [*OPENCL.fixed, *builtins.WRITERS])
