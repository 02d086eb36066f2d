"""Searches for operands that would finish the open expression, for `lookahead`."""

from dataclasses import dataclass
from typing import Annotated

from progsmith.languages.typed.guidance import scope
from progsmith.languages.typed.parser import calls, flow, groups, pointers, rules
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.expressions import takes_address, takes_effects
from progsmith.languages.typed.parser.reduction import apply
from progsmith.languages.typed.parser.state import Frame, State
from progsmith.languages.typed.parser.words import Signatures
from progsmith.native import helper

_MAX_PATHS = 96
_ANY_STEPS = _MAX_PATHS


@dataclass
class _Path:
    """An operand to try."""

    depth: int  # of the frame that will take it
    value: int
    steps_left: int


@dataclass
class Search:
    count: int
    paths: Annotated[list[_Path], _MAX_PATHS]


@helper
def steps_after(state: State, taken: int) -> int:
    """Count how many more subscripts and members an operand may take."""
    return s.MAX_STEPS - taken if state.has.general_pointers else _ANY_STEPS


@helper
def visit(search: Search, depth: int, value: int, steps_left: int) -> None:
    if value & v.DUBIOUS or search.count == _MAX_PATHS:  # ERROR has every flag
        return
    for at in range(search.count):
        if search.paths[at].depth == depth and search.paths[at].value == value:
            return
    path = search.paths[search.count]
    path.depth, path.value, path.steps_left = depth, value, steps_left
    search.count += 1


@helper
def _visit_result(state: State, search: Search, depth: int, value: int) -> None:
    """Visit the result of the call or vector literal at this depth."""
    visit(search, depth - 1, value, steps_after(state, s.MAX_STEPS))


@helper
def visit_parts(state: State, search: Search, depth: int, value: int, steps_left: int) -> None:
    general = state.has.general_pointers
    if v.level(value):
        if not (general and (value & v.FOLDS or pointers.has_no_stride(state, value))):
            visit(search, depth, rules.subscript(value, v.INT), steps_left)
            if general and v.is_record(v.element(value)):  # `->` is one step
                _visit_fields(state, search, depth, rules.subscript(value, v.INT), steps_left)
    elif v.is_vector(value):
        for width in range(1, min(v.lanes(value), 4)):
            visit(search, depth, rules.swizzle(value, width, False), 0)
    elif v.is_record(value):
        _visit_fields(state, search, depth, value, steps_left)


@helper
def _visit_fields(state: State, search: Search, depth: int, value: int, steps_left: int) -> None:
    for index in range(v.record_symbol(value), state.symbol_count):
        field = state.symbols[index]
        if field.owner == v.record_symbol(value):
            visit(search, depth, rules.member(value, field.value) | (value & v.DUBIOUS), steps_left)


@helper
def reaches_statement(state: State, signatures: Signatures, search: Search) -> bool:
    """Close every open frame around the visited operands, or around a part of each."""
    at = 0
    while at < search.count:
        path = search.paths[at]
        depth, value = path.depth, path.value
        frame = state.frames[depth]
        at += 1
        if frame.kind > s.TRUE_ARM:
            if _ends_well(state, frame, value):
                return True
        elif takes_effects(frame) and rules.is_assignable(value):
            return True
        elif frame.kind == s.BUILTIN_CALL:
            _visit_overloads(state, signatures, search, depth, value, frame.count + 1)
        elif frame.kind == s.CALL:
            if frame.symbol < 0:
                return True
            fits = not calls.argument(state, frame, value) & v.DUBIOUS
            if fits and scope.has_arguments(state, frame, frame.count + 1):
                _visit_result(state, search, depth, calls.result(state, frame))
        elif frame.kind == s.VECTOR:
            if calls.lanes_filled(frame, value) != v.ERROR and not value & v.UNSET:
                _visit_result(state, search, depth, (frame.left & v.TYPE) | (value & v.FOLDS))
        else:
            taken = frame.steps if frame.kind == s.INDEX else s.MAX_STEPS - 1
            closes = frame.kind in (s.PARENTHESES, s.INDEX)
            result = apply(state, frame, value) | _out_of_place(frame, value)
            if frame.kind == s.TRUE_ARM:
                is_pointer = state.has.general_pointers and v.level(result) != 0
                plain = (is_pointer or v.is_arithmetic(result)) and not result & v.DUBIOUS
                result = v.loaded(result) if plain else v.DUBIOUS
            visit(search, depth - 1, result, steps_after(state, taken) if closes else 0)
        if path.steps_left > 0:
            visit_parts(state, search, depth, value, path.steps_left - 1)
    return False


