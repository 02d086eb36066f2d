"""Holds a program to what was asked for: one entry point, of a fitting size, that gives a result.

These rules only allow or refuse. Among the tokens that they allow, the odds are the model's own.
"""

from dataclasses import dataclass

from progsmith.languages.typed.parser import groups, pointers, rules
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.state import State
from progsmith.languages.typed.parser.words import Word
from progsmith.native import helper

LONGEST_STATEMENT = 80  # tokens; a model that gets this far seldom finds the way out
_LEAST_PLANNED = w.SIZES[1]


@dataclass
class Goals:
    min_tokens: int
    max_tokens: int
    needs_store: bool
    prompt_tokens: int
    must_link: bool


@helper
def allow(goals: Goals, before: State, word: Word, after: State) -> bool:
    """Judge a token by the parser's state before and after it. If none passes, it is rewound."""
    if before.entry_points:
        return word.kind == w.END
    if goals.must_link and before.has.prototypes and _only_declares(before, word, after):
        return False
    # A program that outgrows the size that it announced has lost its way. Announced sizes are 1.4
    # apart, so past 1.5 times its own it must come to an end, and at twice that it is given up.
    planned = max(before.planned, goals.min_tokens, _LEAST_PLANNED)
    room = min(goals.prompt_tokens + 3 * planned // 2, 3 * goals.max_tokens // 4)
    used = before.size if before.in_kernel else before.position
    if used > 2 * room:
        return False
    is_late = used > room and before.previous in (w.SEMICOLON, w.CLOSE_BLOCK)
    if before.function < 0:
        return not (is_late and before.depth == 1) or word.traits == w.KERNEL
    has_result = before.symbols[before.function].value & v.TYPE != v.VOID
    lacks_store = goals.needs_store and before.in_kernel and not (has_result or before.stores)
    if s.innermost(before, s.BODY, s.BODY) < 0:
        return not (lacks_store and after.mode == s.AFTER_PARAMETERS) or _has_output(after)
    if before.mode not in (s.STATEMENT, s.AFTER_THEN):
        return before.position - max(before.began, goals.prompt_tokens) < LONGEST_STATEMENT
    is_small = before.in_kernel and before.size + 1 < goals.min_tokens
    returns = word.kind == w.RETURN and s.innermost(after, s.THEN, s.SWITCH) < 0
    if after.function < 0 or returns:
        return not (lacks_store or is_small)
    if is_small or not is_late or word.kind == w.CLOSE_BLOCK:
        return True
    begins_store = _is_output(after, after.found) if after.found >= 0 else word.kind == w.BUILTIN
    return lacks_store and begins_store


@helper
def _only_declares(before: State, word: Word, after: State) -> bool:
    """Say whether the token commits the program to a name that it would not define."""
    if after.mode in (s.PARAMETER, s.AFTER_PARAMETERS):
        return after.symbols[after.symbol_count - 1].serial < 0  # a parameter without a name
    is_prototype = before.mode == s.AFTER_PARAMETERS and word.kind == w.SEMICOLON
    return is_prototype or (word.kind == w.QUALIFIER and word.traits & w.EXTERN != 0)


@helper
def _has_output(state: State) -> bool:
    found = False
    for index in range(0 if state.has.globals else state.function + 1, state.symbol_count):
        found = found or _is_output(state, index)
    return found


@helper
def _is_output(state: State, index: int) -> bool:
    symbol = state.symbols[index]
    value, target = symbol.value, v.element(symbol.value)
    if state.has.address_spaces:
        if v.level(value):
            return target & v.QUALIFIERS == v.GLOBAL
        return v.base(value) >= v.IMAGE1D and value & v.WRITE_ONLY != 0
    if symbol.group > groups.FUNCTION or not s.is_visible(state, symbol, -1):
        return False
    if symbol.group == groups.FUNCTION:
        return symbol.stores
    if symbol.owner >= 0:
        is_usable = v.level(value) != 0 and not pointers.has_no_stride(state, value)
        return is_usable and v.is_writable(target)
    return index < state.function and rules.is_assignable(value)
