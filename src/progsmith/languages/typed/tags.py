"""Structs, unions and enums. A tag's symbol has `missing` set until its body has closed.

Its `extent`, like the declaration's `other`, is the number of its keyword, which is 0 for `enum`.
"""

from progsmith.languages.clike.names import Role
from progsmith.languages.typed import declarations, groups, placement, rules
from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.languages.typed import words as w
from progsmith.native import Record, helper

_ENUMERATOR_ROLE = int(Role.ENUMERATOR)


@helper
def tag(state: Record, word: Record) -> bool:
    frame = s.top(state)
    state.mode = s.AFTER_TAG
    if word.kind == w.USE and word.number == groups.TAG:
        frame.symbol = state.found
        s.doubt(state, state.symbols[state.found].extent != frame.other)
        state.symbols[state.found].unread = 0
        return True
    if word.kind == w.OPAQUE and state.in_c:  # a tag of the library
        frame.traits |= w.HAS_TYPE
        state.mode = s.SPECIFIERS
        return True
    if word.kind == w.NEW:
        frame.symbol = s.add_named_symbol(state, v.UNKNOWN, -1, declarations.TYPE_ROLE)
        state.symbols[frame.symbol].group = groups.TAG
        state.symbols[frame.symbol].unread = state.in_c and frame.other and not frame.traits
    elif word.kind == w.OPEN_BLOCK:
        s.doubt(state, not (frame.traits & w.TYPEDEF or (state.in_c and frame.other == 0)))
        frame.symbol = s.add_symbol(state, v.UNKNOWN, -1)
    else:
        return s.syntax_error(state)
    s.doubt(state, not may_introduce(state, frame))
    symbol = state.symbols[frame.symbol]
    # An enum's integer type is the compiler's choice, which matters to OpenCL's overloads.
    symbol.value = v.record(frame.symbol) if frame.other else v.UINT if state.in_c else v.UNKNOWN
    symbol.missing, symbol.extent = 1, frame.other
    return word.kind == w.NEW


@helper
def may_introduce(state: Record, frame: Record) -> bool:
    """Whether this declaration is a good place for a new tag."""
    if state.in_c and frame.operator == placement.FIELD:
        return frame.other != 0
    is_plain = not (state.in_c and frame.traits & (w.KERNEL | w.STORAGE))
    return frame.operator == placement.FILE_SCOPE and frame.stem == 0 and is_plain


@helper
def after_tag(state: Record, word: Record) -> bool:
    frame = s.top(state)
    index, frame.symbol = frame.symbol, -1
    symbol = state.symbols[index]
    frame.stem |= symbol.value
    frame.traits |= w.HAS_TYPE
    if word.kind != w.OPEN_BLOCK:
        may_wait = frame.other != 0 if state.in_c else frame.operator == placement.FIELD
        s.doubt(state, symbol.missing != 0 and not may_wait)
        state.mode = s.SPECIFIERS
        return False
    if not symbol.missing:  # legal in an inner scope, where it makes a new type
        return s.give_up(state)
    s.doubt(
        state,
        state.in_c
        and (frame.operator != placement.FILE_SCOPE or frame.traits & (w.KERNEL | w.STORAGE) != 0),
    )
    frame.count = 1
    is_record = frame.other != 0
    s.push(state, s.FIELDS if is_record else s.ENUMERATORS).symbol = index
    state.mode = s.ITEM if is_record else s.ENUMERATOR
    return True


@helper
def close_body(state: Record) -> bool:
    symbol = state.symbols[s.pop(state).symbol]
    s.doubt(state, symbol.length == 0)
    symbol.missing, state.mode = 0, s.SPECIFIERS
    return True


@helper
def enumerator(state: Record, word: Record) -> bool:
    if word.kind == w.CLOSE_BLOCK and state.previous == w.COMMA:
        return close_body(state)
    if word.kind == w.NEW:
        index = s.add_named_symbol(state, v.INT | v.FOLDS, -1, _ENUMERATOR_ROLE)
        frame, symbol = s.top(state), state.symbols[index]
        symbol.group = groups.ENUMERATOR if state.in_c else groups.GIVEN_INT
        number_enumerator(state, frame.count)
        state.symbols[frame.symbol].length += state.in_c
    return s.expect(state, word.kind == w.NEW, s.AFTER_ENUMERATOR)


@helper
def number_enumerator(state: Record, number: int) -> None:
    """Note the value of the latest one, or -1 if that is not known."""
    state.symbols[state.symbol_count - 1].length = number
    s.top(state).count = number + 1 if number >= 0 else -1


@helper
def after_enumerator(state: Record, word: Record) -> bool:
    if word.kind == w.CLOSE_BLOCK:
        return close_body(state)
    if word.kind == w.ASSIGN and word.number == rules.STORE:
        s.push(state, s.ENUM_VALUE)
        state.mode = s.OPERAND
        return True
    return s.expect(state, word.kind == w.COMMA, s.ENUMERATOR)
