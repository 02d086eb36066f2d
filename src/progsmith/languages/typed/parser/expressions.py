"""Expressions, by operator precedence. Each handler says whether it took the token."""

from progsmith.languages.typed.parser import (
    arguments,
    declarations,
    flow,
    groups,
    initialisers,
    placement,
    pointers,
    rules,
)
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.reduction import apply, reduce, set_operand
from progsmith.languages.typed.parser.state import Frame, State
from progsmith.languages.typed.parser.words import Signatures, Word
from progsmith.native import helper


@helper
def operand(state: State, word: Word) -> bool:
    frame, kind = s.top(state), word.kind
    state.mode, state.number, state.parts = s.OPERATOR, -1, flow.ALL_PARTS
    state.steps = 0
    is_format = frame.traits & w.VARIADIC != 0 and frame.count == frame.format_at
    s.warn(state, is_format and kind != w.LITERAL)
    if kind == w.LITERAL:
        state.value, state.number = word.value, -1 if word.is_spelling else word.number
    elif kind == w.OPAQUE:
        state.value = v.UNKNOWN | v.FOLDS
    elif kind == w.USE and word.group < groups.FUNCTION:
        flow.mention(state, state.found)
        state.value = flow.value_of(state, state.found)
        if state.has.enums and word.group == groups.ENUMERATOR:
            state.number = state.symbols[state.found].number
    elif kind == w.BUILTIN or (kind == w.USE and word.group == groups.FUNCTION):
        arguments.begin_call(state, word)
    elif kind == w.OPEN:
        state.mode = s.AFTER_OPEN
    elif kind == w.OPERATOR and _is_prefix(word.operator):
        s.warn(state, _is_odd_prefix(state, frame, word.operator))
        s.push(state, s.PREFIX).operator = word.operator
        state.mode = s.OPERAND
    elif frame.kind in (s.INITIALISER, s.LIST):
        return initialisers.list_operand(state, word)
    elif kind == w.COLON and frame.kind == s.TRUE_ARM:  # GNU's `a ?: b`
        return s.give_up(state)
    elif kind == w.QUALIFIER and frame.kind == s.LENGTH and state.has.flexible_arrays:
        place = state.frames[state.depth - 2].place
        return s.expect(state, place == placement.PARAMETER, s.OPERAND)  # `int a[static 4]`
    else:
        return _omitted_operand(state, frame, kind)
    return True


@helper
def _is_prefix(operator: int) -> bool:
    signs = operator in (rules.MULTIPLY, rules.AND, rules.ADD, rules.SUBTRACT)
    return signs or operator >= rules.NOT


@helper
def _is_odd_prefix(state: State, frame: Frame, operator: int) -> bool:
    general = state.has.general_pointers
    may_read = frame.operator != rules.AND if general else frame.operator == rules.SUBTRACT
    repeated = frame.kind == s.PREFIX and not (may_read and operator == rules.MULTIPLY)
    buried = operator == rules.STEP and not takes_effects(frame)
    buried = buried or (frame.kind == s.LENGTH and operator != rules.SIZE_OF)
    buried = buried or (general and operator == rules.AND and not takes_address(frame))
    return repeated or buried or operator == rules.ADD


@helper
def _omitted_operand(state: State, frame: Frame, kind: int) -> bool:
    """Where an expression may be left out, stand in for it."""
    if frame.kind == s.RETURN and kind == w.SEMICOLON:
        s.reject(state, frame.left not in (v.VOID, v.UNKNOWN))
        frame.left = v.UNKNOWN
    elif frame.kind == s.LENGTH and kind == w.CLOSE_INDEX:
        declaration = state.frames[state.depth - 2]
        declaration.traits |= w.UNSIZED
        if state.has.flexible_arrays:
            is_type = declaration.traits & w.TYPEDEF != 0
            is_inner = v.level(v.element(declaration.left)) == v.ARRAY
            s.warn(state, is_inner or is_type or declaration.place == placement.FIELD)
        else:
            s.warn(state, declaration.left & v.SPACE != v.CONSTANT)
    elif s.FOR_START <= frame.kind <= s.FOR_STEP and kind in (w.SEMICOLON, w.CLOSE):
        s.warn(state, frame.kind == s.FOR_TEST)
    else:
        return s.syntax_error(state)
    state.value = v.UNKNOWN
    return False


