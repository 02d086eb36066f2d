"""Initialiser lists in braces."""

from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.languages.typed import words as w
from progsmith.native import Record, helper


@helper
def open_list(state: Record, whole: int, length: int, flags: int) -> bool:
    """Open the list for an object of type `whole`; `length` is an array's, or 0 if unknown."""
    s.doubt(state, not (v.level(whole) == v.ARRAY or v.is_vector(whole) or v.is_record(whole)))
    frame = s.push(state, s.LIST)
    frame.stem, frame.other, frame.traits = whole, length, flags
    if v.is_vector(whole):
        frame.other = v.lanes(whole)
    elif v.is_record(whole):
        frame.other = state.symbols[v.record_symbol(whole)].length
    _aim(state, frame)
    return True


@helper
def _aim(state: Record, frame: Record) -> None:
    """Set the type of the list's next element."""
    whole = frame.stem
    frame.left = v.UNKNOWN
    if v.level(whole) == v.ARRAY:
        frame.left = v.element(whole)
    elif v.is_vector(whole):
        frame.left = v.base(whole)
    elif v.is_record(whole) and frame.count < frame.other:
        frame.left = state.symbols[s.owned(state, v.record_symbol(whole), frame.count)].value
    state.mode = s.OPERAND


@helper
def list_operand(state: Record, word: Record) -> bool:
    """What may stand in an initialiser in place of an expression."""
    frame = s.top(state)
    if word.kind == w.OPEN_BLOCK:
        length = frame.other if frame.kind == s.INITIALISER else 0
        return open_list(state, frame.left, length, frame.traits)
    if frame.kind == s.LIST and word.kind == w.CLOSE_BLOCK:
        s.doubt(state, frame.count == 0)
        return _close(state, frame)
    if frame.kind == s.LIST and word.kind in (w.DOT, w.OPEN_INDEX):  # a designator
        return _begin_designator(state, frame) if state.in_c else s.give_up(state)
    return s.syntax_error(state)


@helper
def _begin_designator(state: Record, frame: Record) -> bool:
    """It is read as an expression on the whole. Which element comes after it is not followed."""
    s.doubt(state, True)
    frame.operator = state.unsure = 1
    state.value, state.mode = frame.stem | v.LVALUE, s.OPERATOR
    return False


@helper
def end_designator(state: Record) -> bool:
    frame = s.top(state)
    frame.operator, frame.left, state.mode = 0, state.value & (v.TYPE | v.QUALIFIERS), s.OPERAND
    return True


@helper
def after_element(state: Record, word: Record) -> bool:
    frame = s.top(state)
    frame.count += 1
    if word.kind == w.CLOSE_BLOCK:
        return _close(state, frame)
    s.doubt(state, frame.count == frame.other)
    _aim(state, frame)
    return s.expect(state, word.kind == w.COMMA, s.OPERAND)


@helper
def _close(state: Record, frame: Record) -> bool:
    s.doubt(state, v.is_vector(frame.stem) and frame.count != frame.other)
    s.pop(state)
    state.value, state.number, state.mode = v.UNKNOWN | v.FOLDS, -1, s.AFTER_LIST
    if s.top(state).kind == s.CAST:  # a compound literal is an operand like any other
        state.value, state.mode = s.pop(state).left | v.LVALUE, s.OPERATOR
    return True
