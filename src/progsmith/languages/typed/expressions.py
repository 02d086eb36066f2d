"""Expressions, by operator precedence. Each handler says whether it took the token."""

from progsmith.languages.typed import (
    arguments,
    declarations,
    flow,
    groups,
    idioms,
    initialisers,
    placement,
    rules,
)
from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.languages.typed import words as w
from progsmith.languages.typed.reduction import apply, reduce, settle
from progsmith.native import Record, Records, helper


@helper
def operand(state: Record, word: Record) -> bool:
    frame, kind = s.top(state), word.kind
    state.mode, state.number, state.parts = s.OPERATOR, -1, flow.ALL_PARTS
    state.steps = 0
    if kind == w.LITERAL:
        state.value, state.number = word.value, -1 if word.is_spelling else word.number
    elif kind == w.OPAQUE:
        state.value = v.UNKNOWN | v.FOLDS
    elif kind == w.USE and word.number < groups.FUNCTION:
        flow.mention(state, state.found)
        state.value = flow.value_of(state, state.found)
        if state.in_c and word.number == groups.ENUMERATOR:
            state.number = state.symbols[state.found].length
    elif kind == w.BUILTIN or (kind == w.USE and word.number == groups.FUNCTION):
        arguments.begin_call(state, word)
    elif kind == w.OPEN:
        state.mode = s.AFTER_OPEN
    elif kind == w.OPERATOR and _is_prefix(word.number):
        may_read = frame.operator != rules.AND if state.in_c else frame.operator == rules.SUBTRACT
        repeated = frame.kind == s.PREFIX and not (may_read and word.number == rules.MULTIPLY)
        buried = word.number == rules.STEP and not takes_effects(frame)
        buried = buried or (frame.kind == s.LENGTH and word.number != rules.SIZE_OF)
        buried = buried or (state.in_c and word.number == rules.AND and not takes_address(frame))
        s.doubt(state, repeated or buried or word.number == rules.ADD)
        s.push(state, s.PREFIX).operator = word.number
        state.mode = s.OPERAND
    elif frame.kind in (s.INITIALISER, s.LIST):
        return initialisers.list_operand(state, word)
    elif kind == w.COLON and frame.kind == s.FIRST_CHOICE:  # GNU's `a ?: b`
        return s.give_up(state)
    elif kind == w.QUALIFIER and frame.kind == s.LENGTH and state.in_c:  # `int a[static 4]`
        return s.expect(
            state, state.frames[state.depth - 2].operator == placement.PARAMETER, s.OPERAND
        )
    else:
        return _nothing(state, frame, kind)
    return True


@helper
def _is_prefix(operator: int) -> bool:
    signs = operator in (rules.MULTIPLY, rules.AND, rules.ADD, rules.SUBTRACT)
    return signs or operator >= rules.NOT


@helper
def _nothing(state: Record, frame: Record, kind: int) -> bool:
    """Where an expression may be left out, stand in for it."""
    if frame.kind == s.RETURN and kind == w.SEMICOLON:
        s.refuse(state, frame.left not in (v.VOID, v.UNKNOWN))
        frame.left = v.UNKNOWN
    elif frame.kind == s.LENGTH and kind == w.CLOSE_INDEX:
        declaration = state.frames[state.depth - 2]
        declaration.traits |= w.UNSIZED
        if state.in_c:
            is_type = declaration.traits & w.TYPEDEF != 0
            is_inner = v.level(v.element(declaration.left)) == v.ARRAY
            s.doubt(state, is_inner or is_type or declaration.operator == placement.FIELD)
        else:
            s.doubt(state, declaration.left & v.SPACE != v.CONSTANT)
    elif s.FOR_START <= frame.kind <= s.FOR_STEP and kind in (w.SEMICOLON, w.CLOSE):
        s.doubt(state, frame.kind == s.FOR_TEST)
    else:
        return s.syntax_error(state)
    state.value = v.UNKNOWN
    return False


