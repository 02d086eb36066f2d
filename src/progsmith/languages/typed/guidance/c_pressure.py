"""The pressure that only C needs, whose functions return results and follow many declarations."""

from progsmith.languages.typed.guidance import results
from progsmith.languages.typed.parser import flow, groups, pointers, rules
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.state import Frame, State
from progsmith.languages.typed.parser.words import Word
from progsmith.native import helper

_MANY_UNUSED, _MANY_TYPES, _ENOUGH_TO_USE = 2, 2, 4
_STEPPING = (rules.ADD, rules.SUBTRACT, rules.STEP)
# Factors, each for one unit of its fault.
_ANOTHER_ITEM, _UNUSED_VALUE, _LITTLE_TO_USE = 0.25, 0.3, 0.1
_ANOTHER_TYPE, _SELDOM, _HARDLY = 0.04, 0.15, 0.01


@helper
def _unused(state: State, last_group: int) -> int:
    """Count how many names at file scope nothing has used."""
    count = 0
    for index in range(state.symbol_count if state.function < 0 else state.function):
        symbol = state.symbols[index]
        count += symbol.unread and symbol.owner < 0 and 0 <= symbol.group <= last_group
    return count


@helper
def another_item(state: State) -> float:
    """Give the factor on anything but the entry point."""
    return _ANOTHER_ITEM ** max(_unused(state, groups.TAG) - _MANY_UNUSED, 0)


@helper
def closing_parameters(state: State, needs_store: bool) -> float:
    """Give the factor on the entry point's having no more parameters."""
    if needs_store and results.must_store(state) and not results.has_output(state):
        return 0.0 if state.symbols[state.function].members else _HARDLY**2
    return _LITTLE_TO_USE ** max(_ENOUGH_TO_USE - _input_count(state), 0)


@helper
def _input_count(state: State) -> int:
    """Say how much a function has to work on. With too little, it can only repeat itself."""
    count = 0
    for index in range(state.function + 1, state.symbol_count):
        value = state.symbols[index].value
        target = v.element(value) if v.level(value) else value
        if v.is_record(target):
            count += state.symbols[v.record_symbol(target)].members
        elif v.is_number(target):
            count += 2 if v.level(value) else 1
    return count


@helper
def last_return(state: State, lateness: float) -> float:
    """Give the factor on a `return` that ends the function. It can itself use one value."""
    if state.symbols[state.function].value == v.VOID:
        return 0.0
    unused = flow.unread_locals(state, state.function + 1) + results.never_assigned(state)
    unused += _unused(state, groups.FUNCTION) if state.in_kernel else 0
    return _UNUSED_VALUE ** (min(max(unused - 1, 0), 3) * max(1 - lateness / 2, 0.0))


@helper
def weight(before: State, word: Word, after: State) -> float:
    """Give the factor on constructs that C seldom has, and that a small model writes anywhere."""
    if before.mode in (s.STATEMENT, s.AFTER_THEN):
        return _in_statement(before, word, after)
    if before.mode == s.OPERATOR:
        return _after_operand(before, word)
    if word.kind == w.LITERAL:
        return _literal(s.top(before), word)
    return _in_declaration(before, word)


@helper
def _in_declaration(before: State, word: Word) -> float:
    frame, kind = s.top(before), word.kind
    if before.mode == s.ITEM and before.depth == 1:
        if kind in (w.STRUCT, w.ENUM) or (kind == w.QUALIFIER and word.traits == w.TYPEDEF):
            is_union = kind == w.STRUCT and word.keyword == w.UNION_TAG
            too_many = max(_types(before) - _MANY_TYPES + 1, 0)
            return _ANOTHER_TYPE**too_many * (_SELDOM if is_union else 1.0)
    elif before.mode == s.ITEM and kind == w.CLOSE_BLOCK:
        return _SELDOM ** max(_ENOUGH_TO_USE - 1 - before.symbols[frame.symbol].members, 0)
    elif before.mode == s.AFTER_TAG and kind == w.SEMICOLON:
        return _SELDOM
    elif before.mode == s.SPECIFIERS and kind == w.USE and frame.traits & w.TYPEDEF:
        return _HARDLY
    return 1.0


@helper
def _in_statement(before: State, word: Word, after: State) -> float:
    if word.kind == w.RETURN:
        owner = s.innermost(after, s.THEN, s.SWITCH)
        return 0.0 if owner >= 0 and s.WHILE <= after.frames[owner].kind <= s.DO else 1.0
    if word.kind == w.OPEN_BLOCK:
        is_bare = after.frames[after.depth - 2].kind in (s.BODY, s.BLOCK)
        return _HARDLY if is_bare and before.previous != w.COLON else 1.0
    is_opaque = after.mode == s.OPERATOR and pointers.has_no_stride(after, after.value)
    return _HARDLY if is_opaque and not after.value & v.UNSET else 1.0


@helper
def _after_operand(before: State, word: Word) -> float:
    value, is_operator = before.value, word.kind == w.OPERATOR
    if word.kind == w.ASSIGN and s.top(before).kind == s.ASSIGNMENT:
        return _HARDLY
    if v.level(value) != v.POINTER:
        return 1.0
    if is_operator and word.operator == rules.EQUALITY and value & v.PLAIN:
        return _HARDLY if before.compared & flow.bit(before, v.root(value)) else 1.0
    steps = word.kind == w.OPEN_INDEX or (is_operator and word.operator in _STEPPING)
    return _SELDOM if steps and v.is_record(v.element(value)) else 1.0


@helper
def _literal(frame: Frame, word: Word) -> float:
    if v.is_null(word.value):
        empties = frame.kind == s.ASSIGNMENT and frame.left & v.PLAIN != 0
        if empties or frame.kind in (s.CAST, s.BUILTIN_CALL):
            return _HARDLY
        return _SELDOM if frame.kind == s.CALL else 1.0
    if frame.kind == s.BINARY and frame.left & v.FOLDS:
        return _SELDOM if frame.operator == rules.SHIFT else _HARDLY
    return _SELDOM if frame.kind == s.CAST else 1.0


@helper
def _types(state: State) -> int:
    """Count the types that have been defined."""
    count = 0
    for index in range(state.symbol_count):
        symbol = state.symbols[index]
        count += symbol.group > groups.FUNCTION and not symbol.is_incomplete
    return count
