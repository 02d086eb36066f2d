"""Initialiser lists in braces."""

from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.state import Frame, State
from progsmith.languages.typed.parser.words import Word
from progsmith.native import helper


@helper
def open_list(state: State, whole: int, length: int, must_fold: bool) -> bool:
    """Open the list for an object of type `whole`; `length` is an array's, or 0 if unknown."""
    s.warn(state, not (v.level(whole) == v.ARRAY or v.is_vector(whole) or v.is_record(whole)))
    frame = s.push(state, s.LIST)
    frame.aggregate, frame.length, frame.must_fold = whole, length, must_fold
    if v.is_vector(whole):
        frame.length = v.lanes(whole)
    elif v.is_record(whole):
        frame.length = state.symbols[v.record_symbol(whole)].members
    _expect_element(state, frame)
    return True


@helper
def _expect_element(state: State, frame: Frame) -> None:
    """Set the type of the list's next element."""
    whole = frame.aggregate
    frame.left = v.UNKNOWN
    if v.level(whole) == v.ARRAY:
        frame.left = v.element(whole)
    elif v.is_vector(whole):
        frame.left = v.base(whole)
    elif v.is_record(whole) and frame.count < frame.length:
        frame.left = state.symbols[s.owned(state, v.record_symbol(whole), frame.count)].value
    state.mode = s.OPERAND


@helper
def list_operand(state: State, word: Word) -> bool:
    """Take what may stand in an initialiser in place of an expression."""
    frame = s.top(state)
    if word.kind == w.OPEN_BLOCK:
        length = frame.length if frame.kind == s.INITIALISER else 0
        return open_list(state, frame.left, length, frame.must_fold)
    if frame.kind == s.LIST and word.kind == w.CLOSE_BLOCK:
        s.warn(state, frame.count == 0)
        return _close(state, frame)
    if frame.kind == s.LIST and word.kind in (w.DOT, w.OPEN_INDEX):  # a designator
        return _begin_designator(state, frame) if state.has.designators else s.give_up(state)
    return s.syntax_error(state)


@helper
def _begin_designator(state: State, frame: Frame) -> bool:
    """Read it as an expression on the aggregate. Which element comes next is not tracked."""
    s.warn(state, True)
    frame.in_designator = state.unsure = True
    state.value, state.mode = frame.aggregate | v.LVALUE, s.OPERATOR
    return False


@helper
def end_designator(state: State) -> bool:
    frame = s.top(state)
    frame.in_designator, frame.left = False, state.value & (v.TYPE | v.QUALIFIERS)
    state.mode = s.OPERAND
    return True


@helper
def after_element(state: State, word: Word) -> bool:
    frame = s.top(state)
    frame.count += 1
    if word.kind == w.CLOSE_BLOCK:
        return _close(state, frame)
    s.warn(state, frame.count == frame.length)
    _expect_element(state, frame)
    return s.expect(state, word.kind == w.COMMA, s.OPERAND)


@helper
def _close(state: State, frame: Frame) -> bool:
    s.warn(state, v.is_vector(frame.aggregate) and frame.count != frame.length)
    s.pop(state)
    state.value, state.number, state.mode = v.UNKNOWN | v.FOLDS, -1, s.AFTER_LIST
    if s.top(state).kind == s.CAST:  # a compound literal is an operand like any other
        state.value, state.mode = s.pop(state).left | v.LVALUE, s.OPERATOR
    return True
