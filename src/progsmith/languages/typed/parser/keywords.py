"""Qualifiers, storage classes, and types of several words, among a declaration's specifiers."""

from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.placement import (
    BLOCK_SCOPE,
    FILE_SCOPE,
    LOOP_START,
    PARAMETER,
)
from progsmith.languages.typed.parser.state import Frame, State
from progsmith.languages.typed.parser.words import Word
from progsmith.native import helper


@helper
def qualify(state: State, frame: Frame, word: Word) -> None:
    place, space, earlier = frame.place, word.value & v.SPACE, frame.specified & v.SPACE
    s.reject(state, space != 0 and earlier not in (0, space))
    s.reject(state, word.traits & w.KERNEL != 0 and place > BLOCK_SCOPE)
    s.reject(state, word.traits & w.TYPEDEF != 0 and place >= PARAMETER)
    repeated = word.value & frame.specified or word.traits & frame.traits
    links = word.traits & (w.STATIC | w.EXTERN) != 0
    leads = links or word.traits & (w.KERNEL | w.TYPEDEF) != 0
    deepest = BLOCK_SCOPE if word.traits & w.STATIC else FILE_SCOPE
    misplaced = leads and (place > deepest or frame.traits or frame.specified)
    rare = word.traits & (w.STORAGE | w.RESTRICT | w.PRIVATE) or word.value == v.READ_WRITE
    misplaced = misplaced or place == LOOP_START or frame.traits & w.HAS_TYPE
    s.warn(state, bool(repeated or misplaced or (rare and not links)))
    frame.specified |= word.value
    frame.traits |= word.traits


@helper
def combine_types(state: State, frame: Frame, word: Word) -> None:
    """Take a further word of a type such as `unsigned long` or `short int`."""
    first, second = frame.specified & v.TYPE, word.value
    has_sign = (frame.traits | word.traits) & w.SIGNEDNESS != 0
    is_long_double = min(first, second) == v.LONG and max(first, second) == v.DOUBLE
    if is_long_double and state.has.multiword_types:
        s.warn(state, True)
        frame.specified = (frame.specified & v.QUALIFIERS) | v.DOUBLE
        return
    sized = (first in (v.SHORT, v.LONG) and second in (v.INT, v.LONG)) or (
        first == v.INT and second in (v.SHORT, v.LONG)
    )
    s.reject(state, not (v.is_index(first) and v.is_index(second) and (has_sign or sized)))
    s.warn(state, not (state.has.multiword_types and _is_normal(frame, word)))
    if v.is_index(first) and v.is_index(second):
        size = v.signed(first if v.signed(second) == v.INT else second)
        is_unsigned = v.signed(first) != first or v.signed(second) != second
        frame.specified = (frame.specified & v.QUALIFIERS) | (size + is_unsigned)
        frame.traits |= w.LONG_LONG * (v.signed(first) == second == v.LONG)
        frame.has_two_words = True


@helper
def _is_normal(frame: Frame, word: Word) -> bool:
    """Say whether the word goes on with a type as normalised C spells it."""
    if (frame.traits | word.traits) & w.NAMED or word.traits & w.SIGNEDNESS:
        return False
    if frame.traits & w.SIGNEDNESS and not frame.has_two_words:
        return True
    is_second_long = v.signed(v.base(frame.specified)) == word.value == v.LONG
    return is_second_long and not frame.traits & w.LONG_LONG
