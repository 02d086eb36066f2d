"""What the names in scope could supply, for `lookahead`."""

from progsmith.languages.typed.parser import flow, groups, rules
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser.state import Frame, State
from progsmith.native import helper


@helper
def has_arguments(state: State, call: Frame, first: int) -> bool:
    for position in range(first, state.symbols[call.symbol].members):
        if not can_supply(state, state.symbols[s.owned(state, call.symbol, position)].value):
            return False
    return True


@helper
def can_supply(state: State, wanted: int) -> bool:
    """Say whether a literal, a variable, or a part or the address of one, has this type."""
    if v.is_arithmetic(wanted) or wanted & v.TYPE == v.EVENT:
        return True
    if state.has.libc and not rules.convert(wanted, v.STRING) & v.DUBIOUS:
        return True
    for index in range(state.symbol_count):
        if is_variable(state, index):
            value = flow.value_of(state, index)
            if _supplies(wanted, value) or _field_supplies(state, wanted, value):
                return True
    return False


@helper
def _supplies(wanted: int, value: int) -> bool:
    inner = v.element(value) if v.level(value) else rules.prefix(rules.AND, value)
    for candidate in (value, inner):
        if candidate != v.ERROR and not rules.convert(wanted, candidate) & v.DUBIOUS:
            return True
    return False


@helper
def _field_supplies(state: State, wanted: int, value: int) -> bool:
    whole = v.element(value) if v.level(value) else value
    if state.has.user_types and v.is_record(whole) and not value & v.UNSET:
        for index in range(v.record_symbol(whole), state.symbol_count):
            field = state.symbols[index]
            is_own = field.owner == v.record_symbol(whole)
            if is_own and _supplies(wanted, rules.member(whole, field.value)):
                return True
    return False


@helper
def is_variable(state: State, index: int) -> bool:
    symbol = state.symbols[index]
    return symbol.group < groups.FUNCTION and s.is_visible(state, symbol, -1)


@helper
def has_tag(state: State, keyword: int) -> bool:
    found = False
    for index in range(state.symbol_count):
        symbol = state.symbols[index]
        found = found or (symbol.group == groups.TAG and symbol.keyword == keyword)
    return found


@helper
def spare_pointer(frame: Frame) -> int:
    """Give what C can give the frame without a name: NULL, the result of `malloc`, or ERROR."""
    if frame.kind in (s.RETURN, s.BINARY, s.FALSE_ARM):
        return v.NULL
    if frame.kind == s.ASSIGNMENT and not frame.left & v.PLAIN:
        return v.NULL
    is_buffer = v.level(frame.left) != 0 and v.is_number(v.element(frame.left))
    return v.NULL & v.TYPE if is_buffer else v.ERROR
