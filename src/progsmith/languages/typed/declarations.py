"""Specifiers and declarators of variables, functions, fields, parameters and casts."""

from progsmith.languages.clike.names import Role
from progsmith.languages.typed import flow, groups, placement, rules
from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.languages.typed import words as w
from progsmith.languages.typed.placement import (
    BLOCK_SCOPE,
    FIELD,
    FILE_SCOPE,
    LOOP_START,
    PARAMETER,
    TYPE_NAME,
)
from progsmith.native import Record, helper

# A declaration's flags, beyond those of its specifiers.
HAS_TYPE, UNMODELLED, UNSIZED, FROM_ID = (1 << bit for bit in range(16, 20))

_ROLES = tuple(
    map(int, (Role.GLOBAL, Role.VARIABLE, Role.VARIABLE, Role.VARIABLE, Role.FIELD))
)  # by place
TYPE_ROLE = int(Role.TYPE)


@helper
def begins(word: Record) -> bool:
    if word.kind == w.USE:
        return word.number == groups.TYPEDEF
    return w.TYPE <= word.kind <= w.ENUM


@helper
def begin(state: Record, place: int) -> bool:
    s.push(state, s.DECLARATION).operator = place
    state.mode = s.SPECIFIERS
    return False


@helper
def specifiers(state: Record, word: Record) -> bool:
    frame, kind = s.top(state), word.kind
    has_type = frame.traits & HAS_TYPE != 0
    if kind == w.QUALIFIER:
        _qualify(state, frame, word)
    elif kind == w.TYPE and has_type:
        _combine_types(state, frame, word)
    elif kind == w.TYPE or (begins(word) and kind == w.USE and not has_type):
        frame.stem |= word.value if kind == w.TYPE else state.symbols[state.found].value
        frame.traits |= HAS_TYPE | word.traits
        s.doubt(state, word.traits & w.SIGNEDNESS != 0)
        s.refuse(state, frame.traits & w.KERNEL != 0 and frame.stem & v.TYPE > v.VOID)
    elif kind in (w.STRUCT, w.ENUM) and not has_type:
        s.refuse(state, frame.traits & w.KERNEL != 0)
        s.doubt(state, kind == w.ENUM)
        frame.other, state.mode = word.number, s.TAG
    elif not has_type:
        return s.syntax_error(state)
    elif kind == w.SEMICOLON and frame.operator in (FILE_SCOPE, BLOCK_SCOPE, FIELD):
        s.doubt(state, frame.count == 0 or frame.traits != HAS_TYPE or frame.operator != FILE_SCOPE)
        _finish(state)
    else:
        s.doubt(state, frame.count != 0 and not frame.traits & w.TYPEDEF)  # it follows a body
        frame.left, frame.count, state.mode = frame.stem, 0, s.DECLARATOR
        return False
    return True


@helper
def _qualify(state: Record, frame: Record, word: Record) -> None:
    space, earlier = word.value & v.SPACE, frame.stem & v.SPACE
    s.refuse(state, space != 0 and earlier not in (0, space))
    s.refuse(state, word.traits & w.KERNEL != 0 and frame.operator > BLOCK_SCOPE)
    s.refuse(state, word.traits & w.TYPEDEF != 0 and frame.operator >= PARAMETER)
    repeated = word.value & frame.stem or word.traits & frame.traits
    leads = word.traits & (w.KERNEL | w.TYPEDEF) != 0
    misplaced = leads and (frame.operator != FILE_SCOPE or frame.traits or frame.stem)
    rare = word.traits & (w.STORAGE | w.RESTRICT | w.PRIVATE) or word.value == v.READ_WRITE
    misplaced = misplaced or frame.operator == LOOP_START
    s.doubt(state, bool(repeated or misplaced or rare or frame.traits & HAS_TYPE))
    frame.stem |= word.value
    frame.traits |= word.traits