@helper
def after_open(state: State, word: Word) -> bool:
    """A parenthesis in an operand's place opens a cast, a vector literal or a group."""
    if declarations.begins(word):
        return declarations.begin(state, placement.TYPE_NAME)
    if word.kind == w.OPEN_BLOCK:  # GNU's statement expression
        return s.give_up(state)
    frame = s.top(state)
    if frame.kind == s.CAST and v.is_vector(frame.left):
        frame.kind = s.VECTOR
    else:
        s.push(state, s.PARENTHESES)
    state.mode = s.OPERAND
    return False


@helper
def after_cast(state: State, word: Word) -> bool:
    if word.kind != w.OPEN_BLOCK:
        state.mode = s.OPERAND
        return False
    s.warn(state, True)  # a compound literal
    return initialisers.open_list(state, s.top(state).left, 0, False)


@helper
def member(state: State, word: Word) -> bool:
    value = state.value
    parts = flow.ALL_PARTS
    if word.kind == w.USE:
        state.value = rules.member(value, state.symbols[state.found].value)
        state.symbols[state.found].unread = False
        for position in range(62):
            if s.owned(state, v.record_symbol(value), position) == state.found:
                parts = 1 << position
                break
    elif word.kind == w.SWIZZLE and v.is_vector(value):
        halves = word.traits & w.HALVES != 0
        s.reject(state, not halves and word.lanes >> v.lanes(value) != 0)
        width = (v.lanes(value) + 1) // 2 if halves else word.width
        state.value, parts = rules.swizzle(value, width, word.traits & w.REPEATS != 0), word.lanes
    elif word.kind == w.OPAQUE or (word.kind == w.SWIZZLE and v.is_unknown(value)):
        state.value = v.UNKNOWN | (value & v.QUALIFIERS)
    else:
        return s.syntax_error(state)
    if value & v.PLAIN:
        state.parts = parts
    state.mode = s.OPERATOR
    return True


@helper
def postfix(state: State, word: Word) -> bool:
    """Take a token that applies to the operand in hand alone, if this is one."""
    value, kind = state.value, word.kind
    unknown, general = v.is_unknown(value), state.has.general_pointers
    if kind in (w.OPEN_INDEX, w.DOT, w.ARROW):
        state.steps += 1
        s.warn(state, general and state.steps > s.MAX_STEPS)
    if kind == w.OPEN_INDEX:
        s.reject(state, not (unknown or v.level(value) or v.is_vector(value) or v.is_index(value)))
        s.warn(state, general and (value & v.FOLDS != 0 or pointers.has_no_stride(state, value)))
        frame = s.push(state, s.INDEX)
        frame.left, frame.parts, frame.steps = value, state.parts, state.steps
        state.mode = s.OPERAND
    elif kind == w.DOT:
        s.reject(state, not (unknown or v.is_vector(value) or v.is_record(value)))
        state.mode = s.MEMBER
    elif kind == w.ARROW:
        set_operand(state, rules.prefix(rules.MULTIPLY, value))
        s.warn(state, v.is_vector(state.value))
        target = state.value
        s.reject(state, not (v.is_unknown(target) or v.is_record(target) or v.is_vector(target)))
        state.mode = s.MEMBER
    elif kind == w.OPERATOR and word.operator == rules.STEP:
        outer = s.top(state)
        s.warn(state, not (takes_effects(outer) or outer.kind in (s.INDEX, s.PREFIX, s.TEST)))
        s.warn(state, general and pointers.has_no_stride(state, value))
        set_operand(state, rules.prefix(rules.STEP, value))
        flow.write(state, value, state.parts)
        state.steps = s.MAX_STEPS
    elif kind == w.OPEN and unknown:
        s.push(state, s.CALL)
        state.mode = s.OPERAND
    elif _joins_strings(value, word):
        s.warn(state, True)
    else:
        return False
    return True


@helper
def _joins_strings(value: int, word: Word) -> bool:
    may_be_string = word.kind == w.OPAQUE or (word.kind == w.LITERAL and v.is_string(word.value))
    return may_be_string and (v.is_unknown(value) or v.is_string(value))


