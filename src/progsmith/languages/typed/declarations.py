"""Specifiers and declarators of variables, fields, parameters and casts."""

from progsmith.languages.clike.names import Role
from progsmith.languages.typed import flow, groups, keywords, placement, rules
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
    has_type = frame.traits & w.HAS_TYPE != 0
    if kind == w.QUALIFIER:
        keywords.qualify(state, frame, word)
    elif kind == w.TYPE and has_type:
        keywords.combine_types(state, frame, word)
    elif kind == w.TYPE or (begins(word) and kind == w.USE and not has_type):
        frame.stem |= word.value if kind == w.TYPE else state.symbols[state.found].value
        frame.traits |= w.HAS_TYPE | word.traits | (w.NAMED if kind == w.USE else 0)
        if not state.in_c:
            s.doubt(state, word.traits & w.SIGNEDNESS != 0)
            s.refuse(state, frame.traits & w.KERNEL != 0 and frame.stem & v.TYPE > v.VOID)
        elif kind == w.USE:
            state.symbols[state.found].unread = 0
    elif kind in (w.STRUCT, w.ENUM) and not has_type:
        s.refuse(state, frame.traits & w.KERNEL != 0 and not state.in_c)
        s.doubt(state, kind == w.ENUM and not state.in_c)
        frame.other, state.mode = word.number, s.TAG
    elif not has_type:
        return s.syntax_error(state)
    elif kind == w.SEMICOLON and frame.operator in (FILE_SCOPE, BLOCK_SCOPE, FIELD):
        declares = frame.count != 0 or (state.in_c and state.previous == w.NEW)
        s.doubt(state, not declares or frame.traits != w.HAS_TYPE or frame.operator != FILE_SCOPE)
        _finish(state)
    else:
        s.doubt(state, frame.count != 0 and not frame.traits & w.TYPEDEF)  # it follows a body
        frame.left, frame.count, state.mode = frame.stem, 0, s.DECLARATOR
        return False
    return True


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
        frame.traits |= w.UNMODELLED
        frame.count += 1
        state.unsure |= state.in_c
    elif kind == w.NEW and frame.operator != TYPE_NAME:
        role = TYPE_ROLE if frame.traits & w.TYPEDEF else _ROLES[frame.operator]
        frame.symbol = s.add_named_symbol(state, v.UNKNOWN, _owner(state, frame), role)
        state.mode = s.AFTER_NAME
    elif kind == w.USE and state.in_c and frame.operator == FILE_SCOPE:
        _declare_again(state, frame)
    elif frame.operator in (PARAMETER, TYPE_NAME) and kind in (w.CLOSE, w.COMMA, w.OPEN_INDEX):
        needs_name = frame.left != v.VOID and state.in_kernel != 0 if state.in_c else True
        s.doubt(state, (frame.operator == PARAMETER and needs_name) or kind == w.OPEN_INDEX)
        state.mode = s.AFTER_NAME
        return False
    elif kind == w.COLON and state.in_c and frame.operator == FIELD:  # a bit-field without a name
        frame.symbol, state.mode = (
            s.add_symbol(state, v.UNKNOWN, _owner(state, frame)),
            s.AFTER_NAME,
        )
        return False
    else:
        return s.syntax_error(state)
    return True


@helper
def _declare_again(state: Record, frame: Record) -> None:
    """As a definition does after a prototype. Nothing checks that the two agree."""
    s.doubt(state, True)
    earlier = state.symbols[state.found]
    frame.symbol = s.add_symbol(state, v.UNKNOWN, -1)
    symbol = state.symbols[frame.symbol]
    symbol.name, symbol.serial, earlier.group = earlier.name, earlier.serial, groups.HIDDEN
    state.mode = s.AFTER_NAME


@helper
def _owner(state: Record, frame: Record) -> int:
    return state.frames[state.depth - 2].symbol if frame.operator >= PARAMETER else -1


