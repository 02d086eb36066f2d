"""Qualifiers, storage classes, and types of several words, among a declaration's specifiers."""

from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.languages.typed import words as w
from progsmith.languages.typed.placement import BLOCK_SCOPE, FILE_SCOPE, LOOP_START, PARAMETER
from progsmith.native import Record, helper


@helper
def qualify(state: Record, frame: Record, word: Record) -> None:
    place, space, earlier = frame.operator, word.value & v.SPACE, frame.stem & v.SPACE
    s.refuse(state, space != 0 and earlier not in (0, space))
    s.refuse(state, word.traits & w.KERNEL != 0 and place > BLOCK_SCOPE)
    s.refuse(state, word.traits & w.TYPEDEF != 0 and place >= PARAMETER)
    repeated = word.value & frame.stem or word.traits & frame.traits
    links = word.traits & (w.STATIC | w.EXTERN) != 0
    leads = links or word.traits & (w.KERNEL | w.TYPEDEF) != 0
    deepest = BLOCK_SCOPE if word.traits & w.STATIC else FILE_SCOPE
    misplaced = leads and (place > deepest or frame.traits or frame.stem)
    rare = word.traits & (w.STORAGE | w.RESTRICT | w.PRIVATE) or word.value == v.READ_WRITE
    misplaced = misplaced or place == LOOP_START or frame.traits & w.HAS_TYPE
    s.doubt(state, bool(repeated or misplaced or (rare and not links)))
    frame.stem |= word.value
    frame.traits |= word.traits


@helper
def combine_types(state: Record, frame: Record, word: Record) -> None:
    """`unsigned long`, `short int` and the like."""
    first, second = frame.stem & v.TYPE, word.value
    has_sign = (frame.traits | word.traits) & w.SIGNEDNESS != 0
    if state.in_c and min(first, second) == v.LONG and max(first, second) == v.DOUBLE:
        s.doubt(state, True)
        frame.stem = (frame.stem & v.QUALIFIERS) | v.DOUBLE
        return
    sized = (first in (v.SHORT, v.LONG) and second in (v.INT, v.LONG)) or (
        first == v.INT and second in (v.SHORT, v.LONG)
    )
    s.refuse(state, not (v.is_index(first) and v.is_index(second) and (has_sign or sized)))
    s.doubt(state, not (state.in_c and _is_normal(frame, word)))
    if v.is_index(first) and v.is_index(second):
        size = v.signed(first if v.signed(second) == v.INT else second)
        is_unsigned = v.signed(first) != first or v.signed(second) != second
        frame.stem = (frame.stem & v.QUALIFIERS) | (size + is_unsigned)
        frame.traits |= w.LONG_LONG * (v.signed(first) == second == v.LONG)
        frame.other += 1


@helper
def _is_normal(frame: Record, word: Record) -> bool:
    """Whether the word goes on with a type as normalised C spells it."""
    if (frame.traits | word.traits) & w.NAMED or word.traits & w.SIGNEDNESS:
        return False
    if frame.traits & w.SIGNEDNESS and frame.other == 0:
        return True
    return v.signed(v.base(frame.stem)) == word.value == v.LONG and not frame.traits & w.LONG_LONG
