"""Calls and vector literals, from the callee to the closing parenthesis."""

from progsmith.languages.typed import calls, flow, rules
from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.languages.typed import words as w
from progsmith.languages.typed.reduction import settle
from progsmith.native import Record, Records, helper


@helper
def begin_call(state: Record, word: Record) -> None:
    state.mode = s.AFTER_CALLEE
    if word.kind == w.BUILTIN:
        declaration = s.innermost(state, s.DECLARATION, s.DECLARATION)
        if word.traits & w.GIVES_ID and declaration >= 0:
            state.frames[declaration].traits |= w.FROM_ID
        frame = s.push(state, s.BUILTIN_CALL)
        frame.operator, frame.stem, frame.traits = word.number, word.count, word.traits
        frame.other = word.value  # where a format goes
        if word.traits & w.REACHES_OUT:
            flow.store(state)
        return
    s.push(state, s.CALL).symbol = state.found
    callee = state.symbols[state.found]
    state.extent += callee.extent * callee.unread
    if callee.stores:
        flow.store(state)
    callee.unread = 0


@helper
def after_callee(state: Record, word: Record) -> bool:
    if word.kind != w.OPEN and state.in_c:  # a pointer to the function
        s.doubt(state, True)
        s.pop(state)
        state.value, state.mode = v.UNKNOWN | v.FOLDS, s.OPERATOR
        return False
    if word.kind == w.CLOSE and state.frames[state.depth - 2].kind == s.PARENTHESES:
        return s.give_up(state)
    return s.expect(state, word.kind == w.OPEN, s.OPERAND)


@helper
def empty_call(state: Record, signatures: Records) -> bool:
    frame = s.pop(state)
    if frame.kind == s.CALL and frame.symbol < 0:
        state.value = v.UNKNOWN
    elif frame.kind == s.CALL:
        s.refuse(state, state.symbols[frame.symbol].length > 0)
        settle(state, calls.result(state, frame))
    else:
        settle(state, calls.resolve(signatures, frame, v.VOID, 0))
    state.mode, state.number = s.OPERATOR, -1
    return True


@helper
def after_argument(state: Record, is_last: bool, signatures: Records) -> bool:
    frame = s.top(state)
    s.doubt(state, rules.read_doubt(state.value) != 0)
    if frame.kind == s.VECTOR:
        settle(state, _next_lanes(state, frame, is_last))
    else:
        settle(state, _next_argument(state, frame, is_last, signatures))
    state.number, state.steps = -1, s.MAX_STEPS
    if is_last:
        s.pop(state)
    else:
        state.mode = s.OPERAND
    return True


@helper
def _next_lanes(state: Record, frame: Record, is_last: bool) -> int:
    value, width = state.value, v.lanes(frame.left)
    folds = value & v.FOLDS & (frame.stem if frame.count else v.FOLDS)
    filled = calls.lanes_filled(frame, value)
    frame.traits |= v.is_unknown(value)  # it may fill any number of lanes
    frame.count, frame.stem = max(filled, 1), folds
    if is_last:
        fits = filled in (1, width) or (frame.traits != 0 and filled != v.ERROR)
    else:
        fits = 0 < filled < width
    return (frame.left & v.TYPE) | folds if fits else v.ERROR


@helper
def _next_argument(state: Record, frame: Record, is_last: bool, signatures: Records) -> int:
    value, given = state.value, frame.count + 1
    flow.escape(state, value)
    if frame.kind == s.CALL:
        if frame.symbol < 0:
            return v.UNKNOWN
        converted, callee = calls.argument(state, frame, value), state.symbols[frame.symbol]
        frame.count, is_full = given, given >= callee.length
        if converted == v.ERROR or (is_last != is_full and not (is_full and callee.missing)):
            return v.ERROR
        return calls.result(state, frame) | (converted & v.DUBIOUS)
    if (
        frame.traits & w.ACTS
        and flow.leads_outside(state, value)
        and not (state.in_c and given > 1)
    ):
        flow.store(state)
    signature = signatures[frame.operator]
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
