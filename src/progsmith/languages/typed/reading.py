"""The parser's compiled entry points for given text: following tokens, and resolving names."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from progsmith.languages.guide import Slots, Tokens
from progsmith.languages.typed import cueing, groups, parser, placement
from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.languages.typed import words as w
from progsmith.native import Record, Records, entry_point, helper, record_type

IMAGE_ACCESS = tuple(f"{way}_image{kind}" for way in ("read", "write") for kind in ("f", "i", "ui"))
GIVEN, NAMELESS = -1, -2  # the name of a step that is a token, and of a lexeme that is no name
STEP = record_type(
    "token",
    "name",  # a number for the identifier that is to be resolved in place of `token`
    "older",  # how many `<older>` tokens must come before it
    "verdict",
    "serial",  # of the name that the token declares or uses, or -1
    "role",  # of the name that it declares
    "input",  # the token with its cues
)
# The ids that compiled code needs; a group's uses have consecutive ids.
LANDMARKS = record_type(
    "new spell_word close_block",
    families=(np.int64, len(groups.FAMILIES)),
    first_use=(np.int32, len(groups.LABELS)),
    image_access=(np.int32, len(IMAGE_ACCESS)),  # -1 for those that the vocabulary lacks
)


def steps_for(tokens: Tokens | Sequence[int], names: Sequence[int] | int = GIVEN) -> Records:
    steps = np.zeros(len(tokens), STEP)
    steps["token"], steps["name"] = tokens, names
    return steps


@entry_point
def follow(
    states: Records,
    slots: Slots,
    steps: Records,
    words: Records,
    signatures: Records,
    landmarks: Records,
    history: NDArray[np.int32],
) -> None:
    """Advance each step's slot by its token, and fill in the rest of the step."""
    for at in range(len(steps)):
        step, state = steps[at], states[slots[at]]
        if step.name >= 0:
            _resolve(state, step, words[step.token], landmarks[0])
        word = words[step.token]
        if word.kind == w.START:
            s.reset(state, word.number)
        if state.position < history.shape[1]:
            history[slots[at], state.position] = step.token
        state.older += step.older
        parser.advance(state, word, signatures)
        if step.name != GIVEN:
            state.spelling = 0  # the encoder adds the pieces afterwards
        if word.kind == w.NEW and state.found >= 0:
            state.symbols[state.found].name = step.name
        step.verdict, step.role = state.verdict, state.role
        step.input = step.token | cueing.cues(state, signatures)
        step.serial = state.symbols[state.found].serial if state.found >= 0 else -1


@helper
def _resolve(state: Record, step: Record, word: Record, landmarks: Record) -> None:
    """Make the step a declaration or a use. Otherwise it keeps its token, if that fits here."""
    full = state.depth > s.MAX_DEPTH - 4 or state.symbol_count > s.MAX_SYMBOLS - 3
    index = -1 if state.mode == s.LOST or full else _named(state, step.name)
    if not full and _declares(state, index):
        step.token = landmarks.new
    elif index >= 0:
        group, rank = state.symbols[index].group, parser.rank_of(state, index)
        step.older = rank // groups.RANKS[group]
        step.token = landmarks.first_use[group] + rank % groups.RANKS[group]
    elif (word.kind == w.SWIZZLE) != (state.mode == s.MEMBER and not v.is_record(state.value)):
        step.token = landmarks.spell_word


@helper
def _named(state: Record, name: int) -> int:
    record = parser.member_owner(state)
    if state.mode == s.LABEL or (state.mode == s.MEMBER and record < 0):
        return -1
    for index in range(state.symbol_count - 1, -1, -1):
        symbol = state.symbols[index]
        in_namespace = (symbol.group == groups.TAG) == (state.mode == s.TAG)
        if symbol.name == name and in_namespace and s.is_visible(state, symbol, record):
            return index if symbol.group != groups.HIDDEN else -1
    return -1


@helper
def _declares(state: Record, known: int) -> bool:
    if state.mode == s.TAG:
        return known < 0
    frame = s.top(state)
    at_file_scope = frame.kind == s.DECLARATION and frame.operator == placement.FILE_SCOPE
    if state.in_c and at_file_scope and known >= 0:  # it is declared again
        return False
    if state.mode == s.SPECIFIERS:
        return frame.traits & w.HAS_TYPE != 0
    return state.mode in (s.AFTER_TAG, s.DECLARATOR, s.ENUMERATOR)
