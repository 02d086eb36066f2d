"""The parser's compiled entry point for given text: following tokens, and resolving names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from progsmith.languages.guide import Inputs, Slots, Tokens
from progsmith.languages.scopes import MARKS, TOKEN
from progsmith.languages.typed.parser import cues, grammar, groups, placement, scopes
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.state import State
from progsmith.languages.typed.parser.words import Signatures, Word
from progsmith.native import BackgroundEntryPoint, Table, dtype_of, helper

GIVEN, NAMELESS = -1, -2  # the name of a step that is a token, and of a lexeme that is no name


@dataclass
class Step:
    """One token for the parser, and what the parser makes of it."""

    token: int
    name: int  # a number for the identifier that is to be resolved in place of `token`
    older: int  # how many `<older>` tokens must come before it
    verdict: int
    serial: int  # of the name that the token declares or uses, or -1
    role: int  # of the name that it declares
    input: int  # the token with its cues


@dataclass
class TokenIds:
    """The ids of the tokens that names resolve to. A group's uses have consecutive ids."""

    new: int
    spell_word: int
    first_use: Annotated[list[int], len(groups.LABELS)]


def steps_for(tokens: Tokens | Sequence[int], names: Sequence[int] | int = GIVEN) -> Table:
    steps = np.zeros(len(tokens), dtype_of(Step))
    steps["token"], steps["name"] = tokens, names
    return steps


@BackgroundEntryPoint
def follow(
    states: Sequence[State],
    slots: Slots,
    steps: Sequence[Step],
    words: Sequence[Word],
    signatures: Signatures,
    ids: Sequence[TokenIds],
    rows: Sequence[Inputs],
) -> None:
    """Advance each step's slot by its token, and fill in the rest of the step.

    `rows` is empty, or has a row of zeros for each step, in which the scope is described.
    """
    for at in range(len(steps)):
        step, state = steps[at], states[slots[at]]
        if step.name >= 0:
            _resolve(state, step, words[step.token], ids[0])
        word = words[step.token]
        if word.kind == w.START:
            marks = state.marks | word.mark if word.mark else 0
            s.reset(state)
            state.marks = marks
        state.older += step.older
        grammar.advance(state, word, signatures)
        if step.name != GIVEN:
            state.is_spelling = False  # the encoder adds the pieces afterwards
        if word.kind == w.NEW and state.found >= 0:
            state.symbols[state.found].name = step.name
        step.verdict, step.role = state.verdict, state.role
        step.input = step.token | cues.pack(state, signatures)
        step.serial = state.symbols[state.found].serial if state.found >= 0 else -1
        if len(rows):
            rows[at][TOKEN], rows[at][MARKS] = step.input, state.marks
            scopes.describe(state, ids[0].first_use, rows[at])


@helper
def _resolve(state: State, step: Step, word: Word, ids: TokenIds) -> None:
    """Make the step a declaration or a use. Otherwise it keeps its token, if that fits here."""
    full = s.is_full(state)
    index = -1 if state.mode == s.LOST or full else _named(state, step.name)
    if not full and _declares(state, index):
        step.token = ids.new
    elif index >= 0:
        group, rank = state.symbols[index].group, grammar.rank_of(state, index)
        step.older = rank // groups.RANKS[group]
        step.token = ids.first_use[group] + rank % groups.RANKS[group]
    elif (word.kind == w.SWIZZLE) != (state.mode == s.MEMBER and not v.is_record(state.value)):
        step.token = ids.spell_word


@helper
def _named(state: State, name: int) -> int:
    record = grammar.member_owner(state)
    if state.mode == s.LABEL or (state.mode == s.MEMBER and record < 0):
        return -1
    for index in range(state.symbol_count - 1, -1, -1):
        symbol = state.symbols[index]
        in_namespace = (symbol.group == groups.TAG) == (state.mode == s.TAG)
        if symbol.name == name and in_namespace and s.is_visible(state, symbol, record):
            return index if symbol.group != groups.HIDDEN else -1
    return -1


@helper
def _declares(state: State, known: int) -> bool:
    if state.mode == s.TAG:
        return known < 0
    frame = s.top(state)
    at_file_scope = frame.kind == s.DECLARATION and frame.place == placement.FILE_SCOPE
    if state.has.prototypes and at_file_scope and known >= 0:  # it is declared again
        return False
    if state.mode == s.SPECIFIERS:
        return frame.traits & w.HAS_TYPE != 0
    return state.mode in (s.AFTER_TAG, s.DECLARATOR, s.ENUMERATOR)