@helper
def after_open(state: Record, word: Record) -> bool:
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
def after_cast(state: Record, word: Record) -> bool:
    if word.kind != w.OPEN_BLOCK:
        state.mode = s.OPERAND
        return False
    s.doubt(state, True)  # a compound literal
    return initialisers.open_list(state, s.top(state).left, 0, 0)


@helper
def member(state: Record, word: Record) -> bool:
    value = state.value
    parts = flow.ALL_PARTS
    if word.kind == w.USE:
        state.value = rules.member(value, state.symbols[state.found].value)
        state.symbols[state.found].unread = 0
        for position in range(62):
            if s.owned(state, v.record_symbol(value), position) == state.found:
                parts = 1 << position
                break
    elif word.kind == w.SWIZZLE and v.is_vector(value):
        halves = word.traits & w.HALVES != 0
        s.refuse(state, not halves and word.value >> v.lanes(value) != 0)
        width = (v.lanes(value) + 1) // 2 if halves else word.count
        state.value, parts = rules.swizzle(value, width, word.traits & w.REPEATS != 0), word.value
    elif word.kind == w.OPAQUE or (word.kind == w.SWIZZLE and v.is_unknown(value)):
        state.value = v.UNKNOWN | (value & v.QUALIFIERS)
    else:
        return s.syntax_error(state)
    if value & v.PLAIN:
        state.parts = parts
    state.mode = s.OPERATOR
    return True


@helper
def postfix(state: Record, word: Record) -> bool:
    """Take a token that applies to the operand in hand alone, if this is one."""
    value, kind = state.value, word.kind
    unknown = v.is_unknown(value)
    if kind in (w.OPEN_INDEX, w.DOT, w.ARROW):
        state.steps += 1
        s.doubt(state, state.in_c and state.steps > s.MAX_STEPS)
    if kind == w.OPEN_INDEX:
        s.refuse(state, not (unknown or v.level(value) or v.is_vector(value) or v.is_index(value)))
        s.doubt(state, state.in_c and (value & v.FOLDS != 0 or idioms.has_no_stride(state, value)))
        frame = s.push(state, s.INDEX)
        frame.left, frame.other, state.mode = value, state.parts, s.OPERAND
        frame.count = state.steps
    elif kind == w.DOT:
        s.refuse(state, not (unknown or v.is_vector(value) or v.is_record(value)))
        state.mode = s.MEMBER
    elif kind == w.ARROW:
        settle(state, rules.prefix(rules.MULTIPLY, value))
        s.doubt(state, v.is_vector(state.value))
        target = state.value
        s.refuse(state, not (v.is_unknown(target) or v.is_record(target) or v.is_vector(target)))
        state.mode = s.MEMBER
    elif kind == w.OPERATOR and word.number == rules.STEP:
        outer = s.top(state)
        s.doubt(state, not (takes_effects(outer) or outer.kind in (s.INDEX, s.PREFIX, s.TEST)))
        s.doubt(state, state.in_c and idioms.has_no_stride(state, value))
        settle(state, rules.prefix(rules.STEP, value))
        flow.write(state, value, state.parts)
        state.steps = s.MAX_STEPS
    elif kind == w.OPEN and unknown:
        s.push(state, s.CALL)
        state.mode = s.OPERAND
    elif _joins_strings(value, word):
        s.doubt(state, True)
    else:
        return False
    return True


@helper
def _joins_strings(value: int, word: Record) -> bool:
    may_be_string = word.kind == w.OPAQUE or (word.kind == w.LITERAL and v.is_string(word.value))
    return may_be_string and (v.is_unknown(value) or v.is_string(value))


