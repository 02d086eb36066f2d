"""Specifiers and declarators of variables, fields, parameters and casts."""

from progsmith.languages.clike.names import Role
from progsmith.languages.typed.parser import flow, groups, keywords, rules
from progsmith.languages.typed.parser import placement as p
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.state import Frame, State
from progsmith.languages.typed.parser.words import Word
from progsmith.native import helper

_ROLE_BY_PLACE = tuple(map(int, (Role.GLOBAL, *[Role.VARIABLE] * 3, Role.FIELD)))
TYPE_ROLE = int(Role.TYPE)


@helper
def begins(word: Word) -> bool:
    if word.kind == w.USE:
        return word.group == groups.TYPEDEF
    return w.TYPE <= word.kind <= w.ENUM


@helper
def begin(state: State, place: int) -> bool:
    s.push(state, s.DECLARATION).place = place
    state.mode = s.SPECIFIERS
    return False


@helper
def specifiers(state: State, word: Word) -> bool:
    frame, kind = s.top(state), word.kind
    has_type = frame.traits & w.HAS_TYPE != 0
    must_be_void = state.has.kernels and frame.traits & w.KERNEL != 0
    if kind == w.QUALIFIER:
        keywords.qualify(state, frame, word)
    elif kind == w.TYPE and has_type:
        keywords.combine_types(state, frame, word)
    elif kind == w.TYPE or (begins(word) and kind == w.USE and not has_type):
        frame.specified |= word.value if kind == w.TYPE else state.symbols[state.found].value
        frame.traits |= w.HAS_TYPE | word.traits | (w.NAMED if kind == w.USE else 0)
        s.warn(state, word.traits & w.SIGNEDNESS != 0 and not state.has.multiword_types)
        s.reject(state, must_be_void and frame.specified & v.TYPE > v.VOID)
        if kind == w.USE:
            state.symbols[state.found].unread = False
    elif kind in (w.STRUCT, w.ENUM) and not has_type:
        s.reject(state, must_be_void)
        s.warn(state, kind == w.ENUM and not state.has.enums)
        frame.keyword, state.mode = word.keyword, s.TAG
    elif not has_type:
        return s.syntax_error(state)
    elif kind == w.SEMICOLON and frame.place in (p.FILE_SCOPE, p.BLOCK_SCOPE, p.FIELD):
        declares = frame.has_body or (state.has.prototypes and state.previous == w.NEW)
        s.warn(state, not declares or frame.traits != w.HAS_TYPE or frame.place != p.FILE_SCOPE)
        _finish(state)
    else:
        s.warn(state, frame.has_body and not frame.traits & w.TYPEDEF)
        frame.left, state.mode = frame.specified, s.DECLARATOR
        return False
    return True


@helper
def declarator(state: State, word: Word) -> bool:
    """Take a token of a declarator, up to its name."""
    frame, kind = s.top(state), word.kind
    if kind == w.OPERATOR and word.operator == rules.MULTIPLY:
        frame.left = v.derive(frame.left, v.POINTER)
        frame.traits &= ~(w.RESTRICT | w.VOLATILE)
    elif kind == w.QUALIFIER and v.level(frame.left) == v.POINTER:
        fresh = not (word.value & frame.left or word.traits & frame.traits)
        s.warn(state, not (fresh and (word.value == v.CONST or word.traits == w.RESTRICT)))
        frame.left |= word.value & v.QUALIFIERS
        frame.traits |= word.traits & w.RESTRICT
    elif kind == w.OPEN:
        s.warn(state, True)
        frame.traits |= w.UNMODELLED
        frame.parentheses += 1
        state.unsure |= state.has.function_pointers
    elif kind == w.NEW and frame.place != p.TYPE_NAME:
        role = TYPE_ROLE if frame.traits & w.TYPEDEF else _ROLE_BY_PLACE[frame.place]
        frame.symbol = s.add_named_symbol(state, v.UNKNOWN, _owner(state, frame), role)
        state.mode = s.AFTER_NAME
    elif kind == w.USE and state.has.prototypes and frame.place == p.FILE_SCOPE:
        _declare_again(state, frame)
    elif frame.place in (p.PARAMETER, p.TYPE_NAME) and kind in (w.CLOSE, w.COMMA, w.OPEN_INDEX):
        needs_name = not state.has.prototypes or (frame.left != v.VOID and state.in_kernel)
        s.warn(state, (frame.place == p.PARAMETER and needs_name) or kind == w.OPEN_INDEX)
        state.mode = s.AFTER_NAME
        return False
    elif kind == w.COLON and state.has.bit_fields and frame.place == p.FIELD:  # without a name
        frame.symbol = s.add_symbol(state, v.UNKNOWN, _owner(state, frame))
        state.mode = s.AFTER_NAME
        return False
    else:
        return s.syntax_error(state)
    return True


@helper
def _declare_again(state: State, frame: Frame) -> None:
    """Declare a name anew, as after its prototype. Nothing checks that the two agree."""
    s.warn(state, True)
    earlier = state.symbols[state.found]
    frame.symbol = s.add_symbol(state, v.UNKNOWN, -1)
    symbol = state.symbols[frame.symbol]
    symbol.name, symbol.serial, earlier.group = earlier.name, earlier.serial, groups.HIDDEN
    state.mode = s.AFTER_NAME


@helper
def _owner(state: State, frame: Frame) -> int:
    return state.frames[state.depth - 2].symbol if frame.place >= p.PARAMETER else -1


