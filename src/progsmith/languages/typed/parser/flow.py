"""Tracks which variables are initialised, which values get used, and whether anything is stored.

None of this affects validity. It errs towards calling a variable uninitialised.
"""

from progsmith.languages.typed.parser import groups
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser.state import Frame, State, Symbol
from progsmith.native import helper

ALL_PARTS = -1


@helper
def bit(state: State, index: int) -> int:
    """Give a local's bit in sets of locals. Only a function's first 62 symbols have one."""
    offset = index - state.function
    return 1 << offset if state.function >= 0 and 0 < offset < 63 else 0


@helper
def declare_local(state: State, index: int, initialised: bool) -> None:
    symbol = state.symbols[index]
    symbol.unread, symbol.written = True, state.position
    s.warn(state, not initialised and state.function >= 0 and not bit(state, index))
    if initialised:
        may_be_null = state.has.general_pointers and v.level(symbol.value) == v.POINTER
        is_null = may_be_null and state.value & v.ZERO != 0
        if is_null or (state.value & (v.FOLDS | v.KNOWN) and v.is_number(symbol.value)):
            symbol.known = v.FOLDS | (state.value & v.ZERO)
        state.unset &= ~bit(state, index)
    elif v.level(symbol.value) == v.ARRAY or symbol.value & v.SPACE == v.LOCAL:
        # Some path, or some other work-item, writing to it has to do.
        symbol.value |= v.UNSET
        state.unset &= ~bit(state, index)
    else:
        state.unset |= bit(state, index)
        parts = v.lanes(symbol.value) if v.is_vector(symbol.value) else 1
        if v.is_record(symbol.value):
            parts = min(state.symbols[v.record_symbol(symbol.value)].members, 62)
        symbol.unassigned = (1 << parts) - 1


@helper
def _holds_null(symbol: Symbol) -> bool:
    return symbol.known != 0 and v.level(symbol.value) != 0


@helper
def value_of(state: State, index: int) -> int:
    unset = v.UNSET if state.unset & bit(state, index) else 0
    symbol, loop = state.symbols[index], s.innermost(state, s.WHILE, s.DO)
    if _holds_null(symbol):  # which is of no more use
        unset = v.UNSET
    # A loop that began after the assignment may yet change it.
    is_known = symbol.known and (loop < 0 or state.frames[loop].opened < symbol.written)
    flags = unset | (v.KNOWN if is_known and symbol.group != groups.COUNTER else 0)
    return symbol.value | v.rooted(index) | v.PLAIN | flags


@helper
def mention(state: State, index: int) -> None:
    """Note that a variable is named. That uses it, unless a statement begins by assigning it."""
    symbol = state.symbols[index]
    state.mentioned |= bit(state, index)
    if s.top(state).kind not in (s.EXPRESSION, s.FOR_START) or v.level(symbol.value) == v.POINTER:
        symbol.unread = False
    if state.has.globals and index < state.function:
        symbol.unread = False


@helper
def is_outside(state: State, target: int) -> bool:
    """Say whether an object outlives the function. In C, that is all but its own variables."""
    if state.has.address_spaces:
        return target & v.SPACE == v.GLOBAL
    return v.root(target) < state.function


@helper
def leads_outside(state: State, value: int) -> bool:
    """Say whether a built-in could leave a result behind by way of this argument."""
    if not v.level(value):
        return v.base(value) >= v.IMAGE1D
    is_address = v.level(value) == v.POINTER and not value & v.LVALUE
    target = v.element(value) | (value & v.ROOT if is_address else 0)
    return not target & v.CONST and is_outside(state, target)


@helper
def write(state: State, target: int, parts: int) -> None:
    if is_outside(state, target):
        state.stores = True
    _assign(state, v.root(target), parts)


@helper
def _assign(state: State, index: int, parts: int) -> None:
    if index < 0 or (state.has.globals and index < state.function):
        return
    symbol = state.symbols[index]
    symbol.value &= ~v.UNSET
    symbol.unassigned &= ~parts
    symbol.written, symbol.known = state.position, 0
    symbol.writes += 1
    if symbol.unassigned == 0:
        state.unset &= ~bit(state, index)
    if s.top(state).kind != s.FOR_STEP and symbol.group != groups.COUNTER:
        symbol.unread = True


@helper
def escape(state: State, value: int) -> None:
    """Note that a function gets this value, and may fill a variable that it points into."""
    if v.level(value) == v.ARRAY or (v.level(value) and not value & v.LVALUE):
        _assign(state, v.root(value), ALL_PARTS)


@helper
def jump(state: State) -> None:
    state.unreachable, state.unset = True, 0


@helper
def rejoin(state: State, frame: Frame) -> None:
    """Note that control may arrive here straight from where the frame opened."""
    state.unreachable, state.unset = False, frame.unset


@helper
def unread_locals(state: State, first: int) -> int:
    """Count the locals, from symbol `first` on, whose latest value was never used."""
    count = 0
    for index in range(first, state.symbol_count):
        symbol = state.symbols[index]
        is_set = _holds_null(symbol) or not value_of(state, index) & v.UNSET
        has_value = is_set and symbol.group != groups.HIDDEN
        count += has_value and symbol.unread and symbol.owner < 0 and symbol.group != groups.COUNTER
    return count


@helper
def uncalled_helpers(state: State) -> int:
    count = 0
    for index in range(state.symbol_count):
        count += state.symbols[index].group == groups.FUNCTION and state.symbols[index].unread
    return count
