"""Calls and vector literals, from the callee to the closing parenthesis."""

from progsmith.languages.typed.parser import calls, flow, rules
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.reduction import set_operand
from progsmith.languages.typed.parser.state import Frame, State
from progsmith.languages.typed.parser.words import Signatures, Word
from progsmith.native import helper


@helper
def begin_call(state: State, word: Word) -> None:
    state.mode = s.AFTER_CALLEE
    if word.kind == w.BUILTIN:
        declaration = s.innermost(state, s.DECLARATION, s.DECLARATION)
        if word.traits & w.GIVES_ID and declaration >= 0:
            state.frames[declaration].traits |= w.FROM_ID
        frame = s.push(state, s.BUILTIN_CALL)
        frame.first_overload, frame.overloads = word.first_overload, word.overloads
        frame.traits, frame.format_at = word.traits, word.format_at
        if word.traits & w.DOES_IO:
            state.stores = True
        return
    s.push(state, s.CALL).symbol = state.found
    callee = state.symbols[state.found]
    state.size += callee.size * callee.unread
    if callee.stores:
        state.stores = True
    callee.unread = False


@helper
def after_callee(state: State, word: Word) -> bool:
    if word.kind != w.OPEN and state.has.function_pointers:
        s.warn(state, True)
        s.pop(state)
        state.value, state.mode = v.UNKNOWN | v.FOLDS, s.OPERATOR
        return False
    if word.kind == w.CLOSE and state.frames[state.depth - 2].kind == s.PARENTHESES:
        return s.give_up(state)
    return s.expect(state, word.kind == w.OPEN, s.OPERAND)


@helper
def empty_call(state: State, signatures: Signatures) -> bool:
    frame = s.pop(state)
    if frame.kind == s.CALL and frame.symbol < 0:
        state.value = v.UNKNOWN
    elif frame.kind == s.CALL:
        s.reject(state, state.symbols[frame.symbol].members > 0)
        set_operand(state, calls.result(state, frame))
    else:
        set_operand(state, calls.resolve(signatures, frame, v.VOID, 0))
    state.mode, state.number = s.OPERATOR, -1
    return True


@helper
def after_argument(state: State, is_last: bool, signatures: Signatures) -> bool:
    frame = s.top(state)
    s.warn(state, rules.read_warning(state.value) != 0)
    if frame.kind == s.VECTOR:
        set_operand(state, _next_lanes(state, frame, is_last))
    else:
        set_operand(state, _next_argument(state, frame, is_last, signatures))
    state.number, state.steps = -1, s.MAX_STEPS
    if is_last:
        s.pop(state)
    else:
        state.mode = s.OPERAND
    return True


@helper
def _next_lanes(state: State, frame: Frame, is_last: bool) -> int:
    value, width = state.value, v.lanes(frame.left)
    frame.has_variable_lane |= not value & v.FOLDS
    filled = calls.lanes_filled(frame, value)
    frame.has_unknown_lane |= v.is_unknown(value)  # it may fill any number of lanes
    frame.count = max(filled, 1)
    if is_last:
        fits = filled in (1, width) or (frame.has_unknown_lane and filled != v.ERROR)
    else:
        fits = 0 < filled < width
    return (frame.left & v.TYPE) | (0 if frame.has_variable_lane else v.FOLDS) if fits else v.ERROR


@helper
def _next_argument(state: State, frame: Frame, is_last: bool, signatures: Signatures) -> int:
    value, given = state.value, frame.count + 1
    flow.escape(state, value)
    if frame.kind == s.CALL:
        if frame.symbol < 0:
            return v.UNKNOWN
        converted, callee = calls.argument(state, frame, value), state.symbols[frame.symbol]
        frame.count, is_full = given, given >= callee.members
        if converted == v.ERROR or (is_last != is_full and not (is_full and callee.is_variadic)):
            return v.ERROR
        return calls.result(state, frame) | (converted & v.DUBIOUS)
    is_input = frame.traits & w.WRITES_FIRST_ONLY and given > 1
    if frame.traits & w.HAS_EFFECT and not is_input and flow.leads_outside(state, value):
        state.stores = True
    signature = signatures[frame.first_overload]
    if frame.traits & w.VARIADIC and given + (not is_last) > signature.count:
        frame.count = min(given, w.MAX_ARGUMENTS)
        frame.arguments[frame.count - 1] = v.UNKNOWN
        return signature.result | v.EFFECT | v.DUBIOUS  # nothing checks these against the format
    if is_last:
        return calls.resolve(signatures, frame, value, given)
    if calls.best_ranks(signatures, frame, value, given, False) == calls.NO_MATCH:
        return v.ERROR
    frame.arguments[frame.count] = value
    frame.count = given
    return v.VOID
