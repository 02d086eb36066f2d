"""Tracks which variables are initialised, which values get used, and whether anything is stored.

None of this affects validity. It errs towards calling a variable uninitialised.
"""

from progsmith.languages.typed import groups, idioms, rules
from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.languages.typed import words as w
from progsmith.native import Record, helper

ALL_PARTS = -1


@helper
def bit(state: Record, index: int) -> int:
    """Only a function's first 62 symbols are tracked."""
    offset = index - state.function
    return 1 << offset if state.function >= 0 and 0 < offset < 63 else 0


@helper
def declare_local(state: Record, index: int, initialised: bool) -> None:
    symbol = state.symbols[index]
    symbol.unread, symbol.written = 1, state.position
    s.doubt(state, not initialised and state.function >= 0 and not bit(state, index))
    if initialised:
        symbol.source = v.root(state.value) if state.value & v.PLAIN else -1
        is_null = state.in_c and v.level(symbol.value) == v.POINTER and state.value & v.ZERO != 0
        if is_null or (state.value & (v.FOLDS | v.KNOWN) and v.is_number(symbol.value)):
            symbol.is_known = v.FOLDS | (state.value & v.ZERO)
        state.unset &= ~bit(state, index)
    elif v.level(symbol.value) == v.ARRAY or symbol.value & v.SPACE == v.LOCAL:
        # Some path, or some other work-item, writing to it has to do.
        symbol.value |= v.UNSET
        state.unset &= ~bit(state, index)
    else:
        state.unset |= bit(state, index)
        parts = v.lanes(symbol.value) if v.is_vector(symbol.value) else 1
        if v.is_record(symbol.value):
            parts = min(state.symbols[v.record_symbol(symbol.value)].length, 62)
        symbol.missing = (1 << parts) - 1


@helper
def _holds_null(symbol: Record) -> bool:
    return symbol.is_known != 0 and v.level(symbol.value) != 0


@helper
def value_of(state: Record, index: int) -> int:
    unset = v.UNSET if state.unset & bit(state, index) else 0
    symbol, loop = state.symbols[index], s.innermost(state, s.WHILE, s.DO)
    if _holds_null(symbol):  # which is of no more use
        unset = v.UNSET
    # A loop that began after the assignment may yet change it.
    is_known = symbol.is_known and (loop < 0 or state.frames[loop].opened < symbol.written)
    flags = unset | (v.KNOWN if is_known and symbol.group != groups.COUNTER else 0)
    return symbol.value | v.rooted(index) | v.PLAIN | flags


@helper
def mention(state: Record, index: int) -> None:
    """A variable is named. At the start of a statement that is to assign it, not to use it."""
    symbol = state.symbols[index]
    state.mentioned |= bit(state, index)
    if s.top(state).kind not in (s.EXPRESSION, s.FOR_START) or v.level(symbol.value) == v.POINTER:
        symbol.unread = 0
    if state.in_c and index < state.function:
        symbol.unread = 0


@helper
def store(state: Record) -> None:
    conditions = state.returns // 2
    for depth in range(state.depth):
        conditions += state.frames[depth].kind >= s.THEN
    state.stores += 1
    state.surely_stores |= conditions <= 1


@helper
def is_outside(state: Record, target: int) -> bool:
    """Whether an object outlives the function. In C, that is all but its own variables."""
    return v.root(target) < state.function if state.in_c else target & v.SPACE == v.GLOBAL


@helper
def leads_outside(state: Record, value: int) -> bool:
    """Whether a built-in could leave a result behind by way of this argument."""
    if not v.level(value):
        return v.base(value) >= v.IMAGE1D
    is_address = v.level(value) == v.POINTER and not value & v.LVALUE
    target = v.element(value) | (value & v.ROOT if is_address else 0)
    return not target & v.CONST and is_outside(state, target)


@helper
def write(state: Record, target: int, parts: int) -> None:
    if is_outside(state, target):
        store(state)
    _assign(state, v.root(target), parts)


@helper
def _assign(state: Record, index: int, parts: int) -> None:
    if index < 0 or (state.in_c and index < state.function):
        return
    symbol = state.symbols[index]
    symbol.value &= ~v.UNSET
    symbol.missing &= ~parts
    state.compared &= ~bit(state, index)
    symbol.written, symbol.is_known, symbol.source = state.position, 0, -1
    if symbol.missing == 0:
        state.unset &= ~bit(state, index)
    if s.top(state).kind != s.FOR_STEP and symbol.group != groups.COUNTER:
        symbol.unread = 1


@helper
def escape(state: Record, value: int) -> None:
    """A pointer into a variable is handed to a function, which may fill it."""
    if v.level(value) == v.ARRAY or (v.level(value) and not value & v.LVALUE):
        _assign(state, v.root(value), ALL_PARTS)


@helper
def jump(state: Record) -> None:
    state.unreachable, state.unset = 1, 0


