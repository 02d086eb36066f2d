"""The factor on a token, from 0 to 1, by the parser's state before and after it."""

from dataclasses import dataclass

from progsmith.languages.guide import Tokens
from progsmith.languages.typed.guidance import c_pressure, conventions, results
from progsmith.languages.typed.parser import flow, groups, rules, statements
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.state import State
from progsmith.languages.typed.parser.words import Word
from progsmith.native import helper

# Where pressure begins: frames, list elements, tokens of a statement, fields or parameters,
# brackets, unread locals, and the multiple of its announced size at which a program is late.
_MAX_NESTING, _MAX_LIST, _LONG_STATEMENT, _MANY, _DEEP, _MANY_UNREAD = 48, 32, 28, 6, 3, 2
_OVERRUN = 1.4

# Factors, each for one unit of its fault.
_LATE = 0.02
_LOST_VALUE = 0.1
_UNFINISHED_SINK = 0.3
_ANOTHER_HELPER = 0.4
_KERNEL_ALONE = 0.5  # makes up for the preference for small programs, which seldom have helpers
_NO_OUTPUT_YET = 0.4
_ANOTHER_NAME = 0.7
_ANOTHER_UNSET = 0.3
_ANOTHER_BRACKET = 0.1
_ANOTHER_TOKEN = 0.89
_SAME_TARGET = 0.1
_CANCELLING = 1e-4


@dataclass
class Goals:
    min_tokens: int
    max_tokens: int
    needs_store: bool


@helper
def weight(before: State, word: Word, after: State, goals: Goals, history: Tokens) -> float:
    """Give the factor on a token that the parser found OK."""
    factor = 1.0 if before.has.kernels else c_pressure.weight(before, word, after)
    return factor * _by_place(before, word, after, goals, history)


@helper
def _by_place(before: State, word: Word, after: State, goals: Goals, history: Tokens) -> float:
    if after.depth > _MAX_NESTING and after.depth > before.depth:
        return 0.0
    if before.mode == s.ITEM and before.depth == 1:
        return _between_items(before, word, goals)
    if before.mode == s.ITEM and word.kind != w.CLOSE_BLOCK:
        return _another(before.symbols[s.top(before).symbol].members - _MANY)
    if after.mode == s.ENUMERATOR:
        return _another(after.symbols[s.top(after).symbol].members - _MANY)
    if after.mode == s.PARAMETER or s.innermost(before, s.PARAMETERS, s.PARAMETERS) >= 0:
        return _in_parameters(before, word, after, goals)
    if before.mode in (s.STATEMENT, s.AFTER_THEN):
        return _between_statements(before, word, after, goals)
    if _cancels_itself(before, word, after, history):
        return _CANCELLING
    return _within_statement(before, word, after)


@helper
def _another(too_many: int) -> float:
    return _ANOTHER_NAME ** max(too_many, 0)


