"""Steers valid samples towards useful ones. Unlike the masks, it may forbid valid programs."""

from progsmith.languages.guide import Tokens, Weights
from progsmith.languages.opencl.typed import groups, rules, statements
from progsmith.languages.opencl.typed import state as s
from progsmith.languages.opencl.typed import values as v
from progsmith.languages.opencl.typed import words as w
from progsmith.native import Record, helper, record_type

GOALS = record_type("min_tokens max_tokens needs_store", knobs=("f8", 8))

_MAX_NESTING = 32  # frames
_MAX_LIST = 32  # elements


@helper
def favour_unread(state: Record, goals: Record, first_use: Tokens, weights: Weights) -> None:
    """Raise the weight of names whose value nothing has used yet."""
    at_statement = state.mode in (s.STATEMENT, s.AFTER_THEN)
    if not (at_statement or s.OPERAND <= state.mode <= s.AFTER_CAST):
        return
    for index in range(state.symbol_count):
        symbol = state.symbols[index]
        is_function = symbol.group == groups.FUNCTION
        if at_statement and not (is_function or v.level(symbol.value) == v.POINTER):
            continue
        if symbol.unread and symbol.group < groups.TYPEDEF and s.is_visible(state, symbol, -1):
            rank = 0
            for later in range(index + 1, state.symbol_count):
                other = state.symbols[later]
                rank += other.group == symbol.group and s.is_visible(state, other, -1)
            if rank < groups.RANKS[symbol.group]:
                boost = goals.knobs[1] if is_function else goals.knobs[0]
                weights[first_use[symbol.group] + rank] *= boost


@helper
def weight(before: Record, word: Record, after: Record, goals: Record, history: Tokens) -> float:
    """How much to like a token that the parser found FINE, from 0 to 1."""
    if after.depth > _MAX_NESTING and after.depth > before.depth:
        return 0.0
    if before.mode == s.OPERATOR and _cancels_itself(before, word, after, history):
        return 0.0
    if before.mode == s.ITEM and before.depth == 1:
        return _between_items(before, word, goals)
    if after.mode == s.AFTER_PARAMETERS and after.in_kernel and goals.needs_store:
        return 1.0 if _has_output(after) else 0.0
    if before.mode in (s.STATEMENT, s.AFTER_THEN):
        return _between_statements(before, word, after, goals)
    frame = s.top(after)
    if frame.kind == s.CASE and word.kind == w.LITERAL:
        return 0.0 if statements.case_taken(after, after.number) else 1.0
    if s.top(before).kind == s.CASE and word.kind != w.COLON:
        return 0.0
    if frame.kind == s.LIST and frame.count >= _MAX_LIST and word.kind == w.COMMA:
        return 0.0
    if frame.kind == s.PARAMETERS and word.kind == w.COMMA and _is_late(after, goals, 0.5):
        return 0.01
    return 1.0


@helper
def _between_items(before: Record, word: Record, goals: Record) -> float:
    if before.kernels:
        return 1.0 if word.kind == w.END else 0.0
    is_kernel = word.kind == w.QUALIFIER and word.flags & w.KERNEL != 0
    helpers = 0
    for index in range(before.symbol_count):
        symbol = before.symbols[index]
        helpers += symbol.group == groups.FUNCTION and symbol.unread != 0
    if is_kernel:
        return 1.0
    return 0.001 if _is_late(before, goals, 0.35) else goals.knobs[5] ** helpers


@helper
def _is_late(state: Record, goals: Record, share: float) -> bool:
    return state.position > share * goals.max_tokens


@helper
def _has_output(state: Record) -> bool:
    for index in range(state.function + 1, state.symbol_count):
        symbol = state.symbols[index]
        if symbol.group == groups.IMAGE_OUT:
            return True
        if v.level(symbol.value) and v.element(symbol.value) & v.QUALIFIERS == v.GLOBAL:
            return True
    return False


@helper
def _between_statements(before: Record, word: Record, after: Record, goals: Record) -> float:
    owes = before.in_kernel and (
        before.size + 1 < goals.min_tokens or (goals.needs_store and not before.stores)
    )
    if word.kind == w.RETURN and before.in_kernel:
        branch = s.innermost(after, s.THEN, s.SWITCH)
        if branch < 0 or (after.frames[branch].kind == s.ELSE and after.frames[branch].flags):
            return 0.0
    # Leave room to close what is open, and to store.
    room = goals.max_tokens - before.position - 4 * before.depth
    hurry = room < max(40, goals.max_tokens // 8) and not before.size < goals.min_tokens
    if word.kind == w.CLOSE_BLOCK:
        if after.mode == s.ITEM and owes:
            return 0.0
        return 1.0 if hurry else _leaving_unread(before, after, goals)
    if hurry:
        return 0.01 if after.mode == s.OPERATOR else 0.0001
    if s.top(after).kind == s.DECLARATION:
        return goals.knobs[3] ** max(_unread(before, before.function + 1) - 2, 0)
    return 1.0


@helper
def _unread(state: Record, first: int) -> int:
    """The locals from symbol `first` on whose latest value was never used."""
    count = 0
    for index in range(first, state.symbol_count):
        symbol = state.symbols[index]
        count += symbol.unread != 0 and symbol.owner < 0 and symbol.group != groups.COUNTER
    return count


@helper
def _leaving_unread(before: Record, after: Record, goals: Record) -> float:
    lost = _unread(before, after.symbol_count)
    if before.in_kernel and after.mode == s.ITEM:
        for index in range(before.function):
            symbol = before.symbols[index]
            lost += 2 * (symbol.group == groups.FUNCTION and symbol.unread != 0)
    return goals.knobs[2] ** min(lost, 3)


@helper
def _cancels_itself(before: Record, word: Record, after: Record, history: Tokens) -> bool:
    """The token completes something like `a[i] = a[i]` or `v.x - v.x`."""
    frame = s.top(before)
    if frame.kind not in (s.BINARY, s.ASSIGNMENT) or frame.operator in (rules.MULTIPLY, rules.ADD):
        return False
    still_open = after.depth >= before.depth and after.frames[before.depth - 1].count == frame.count
    length = before.position - frame.count - 1
    if still_open or length > frame.count or word.kind == w.OPERATOR and word.number == rules.STEP:
        return False
    for offset in range(length):
        if history[frame.count - length + offset] != history[frame.count + 1 + offset]:
            return False
    return not before.value & v.FOLDS