@helper
def infix(state: State, word: Word) -> bool:
    """Take a binary operator, an assignment or a `?`."""
    if word.kind == w.QUESTION:
        reduce(state, rules.CONDITIONAL_PRECEDENCE + 1)
        value = state.value
        is_testable = v.is_number(value) if state.has.float_conditions else v.is_integer(value)
        s.reject(state, not (v.is_unknown(value) or is_testable or v.level(value)))
        is_usual = v.is_index(value) or (state.has.general_pointers and v.level(value) == v.POINTER)
        s.warn(state, value & (v.UNSET | v.FOLDS | v.KNOWN) != 0 or not is_usual)
        s.push(state, s.TRUE_ARM).condition = value
    elif word.kind == w.ASSIGN:
        reduce(state, rules.ASSIGNMENT_PRECEDENCE + 1)
        s.reject(state, not rules.is_assignable(state.value))
        moves = state.has.general_pointers and word.operator != rules.STORE
        s.warn(state, moves and pointers.has_no_stride(state, state.value))
        outer = s.top(state)
        chains = outer.kind == s.ASSIGNMENT and outer.operator == word.operator == rules.STORE
        s.warn(state, not (chains or takes_effects(outer)))
        _open_operator(state, s.ASSIGNMENT, word.operator)
    elif word.kind == w.COMMA:
        in_clause = s.top(state).kind in (s.FOR_START, s.FOR_STEP)
        s.warn(state, not (in_clause and state.value & v.EFFECT))
        _open_operator(state, s.BINARY, rules.SEQUENCE)
    elif word.operator < rules.SEQUENCE:
        if word.operator in (rules.ORDER, rules.EQUALITY):
            reduce(state, rules.PRECEDENCE[rules.SHIFT])
            outer = s.top(state)
            chains = outer.kind == s.BINARY and outer.operator in (rules.ORDER, rules.EQUALITY)
            s.warn(state, chains)
        reduce(state, rules.PRECEDENCE[word.operator])
        # If any right operand works with this left one, then one of these two does.
        works = rules.binary(word.operator, state.value, v.INT) != v.ERROR
        works = works or rules.binary(word.operator, state.value, state.value) != v.ERROR
        s.reject(state, not works)
        _open_operator(state, s.BINARY, word.operator)
    else:
        return s.syntax_error(state)
    state.mode = s.OPERAND
    return True


@helper
def takes_effects(frame: Frame) -> bool:
    in_sequence = frame.kind == s.BINARY and frame.operator == rules.SEQUENCE
    return in_sequence or frame.kind in (s.EXPRESSION, s.FOR_START, s.FOR_STEP)


@helper
def takes_address(frame: Frame) -> bool:
    return frame.kind in (s.CALL, s.BUILTIN_CALL, s.ASSIGNMENT, s.INITIALISER, s.LIST)


@helper
def _open_operator(state: State, kind: int, operator: int) -> None:
    frame = s.push(state, kind)
    frame.operator, frame.left, frame.parts = operator, state.value, state.parts


@helper
def close_bracket(state: State, word: Word, signatures: Signatures) -> bool:
    """Take the token after a whole operand, within one of an expression's brackets."""
    frame, kind = s.top(state), word.kind
    if frame.kind in (s.BUILTIN_CALL, s.CALL, s.VECTOR) and kind in (w.COMMA, w.CLOSE):
        return arguments.after_argument(state, kind == w.CLOSE, signatures)
    if kind == w.COMMA:
        return infix(state, word)
    if frame.kind == s.TRUE_ARM and kind == w.COLON:
        frame.kind, frame.left, state.mode = s.FALSE_ARM, state.value, s.OPERAND
        return True
    if frame.kind == s.INDEX and kind == w.CLOSE_INDEX:
        if frame.left & v.PLAIN and v.level(frame.left) == v.ARRAY:
            length = state.symbols[v.root(frame.left)].length
            is_constant = state.value & v.FOLDS != 0
            s.warn(state, length > 0 and is_constant and not 0 <= state.number < length)
        state.parts, state.number, state.steps = frame.parts, -1, frame.steps
    elif not (frame.kind == s.PARENTHESES and kind == w.CLOSE):
        return s.syntax_error(state)
    set_operand(state, apply(state, s.pop(state), state.value))
    return True
