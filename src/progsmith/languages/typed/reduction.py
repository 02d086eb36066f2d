"""What an open frame makes of a finished operand."""

from progsmith.languages.typed import flow, idioms, rules
from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.native import Record, helper


@helper
def apply(state: Record, frame: Record, value: int) -> int:
    """The value of the frame if `value` completed it. Calls and vector literals are apart."""
    kind = frame.kind
    if kind == s.PREFIX:
        return rules.prefix(frame.operator, value)
    if kind == s.CAST:
        return rules.cast(frame.left, value)
    if kind == s.BINARY and state.in_c:
        return idioms.binary(state, frame.operator, frame.left, value)
    if kind == s.BINARY:
        return rules.binary(frame.operator, frame.left, value)
    if kind == s.ASSIGNMENT:
        return rules.assign(frame.operator, frame.left, value)
    if kind == s.SECOND_CHOICE:
        return rules.choice(frame.stem, frame.left, value)
    if kind == s.INDEX:
        return rules.subscript(frame.left, value)
    if kind in (s.PARENTHESES, s.FIRST_CHOICE):
        return value
    return _take_whole(frame, value, state.in_c)


@helper
def _take_whole(frame: Record, value: int, in_c: int) -> int:
    kind = frame.kind
    if kind in (s.EXPRESSION, s.FOR_START, s.FOR_STEP):
        return v.VOID if value & v.EFFECT or v.is_unknown(value) else v.VOID | v.DUBIOUS
    if kind in (s.TEST, s.FOR_TEST):
        return idioms.condition(value) if in_c else rules.condition(value)
    if kind == s.RETURN:
        return rules.convert(frame.left, value) | (v.DUBIOUS if frame.left == v.VOID else 0)
    if kind in (s.INITIALISER, s.LIST):
        # In a list, braces may be left out, so a value can belong to a part of the element.
        converted = rules.convert(frame.left, value)
        if converted == v.ERROR and kind == s.LIST:
            return v.DUBIOUS
        must_fold = frame.traits & v.FOLDS != 0
        return converted | (v.DUBIOUS if must_fold and not value & v.FOLDS else 0)
    if v.is_unknown(value):
        return v.INT
    if kind == s.SELECTOR:
        return rules.condition(value) if v.is_index(value) else v.ERROR
    if not (v.is_index(value) and value & v.FOLDS):
        # C has arrays of variable length, and its compilers fold more than these rules do.
        return v.DUBIOUS if in_c and v.is_index(value) and kind != s.CASE else v.ERROR
    return v.INT | (v.DUBIOUS if kind == s.LENGTH and value & v.ZERO else 0)


@helper
def settle(state: Record, value: int) -> None:
    """Make a rule's result the operand in hand, and judge the token by it."""
    s.refuse(state, value == v.ERROR)
    s.doubt(state, value & v.DUBIOUS != 0)
    state.value = v.UNKNOWN if value == v.ERROR else value & ~v.DUBIOUS


@helper
def binding(frame: Record) -> int:
    if frame.kind == s.BINARY:
        return rules.BINDING[frame.operator]
    if frame.kind == s.ASSIGNMENT:
        return rules.ASSIGNMENT_BINDING
    return rules.CHOICE_BINDING if frame.kind == s.SECOND_CHOICE else rules.PREFIX_BINDING


@helper
def reduce(state: Record, weakest: int) -> None:
    """Finish the open operators that bind at least as tightly as `weakest`."""
    while s.top(state).kind <= s.SECOND_CHOICE and binding(s.top(state)) >= weakest:
        frame, operand = s.pop(state), state.value
        settle(state, apply(state, frame, operand))
        state.number = -1
        if frame.kind == s.ASSIGNMENT:
            flow.write(state, frame.left, frame.other)
        elif frame.kind == s.PREFIX and frame.operator == rules.STEP:
            flow.write(state, operand, state.parts)
