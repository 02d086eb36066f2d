"""Whether what has been started can be finished in a straightforward way.

`a[x` with a float `x` is valid, since `a[x > 0]` is, but a model that has been let in there can
only get out by writing nonsense. This is pressure, so it need not be sound.
"""

from progsmith.languages.typed import calls, declarations, flow, groups, placement, rules
from progsmith.languages.typed import state as s
from progsmith.languages.typed import values as v
from progsmith.languages.typed import words as w
from progsmith.languages.typed.expressions import takes_effects
from progsmith.languages.typed.reduction import apply
from progsmith.native import Record, Records, helper, record_type

_MAX_PATHS = 96
# A search visits operands: each has a value and the depth of the frame that will take it.
_PATH = record_type("depth value takes_postfix")
SEARCH = record_type("count", paths=(_PATH, _MAX_PATHS))


@helper
def can_finish(state: Record, signatures: Records, search: Record) -> bool:
    """It may scribble on the state, so pass it a trial."""
    mode, frame = state.mode, s.top(state)
    search.count = 0
    if mode == s.OPERATOR:
        _visit(search, state.depth - 1, state.value, True)
        return _reaches_statement(state, signatures, search)
    if mode == s.MEMBER:
        _visit_parts(state, search, state.depth - 1, state.value)
        return v.is_unknown(state.value) or _reaches_statement(state, signatures, search)
    if mode == s.AFTER_OPEN and frame.kind in (s.INITIALISER, s.LIST, s.RETURN):
        return v.is_arithmetic(frame.left) or v.level(frame.left) == v.POINTER
    if s.OPERAND <= mode <= s.AFTER_CALLEE:
        if frame.kind == s.LENGTH and not _can_declare(state, state.frames[state.depth - 2]):
            return False
        return _has_operand(state, signatures, search)
    if mode == s.AFTER_PARAMETERS:
        result = state.symbols[state.function].value
        return result == v.VOID or _can_supply(state, result)
    if mode == s.TAG:
        defines = frame.operator == placement.FILE_SCOPE and frame.stem == 0
        if frame.operator == placement.TYPE_NAME and not frame.stem & v.SPACE:
            return False
        return defines or _has_tag(state, frame.other)
    if mode in (s.SPECIFIERS, s.DECLARATOR, s.AFTER_NAME):
        return _can_finish_declaration(state, signatures, search)
    return True


@helper
def _visit(search: Record, depth: int, value: int, takes_postfix: bool) -> None:
    if value & v.DUBIOUS or search.count == _MAX_PATHS:  # ERROR has every flag
        return
    for at in range(search.count):
        if search.paths[at].depth == depth and search.paths[at].value == value:
            return
    path = search.paths[search.count]
    path.depth, path.value, path.takes_postfix = depth, value, takes_postfix
    search.count += 1


@helper
def _visit_parts(state: Record, search: Record, depth: int, value: int) -> None:
    if v.level(value):
        _visit(search, depth, rules.subscript(value, v.INT), True)
    elif v.is_vector(value):
        for width in range(1, min(v.lanes(value), 4)):
            _visit(search, depth, rules.swizzle(value, width, False), False)
    elif v.is_record(value):
        for index in range(v.record_symbol(value), state.symbol_count):
            field = state.symbols[index]
            if field.owner == v.record_symbol(value):
                _visit(search, depth, rules.member(value, field.value), True)


