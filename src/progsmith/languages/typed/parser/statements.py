"""Blocks and control flow."""

from progsmith.languages.typed.parser import declarations, flow, functions, placement
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.state import State
from progsmith.languages.typed.parser.words import Word
from progsmith.native import helper


@helper
def statement(state: State, word: Word) -> bool:
    kind, in_block = word.kind, s.top(state).kind in (s.BODY, s.BLOCK)
    if kind == w.CLOSE_BLOCK:
        return _close_block(state) if in_block else s.syntax_error(state)
    if kind in (w.CASE, w.DEFAULT):
        return _case(state, kind)
    s.warn(state, state.unreachable and not (kind == w.OPEN_BLOCK and not in_block))
    s.warn(state, s.top(state).kind == s.SWITCH and kind != w.OPEN_BLOCK)
    if declarations.begins(word):
        s.warn(state, state.previous == w.COLON)  # older compilers refuse it after a label
        s.reject(state, not in_block and state.previous != w.COLON)
        return declarations.begin(state, placement.BLOCK_SCOPE)
    if kind == w.OPEN_BLOCK:
        s.warn(state, in_block and state.previous == w.OPEN_BLOCK)
        s.push(state, s.BLOCK)
    elif kind == w.SEMICOLON:
        s.warn(state, True)
        finish(state)
    elif kind == w.DO:
        s.push(state, s.DO)
    elif kind in (w.IF, w.FOR, w.WHILE, w.SWITCH):
        loop = s.FOR if kind == w.FOR else s.WHILE
        s.push(state, s.THEN if kind == w.IF else s.SWITCH if kind == w.SWITCH else loop)
        state.mode = s.HEADER
    elif w.BREAK <= kind <= w.GOTO:
        _jump(state, kind)
    else:
        s.push(state, s.EXPRESSION)
        state.mode = s.OPERAND
        return False
    return True


@helper
def _jump(state: State, kind: int) -> None:
    if kind == w.RETURN:
        s.push(state, s.RETURN).left = state.symbols[state.function].value & v.TYPE
        state.mode = s.OPERAND
    elif kind == w.GOTO:
        s.warn(state, True)
        state.mode = s.LABEL
    else:
        target = s.innermost(state, s.WHILE, s.SWITCH if kind == w.BREAK else s.DO)
        s.reject(state, target < 0)
        unconditional = s.innermost(state, s.THEN, s.SWITCH) == target
        s.warn(state, unconditional and state.frames[target].kind != s.SWITCH)
        flow.jump(state)
        state.mode = s.SEMICOLON


@helper
def _case(state: State, kind: int) -> bool:
    depth = s.innermost(state, s.SWITCH, s.SWITCH)
    if depth < 0:
        return s.syntax_error(state)
    switch = state.frames[depth]
    s.warn(state, depth != state.depth - 2)
    flow.rejoin(state, switch)
    if kind == w.CASE:
        s.push(state, s.CASE)
        state.mode = s.OPERAND
    else:
        s.reject(state, switch.has_default)
        switch.has_default, state.mode = True, s.COLON
    return True


@helper
def case_taken(state: State, number: int) -> bool:
    """Say whether the switch may already have this value. Only literals are known, modulo 61."""
    switch = state.frames[s.innermost(state, s.SWITCH, s.SWITCH)]
    return number < 0 or switch.cases & (1 << number % 61) != 0


@helper
def _close_block(state: State) -> bool:
    s.warn(state, state.previous in (w.OPEN_BLOCK, w.COLON))
    frame = s.pop(state)
    state.symbol_count = frame.scope
    if frame.kind == s.BLOCK:
        finish(state)
        return True
    returns_value = state.symbols[state.function].value & v.TYPE != v.VOID
    s.warn(state, returns_value and not state.unreachable)
    state.entry_points += state.in_kernel
    if not state.has.kernels and state.in_kernel and returns_value:
        state.stores = True  # a result is an effect too
    return functions.leave(state)


@helper
def header(state: State, word: Word) -> bool:
    """Take the parenthesis after `if`, `for`, `while` or `switch`."""
    kind = s.top(state).kind
    s.push(state, s.FOR_START if kind == s.FOR else s.SELECTOR if kind == s.SWITCH else s.TEST)
    return s.expect(state, word.kind == w.OPEN, s.OPERAND)


@helper
def end_expression(state: State, word: Word) -> bool:
    """Take the token after the expression that belongs to a statement."""
    frame, kind = s.pop(state), word.kind
    owner = s.top(state)
    if frame.kind in (s.FOR_START, s.FOR_TEST):
        # A counter that was declared earlier is set first, and then tested.
        counted = owner.tested & state.mentioned if state.has.outer_counters else 0
        owner.unset, owner.tested, state.mentioned = state.unset, counted or state.mentioned, 0
        s.push(state, frame.kind + 1)
        return s.expect(state, kind == w.SEMICOLON, s.OPERAND)
    if frame.kind == s.FOR_STEP:
        flow.rejoin(state, owner)  # the body runs first
        return s.expect(state, kind == w.CLOSE, s.STATEMENT)
    if frame.kind in (s.TEST, s.SELECTOR):
        if owner.kind == s.DO:
            flow.rejoin(state, s.pop(state))
            return s.expect(state, kind == w.CLOSE, s.SEMICOLON)
        owner.unset, state.unreachable = state.unset, frame.kind == s.SELECTOR
        owner.tested = state.mentioned if owner.kind == s.WHILE else 0
        return s.expect(state, kind == w.CLOSE, s.STATEMENT)
    if frame.kind == s.CASE:
        s.warn(state, case_taken(state, state.number))
        switch = state.frames[s.innermost(state, s.SWITCH, s.SWITCH)]
        switch.cases |= 1 << max(state.number, 0) % 61
        return s.expect(state, kind == w.COLON, s.STATEMENT)
    if kind == w.COLON and state.unsure:  # that was a label
        state.mode, state.unreachable = s.STATEMENT, False
        return True
    if frame.kind == s.RETURN:
        flow.jump(state)
    state.mode = s.SEMICOLON
    return False


@helper
def finish(state: State) -> None:
    """End a statement, and with it every statement whose body it was."""
    state.mode = s.STATEMENT
    while True:
        frame = s.top(state)
        if frame.kind == s.THEN:
            state.mode = s.AFTER_THEN
        elif frame.kind == s.DO:
            state.mode = s.AFTER_DO
        if frame.kind in (s.BODY, s.BLOCK, s.THEN, s.DO):
            return
        if frame.kind == s.ELSE:
            state.unset |= frame.then_unset
            state.unreachable &= frame.then_unreachable
        else:
            flow.rejoin(state, frame)
        state.symbol_count = s.pop(state).scope


@helper
def after_then(state: State, word: Word) -> bool:
    frame = s.top(state)
    frame.then_unset, frame.then_unreachable = state.unset, state.unreachable
    flow.rejoin(state, frame)
    if word.kind == w.ELSE:
        frame.kind, state.mode = s.ELSE, s.STATEMENT
        return True
    s.pop(state)
    finish(state)
    return False