@helper
def _lateness(state: State, goals: Goals) -> float:
    """Give 0 while it has room, and more as a program outgrows its plan or nears the limit."""
    planned = _OVERRUN * max(state.planned, goals.min_tokens, 50)
    budget = min(planned, 0.75 * goals.max_tokens) * (1.0 if state.in_kernel else 0.6)
    room = 0.25 * min(budget, goals.max_tokens - budget)
    spent = max(s.size_used(state), state.position - goals.max_tokens // 8)
    return min(max(spent - budget, 0) / room, 5.0)


@helper
def _between_items(before: State, word: Word, goals: Goals) -> float:
    if before.entry_points:
        return 1.0 if word.kind == w.END else 0.0
    if word.kind == w.QUALIFIER and word.traits & w.KERNEL:
        return 1.0 if before.symbol_count or not before.has.kernels else _KERNEL_ALONE
    if not before.has.kernels:
        return _LATE ** _lateness(before, goals) * c_pressure.another_item(before)
    return _LATE ** _lateness(before, goals) * _ANOTHER_HELPER ** flow.uncalled_helpers(before)


@helper
def _in_parameters(before: State, word: Word, after: State, goals: Goals) -> float:
    count = after.symbols[after.function].members
    if not after.has.kernels and after.in_kernel and after.mode == s.AFTER_PARAMETERS:
        return c_pressure.closing_parameters(after, goals.needs_store)
    needs_output = after.has.kernels and after.in_kernel and goals.needs_store
    if not needs_output or results.has_output(after):
        return _another(count - _MANY) if after.mode == s.PARAMETER else 1.0
    if after.mode == s.AFTER_PARAMETERS:
        return 0.0
    # The list cannot close without an output, so it had better get to one.
    qualifier = word.value if word.kind == w.QUALIFIER else 0
    strays = before.mode == s.PARAMETER and qualifier not in (v.GLOBAL, v.WRITE_ONLY)
    return _NO_OUTPUT_YET ** max(count - 3, 0) if strays or qualifier == v.CONST else 1.0


@helper
def _between_statements(before: State, word: Word, after: State, goals: Goals) -> float:
    too_small = before.in_kernel and before.size + 1 < goals.min_tokens
    lacks_store = results.must_store(before) and goals.needs_store and not before.stores
    lateness = 0.0 if too_small else _lateness(before, goals)
    if word.kind == w.CLOSE_BLOCK:
        if after.mode == s.ITEM and (too_small or lacks_store):
            return 0.0
        lost = flow.unread_locals(before, after.symbol_count)
        if before.in_kernel and after.mode == s.ITEM:
            lost += 2 * flow.uncalled_helpers(before)
            lost += goals.needs_store and not before.surely_stores
        faults = min(lost, 3) * max(1 - lateness / 2, 0.0)
        return _LOST_VALUE**faults * conventions.ending_loop(before)
    if word.kind == w.RETURN:
        branch = s.innermost(after, s.THEN, s.SWITCH)
        if branch < 0 or after.frames[branch].then_unreachable:
            if not (before.has.kernels or too_small or lacks_store):
                return c_pressure.last_return(before, lateness)
            return 0.0 if before.in_kernel else 1.0  # nothing could follow it
    if lacks_store and results.is_output(after, after.found):
        return 1.0
    factor = _LATE**lateness * conventions.statement(before, word, after)
    if s.top(after).kind == s.DECLARATION:
        factor *= _another(flow.unread_locals(before, before.function + 1) - _MANY_UNREAD)
    return factor


@helper
def _within_statement(before: State, word: Word, after: State) -> float:
    frame, kind = s.top(after), word.kind
    if before.mode == s.OPERAND and not conventions.suits_place(before, word, after):
        return 0.0
    if kind == w.ASSIGN and frame.kind == s.ASSIGNMENT:
        return conventions.assignment(before, word, after)
    if kind == w.CLOSE_INDEX and frame.kind == s.EXPRESSION and flow.is_assigned_already(after):
        return _SAME_TARGET
    if kind == w.SEMICOLON and before.mode == s.OPERATOR:
        return conventions.ending(before) * _ending_sink(before)
    if s.top(before).kind == s.CASE and kind != w.COLON:
        is_fresh = kind in (w.LITERAL, w.USE) and not statements.case_taken(after, after.number)
        return 1.0 if is_fresh else 0.0
    ends_declarator = before.mode == s.AFTER_NAME and kind in (w.SEMICOLON, w.COMMA)
    if ends_declarator and after.unset & ~before.unset:
        return _ANOTHER_UNSET ** results.never_assigned(before)
    if frame.kind == s.LIST:
        return 0.0 if kind == w.COMMA and frame.count >= _MAX_LIST else 1.0
    if not _prolongs(word, after):
        return 1.0
    too_long = max(after.position - after.began - _LONG_STATEMENT, 0)
    too_deep = max(s.open_brackets(after) - _DEEP, 0) * (kind != w.OPERATOR)
    return _ANOTHER_TOKEN**too_long * _ANOTHER_BRACKET**too_deep


@helper
def _ending_sink(state: State) -> float:
    """Give the factor on ending what may be the last store, while values are still unused."""
    is_last = not state.in_kernel or s.size_used(state) > 0.8 * state.planned
    if not (is_last and results.in_sink(state)) or state.position - state.began > _LONG_STATEMENT:
        return 1.0
    return _UNFINISHED_SINK ** min(results.unread_in_block(state), 2)


@helper
def _prolongs(word: Word, after: State) -> bool:
    """Say whether the token adds to a statement what it could have done without."""
    if word.kind == w.COMMA:
        return after.mode == s.DECLARATOR
    is_infix = word.kind in (w.OPERATOR, w.QUESTION) and after.mode == s.OPERAND
    in_header = s.innermost(after, s.FOR_START, s.FOR_STEP) >= 0
    nests = word.group >= groups.POINTERS and s.open_brackets(after) >= _DEEP
    return (is_infix and not in_header) or nests or after.mode == s.AFTER_OPEN


@helper
def _cancels_itself(before: State, word: Word, after: State, history: Tokens) -> bool:
    """Say whether the token completes something like `a[i] = a[i];` or `v.x - v.x`."""
    ends = word.kind == w.SEMICOLON and s.top(before).kind == s.ASSIGNMENT
    frame = s.top(before if ends else after)
    if frame.operator in (rules.MULTIPLY, rules.ADD) or before.position > len(history):
        return False
    if not ends and not (frame.kind == s.BINARY and word.kind in (w.CLOSE_INDEX, w.SWIZZLE)):
        return False
    # The token itself is in no history yet, so one that is part of the operand is not compared.
    length = before.position - frame.opened - 1
    start = frame.opened - length - (0 if ends else 1)
    if start < 0 or (word.kind == w.SWIZZLE and frame.parts != word.lanes):
        return False
    for offset in range(length):
        if history[start + offset] != history[frame.opened + 1 + offset]:
            return False
    return True