@helper
def _out_of_place(frame: Frame, value: int) -> int:
    """Give DUBIOUS for a call without a value, or a read that no frame would catch later."""
    passes_on = frame.kind in (s.PARENTHESES, s.TRUE_ARM)
    return v.DUBIOUS if passes_on and (value & v.TYPE == v.VOID or rules.read_warning(value)) else 0


@helper
def _ends_well(state: State, frame: Frame, value: int) -> bool:
    if takes_effects(frame) and rules.is_assignable(value):
        # A pointer that was never set may have nothing to point to.
        return state.has.general_pointers or not (v.level(value) and value & v.UNSET)
    return not apply(state, frame, value) & v.DUBIOUS


@helper
def _visit_overloads(
    state: State, signatures: Signatures, search: Search, depth: int, value: int, given: int
) -> None:
    frame = state.frames[depth]
    if rules.read_warning(value):
        return
    if given > frame.count or given == 0:
        _visit_result(state, search, depth, calls.resolve(signatures, frame, value, given))
    best = calls.best_ranks(signatures, frame, value, given, False)
    if not calls.is_clean(best):
        return
    for index in range(frame.first_overload, frame.first_overload + frame.overloads):
        signature = signatures[index]
        if signature.count > given and calls.ranks(frame, signature, value, given) == best:
            # `frexp(1, &n)` fits each floating type equally badly.
            takes_pointer = v.level(signature.parameters[given]) != 0
            supplied = not (best and takes_pointer and v.is_floating(signature.parameters[0]))
            for at in range(given, signature.count):
                supplied = supplied and scope.can_supply(state, signature.parameters[at])
            if supplied:
                effect = v.EFFECT if frame.traits & w.HAS_EFFECT else 0
                _visit_result(state, search, depth, signature.result | effect)


@helper
def has_operand(state: State, signatures: Signatures, search: Search) -> bool:
    depth, frame = state.depth - 1, s.top(state)
    search.count = 0
    if frame.kind == s.BUILTIN_CALL:
        _visit_overloads(state, signatures, search, depth, v.VOID, frame.count)
        return reaches_statement(state, signatures, search)
    if frame.kind == s.CALL and frame.symbol >= 0:
        if scope.has_arguments(state, frame, frame.count):
            _visit_result(state, search, depth, calls.result(state, frame))
        return reaches_statement(state, signatures, search)
    takes_list = frame.kind in (s.INITIALISER, s.LIST) and v.level(frame.left) != v.POINTER
    if takes_list or frame.kind in (s.FOR_START, s.FOR_STEP):
        return True
    if frame.kind == s.RETURN and frame.left == v.VOID:
        return True
    for index in range(state.symbol_count + 1, -1, -1):
        search.count = 0
        if index >= state.symbol_count:
            visit(search, depth, v.INT | (v.FOLDS if index > state.symbol_count else 0), 0)
            if state.has.general_pointers:
                visit(search, depth, scope.spare_pointer(frame), 0)
        elif state.has.general_pointers and state.symbols[index].group == groups.FUNCTION:
            visit(search, depth, state.symbols[index].value & v.TYPE, 0)
        elif scope.is_variable(state, index):
            value = flow.value_of(state, index)
            visit(search, depth, value, steps_after(state, 0))
            if not v.level(value) and (takes_address(frame) or not state.has.general_pointers):
                visit(search, depth, rules.prefix(rules.AND, value), 0)
        if reaches_statement(state, signatures, search):
            return True
    return False