@helper
def after_name(state: State, word: Word) -> bool:
    frame, kind = s.top(state), word.kind
    if kind == w.OPEN_INDEX:
        s.warn(state, v.level(v.element(v.element(frame.left))) == v.ARRAY)  # a fourth dimension
        frame.left = v.derive(frame.left, v.ARRAY)
        is_misplaced = frame.place == p.PARAMETER and not state.has.flexible_arrays
        s.warn(state, is_misplaced or frame.traits & w.UNSIZED != 0)
        s.push(state, s.LENGTH)
        state.mode = s.OPERAND
    elif kind == w.CLOSE and frame.parentheses > 0:
        frame.parentheses -= 1
    elif kind == w.ASSIGN and word.operator == rules.STORE and frame.place < p.PARAMETER:
        s.reject(state, frame.traits & w.TYPEDEF != 0)
        check_object(state, frame, True)
        must_fold = frame.place == p.FILE_SCOPE or frame.left & v.SPACE == v.CONSTANT
        _begin_value(state, frame, must_fold or frame.traits & w.STATIC != 0)
    elif kind == w.COLON and state.has.bit_fields and frame.place == p.FIELD:
        s.warn(state, True)
        _begin_value(state, frame, True)
    elif frame.place == p.TYPE_NAME:
        return _finish_type_name(state, kind)
    else:
        s.warn(state, frame.traits & (w.UNSIZED | w.EXTERN) == w.UNSIZED)
        check_object(state, frame, False)
        return end_declarator(state, word, False)
    return True


@helper
def _begin_value(state: State, frame: Frame, must_fold: bool) -> None:
    initialiser = s.push(state, s.INITIALISER)
    initialiser.left, initialiser.must_fold = frame.left, must_fold
    initialiser.length = state.symbols[frame.symbol].length
    state.mode = s.OPERAND


@helper
def check_object(state: State, frame: Frame, initialised: bool) -> None:
    if frame.traits & w.UNMODELLED:
        frame.left = v.UNKNOWN
    s.judge(state, p.of_object(state, frame, frame.left, initialised))


@helper
def end_length(state: State, word: Word) -> bool:
    if word.kind != w.CLOSE_INDEX:
        return s.syntax_error(state)
    s.pop(state)
    frame = s.top(state)
    if frame.symbol >= 0 and v.level(v.element(frame.left)) != v.ARRAY:
        state.symbols[frame.symbol].length = max(state.number, 0)
    state.mode = s.AFTER_NAME
    return True


@helper
def end_declarator(state: State, word: Word, initialised: bool) -> bool:
    """Bring the name into scope, after its initialiser, so that it cannot be read there."""
    frame = s.top(state)
    place, symbol = frame.place, state.symbols[frame.symbol]
    if frame.traits & w.TYPEDEF:
        symbol.value, symbol.group, symbol.unread = frame.left, groups.TYPEDEF, state.has.user_types
    elif symbol.serial >= 0:
        _declare_object(state, frame, initialised)
    if word.kind == w.SEMICOLON:
        _finish(state)
        return True
    frame.left, frame.symbol = frame.specified, -1
    frame.traits &= ~(w.UNSIZED | w.FROM_ID)
    s.warn(state, place == p.FILE_SCOPE)
    return s.expect(state, word.kind == w.COMMA, s.DECLARATOR)


@helper
def _declare_object(state: State, frame: Frame, initialised: bool) -> None:
    place, symbol = frame.place, state.symbols[frame.symbol]
    origin = groups.SHARED if place == p.FILE_SCOPE else groups.OWN
    symbol.value = frame.left | v.LVALUE
    symbol.group = groups.of_object(frame.left, origin, state.has)
    is_constant = initialised and not v.is_writable(frame.left) and v.is_arithmetic(frame.left)
    if is_constant and state.has.folded_constants:
        symbol.value |= state.value & (v.FOLDS | v.ZERO)
    if symbol.group == groups.INT and place == p.LOOP_START:
        symbol.group = groups.COUNTER
    elif symbol.group == groups.INT and frame.traits & w.FROM_ID:
        symbol.group = groups.ID
    if place == p.FIELD:
        state.symbols[symbol.owner].members += 1
        symbol.unread = state.has.user_types
    elif state.has.globals and (place == p.FILE_SCOPE or frame.traits & (w.STATIC | w.EXTERN)):
        symbol.unread = True  # it starts out set, and others may change it
    else:
        flow.declare_local(state, frame.symbol, initialised)
        symbol.known *= place != p.LOOP_START


@helper
def _finish(state: State) -> None:
    place = s.pop(state).place
    if place == p.LOOP_START:
        s.push(state, s.FOR_TEST)
        state.mentioned = 0
        state.mode = s.OPERAND
    else:
        state.mode = s.STATEMENT if place == p.BLOCK_SCOPE else s.ITEM


@helper
def _finish_type_name(state: State, kind: int) -> bool:
    frame = s.pop(state)
    value = v.UNKNOWN if frame.traits & w.UNMODELLED else frame.left
    s.warn(state, value & v.SPACE != 0 or frame.traits & w.ACCESS != 0)
    outer = s.top(state)
    if frame.traits & w.ARGUMENT:
        state.value, state.mode = v.UNKNOWN, s.OPERATOR
        return False
    if kind != w.CLOSE:
        return s.syntax_error(state)
    if outer.kind == s.PREFIX and outer.operator >= rules.SIZE_OF:
        s.warn(state, state.has.user_types and s.is_incomplete(state, value))
        state.value = rules.prefix(s.pop(state).operator, value)
        state.mode, state.number = s.OPERATOR, -1
    else:
        s.warn(state, state.has.user_types and v.is_record(value))
        s.push(state, s.CAST).left = value
        state.mode = s.AFTER_CAST
    return True
