"""Structs, unions and enums."""

from progsmith.languages.clike.names import Role
from progsmith.languages.typed.parser import declarations, groups, placement, rules
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.state import Frame, State
from progsmith.languages.typed.parser.words import Word
from progsmith.native import helper

_ENUMERATOR_ROLE = int(Role.ENUMERATOR)


@helper
def tag(state: State, word: Word) -> bool:
    frame, state.mode = s.top(state), s.AFTER_TAG
    is_enum = frame.keyword == w.ENUM_TAG
    if word.kind == w.USE and word.group == groups.TAG:
        frame.symbol = state.found
        s.warn(state, state.symbols[state.found].keyword != frame.keyword)
        state.symbols[state.found].unread = False
        return True
    if word.kind == w.OPAQUE and state.has.libc:
        frame.traits |= w.HAS_TYPE
        state.mode = s.SPECIFIERS
        return True
    if word.kind == w.NEW:
        frame.symbol = s.add_named_symbol(state, v.UNKNOWN, -1, declarations.TYPE_ROLE)
        state.symbols[frame.symbol].group = groups.TAG
        state.symbols[frame.symbol].unread = state.has.user_types and not (is_enum or frame.traits)
    elif word.kind == w.OPEN_BLOCK:
        s.warn(state, not (frame.traits & w.TYPEDEF or (state.has.enums and is_enum)))
        frame.symbol = s.add_symbol(state, v.UNKNOWN, -1)
    else:
        return s.syntax_error(state)
    s.warn(state, not may_introduce(state, frame))
    symbol = state.symbols[frame.symbol]
    # An enum's integer type is the compiler's choice, which matters to OpenCL's overloads.
    enum_type = v.UINT if state.has.enums else v.UNKNOWN
    symbol.value = enum_type if is_enum else v.record(frame.symbol)
    symbol.is_incomplete, symbol.keyword = True, frame.keyword
    return word.kind == w.NEW


@helper
def may_introduce(state: State, frame: Frame) -> bool:
    """Say whether this declaration is a good place for a new tag."""
    if state.has.prototypes and frame.place == placement.FIELD:
        return frame.keyword != w.ENUM_TAG
    is_plain = not (state.has.user_types and frame.traits & (w.KERNEL | w.STORAGE))
    return frame.place == placement.FILE_SCOPE and frame.specified == 0 and is_plain


@helper
def after_tag(state: State, word: Word) -> bool:
    frame = s.top(state)
    index, frame.symbol = frame.symbol, -1
    symbol, is_record = state.symbols[index], frame.keyword != w.ENUM_TAG
    frame.specified |= symbol.value
    frame.traits |= w.HAS_TYPE
    if word.kind != w.OPEN_BLOCK:
        may_wait = is_record if state.has.prototypes else frame.place == placement.FIELD
        s.warn(state, symbol.is_incomplete and not may_wait)
        state.mode = s.SPECIFIERS
        return False
    if not symbol.is_incomplete:  # legal in an inner scope, where it makes a new type
        return s.give_up(state)
    is_odd = frame.place != placement.FILE_SCOPE or frame.traits & (w.KERNEL | w.STORAGE) != 0
    s.warn(state, state.has.user_types and is_odd)
    frame.has_body = True
    s.push(state, s.FIELDS if is_record else s.ENUMERATORS).symbol = index
    state.mode = s.ITEM if is_record else s.ENUMERATOR
    return True


@helper
def close_body(state: State) -> bool:
    symbol = state.symbols[s.pop(state).symbol]
    s.warn(state, symbol.members == 0)
    symbol.is_incomplete, state.mode = False, s.SPECIFIERS
    return True


@helper
def enumerator(state: State, word: Word) -> bool:
    if word.kind == w.CLOSE_BLOCK and state.previous == w.COMMA:
        return close_body(state)
    if word.kind == w.NEW:
        index = s.add_named_symbol(state, v.INT | v.FOLDS, -1, _ENUMERATOR_ROLE)
        frame, symbol = s.top(state), state.symbols[index]
        symbol.group = groups.ENUMERATOR if state.has.enums else groups.GIVEN_INT
        number_enumerator(state, frame.next_enumerator)
        state.symbols[frame.symbol].members += state.has.enums
    return s.expect(state, word.kind == w.NEW, s.AFTER_ENUMERATOR)


@helper
def number_enumerator(state: State, number: int) -> None:
    """Note the value of the latest one, or -1 if that is not known."""
    state.symbols[state.symbol_count - 1].number = number
    s.top(state).next_enumerator = number + 1 if number >= 0 else -1


@helper
def after_enumerator(state: State, word: Word) -> bool:
    if word.kind == w.CLOSE_BLOCK:
        return close_body(state)
    if word.kind == w.ASSIGN and word.operator == rules.STORE:
        s.push(state, s.ENUM_VALUE)
        state.mode = s.OPERAND
        return True
    return s.expect(state, word.kind == w.COMMA, s.ENUMERATOR)
