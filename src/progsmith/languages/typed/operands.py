"""For `lookahead`: a search for operands that would finish the open expression."""

from progsmith.languages.typed import calls, flow, groups, idioms, rules, stock
from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.languages.typed import words as w
from progsmith.languages.typed.expressions import takes_address, takes_effects
from progsmith.languages.typed.reduction import apply
from progsmith.native import Record, Records, helper, record_type

_MAX_PATHS = 96
_ANY_STEPS = _MAX_PATHS
# A search visits operands: each has a value and the depth of the frame that will take it.
_PATH = record_type("depth value steps_left")
SEARCH = record_type("count", paths=(_PATH, _MAX_PATHS))


@helper
def steps_after(state: Record, taken: int) -> int:
    """How many more subscripts and members an operand may take."""
    return s.MAX_STEPS - taken if state.in_c else _ANY_STEPS


@helper
def visit(search: Record, depth: int, value: int, steps_left: int) -> None:
    if value & v.DUBIOUS or search.count == _MAX_PATHS:  # ERROR has every flag
        return
    for at in range(search.count):
        if search.paths[at].depth == depth and search.paths[at].value == value:
            return
    path = search.paths[search.count]
    path.depth, path.value, path.steps_left = depth, value, steps_left
    search.count += 1


@helper
def visit_parts(state: Record, search: Record, depth: int, value: int, steps_left: int) -> None:
    if v.level(value):
        if not (state.in_c and (value & v.FOLDS or idioms.has_no_stride(state, value))):
            visit(search, depth, rules.subscript(value, v.INT), steps_left)
            if state.in_c and v.is_record(v.element(value)):  # `->` is one step
                _visit_fields(state, search, depth, rules.subscript(value, v.INT), steps_left)
    elif v.is_vector(value):
        for width in range(1, min(v.lanes(value), 4)):
            visit(search, depth, rules.swizzle(value, width, False), 0)
    elif v.is_record(value):
        _visit_fields(state, search, depth, value, steps_left)


@helper
def _visit_fields(state: Record, search: Record, depth: int, value: int, steps_left: int) -> None:
    for index in range(v.record_symbol(value), state.symbol_count):
        field = state.symbols[index]
        if field.owner == v.record_symbol(value):
            visit(search, depth, rules.member(value, field.value) | (value & v.DUBIOUS), steps_left)


@helper
def reaches_statement(state: Record, signatures: Records, search: Record) -> bool:
    """Close every open frame around the visited operands, or around a part of each."""
    at = 0
    while at < search.count:
        path = search.paths[at]
        depth, value = path.depth, path.value
        frame = state.frames[depth]
        at += 1
        if frame.kind > s.FIRST_CHOICE:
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
            if fits and stock.has_arguments(state, frame, frame.count + 1):
                visit(
                    search, depth - 1, calls.result(state, frame), steps_after(state, s.MAX_STEPS)
                )
        elif frame.kind == s.VECTOR:
            if calls.lanes_filled(frame, value) != v.ERROR and not value & v.UNSET:
                folds = value & v.FOLDS
                visit(
                    search,
                    depth - 1,
                    (frame.left & v.TYPE) | folds,
                    steps_after(state, s.MAX_STEPS),
                )
        else:
            taken = frame.count if frame.kind == s.INDEX else s.MAX_STEPS - 1
            closes = frame.kind in (s.PARENTHESES, s.INDEX)
            result = apply(state, frame, value) | _out_of_place(frame, value)
            if frame.kind == s.FIRST_CHOICE:
                plain = v.is_arithmetic(result) or (state.in_c and v.level(result) != 0)
                plain = plain and not result & v.DUBIOUS
                result = v.loaded(result) if plain else v.DUBIOUS
            visit(search, depth - 1, result, steps_after(state, taken) if closes else 0)
        if path.steps_left > 0:
            visit_parts(state, search, depth, value, path.steps_left - 1)
    return False


@helper
def _out_of_place(frame: Record, value: int) -> int:
    """A call without a value, or a read that no frame would catch later."""
    passes_on = frame.kind in (s.PARENTHESES, s.FIRST_CHOICE)
    return v.DUBIOUS if passes_on and (value & v.TYPE == v.VOID or rules.read_doubt(value)) else 0


@helper
def _ends_well(state: Record, frame: Record, value: int) -> bool:
    if takes_effects(frame) and rules.is_assignable(value):
        # A pointer that was never set may have nothing to point to.
        return state.in_c != 0 or not (v.level(value) and value & v.UNSET)
    return not apply(state, frame, value) & v.DUBIOUS


@helper
def _visit_overloads(
    state: Record, signatures: Records, search: Record, depth: int, value: int, given: int
) -> None:
    frame = state.frames[depth]
    if rules.read_doubt(value):
        return
    if given > frame.count or given == 0:
        visit(
            search,
            depth - 1,
            calls.resolve(signatures, frame, value, given),
            steps_after(state, s.MAX_STEPS),
        )
    best = calls.best_ranks(signatures, frame, value, given, False)
    if not calls.is_clean(best):
        return
    for index in range(frame.operator, frame.operator + frame.stem):
        signature = signatures[index]
        if signature.count > given and calls.ranks(frame, signature, value, given) == best:
            # `frexp(1, &n)` fits each floating type equally badly.
            supplied = not (
                best
                and v.level(signature.parameters[given])
                and v.is_floating(signature.parameters[0])
            )
            for at in range(given, signature.count):
                supplied = supplied and stock.can_supply(state, signature.parameters[at])
            if supplied:
                effect = v.EFFECT if frame.traits & w.ACTS else 0
                visit(search, depth - 1, signature.result | effect, steps_after(state, s.MAX_STEPS))


@helper
def has_operand(state: Record, signatures: Records, search: Record) -> bool:
    depth, frame = state.depth - 1, s.top(state)
    search.count = 0
    if frame.kind == s.BUILTIN_CALL:
        _visit_overloads(state, signatures, search, depth, v.VOID, frame.count)
        return reaches_statement(state, signatures, search)
    if frame.kind == s.CALL and frame.symbol >= 0:
        if stock.has_arguments(state, frame, frame.count):
            visit(search, depth - 1, calls.result(state, frame), steps_after(state, s.MAX_STEPS))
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
            if state.in_c:
                visit(search, depth, stock.spare_pointer(frame), 0)
        elif state.in_c and state.symbols[index].group == groups.FUNCTION:
            visit(search, depth, state.symbols[index].value & v.TYPE, 0)
        elif stock.is_variable(state, index):
            value = flow.value_of(state, index)
            visit(search, depth, value, steps_after(state, 0))
            if not v.level(value) and (takes_address(frame) or not state.in_c):
                visit(search, depth, rules.prefix(rules.AND, value), 0)
        if reaches_statement(state, signatures, search):
            return True
    return False
