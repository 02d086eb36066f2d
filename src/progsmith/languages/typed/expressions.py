"""Expressions, by operator precedence. Each handler says whether it took the token."""

from progsmith.languages.typed import (
    calls,
    declarations,
    flow,
    groups,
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
    if kind == w.LITERAL:
        state.value, state.number = word.value, -1 if word.is_spelling else word.number
    elif kind == w.OPAQUE:
        state.value = v.UNKNOWN | v.FOLDS
    elif kind == w.USE and word.number < groups.FUNCTION:
        flow.mention(state, state.found)
        state.value = flow.value_of(state, state.found)
    elif kind == w.BUILTIN or (kind == w.USE and word.number == groups.FUNCTION):
        _begin_call(state, word)
    elif kind == w.OPEN:
        state.mode = s.AFTER_OPEN
    elif kind == w.OPERATOR and _is_prefix(word.number):
        repeated = frame.kind == s.PREFIX and (
            frame.operator != rules.SUBTRACT or word.number != rules.MULTIPLY
        )
        buried = word.number == rules.STEP and not takes_effects(frame)
        buried = buried or (frame.kind == s.LENGTH and word.number != rules.SIZE_OF)
        s.doubt(state, repeated or buried or word.number == rules.ADD)
        s.push(state, s.PREFIX).operator = word.number
        state.mode = s.OPERAND
    elif frame.kind in (s.INITIALISER, s.LIST):
        return initialisers.list_operand(state, word)
    elif kind == w.COLON and frame.kind == s.FIRST_CHOICE:  # GNU's `a ?: b`
        return s.give_up(state)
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
        declaration.traits |= declarations.UNSIZED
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
def _begin_call(state: Record, word: Record) -> None:
    state.mode = s.AFTER_CALLEE
    if word.kind == w.BUILTIN:
        declaration = s.innermost(state, s.DECLARATION, s.DECLARATION)
        if word.traits & w.GIVES_ID and declaration >= 0:
            state.frames[declaration].traits |= declarations.FROM_ID
        frame = s.push(state, s.BUILTIN_CALL)
        frame.operator, frame.stem, frame.traits = word.number, word.count, word.traits
        return
    s.push(state, s.CALL).symbol = state.found
    callee = state.symbols[state.found]
    state.extent += callee.extent * callee.unread
    if callee.stores:
        flow.store(state)
    callee.unread = 0


@helper
def after_callee(state: Record, word: Record) -> bool:
    if word.kind == w.CLOSE and state.frames[state.depth - 2].kind == s.PARENTHESES:
        return s.give_up(state)
    return s.expect(state, word.kind == w.OPEN, s.OPERAND)


@helper
def empty_call(state: Record, signatures: Records) -> bool:
    frame = s.pop(state)
    if frame.kind == s.CALL and frame.symbol < 0:
        state.value = v.UNKNOWN
    elif frame.kind == s.CALL:
        s.refuse(state, state.symbols[frame.symbol].length > 0)
        settle(state, calls.result(state, frame))
    else:
        settle(state, calls.resolve(signatures, frame, v.VOID, 0))
    state.mode, state.number = s.OPERATOR, -1
    return True


@helper
def member(state: Record, word: Record) -> bool:
    value = state.value
    parts = flow.ALL_PARTS
    if word.kind == w.USE:
        state.value = rules.member(value, state.symbols[state.found].value)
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
    if kind == w.OPEN_INDEX:
        s.refuse(state, not (unknown or v.level(value) or v.is_vector(value) or v.is_index(value)))
        frame = s.push(state, s.INDEX)
        frame.left, frame.other, state.mode = value, state.parts, s.OPERAND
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
        settle(state, rules.prefix(rules.STEP, value))
        flow.write(state, value, state.parts)
    elif kind == w.OPEN and unknown:
        s.push(state, s.CALL)
        state.mode = s.OPERAND
    elif not (kind == w.OPAQUE and unknown):  # adjacent strings join
        return False
    return True


@helper
def infix(state: Record, word: Record) -> bool:
    """Take a binary operator, an assignment or a `?`."""
    if word.kind == w.QUESTION:
        reduce(state, rules.CHOICE_BINDING + 1)
        value = state.value
        s.refuse(state, not (v.is_unknown(value) or v.is_integer(value) or v.level(value)))
        s.doubt(state, value & (v.UNSET | v.FOLDS | v.KNOWN) != 0 or not v.is_index(value))
        s.push(state, s.FIRST_CHOICE).stem = value
    elif word.kind == w.ASSIGN:
        reduce(state, rules.ASSIGNMENT_BINDING + 1)
        s.refuse(state, not rules.is_assignable(state.value))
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
def _open_operator(state: Record, kind: int, operator: int) -> None:
    frame = s.push(state, kind)
    frame.operator, frame.left = operator, state.value
    frame.count, frame.other = state.position, state.parts


@helper
def close_bracket(state: Record, word: Record, signatures: Records) -> bool:
    """The operand is whole, and the top frame is one of the brackets within an expression."""
    frame, kind = s.top(state), word.kind
    if frame.kind in (s.BUILTIN_CALL, s.CALL, s.VECTOR) and kind in (w.COMMA, w.CLOSE):
        s.doubt(state, rules.read_doubt(state.value) != 0)
        if frame.kind == s.VECTOR:
            value = _next_lanes(state, frame, kind == w.CLOSE)
        else:
            value = _next_argument(state, frame, kind == w.CLOSE, signatures)
        settle(state, value)
        state.number = -1
        if kind == w.COMMA:
            state.mode = s.OPERAND
        else:
            s.pop(state)
        return True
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
        state.parts, state.number = frame.other, -1
    elif not (frame.kind == s.PARENTHESES and kind == w.CLOSE):
        return s.syntax_error(state)
    settle(state, apply(s.pop(state), state.value))
    return True


@helper
def _next_lanes(state: Record, frame: Record, is_last: bool) -> int:
    value, width = state.value, v.lanes(frame.left)
    folds = value & v.FOLDS & (frame.stem if frame.count else v.FOLDS)
    filled = calls.lanes_filled(frame, value)
    frame.traits |= v.is_unknown(value)  # it may fill any number of lanes
    frame.count, frame.stem = max(filled, 1), folds
    if is_last:
        fits = filled in (1, width) or (frame.traits != 0 and filled != v.ERROR)
    else:
        fits = 0 < filled < width
    return (frame.left & v.TYPE) | folds if fits else v.ERROR


@helper
def _next_argument(state: Record, frame: Record, is_last: bool, signatures: Records) -> int:
    value, given = state.value, frame.count + 1
    flow.escape(state, value)
    if frame.kind == s.CALL:
        if frame.symbol < 0:
            return v.UNKNOWN
        converted, wanted = calls.argument(state, frame, value), state.symbols[frame.symbol].length
        frame.count = given
        if converted == v.ERROR or is_last != (given == wanted):
            return v.ERROR
        return calls.result(state, frame) | (converted & v.DUBIOUS)
    is_target = v.level(value) != 0 and v.element(value) & (v.SPACE | v.CONST) == v.GLOBAL
    is_image = v.base(value) >= v.IMAGE1D and v.level(value) == 0
    if frame.traits & w.ACTS and (is_target or is_image):
        flow.store(state)
    if is_last:
        return calls.resolve(signatures, frame, value, given)
    if calls.best_ranks(signatures, frame, value, given, False) == calls.NO_MATCH:
        return v.ERROR
    frame.arguments[frame.count] = value
    frame.count = given
    return v.VOID
