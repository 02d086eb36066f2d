"""The parameters of functions and function types, and where a function begins and ends."""

from progsmith.languages.typed import declarations, groups, placement
from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.languages.typed import words as w
from progsmith.native import Record, helper


@helper
def after_name(state: Record, word: Record) -> bool:
    """As `declarations.after_name`, which knows nothing of parameter lists."""
    frame, kind = s.top(state), word.kind
    if kind == w.OPEN:
        return _begin_parameters(state, frame)
    goes_on = kind == w.OPEN_INDEX or (kind == w.CLOSE and frame.count > 0)
    if frame.operator == placement.PARAMETER and not goes_on:
        return _finish_parameter(state, frame, kind)
    return declarations.after_name(state, word)


@helper
def _begin_parameters(state: Record, frame: Record) -> bool:
    state.mode = s.PARAMETER
    if frame.operator != placement.FILE_SCOPE or frame.traits & (w.TYPEDEF | w.UNMODELLED):
        if not state.in_c:
            return s.give_up(state)
        # The parameters of a function type are followed, and then forgotten.
        s.doubt(state, True)
        frame.traits |= w.UNMODELLED
        parameters = s.push(state, s.PARAMETERS)
        parameters.symbol = s.add_symbol(state, v.UNKNOWN, -1)
        return True
    verdict = placement.of_function(state, frame, frame.left)
    s.refuse(state, verdict == s.INVALID)
    s.doubt(state, verdict == s.UNWISE)
    state.symbols[frame.symbol].value = frame.left
    state.function, state.in_kernel = frame.symbol, frame.traits & w.KERNEL
    s.push(state, s.PARAMETERS).symbol = state.function
    return True


@helper
def parameter(state: Record, word: Record) -> bool:
    function = state.symbols[s.top(state).symbol]
    if word.kind == w.OPAQUE and word.traits & w.VARIADIC:
        function.missing = 1
        return True
    if word.kind == w.CLOSE and (state.previous == w.OPEN or function.missing):
        function.missing = state.in_c  # there, `()` says nothing of the parameters
        s.doubt(state, state.in_c != 0)
        return _close_parameters(state)
    return declarations.begin(state, placement.PARAMETER)


@helper
def _finish_parameter(state: Record, frame: Record, kind: int) -> bool:
    owner = state.frames[state.depth - 2].symbol
    function = state.symbols[owner]
    is_void = frame.left == v.VOID and frame.symbol < 0 and function.length == 0
    if not (is_void and kind == w.CLOSE):
        declarations.check_object(state, frame, False)
        if frame.symbol < 0:
            frame.symbol = s.add_symbol(state, v.UNKNOWN, owner)
        symbol = state.symbols[frame.symbol]
        is_array = v.level(frame.left) == v.ARRAY
        symbol.value = (v.loaded(frame.left) if is_array else frame.left) | v.LVALUE
        symbol.unread = 1
        if symbol.serial >= 0:
            symbol.group = groups.of_object(symbol.value, groups.GIVEN, state.in_c)
        function.length += 1
    s.pop(state)
    if kind == w.CLOSE:
        return _close_parameters(state)
    return s.expect(state, kind == w.COMMA, s.PARAMETER)


@helper
def _close_parameters(state: Record) -> bool:
    frame = s.pop(state)
    if frame.symbol == state.function:
        state.mode = s.AFTER_PARAMETERS
    else:
        state.mode, state.symbol_count = s.AFTER_NAME, frame.scope
    return True


@helper
def after_parameters(state: Record, word: Record) -> bool:
    if word.kind == w.SEMICOLON:  # a prototype
        s.doubt(state, not state.in_c or s.top(state).traits & (w.KERNEL | w.STATIC) != 0)
        if state.in_c:
            state.extent, state.stores = 0, 1  # for all that is known of it
        return leave(state)
    if state.in_c:
        if word.kind == w.COMMA:
            return s.give_up(state)
        for index in range(state.function + 1, state.symbol_count):
            s.doubt(state, state.symbols[index].serial < 0)
        state.symbols[state.function].group = groups.FUNCTION  # it may call itself
    s.push(state, s.BODY)
    state.unset = state.unreachable = state.stores = state.returns = 0
    state.surely_stores = state.compared = 0
    return s.expect(state, word.kind == w.OPEN_BLOCK, s.STATEMENT)


@helper
def leave(state: Record) -> bool:
    function = state.symbols[state.function]
    function.group, function.unread = groups.FUNCTION, 1
    function.extent, function.stores = state.extent, state.stores
    state.function, state.in_kernel, state.mode = -1, 0, s.ITEM
    s.pop(state)
    return True
