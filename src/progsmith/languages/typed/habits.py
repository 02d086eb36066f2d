"""Pressure towards what every programmer does, and a small model forgets."""

from progsmith.languages.guide import Tokens
from progsmith.languages.typed import flow, groups, placement, rules
from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.languages.typed import words as w
from progsmith.native import Record, helper

_SELDOM, _RARELY, _HARDLY = 0.15, 0.05, 0.01
_LONG_CHAIN = 6  # statements that touch no memory


@helper
def suits_place(before: Record, word: Record, after: Record) -> bool:
    """Whether an operand may begin with this token, in the places that take only a few."""
    frame = s.top(before)
    if frame.kind == s.BUILTIN_CALL and frame.traits & w.TAKES_DIMENSION:
        return word.kind == w.LITERAL and 0 <= word.number <= 2
    if frame.kind == s.BUILTIN_CALL and frame.traits & w.TAKES_FENCE:
        return word.kind == w.LITERAL and word.traits & w.TAKES_FENCE != 0
    if frame.kind == s.BUILTIN_CALL and frame.traits & w.VARIADIC and frame.count == frame.other:
        return word.kind == w.LITERAL  # the format
    if before.in_c and s.top(after).kind == s.CALL and after.found == after.function:
        return s.innermost(before, s.THEN, s.SWITCH) >= 0 or before.returns > 0  # or it never ends
    loop = before.frames[before.depth - 2]
    if frame.kind == s.FOR_START and after.found >= 0:
        return not flow.controls_a_loop(before, after.found)
    if frame.kind == s.FOR_TEST and before.symbol_count > loop.scope:
        return after.found >= loop.scope  # a loop that declares a counter tests it
    if frame.kind == s.FOR_TEST and before.in_c and loop.other:
        return after.found >= 0 and flow.bit(after, after.found) & loop.other != 0
    if frame.kind == s.FOR_STEP and loop.other:
        is_tested = after.found >= 0 and flow.bit(after, after.found) & loop.other != 0
        is_own = after.found >= loop.scope or before.symbol_count == loop.scope
        return (is_tested and is_own) or (word.kind == w.OPERATOR and word.number == rules.STEP)
    is_zero = after.found >= 0 and after.symbols[after.found].is_known & v.ZERO != 0
    if is_zero and frame.kind == s.BINARY and loop.kind in (s.FOR_TEST, s.TEST):
        return False  # a bound that is still 0
    if frame.kind == s.BINARY and frame.operator >= rules.SUBTRACT and frame.left & v.PLAIN:
        left = v.root(frame.left)  # `i < n` after `int i = n`
        if after.found >= 0 and after.found == before.symbols[left].source:
            return False
        return after.found < 0 or after.symbols[after.found].source != left
    if word.kind == w.LITERAL and word.value & v.ZERO and frame.kind == s.ASSIGNMENT:
        return frame.operator == rules.STORE
    return True


@helper
def assignment(before: Record, word: Record, after: Record) -> float:
    """The factor on assigning to the operand in hand."""
    index, place, is_plain = v.root(before.value), s.top(before).kind, word.number == rules.STORE
    if place == s.FOR_STEP:
        return _RARELY if is_plain and not (before.in_c and v.level(before.value)) else 1.0
    if index >= 0 and before.value & v.PLAIN:
        symbol = before.symbols[index]
        is_fixed = symbol.group in (groups.COUNTER, groups.ID)
        is_fixed = is_fixed or (symbol.group == groups.GIVEN_INT and not before.in_c)
        if is_fixed or flow.controls_a_loop(before, index):
            return _RARELY
        if symbol.group >= groups.POINTERS and not before.in_c:
            return _RARELY if is_plain else 0.5
        in_block = symbol.written > before.frames[s.innermost(before, s.BODY, s.SWITCH)].opened
        if is_plain and symbol.unread and in_block and not before.value & v.UNSET:
            return _SELDOM
    return _HARDLY if is_plain and after.overwrites else 1.0


@helper
def ending(before: Record) -> float:
    """The factor on ending a statement with the operand in hand, which is low if that is idle."""
    frame, value = s.top(before), before.value
    if frame.kind == s.RETURN and s.innermost(before, s.THEN, s.SWITCH) < 0:
        is_status = before.in_c and (before.stores or before.returns > 1)
        return _RARELY if value & (v.FOLDS | v.KNOWN) and not is_status else 1.0
    in_loop_start = before.frames[before.depth - 2].operator == placement.LOOP_START
    declares = frame.kind == s.INITIALISER and not in_loop_start
    assigns = frame.kind == s.ASSIGNMENT and frame.operator == rules.STORE and frame.left & v.PLAIN
    return _SELDOM if value & v.PLAIN and (declares or assigns) else 1.0


@helper
def statement(before: Record, word: Record, after: Record) -> float:
    """The factor on beginning a statement so."""
    if word.kind == w.RETURN and before.in_kernel and not before.in_c:
        owner = after.frames[s.innermost(after, s.THEN, s.SWITCH)]
        return _RARELY**before.returns if owner.kind == s.THEN else 0.0
    if s.top(before).kind == s.WHILE and word.kind != w.OPEN_BLOCK:
        return 0.0
    if word.kind == w.OPEN:
        return _HARDLY
    on_scalars = s.top(after).kind == s.DECLARATION or (
        after.found >= 0 and not v.level(after.value)
    )
    return 0.6 ** max(before.since_memory - _LONG_CHAIN, 0) if on_scalars else 1.0


@helper
def ending_loop(state: Record) -> float:
    """The factor on closing a block, which is low for a `while` whose test cannot change."""
    depth = s.innermost(state, s.BODY, s.BLOCK)
    loop = state.frames[depth - 1]
    if loop.kind != s.WHILE:
        return 1.0
    for index in range(state.function + 1, loop.scope):
        if flow.bit(state, index) & loop.other and state.symbols[index].written > loop.opened:
            return 1.0
    return _RARELY


@helper
def insistence(state: Record, word: Record, token: int, history: Tokens) -> float:
    """The factor on a value that the statement has named again and again."""
    if word.kind == w.USE and (
        word.number in (groups.ID, groups.COUNTER) or word.number >= groups.POINTERS
    ):
        return 1.0
    if s.top(state).kind in (s.INDEX, s.LIST, s.VECTOR, s.BUILTIN_CALL):
        return 1.0
    times = 0
    for at in range(state.began, min(state.position, len(history))):
        times += history[at] == token
    return 0.3 ** max(times - 1, 0)