@helper
def _reaches_statement(state: Record, signatures: Records, search: Record) -> bool:
    """Close every open frame around the visited operands, or around a part of each."""
    at = 0
    while at < search.count:
        path = search.paths[at]
        depth, value = path.depth, path.value
        frame = state.frames[depth]
        at += 1
        if frame.kind > s.FIRST_CHOICE:
            if _ends_well(frame, value):
                return True
        elif takes_effects(frame) and rules.is_assignable(value):
            return True
        elif frame.kind == s.BUILTIN_CALL:
            _visit_overloads(state, signatures, search, depth, value, frame.count + 1)
        elif frame.kind == s.CALL:
            if frame.symbol < 0:
                return True
            fits = not calls.argument(state, frame, value) & v.DUBIOUS
            if fits and _has_arguments(state, frame, frame.count + 1):
                _visit(search, depth - 1, calls.result(state, frame), True)
        elif frame.kind == s.VECTOR:
            if calls.lanes_filled(frame, value) != v.ERROR and not value & v.UNSET:
                folds = value & v.FOLDS
                _visit(search, depth - 1, (frame.left & v.TYPE) | folds, True)
        else:
            closes = frame.kind in (s.PARENTHESES, s.INDEX)
            result = apply(frame, value) | _out_of_place(frame, value)
            if frame.kind == s.FIRST_CHOICE:
                plain = v.is_arithmetic(result) and not result & v.DUBIOUS
                result = v.loaded(result) if plain else v.DUBIOUS
            _visit(search, depth - 1, result, closes)
        if path.takes_postfix:
            _visit_parts(state, search, depth, value)
    return False


@helper
def _out_of_place(frame: Record, value: int) -> int:
    """A call without a value, or a read that no frame would catch later."""
    passes_on = frame.kind in (s.PARENTHESES, s.FIRST_CHOICE)
    return v.DUBIOUS if passes_on and (value & v.TYPE == v.VOID or rules.read_doubt(value)) else 0


@helper
def _ends_well(frame: Record, value: int) -> bool:
    if takes_effects(frame) and rules.is_assignable(value):
        # A pointer that was never set may have nothing to point to.
        return not (v.level(value) and value & v.UNSET)
    return not apply(frame, value) & v.DUBIOUS


@helper
def _visit_overloads(
    state: Record, signatures: Records, search: Record, depth: int, value: int, given: int
) -> None:
    frame = state.frames[depth]
    if rules.read_doubt(value):
        return
    if given > frame.count or given == 0:
        _visit(search, depth - 1, calls.resolve(signatures, frame, value, given), True)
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
                supplied = supplied and _can_supply(state, signature.parameters[at])
            if supplied:
                effect = v.EFFECT if frame.traits & w.ACTS else 0
                _visit(search, depth - 1, signature.result | effect, True)


@helper
def _has_arguments(state: Record, call: Record, first: int) -> bool:
    for position in range(first, state.symbols[call.symbol].length):
        if not _can_supply(state, state.symbols[s.owned(state, call.symbol, position)].value):
            return False
    return True


@helper
def _can_supply(state: Record, wanted: int) -> bool:
    """Whether a literal, a variable, its address or an element has this type."""
    if v.is_arithmetic(wanted) or wanted & v.TYPE == v.EVENT:
        return True
    for index in range(state.symbol_count):
        if _is_variable(state, index):
            value = flow.value_of(state, index)
            inner = v.element(value) if v.level(value) else rules.prefix(rules.AND, value)
            for candidate in (value, inner):
                if candidate != v.ERROR and not rules.convert(wanted, candidate) & v.DUBIOUS:
                    return True
    return False


@helper
def _is_variable(state: Record, index: int) -> bool:
    symbol = state.symbols[index]
    return symbol.group < groups.FUNCTION and s.is_visible(state, symbol, -1)


@helper
def _has_tag(state: Record, keyword: int) -> bool:
    found = False
    for index in range(state.symbol_count):
        symbol = state.symbols[index]
        found = found or (symbol.group == groups.TAG and symbol.extent == keyword)
    return found


