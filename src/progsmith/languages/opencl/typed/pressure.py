"""Steers valid samples towards useful ones. Unlike the masks, it may forbid valid programs."""

from progsmith.languages.guide import Tokens
from progsmith.languages.opencl.typed import flow, groups, habits, rules, statements
from progsmith.languages.opencl.typed import state as s
from progsmith.languages.opencl.typed import values as v
from progsmith.languages.opencl.typed import words as w
from progsmith.native import Record, helper, record_type

GOALS = record_type("min_tokens max_tokens needs_store", knobs=("f8", 12))

_MAX_NESTING = 48  # frames
_MAX_LIST = 32  # elements
_LONG_STATEMENT = 40  # tokens
_MANY_FIELDS, _DEEP_BRACKETS = 6, 3
_CANCELLING = 1e-4
_LATE = 0.02  # the factor on going on, for each unit of lateness


@helper
def weight(before: Record, word: Record, after: Record, goals: Record, history: Tokens) -> float:
    """How much to like a token that the parser found FINE, from 0 to 1."""
    if after.depth > _MAX_NESTING and after.depth > before.depth:
        return 0.0
    if _cancels_itself(before, word, after, history):
        return _CANCELLING
    if before.mode == s.ITEM and before.depth == 1:
        return _between_items(before, word, goals)
    if before.mode == s.ITEM and word.kind != w.CLOSE_BLOCK:
        return 0.7 ** max(before.symbols[s.top(before).symbol].length - _MANY_FIELDS, 0)
    if before.mode == s.OPERAND and not habits.suits_place(before, word, after):
        return 0.0
    if word.kind == w.ASSIGN and after.mode == s.OPERAND and s.top(after).kind == s.ASSIGNMENT:
        return habits.assignment(before, word, after)
    if after.mode == s.AFTER_PARAMETERS and after.in_kernel and goals.needs_store:
        return 1.0 if _has_output(after) else 0.0
    if before.mode in (s.STATEMENT, s.AFTER_THEN):
        return _between_statements(before, word, after, goals)
    if word.kind == w.SEMICOLON and before.mode == s.OPERATOR:
        return habits.ending(before) * (_ending_sink(before, goals) if in_sink(before) else 1.0)
    frame = s.top(after)
    if frame.kind == s.CASE and word.kind == w.LITERAL:
        return 0.0 if statements.case_taken(after, after.number) else 1.0
    if s.top(before).kind == s.CASE and word.kind != w.COLON:
        return 0.0
    if frame.kind == s.LIST and frame.count >= _MAX_LIST and word.kind == w.COMMA:
        return 0.0
    if frame.kind != s.LIST and _prolongs(before, word, after):
        excess = after.position - after.began - _LONG_STATEMENT
        nesting = max(s.open_brackets(after) - _DEEP_BRACKETS, 0) * (word.kind == w.OPEN)
        return 0.5 ** (max(excess, 0) / 8) * 0.1**nesting
    return 1.0


@helper
def in_sink(state: Record) -> bool:
    """Whether the operand being read is on its way to global memory, or to the caller."""
    for depth in range(state.depth):
        frame = state.frames[depth]
        if frame.kind == s.RETURN or (frame.kind == s.ASSIGNMENT and frame.left & v.SPACE == v.GLOBAL):
            return True
    return False


@helper
def _ending_sink(state: Record, goals: Record) -> float:
    """This may be the last chance for the block's unused values."""
    is_last = not state.in_kernel or state.position > 0.8 * state.planned
    if not is_last or state.position - state.began > _LONG_STATEMENT:
        return 1.0
    return goals.knobs[9] ** min(flow.unread_in_block(state), 2)


@helper
def _prolongs(before: Record, word: Record, after: Record) -> bool:
    """Whether the token adds to a statement what it could have done without."""
    if word.kind == w.COMMA:
        return after.mode in (s.DECLARATOR, s.PARAMETER)
    is_infix = word.kind in (w.OPERATOR, w.QUESTION) and after.mode == s.OPERAND
    return is_infix or after.mode == s.AFTER_OPEN


