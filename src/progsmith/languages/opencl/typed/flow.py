"""Tracks which variables are initialised, which values get used, and whether anything is stored.

None of this affects validity. It errs towards calling a variable uninitialised.
"""

from progsmith.languages.opencl.typed import groups
from progsmith.languages.opencl.typed import state as s
from progsmith.languages.opencl.typed import values as v
from progsmith.native import Record, helper

ALL_PARTS = -1


@helper
def _bit(state: Record, index: int) -> int:
    """Only a function's first 62 symbols are tracked."""
    offset = index - state.function
    return 1 << offset if state.function >= 0 and 0 < offset < 63 else 0


@helper
def declare_local(state: Record, index: int, initialised: bool) -> None:
    symbol = state.symbols[index]
    symbol.unread = 1
    if initialised:
        state.unset &= ~_bit(state, index)
    elif v.level(symbol.value) == v.ARRAY or symbol.value & v.SPACE == v.LOCAL:
        # Some path, or some other work-item, writing to it has to do.
        symbol.value |= v.UNSET
        state.unset &= ~_bit(state, index)
    else:
        state.unset |= _bit(state, index)
        parts = v.lanes(symbol.value) if v.is_vector(symbol.value) else 1
        if v.is_record(symbol.value):
            parts = min(state.symbols[v.record_symbol(symbol.value)].length, 62)
        symbol.missing = (1 << parts) - 1


@helper
def value_of(state: Record, index: int) -> int:
    unset = v.UNSET if state.unset & _bit(state, index) else 0
    return state.symbols[index].value | v.rooted(index) | v.PLAIN | unset


@helper
def mention(state: Record, index: int) -> None:
    """A variable is named. At the start of a statement that is to assign it, not to use it."""
    symbol = state.symbols[index]
    if s.top(state).kind not in (s.EXPRESSION, s.FOR_START) or v.level(symbol.value) == v.POINTER:
        symbol.unread = 0


@helper
def write(state: Record, target: int, parts: int) -> None:
    if target & v.SPACE == v.GLOBAL:
        state.stores += 1
    index = v.root(target)
    if index < 0:
        return
    symbol = state.symbols[index]
    symbol.value &= ~v.UNSET
    symbol.missing &= ~parts
    if symbol.missing == 0:
        state.unset &= ~_bit(state, index)
    if s.top(state).kind != s.FOR_STEP and symbol.group != groups.COUNTER:
        symbol.unread = 1


@helper
def escape(state: Record, value: int) -> None:
    """A pointer into a variable is handed to a function, which may fill it."""
    if v.level(value) == v.ARRAY or (v.level(value) and not value & v.LVALUE):
        write(state, value & v.ROOT, ALL_PARTS)


@helper
def jump(state: Record) -> None:
    state.unreachable, state.unset = 1, 0


@helper
def rejoin(state: Record, frame: Record) -> None:
    """Control may arrive here straight from where the frame opened."""
    state.unreachable, state.unset = 0, frame.unset
