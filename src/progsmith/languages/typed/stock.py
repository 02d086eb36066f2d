"""What the names in scope could supply, for `lookahead`."""

from progsmith.languages.typed import flow, groups, rules
from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.native import Record, helper


@helper
def has_arguments(state: Record, call: Record, first: int) -> bool:
    for position in range(first, state.symbols[call.symbol].length):
        if not can_supply(state, state.symbols[s.owned(state, call.symbol, position)].value):
            return False
    return True


@helper
def can_supply(state: Record, wanted: int) -> bool:
    """Whether a literal, a variable, or a part or the address of one, has this type."""
    if v.is_arithmetic(wanted) or wanted & v.TYPE == v.EVENT:
        return True
    if state.in_c and not rules.convert(wanted, v.STRING) & v.DUBIOUS:
        return True
    for index in range(state.symbol_count):
        if is_variable(state, index):
            value = flow.value_of(state, index)
            if _supplies(wanted, value) or (state.in_c and _field_supplies(state, wanted, value)):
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
def _field_supplies(state: Record, wanted: int, value: int) -> bool:
    whole = v.element(value) if v.level(value) else value
    if v.is_record(whole) and not value & v.UNSET:
        for index in range(v.record_symbol(whole), state.symbol_count):
            field = state.symbols[index]
            if field.owner == v.record_symbol(whole) and _supplies(
                wanted, rules.member(whole, field.value)
            ):
                return True
    return False


@helper
def is_variable(state: Record, index: int) -> bool:
    symbol = state.symbols[index]
    return symbol.group < groups.FUNCTION and s.is_visible(state, symbol, -1)


@helper
def has_tag(state: Record, keyword: int) -> bool:
    found = False
    for index in range(state.symbol_count):
        symbol = state.symbols[index]
        found = found or (symbol.group == groups.TAG and symbol.extent == keyword)
    return found


@helper
def spare_pointer(frame: Record) -> int:
    """What C can give the frame without a name: NULL, the result of `malloc`, or ERROR."""
    if frame.kind in (s.RETURN, s.BINARY, s.SECOND_CHOICE):
        return v.NULL
    if frame.kind == s.ASSIGNMENT and not frame.left & v.PLAIN:
        return v.NULL
    is_buffer = v.level(frame.left) != 0 and v.is_number(v.element(frame.left))
    return v.NULL & v.TYPE if is_buffer else v.ERROR
