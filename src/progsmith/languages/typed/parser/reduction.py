"""What an open frame makes of a finished operand."""

from progsmith.languages.typed.parser import flow, pointers, rules
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser.state import Frame, State
from progsmith.native import helper


@helper
def apply(state: State, frame: Frame, value: int) -> int:
    """Give the value of the frame if `value` completed it. Calls and vector literals are apart."""
    kind = frame.kind
    if kind == s.PREFIX:
        return rules.prefix(frame.operator, value)
    if kind == s.CAST:
        return rules.cast(frame.left, value)
    if kind == s.BINARY and state.has.general_pointers:
        return pointers.binary(state, frame.operator, frame.left, value)
    if kind == s.BINARY:
        return rules.binary(frame.operator, frame.left, value)
    if kind == s.ASSIGNMENT:
        return rules.assign(frame.operator, frame.left, value)
    if kind == s.FALSE_ARM:
        return rules.conditional(frame.condition, frame.left, value)
    if kind == s.INDEX:
        return rules.subscript(frame.left, value)
    if kind in (s.PARENTHESES, s.TRUE_ARM):
        return value
    return _take_whole(state, frame, value)


@helper
def _take_whole(state: State, frame: Frame, value: int) -> int:
    kind = frame.kind
    if kind in (s.EXPRESSION, s.FOR_START, s.FOR_STEP):
        return v.VOID if value & v.EFFECT or v.is_unknown(value) else v.VOID | v.DUBIOUS
    if kind in (s.TEST, s.FOR_TEST):
        return pointers.condition(value) if state.has.general_pointers else rules.condition(value)
    if kind == s.RETURN:
        return rules.convert(frame.left, value) | (v.DUBIOUS if frame.left == v.VOID else 0)
    if kind in (s.INITIALISER, s.LIST):
        # In a list, braces may be left out, so a value can belong to a part of the element.
        converted = rules.convert(frame.left, value)
        if converted == v.ERROR and kind == s.LIST:
            return v.DUBIOUS
        return converted | (v.DUBIOUS if frame.must_fold and not value & v.FOLDS else 0)
    if v.is_unknown(value):
        return v.INT
    if kind == s.SELECTOR:
        return rules.condition(value) if v.is_index(value) else v.ERROR
    if not (v.is_index(value) and value & v.FOLDS):
        # C has arrays of variable length, and its compilers fold more than these rules do.
        may_be_valid = state.has.flexible_arrays and v.is_index(value) and kind != s.CASE
        return v.DUBIOUS if may_be_valid else v.ERROR
    return v.INT | (v.DUBIOUS if kind == s.LENGTH and value & v.ZERO else 0)


@helper
def set_operand(state: State, value: int) -> None:
    """Make a rule's result the operand in hand, and judge the token by it."""
    s.reject(state, value == v.ERROR)
    s.warn(state, value & v.DUBIOUS != 0)
    state.value = v.UNKNOWN if value == v.ERROR else value & ~v.DUBIOUS


@helper
def precedence(frame: Frame) -> int:
    if frame.kind == s.BINARY:
        return rules.PRECEDENCE[frame.operator]
    if frame.kind == s.ASSIGNMENT:
        return rules.ASSIGNMENT_PRECEDENCE
    return rules.CONDITIONAL_PRECEDENCE if frame.kind == s.FALSE_ARM else rules.PREFIX_PRECEDENCE


@helper
def reduce(state: State, weakest: int) -> None:
    """Finish the open operators that bind at least as tightly as `weakest`."""
    while s.top(state).kind <= s.FALSE_ARM and precedence(s.top(state)) >= weakest:
        frame, operand = s.pop(state), state.value
        set_operand(state, apply(state, frame, operand))
        state.number = -1
        if frame.kind == s.ASSIGNMENT:
            flow.write(state, frame.left, frame.parts)
        elif frame.kind == s.PREFIX and frame.operator == rules.STEP:
            flow.write(state, operand, state.parts)