@helper
def _has_operand(state: Record, signatures: Records, search: Record) -> bool:
    depth, frame = state.depth - 1, s.top(state)
    search.count = 0
    if frame.kind == s.BUILTIN_CALL:
        _visit_overloads(state, signatures, search, depth, v.VOID, frame.count)
        return _reaches_statement(state, signatures, search)
    if frame.kind == s.CALL and frame.symbol >= 0:
        if _has_arguments(state, frame, frame.count):
            _visit(search, depth - 1, calls.result(state, frame), True)
        return _reaches_statement(state, signatures, search)
    takes_list = frame.kind in (s.INITIALISER, s.LIST) and v.level(frame.left) != v.POINTER
    if takes_list or frame.kind in (s.FOR_START, s.FOR_STEP):
        return True
    if frame.kind == s.RETURN and frame.left == v.VOID:
        return True
    for index in range(state.symbol_count + 1, -1, -1):
        search.count = 0
        if index >= state.symbol_count:
            _visit(search, depth, v.INT | (v.FOLDS if index > state.symbol_count else 0), False)
        elif _is_variable(state, index):
            value = flow.value_of(state, index)
            _visit(search, depth, value, True)
            if not v.level(value):
                _visit(search, depth, rules.prefix(rules.AND, value), False)
        if _reaches_statement(state, signatures, search):
            return True
    return False


@helper
def _can_declare(state: Record, frame: Record) -> bool:
    with_value = placement.of_object(state, frame, frame.left, True)
    return min(with_value, placement.of_object(state, frame, frame.left, False)) == s.FINE


@helper
def _can_finish_declaration(state: Record, signatures: Records, search: Record) -> bool:
    frame = s.top(state)
    if state.mode != s.SPECIFIERS:
        return _declares_well(state, frame, signatures, search)
    if frame.traits & declarations.HAS_TYPE:
        has_body = frame.count != 0
        return has_body or _suits(state, frame.stem, signatures, search)
    if frame.traits & (w.KERNEL | w.TYPEDEF):
        return True
    if frame.traits & w.ACCESS:
        return frame.stem & v.QUALIFIERS == 0 and _suits(state, v.IMAGE2D, signatures, search)
    # The type is still open: try some, and those that the pointers at hand lead to.
    for index in range(-2, state.symbol_count):
        guess = v.FLOAT if index == -2 else v.SAMPLER
        if index >= 0:
            if not (_is_variable(state, index) and v.level(state.symbols[index].value)):
                continue
            guess = v.element(state.symbols[index].value) & v.TYPE
        if _suits(state, frame.stem | guess, signatures, search):
            return True
    return False


@helper
def _suits(state: Record, specified: int, signatures: Records, search: Record) -> bool:
    """Whether the open declaration can have this type, or be a pointer to it."""
    frame = s.top(state)
    for value in (specified, v.derive(specified, v.POINTER)):
        frame.left = value
        if _declares_well(state, frame, signatures, search):
            return True
    return False


@helper
def _declares_well(state: Record, frame: Record, signatures: Records, search: Record) -> bool:
    place, value = frame.operator, frame.left
    may_be_function = place == placement.FILE_SCOPE and not frame.traits & w.TYPEDEF
    if may_be_function and placement.of_function(frame, value) == s.FINE:
        return True
    if place == placement.TYPE_NAME:
        outer = state.frames[state.depth - 2]
        indirect = v.level(value) and v.level(v.element(value))
        if indirect or value & v.QUALIFIERS or not v.BOOL <= v.base(value) <= v.RECORD:
            return False
        if outer.kind == s.PREFIX and outer.operator >= rules.SIZE_OF:
            return True
        cast = s.innermost(state, s.CAST, s.CAST)
        if v.is_record(value) or (
            v.level(value) and cast >= 0 and v.level(state.frames[cast].left)
        ):
            return False
        if (
            outer.kind == s.CAST
            and v.level(outer.left) == v.level(value)
            and not v.lanes(outer.left)
        ):
            return False
        frame.kind = s.CAST
        fits = _has_operand(state, signatures, search)
        frame.kind = s.DECLARATION
        return fits
    if not _can_declare(state, frame):
        return False
    if place > placement.LOOP_START or v.level(value) != v.POINTER:
        return True
    s.push(state, s.INITIALISER).left = value
    fits = _has_operand(state, signatures, search)
    s.pop(state)
    return fits