@helper
def rejoin(state: Record, frame: Record) -> None:
    """Control may arrive here straight from where the frame opened."""
    state.unreachable, state.unset = 0, frame.unset


@helper
def unread_locals(state: Record, first: int) -> int:
    """How many of the symbols from `first` on are locals whose latest value was never used."""
    count = 0
    for index in range(first, state.symbol_count):
        symbol = state.symbols[index]
        is_set = _holds_null(symbol) or not value_of(state, index) & v.UNSET
        has_value = is_set and symbol.group != groups.HIDDEN
        count += (
            has_value and symbol.unread != 0 and symbol.owner < 0 and symbol.group != groups.COUNTER
        )
    return count


@helper
def never_assigned(state: Record) -> int:
    count = 0
    for index in range(state.function + 1, state.symbol_count):
        symbol = state.symbols[index]
        count += symbol.group != groups.HIDDEN and symbol.missing != 0
    return count


@helper
def uncalled_helpers(state: Record) -> int:
    count = 0
    for index in range(state.symbol_count):
        count += state.symbols[index].group == groups.FUNCTION and state.symbols[index].unread != 0
    return count


@helper
def unread_in_block(state: Record) -> int:
    return unread_locals(state, state.frames[s.innermost(state, s.BODY, s.BLOCK)].scope)


@helper
def is_owed_a_store(state: Record) -> bool:
    """Whether closing the block now would lose a value, or end a kernel that may never store."""
    ends_function = state.frames[s.innermost(state, s.BODY, s.BLOCK)].kind == s.BODY
    return unread_in_block(state) > 0 or (
        ends_function and must_store(state) and not state.surely_stores
    )


@helper
def must_store(state: Record) -> bool:
    """Whether this is the entry point, and has no other way to give a result."""
    return state.in_kernel != 0 and (
        not state.in_c or state.symbols[state.function].value == v.VOID
    )


@helper
def is_assigned_already(state: Record) -> bool:
    """Whether the statement so far spells a target of an earlier one in the block, probably."""
    return state.targets >> state.hashed % 61 & 1 != 0


@helper
def note(state: Record, word: Record) -> None:
    """Keep track of what the block has assigned to, by a hash of each target's tokens."""
    if word.kind in (w.OPEN_BLOCK, w.CLOSE_BLOCK) or (
        word.traits & w.TAKES_FENCE and word.kind == w.BUILTIN
    ):
        state.targets = 0
    elif word.kind == w.ASSIGN and state.mode == s.OPERATOR:
        state.overwrites = is_assigned_already(state)
        state.targets |= 1 << state.hashed % 61
    if (word.kind == w.USE and word.number >= groups.POINTERS) or word.kind == w.OPEN_BLOCK:
        state.since_memory = 0
    state.since_memory += word.kind == w.SEMICOLON
    identity = state.found if word.kind == w.USE else word.number + word.value % 65521
    state.hashed = (state.hashed * 8191 + word.kind * 131 + identity) % 1_000_003


@helper
def is_output(state: Record, index: int) -> bool:
    """Whether a symbol, if there is one, is a place for results."""
    value = state.symbols[index].value if index >= 0 else v.UNKNOWN
    if state.in_c and index >= 0:
        return _is_c_output(state, index)
    if v.level(value):
        return v.element(value) & v.QUALIFIERS == v.GLOBAL
    return v.base(value) >= v.IMAGE1D and value & v.WRITE_ONLY != 0


@helper
def _is_c_output(state: Record, index: int) -> bool:
    symbol = state.symbols[index]
    if symbol.group > groups.FUNCTION or not s.is_visible(state, symbol, -1):
        return False
    if symbol.group == groups.FUNCTION:
        return symbol.stores != 0
    if symbol.owner >= 0:
        target = v.element(symbol.value)
        is_usable = v.level(symbol.value) != 0 and not idioms.has_no_stride(state, symbol.value)
        return is_usable and v.is_writable(target)
    return index < state.function and rules.is_assignable(symbol.value)


@helper
def has_output(state: Record) -> bool:
    found = False
    for index in range(0 if state.in_c else state.function + 1, state.symbol_count):
        found = found or is_output(state, index)
    return found


@helper
def in_sink(state: Record) -> bool:
    """Whether the operand being read is on its way to global memory, or to the caller."""
    found = False
    for depth in range(state.depth):
        frame = state.frames[depth]
        stores = frame.kind == s.ASSIGNMENT and is_outside(state, frame.left)
        found = found or stores or frame.kind == s.RETURN
    return found


@helper
def controls_a_loop(state: Record, index: int) -> bool:
    """Whether the test of an open `for` names this variable."""
    tested = 0
    for depth in range(state.depth):
        tested |= state.frames[depth].other if state.frames[depth].kind == s.FOR else 0
    return tested & bit(state, index) != 0
