"""The parameters of functions and function types, and where a function begins and ends."""

from progsmith.languages.typed.parser import declarations, groups, placement
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.state import Frame, State
from progsmith.languages.typed.parser.words import Word
from progsmith.native import helper


@helper
def after_name(state: State, word: Word) -> bool:
    """Begin a parameter list or end a parameter, and leave all else to `declarations`."""
    frame, kind = s.top(state), word.kind
    if kind == w.OPEN:
        return _begin_parameters(state, frame)
    goes_on = kind == w.OPEN_INDEX or (kind == w.CLOSE and frame.parentheses > 0)
    if frame.place == placement.PARAMETER and not goes_on:
        return _finish_parameter(state, frame, kind)
    return declarations.after_name(state, word)


@helper
def _begin_parameters(state: State, frame: Frame) -> bool:
    state.mode = s.PARAMETER
    if frame.place != placement.FILE_SCOPE or frame.traits & (w.TYPEDEF | w.UNMODELLED):
        if not state.has.function_pointers:
            return s.give_up(state)
        # The parameters of a function type are followed, and then forgotten.
        s.warn(state, True)
        frame.traits |= w.UNMODELLED
        parameters = s.push(state, s.PARAMETERS)
        parameters.symbol = s.add_symbol(state, v.UNKNOWN, -1)
        return True
    s.judge(state, placement.of_function(state, frame, frame.left))
    state.symbols[frame.symbol].value = frame.left
    state.function, state.in_kernel = frame.symbol, frame.traits & w.KERNEL != 0
    s.push(state, s.PARAMETERS).symbol = state.function
    return True


@helper
def parameter(state: State, word: Word) -> bool:
    function = state.symbols[s.top(state).symbol]
    if word.kind == w.OPAQUE and word.traits & w.VARIADIC:
        function.is_variadic = True
        return True
    if word.kind == w.CLOSE and (state.previous == w.OPEN or function.is_variadic):
        function.is_variadic = state.has.variadics  # `()` says nothing of the parameters
        s.warn(state, state.has.variadics)
        return _close_parameters(state)
    return declarations.begin(state, placement.PARAMETER)


@helper
def _finish_parameter(state: State, frame: Frame, kind: int) -> bool:
    owner = state.frames[state.depth - 2].symbol
    function = state.symbols[owner]
    is_void = frame.left == v.VOID and frame.symbol < 0 and function.members == 0
    if not (is_void and kind == w.CLOSE):
        declarations.check_object(state, frame, False)
        if frame.symbol < 0:
            frame.symbol = s.add_symbol(state, v.UNKNOWN, owner)
        symbol = state.symbols[frame.symbol]
        is_array = v.level(frame.left) == v.ARRAY
        symbol.value = (v.loaded(frame.left) if is_array else frame.left) | v.LVALUE
        symbol.unread = True
        if symbol.serial >= 0:
            symbol.group = groups.of_object(symbol.value, groups.GIVEN, state.has)
        function.members += 1
    s.pop(state)
    if kind == w.CLOSE:
        return _close_parameters(state)
    return s.expect(state, kind == w.COMMA, s.PARAMETER)


@helper
def _close_parameters(state: State) -> bool:
    frame = s.pop(state)
    if frame.symbol == state.function:
        state.mode = s.AFTER_PARAMETERS
    else:
        state.mode, state.symbol_count = s.AFTER_NAME, frame.scope
    return True


@helper
def after_parameters(state: State, word: Word) -> bool:
    if word.kind == w.SEMICOLON:  # a prototype
        s.warn(state, not state.has.prototypes or s.top(state).traits & (w.KERNEL | w.STATIC) != 0)
        if state.has.prototypes:
            state.size, state.stores = 0, True  # for all that is known of it
        return leave(state)
    if state.has.prototypes:
        if word.kind == w.COMMA:
            return s.give_up(state)
        for index in range(state.function + 1, state.symbol_count):
            s.warn(state, state.symbols[index].serial < 0)
    if state.has.recursion:
        state.symbols[state.function].group = groups.FUNCTION
    s.push(state, s.BODY)
    state.unset = 0
    state.unreachable = state.stores = False
    return s.expect(state, word.kind == w.OPEN_BLOCK, s.STATEMENT)


@helper
def leave(state: State) -> bool:
    function = state.symbols[state.function]
    function.group, function.unread = groups.FUNCTION, True
    function.size, function.stores = state.size, state.stores
    state.function, state.in_kernel, state.mode = -1, False, s.ITEM
    s.pop(state)
    return True