@helper
def infix(state: Record, word: Record) -> bool:
    """Take a binary operator, an assignment or a `?`."""
    if word.kind == w.QUESTION:
        reduce(state, rules.CHOICE_BINDING + 1)
        value = state.value
        is_testable = v.is_number(value) if state.in_c else v.is_integer(value)
        s.refuse(state, not (v.is_unknown(value) or is_testable or v.level(value)))
        is_usual = v.is_index(value) or (state.in_c and v.level(value) == v.POINTER)
        s.doubt(state, value & (v.UNSET | v.FOLDS | v.KNOWN) != 0 or not is_usual)
        s.push(state, s.FIRST_CHOICE).stem = value
    elif word.kind == w.ASSIGN:
        reduce(state, rules.ASSIGNMENT_BINDING + 1)
        s.refuse(state, not rules.is_assignable(state.value))
        moves = state.in_c and word.number != rules.STORE
        s.doubt(state, moves and idioms.has_no_stride(state, state.value))
        outer = s.top(state)
        chains = outer.kind == s.ASSIGNMENT and outer.operator == word.number == rules.STORE
        s.doubt(state, not (chains or takes_effects(outer)))
        _open_operator(state, s.ASSIGNMENT, word.number)
    elif word.kind == w.COMMA:
        in_clause = s.top(state).kind in (s.FOR_START, s.FOR_STEP)
        s.doubt(state, not (in_clause and state.value & v.EFFECT))
        _open_operator(state, s.BINARY, rules.SEQUENCE)
    elif word.number < rules.SEQUENCE:
        if word.number in (rules.ORDER, rules.EQUALITY):
            reduce(state, rules.BINDING[rules.SHIFT])
            outer = s.top(state)
            chains = outer.kind == s.BINARY and outer.operator in (rules.ORDER, rules.EQUALITY)
            s.doubt(state, chains)
        reduce(state, rules.BINDING[word.number])
        # If any right operand works with this left one, then one of these two does.
        works = rules.binary(word.number, state.value, v.INT) != v.ERROR
        works = works or rules.binary(word.number, state.value, state.value) != v.ERROR
        s.refuse(state, not works)
        if word.number == rules.EQUALITY and state.value & v.PLAIN:
            state.compared |= flow.bit(state, v.root(state.value))
        _open_operator(state, s.BINARY, word.number)
    else:
        return s.syntax_error(state)
    state.mode = s.OPERAND
    return True


@helper
def takes_effects(frame: Record) -> bool:
    in_sequence = frame.kind == s.BINARY and frame.operator == rules.SEQUENCE
    return in_sequence or frame.kind in (s.EXPRESSION, s.FOR_START, s.FOR_STEP)


@helper
def takes_address(frame: Record) -> bool:
    return frame.kind in (s.CALL, s.BUILTIN_CALL, s.ASSIGNMENT, s.INITIALISER, s.LIST)


@helper
def _open_operator(state: Record, kind: int, operator: int) -> None:
    frame = s.push(state, kind)
    frame.operator, frame.left = operator, state.value
    frame.count, frame.other = state.position, state.parts


@helper
def close_bracket(state: Record, word: Record, signatures: Records) -> bool:
    """The operand is whole, and the top frame is one of the brackets within an expression."""
    frame, kind = s.top(state), word.kind
    if frame.kind in (s.BUILTIN_CALL, s.CALL, s.VECTOR) and kind in (w.COMMA, w.CLOSE):
        return arguments.after_argument(state, kind == w.CLOSE, signatures)
    if kind == w.COMMA:
        return infix(state, word)
    if frame.kind == s.FIRST_CHOICE and kind == w.COLON:
        frame.kind, frame.left, state.mode = s.SECOND_CHOICE, state.value, s.OPERAND
        return True
    if frame.kind == s.INDEX and kind == w.CLOSE_INDEX:
        if frame.left & v.PLAIN and v.level(frame.left) == v.ARRAY:
            length = state.symbols[v.root(frame.left)].length
            is_constant = state.value & v.FOLDS != 0
            s.doubt(state, length > 0 and is_constant and not 0 <= state.number < length)
        state.parts, state.number, state.steps = frame.other, -1, frame.count
    elif not (frame.kind == s.PARENTHESES and kind == w.CLOSE):
        return s.syntax_error(state)
    settle(state, apply(state, s.pop(state), state.value))
    return True
