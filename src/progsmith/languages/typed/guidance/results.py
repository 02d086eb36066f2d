"""Where a function's results can go, and which of its values have yet to get there."""

from progsmith.languages.typed.parser import flow, groups, pointers, rules
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser.state import State
from progsmith.native import helper


@helper
def never_assigned(state: State) -> int:
    count = 0
    for index in range(state.function + 1, state.symbol_count):
        symbol = state.symbols[index]
        count += symbol.group != groups.HIDDEN and (symbol.unassigned != 0 or symbol.is_incomplete)
    return count


@helper
def unread_in_block(state: State) -> int:
    return flow.unread_locals(state, state.frames[s.innermost(state, s.BODY, s.BLOCK)].scope)


@helper
def needs_store(state: State) -> bool:
    """Say whether closing the block would lose a value, or end a kernel that may never store."""
    ends_function = state.frames[s.innermost(state, s.BODY, s.BLOCK)].kind == s.BODY
    may_never_store = ends_function and must_store(state) and not state.surely_stores
    return may_never_store or unread_in_block(state) > 0


@helper
def must_store(state: State) -> bool:
    """Say whether this is the entry point, and has no other way to give a result."""
    has_no_result = state.has.kernels or state.symbols[state.function].value == v.VOID
    return state.in_kernel and has_no_result


@helper
def is_output(state: State, index: int) -> bool:
    """Say whether a symbol, if there is one, is a place for results."""
    value = state.symbols[index].value if index >= 0 else v.UNKNOWN
    if not state.has.address_spaces and index >= 0:
        return _is_plain_output(state, index)
    if v.level(value):
        return v.element(value) & v.QUALIFIERS == v.GLOBAL
    return v.base(value) >= v.IMAGE1D and value & v.WRITE_ONLY != 0


@helper
def _is_plain_output(state: State, index: int) -> bool:
    symbol = state.symbols[index]
    if symbol.group > groups.FUNCTION or not s.is_visible(state, symbol, -1):
        return False
    if symbol.group == groups.FUNCTION:
        return symbol.stores
    if symbol.owner >= 0:
        target = v.element(symbol.value)
        is_usable = v.level(symbol.value) != 0 and not pointers.has_no_stride(state, symbol.value)
        return is_usable and v.is_writable(target)
    return index < state.function and rules.is_assignable(symbol.value)


@helper
def has_output(state: State) -> bool:
    found = False
    for index in range(0 if state.has.globals else state.function + 1, state.symbol_count):
        found = found or is_output(state, index)
    return found


@helper
def in_sink(state: State) -> bool:
    """Say whether the operand being read is on its way to global memory, or to the caller."""
    found = False
    for depth in range(state.depth):
        frame = state.frames[depth]
        stores = frame.kind == s.ASSIGNMENT and flow.is_outside(state, frame.left)
        found = found or stores or frame.kind == s.RETURN
    return found