@helper
def after_name(state: Record, word: Record) -> bool:
    frame, kind = s.top(state), word.kind
    if kind == w.OPEN_INDEX:
        s.doubt(state, v.level(v.element(v.element(frame.left))) == v.ARRAY)  # a fourth dimension
        frame.left = v.derive(frame.left, v.ARRAY)
        s.doubt(
            state, (frame.operator == PARAMETER and not state.in_c) or frame.traits & w.UNSIZED != 0
        )
        s.push(state, s.LENGTH)
        state.mode = s.OPERAND
    elif kind == w.CLOSE and frame.count > 0:
        frame.count -= 1
    elif kind == w.ASSIGN and word.number == rules.STORE and frame.operator < PARAMETER:
        s.refuse(state, frame.traits & w.TYPEDEF != 0)
        check_object(state, frame, True)
        must_fold = frame.operator == FILE_SCOPE or frame.left & v.SPACE == v.CONSTANT
        _begin_value(state, frame, must_fold or frame.traits & w.STATIC != 0)
    elif kind == w.COLON and state.in_c and frame.operator == FIELD:  # a bit-field's width
        s.doubt(state, True)
        _begin_value(state, frame, True)
    elif frame.operator == TYPE_NAME:
        return _finish_type_name(state, kind)
    else:
        s.doubt(state, frame.traits & (w.UNSIZED | w.EXTERN) == w.UNSIZED)
        check_object(state, frame, False)
        return end_declarator(state, word, False)
    return True


@helper
def _begin_value(state: Record, frame: Record, must_fold: bool) -> None:
    initialiser = s.push(state, s.INITIALISER)
    initialiser.left, initialiser.traits = frame.left, v.FOLDS if must_fold else 0
    initialiser.other = state.symbols[frame.symbol].length
    state.mode = s.OPERAND


@helper
def check_object(state: Record, frame: Record, initialised: bool) -> None:
    if frame.traits & w.UNMODELLED:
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
        symbol.value, symbol.group, symbol.unread = frame.left, groups.TYPEDEF, state.in_c
    elif symbol.serial >= 0:
        _declare_object(state, frame, initialised)
    if word.kind == w.SEMICOLON:
        _finish(state)
        return True
    frame.left, frame.symbol = frame.stem, -1
    frame.traits &= ~(w.UNSIZED | w.FROM_ID)
    s.doubt(state, place == FILE_SCOPE)
    return s.expect(state, word.kind == w.COMMA, s.DECLARATOR)


@helper
def _declare_object(state: Record, frame: Record, initialised: bool) -> None:
    place, symbol = frame.operator, state.symbols[frame.symbol]
    origin = groups.SHARED if place == FILE_SCOPE else groups.OWN
    symbol.value = frame.left | v.LVALUE
    symbol.group = groups.of_object(frame.left, origin, state.in_c)
    is_constant = initialised and not v.is_writable(frame.left) and v.is_arithmetic(frame.left)
    if is_constant and not state.in_c:
        symbol.value |= state.value & (v.FOLDS | v.ZERO)
    if symbol.group == groups.INT and place == LOOP_START:
        symbol.group = groups.COUNTER
    elif symbol.group == groups.INT and frame.traits & w.FROM_ID:
        symbol.group = groups.ID
    if place == FIELD:
        state.symbols[symbol.owner].length += 1
        symbol.unread = state.in_c
    elif state.in_c and (place == FILE_SCOPE or frame.traits & (w.STATIC | w.EXTERN)):
        symbol.unread = 1  # it starts out set, and others may change it
    else:
        flow.declare_local(state, frame.symbol, initialised)
        symbol.is_known *= place != LOOP_START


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
def _finish_type_name(state: Record, kind: int) -> bool:
    frame = s.pop(state)
    value = v.UNKNOWN if frame.traits & w.UNMODELLED else frame.left
    s.doubt(state, value & v.SPACE != 0 or frame.traits & w.ACCESS != 0)
    outer = s.top(state)
    if frame.traits & w.ARGUMENT:
        state.value, state.mode = v.UNKNOWN, s.OPERATOR
        return False
    if kind != w.CLOSE:
        return s.syntax_error(state)
    if outer.kind == s.PREFIX and outer.operator >= rules.SIZE_OF:
        s.doubt(state, state.in_c and s.is_incomplete(state, value))
        state.value = rules.prefix(s.pop(state).operator, value)
        state.mode, state.number = s.OPERATOR, -1
    else:
        s.doubt(state, state.in_c and v.is_record(value))
        s.push(state, s.CAST).left = value
        state.mode = s.AFTER_CAST
    return True