@helper
def _combine_types(state: Record, frame: Record, word: Record) -> None:
    """`unsigned long`, `short int` and the like."""
    first, second = frame.stem & v.TYPE, word.value
    has_sign = (frame.traits | word.traits) & w.SIGNEDNESS != 0
    sized = (first in (v.SHORT, v.LONG) and second in (v.INT, v.LONG)) or (
        first == v.INT and second in (v.SHORT, v.LONG)
    )
    s.refuse(state, not (v.is_index(first) and v.is_index(second) and (has_sign or sized)))
    s.doubt(state, True)
    if v.is_index(first) and v.is_index(second):
        size = v.signed(first if v.signed(second) == v.INT else second)
        is_unsigned = v.signed(first) != first or v.signed(second) != second
        frame.stem = (frame.stem & v.QUALIFIERS) | (size + is_unsigned)


@helper
def declarator(state: Record, word: Record) -> bool:
    """Before the name."""
    frame, kind = s.top(state), word.kind
    if kind == w.OPERATOR and word.number == rules.MULTIPLY:
        frame.left = v.derive(frame.left, v.POINTER)
        frame.traits &= ~(w.RESTRICT | w.VOLATILE)
    elif kind == w.QUALIFIER and v.level(frame.left) == v.POINTER:
        fresh = not (word.value & frame.left or word.traits & frame.traits)
        s.doubt(state, not (fresh and (word.value == v.CONST or word.traits == w.RESTRICT)))
        frame.left |= word.value & v.QUALIFIERS
        frame.traits |= word.traits & w.RESTRICT
    elif kind == w.OPEN:
        s.doubt(state, True)
        frame.traits |= UNMODELLED
        frame.count += 1
    elif kind == w.NEW and frame.operator != TYPE_NAME:
        role = TYPE_ROLE if frame.traits & w.TYPEDEF else _ROLES[frame.operator]
        frame.symbol = s.add_named_symbol(state, v.UNKNOWN, _owner(state, frame), role)
        state.mode = s.AFTER_NAME
    elif frame.operator in (PARAMETER, TYPE_NAME) and kind in (w.CLOSE, w.COMMA, w.OPEN_INDEX):
        s.doubt(state, frame.operator == PARAMETER or kind == w.OPEN_INDEX)
        state.mode = s.AFTER_NAME
        return False
    else:
        return s.syntax_error(state)
    return True


@helper
def _owner(state: Record, frame: Record) -> int:
    return state.frames[state.depth - 2].symbol if frame.operator >= PARAMETER else -1


@helper
def after_name(state: Record, word: Record) -> bool:
    frame, kind = s.top(state), word.kind
    if kind == w.OPEN_INDEX:
        s.doubt(state, v.level(v.element(v.element(frame.left))) == v.ARRAY)  # a fourth dimension
        frame.left = v.derive(frame.left, v.ARRAY)
        s.doubt(state, frame.operator == PARAMETER or frame.traits & UNSIZED != 0)
        s.push(state, s.LENGTH)
        state.mode = s.OPERAND
    elif kind == w.CLOSE and frame.count > 0:
        frame.count -= 1
    elif kind == w.OPEN:
        return _begin_function(state, frame)
    elif kind == w.ASSIGN and word.number == rules.STORE and frame.operator < PARAMETER:
        s.refuse(state, frame.traits & w.TYPEDEF != 0)
        _check_object(state, frame, True)
        must_fold = frame.operator == FILE_SCOPE or frame.left & v.SPACE == v.CONSTANT
        initialiser = s.push(state, s.INITIALISER)
        initialiser.left, initialiser.traits = frame.left, v.FOLDS if must_fold else 0
        initialiser.other = state.symbols[frame.symbol].length
        state.mode = s.OPERAND
    elif frame.operator == TYPE_NAME:
        return _finish_type_name(state) if kind == w.CLOSE else s.syntax_error(state)
    elif frame.operator == PARAMETER:
        return _finish_parameter(state, frame, kind)
    else:
        s.doubt(state, frame.traits & UNSIZED != 0)
        _check_object(state, frame, False)
        return end_declarator(state, word, False)
    return True


@helper
def _check_object(state: Record, frame: Record, initialised: bool) -> None:
    if frame.traits & UNMODELLED:
        frame.left = v.UNKNOWN
    verdict = placement.of_object(state, frame, frame.left, initialised)
    s.refuse(state, verdict == s.INVALID)
    s.doubt(state, verdict == s.UNWISE)


@helper
def end_length(state: Record) -> bool:
    s.pop(state)
    frame = s.top(state)
    if frame.symbol >= 0 and v.level(v.element(frame.left)) != v.ARRAY:
        state.symbols[frame.symbol].length = max(state.number, 0)
    state.mode = s.AFTER_NAME
    return True