@helper
def is_free_choice(state: Record, word: Record) -> bool:
    """Whether a sample could take another course here and be none the worse for it."""
    if state.mode in (s.STATEMENT, s.AFTER_THEN):
        return word.kind not in (w.OPEN_BLOCK, w.CLOSE_BLOCK, w.BREAK)
    is_infix = state.mode == s.OPERATOR and word.kind == w.OPERATOR and word.number <= rules.SHIFT
    return is_infix or (word.kind == w.BUILTIN and not word.flags & w.GIVES_ID)


@helper
def _between_items(before: Record, word: Record, goals: Record) -> float:
    if before.kernels:
        return 1.0 if word.kind == w.END else 0.0
    is_kernel = word.kind == w.QUALIFIER and word.flags & w.KERNEL != 0
    if is_kernel:
        return 1.0
    return _LATE ** _lateness(before, goals) * goals.knobs[5] ** flow.uncalled_helpers(before)


@helper
def is_output(state: Record, index: int) -> bool:
    value = state.symbols[index].value if index >= 0 else v.UNKNOWN
    if v.level(value):
        return v.element(value) & v.QUALIFIERS == v.GLOBAL
    return v.base(value) >= v.IMAGE1D and value & v.WRITE_ONLY != 0


@helper
def _has_output(state: Record) -> bool:
    found = False
    for index in range(state.function + 1, state.symbol_count):
        found = found or is_output(state, index)
    return found


@helper
def _between_statements(before: Record, word: Record, after: Record, goals: Record) -> float:
    too_small = before.in_kernel and before.size + 1 < goals.min_tokens
    owes_store = before.in_kernel and goals.needs_store and not before.stores
    lateness = 0.0 if too_small else _lateness(before, goals)
    if word.kind == w.CLOSE_BLOCK:
        if after.mode == s.ITEM and (too_small or owes_store):
            return 0.0
        return _leaving_unread(before, after, goals) * habits.ending_loop(before)
    if word.kind == w.RETURN:
        branch = s.innermost(after, s.THEN, s.SWITCH)
        is_final = branch < 0 or (after.frames[branch].kind == s.ELSE and after.frames[branch].flags)
        if is_final:
            return 0.0 if before.in_kernel else 1.0
    factor = _LATE**lateness * habits.statement(before, word, after)
    if owes_store and is_output(after, after.found):
        factor = 1.0
    elif is_output(after, after.found) and flow.is_owed_a_store(before):
        factor = max(factor, goals.knobs[10] ** lateness)
    if s.top(after).kind == s.DECLARATION:
        factor *= goals.knobs[3] ** max(flow.unread_locals(before, before.function + 1) - 2, 0)
    return factor


@helper
def _lateness(state: Record, goals: Record) -> float:
    """0 while there is room, and growing as the program outgrows its plan or nears the limit."""
    planned = goals.knobs[7] * max(state.planned, goals.min_tokens, 50)
    budget = min(planned, 0.75 * goals.max_tokens) * (1.0 if state.in_kernel else 0.6)
    room = min(0.5 * budget, 0.25 * (goals.max_tokens - budget))
    return min(max(state.position - budget, 0) / room, 5.0)


@helper
def _leaving_unread(before: Record, after: Record, goals: Record) -> float:
    lost = flow.unread_locals(before, after.symbol_count)
    if before.in_kernel and after.mode == s.ITEM:
        lost += 2 * flow.uncalled_helpers(before)
    return goals.knobs[2] ** min(lost, 3)


@helper
def _cancels_itself(before: Record, word: Record, after: Record, history: Tokens) -> bool:
    """The token completes something like `a[i] = a[i];` or `v.x - v.x`."""
    ends = word.kind == w.SEMICOLON and s.top(before).kind == s.ASSIGNMENT
    frame = s.top(before if ends else after)
    if frame.operator in (rules.MULTIPLY, rules.ADD) or frame.count >= len(history):
        return False
    if not ends and not (frame.kind == s.BINARY and word.kind in (w.CLOSE_INDEX, w.SWIZZLE)):
        return False
    # The token itself is in no history yet, so one that is part of the operand is not compared.
    length = before.position - frame.count - 1
    start = frame.count - length - (0 if ends else 1)
    if start < 0 or (word.kind == w.SWIZZLE and frame.other != word.value):
        return False
    for offset in range(length):
        if history[start + offset] != history[frame.count + 1 + offset]:
            return False
    return True
