"""Pressure towards what every programmer does, and a small model forgets."""

from progsmith.languages.typed.parser import flow, groups, placement, rules
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.state import State
from progsmith.languages.typed.parser.words import Word
from progsmith.native import helper

_SELDOM, _RARELY, _HARDLY = 0.15, 0.05, 0.01
_LONG_CHAIN = 6  # statements that touch no memory


@helper
def suits_place(before: State, word: Word, after: State) -> bool:
    """Say whether an operand may begin with this token, in the places that take only a few."""
    frame = s.top(before)
    if frame.traits & w.TAKES_DIMENSION:
        return word.kind == w.LITERAL and 0 <= word.number <= 2
    if frame.traits & w.TAKES_FENCE:
        return word.kind == w.LITERAL and word.traits & w.TAKES_FENCE != 0
    if frame.traits & w.VARIADIC and frame.count == frame.format_at:
        return word.kind == w.LITERAL  # the format
    if before.has.recursion and s.top(after).kind == s.CALL and after.found == after.function:
        return s.innermost(before, s.THEN, s.SWITCH) >= 0 or before.returns > 0  # or it never ends
    loop = before.frames[before.depth - 2]
    if frame.kind == s.FOR_START and after.found >= 0:
        return not _controls_a_loop(before, after.found)
    if frame.kind == s.FOR_TEST and before.symbol_count > loop.scope:
        return after.found >= loop.scope  # a loop that declares a counter tests it
    if frame.kind == s.FOR_TEST and before.has.outer_counters and loop.tested:
        return after.found >= 0 and flow.bit(after, after.found) & loop.tested != 0
    if frame.kind == s.FOR_STEP and loop.tested:
        is_tested = after.found >= 0 and flow.bit(after, after.found) & loop.tested != 0
        is_own = after.found >= loop.scope or before.symbol_count == loop.scope
        return (is_tested and is_own) or (word.kind == w.OPERATOR and word.operator == rules.STEP)
    is_zero = after.found >= 0 and after.symbols[after.found].known & v.ZERO != 0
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
def assignment(before: State, word: Word, after: State) -> float:
    """Give the factor on assigning to the operand in hand."""
    index, place, is_plain = v.root(before.value), s.top(before).kind, word.operator == rules.STORE
    if place == s.FOR_STEP:
        walks_list = before.has.general_pointers and v.level(before.value)
        return _RARELY if is_plain and not walks_list else 1.0
    if index >= 0 and before.value & v.PLAIN:
        symbol = before.symbols[index]
        is_fixed = symbol.group in (groups.COUNTER, groups.ID)
        is_fixed = is_fixed or (symbol.group == groups.GIVEN_INT and before.has.kernels)
        if is_fixed or _controls_a_loop(before, index):
            return _RARELY
        if symbol.group >= groups.POINTERS and not before.has.general_pointers:
            return _RARELY if is_plain else 0.5
        in_block = symbol.written > before.frames[s.innermost(before, s.BODY, s.SWITCH)].opened
        if is_plain and symbol.unread and in_block and not before.value & v.UNSET:
            return _SELDOM
    return _HARDLY if is_plain and after.overwrites else 1.0


@helper
def ending(before: State) -> float:
    """Give the factor on ending a statement here, which is low if it does next to nothing."""
    frame, value = s.top(before), before.value
    if frame.kind == s.RETURN and s.innermost(before, s.THEN, s.SWITCH) < 0:
        is_status = not before.has.kernels and (before.stores or before.returns > 1)
        return _RARELY if value & (v.FOLDS | v.KNOWN) and not is_status else 1.0
    in_loop_start = before.frames[before.depth - 2].place == placement.LOOP_START
    declares = frame.kind == s.INITIALISER and not in_loop_start
    assigns = frame.kind == s.ASSIGNMENT and frame.operator == rules.STORE and frame.left & v.PLAIN
    return _SELDOM if value & v.PLAIN and (declares or assigns) else 1.0


@helper
def statement(before: State, word: Word, after: State) -> float:
    """Give the factor on beginning a statement so."""
    if word.kind == w.RETURN and before.in_kernel and before.has.kernels:
        owner = after.frames[s.innermost(after, s.THEN, s.SWITCH)]
        return _RARELY**before.returns if owner.kind == s.THEN else 0.0
    if s.top(before).kind == s.WHILE and word.kind != w.OPEN_BLOCK:
        return 0.0
    if word.kind == w.OPEN:
        return _HARDLY
    names_scalar = after.found >= 0 and not v.level(after.value)
    on_scalars = names_scalar or s.top(after).kind == s.DECLARATION
    return 0.6 ** max(before.since_memory - _LONG_CHAIN, 0) if on_scalars else 1.0


@helper
def ending_loop(state: State) -> float:
    """Give the factor on closing a block, which is low for a `while` whose test cannot change."""
    depth = s.innermost(state, s.BODY, s.BLOCK)
    loop = state.frames[depth - 1]
    if loop.kind != s.WHILE:
        return 1.0
    for index in range(state.function + 1, loop.scope):
        if flow.bit(state, index) & loop.tested and state.symbols[index].written > loop.opened:
            return 1.0
    return _RARELY


@helper
def _controls_a_loop(state: State, index: int) -> bool:
    """Say whether the test of an open `for` names this variable."""
    tested = 0
    for depth in range(state.depth):
        tested |= state.frames[depth].tested if state.frames[depth].kind == s.FOR else 0
    return tested & flow.bit(state, index) != 0