@helper
def end_declarator(state: Record, word: Record, initialised: bool) -> bool:
    """Bring the name into scope, after its initialiser, so that it cannot be read there."""
    frame = s.top(state)
    place, symbol = frame.operator, state.symbols[frame.symbol]
    if frame.traits & w.TYPEDEF:
        symbol.value, symbol.group = frame.left, groups.TYPEDEF
    else:
        symbol.value = frame.left | v.LVALUE
        symbol.group = groups.of_object(frame.left, place == FILE_SCOPE)
        if initialised and not v.is_writable(frame.left) and v.is_arithmetic(frame.left):
            symbol.value |= state.value & (v.FOLDS | v.ZERO)
        if symbol.group == groups.INT and place == LOOP_START:
            symbol.group = groups.COUNTER
        elif symbol.group == groups.INT and frame.traits & FROM_ID:
            symbol.group = groups.ID
        if place == FIELD:
            state.symbols[symbol.owner].length += 1
        else:
            flow.declare_local(state, frame.symbol, initialised)
            symbol.is_known *= place != LOOP_START
    if word.kind == w.SEMICOLON:
        _finish(state)
        return True
    frame.left, frame.symbol = frame.stem, -1
    frame.traits &= ~(UNSIZED | FROM_ID)
    s.doubt(state, place == FILE_SCOPE)
    return s.expect(state, word.kind == w.COMMA, s.DECLARATOR)


@helper
def _finish(state: Record) -> None:
    place = s.pop(state).operator
    if place == LOOP_START:
        s.push(state, s.FOR_TEST)
        state.mentioned = 0
        state.mode = s.OPERAND
    else:
        state.mode = s.STATEMENT if place == BLOCK_SCOPE else s.ITEM


@helper
def _finish_type_name(state: Record) -> bool:
    frame = s.pop(state)
    value = v.UNKNOWN if frame.traits & UNMODELLED else frame.left
    s.doubt(state, value & v.SPACE != 0 or frame.traits & w.ACCESS != 0)
    outer = s.top(state)
    if outer.kind == s.PREFIX and outer.operator >= rules.SIZE_OF:
        state.value = rules.prefix(s.pop(state).operator, value)
        state.mode, state.number = s.OPERATOR, -1
    else:
        s.push(state, s.CAST).left = value
        state.mode = s.AFTER_CAST
    return True


@helper
def _begin_function(state: Record, frame: Record) -> bool:
    if frame.operator != FILE_SCOPE or frame.traits & (w.TYPEDEF | UNMODELLED):
        return s.give_up(state)
    verdict = placement.of_function(frame, frame.left)
    s.refuse(state, verdict == s.INVALID)
    s.doubt(state, verdict == s.UNWISE)
    state.symbols[frame.symbol].value = frame.left
    state.function, state.in_kernel = frame.symbol, frame.traits & w.KERNEL
    s.push(state, s.PARAMETERS).symbol = state.function
    state.mode = s.PARAMETER
    return True


@helper
def parameter(state: Record, word: Record) -> bool:
    if word.kind == w.CLOSE and state.previous == w.OPEN:
        s.pop(state)
        state.mode = s.AFTER_PARAMETERS
        return True
    return begin(state, PARAMETER)


@helper
def _finish_parameter(state: Record, frame: Record, kind: int) -> bool:
    function = state.symbols[state.function]
    is_void = frame.left == v.VOID and frame.symbol < 0 and function.length == 0
    if not (is_void and kind == w.CLOSE):
        _check_object(state, frame, False)
        if frame.symbol < 0:
            frame.symbol = s.add_symbol(state, v.UNKNOWN, state.function)
        symbol = state.symbols[frame.symbol]
        is_array = v.level(frame.left) == v.ARRAY
        symbol.value = (v.loaded(frame.left) if is_array else frame.left) | v.LVALUE
        symbol.unread = 1
        if symbol.serial >= 0:
            symbol.group = groups.of_object(symbol.value, True)
        function.length += 1
    s.pop(state)
    if kind == w.CLOSE:
        s.pop(state)
        state.mode = s.AFTER_PARAMETERS
        return True
    return s.expect(state, kind == w.COMMA, s.PARAMETER)
