"""Which types may be declared where. Each rule gives a verdict."""

from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser import words as w
from progsmith.languages.typed.parser.state import Frame, State
from progsmith.native import helper

FILE_SCOPE, BLOCK_SCOPE, LOOP_START, PARAMETER, FIELD, TYPE_NAME = range(6)


@helper
def of_function(state: State, frame: Frame, result: int) -> int:
    if not state.has.kernels:
        if v.level(result) == v.ARRAY:
            return s.INVALID
        odd = result & v.CONST or result & v.TYPE in (v.UNKNOWN, v.STREAM)
        return s.WARNING if odd or s.is_incomplete(state, result) else s.OK
    if frame.traits & w.KERNEL and result & v.TYPE not in (v.VOID, v.UNKNOWN):
        return s.INVALID
    if result & v.SPACE or v.level(result) == v.ARRAY or v.base(result) >= v.IMAGE1D:
        return s.INVALID
    odd = v.level(result) or v.base(result) > v.RECORD or result & v.CONST
    return s.WARNING if odd or frame.traits & (w.TYPEDEF | w.PRIVATE | w.VOLATILE) else s.OK


@helper
def of_object(state: State, frame: Frame, value: int, initialised: bool) -> int:
    """Judge what the declaration in `frame` would declare, if it had this type."""
    place, inner = frame.place, value
    while v.level(inner) == v.ARRAY:
        inner = v.element(inner)
    if not state.has.address_spaces:
        return _of_plain_object(state, frame, inner, initialised)
    if frame.traits & w.KERNEL:
        return s.INVALID
    if v.is_unknown(inner) or place == TYPE_NAME:
        return s.OK
    if frame.traits & w.TYPEDEF:
        return s.OK if v.is_record(value) and not value & v.QUALIFIERS else s.WARNING
    if inner & v.TYPE == v.VOID or s.is_incomplete(state, inner):
        return s.INVALID
    is_image = v.base(value) >= v.IMAGE1D
    if (is_image or v.base(value) == v.SAMPLER) and v.level(value):
        return s.INVALID
    if (is_image and place != PARAMETER) or (frame.traits & w.ACCESS and not is_image):
        return s.INVALID
    if place == PARAMETER:
        verdict = _of_parameter(state, frame, value)
    elif place == FIELD:
        verdict = s.INVALID if value & v.SPACE or v.base(value) == v.SAMPLER else s.OK
        verdict = max(verdict, s.WARNING if value & v.CONST or v.base(value) > v.RECORD else s.OK)
    else:
        verdict = _of_variable(state, frame, value, initialised)
    pointless = v.level(inner) and (v.level(v.element(inner)) or v.level(value) == v.ARRAY)
    return max(verdict, s.WARNING if pointless or v.base(value) == v.VOID else s.OK)


@helper
def _of_plain_object(state: State, frame: Frame, inner: int, initialised: bool) -> int:
    """Judge an object without an address space. `inner` is its type, or that of its elements."""
    place, is_extern = frame.place, frame.traits & w.EXTERN != 0
    if frame.traits & w.KERNEL or v.base(inner) == v.UNKNOWN:
        return s.WARNING
    if place == TYPE_NAME or frame.traits & w.TYPEDEF:
        return s.WARNING if inner & v.TYPE == v.VOID else s.OK
    if inner & v.TYPE == v.VOID or s.is_incomplete(state, inner):
        return s.WARNING if is_extern or place in (FILE_SCOPE, PARAMETER) else s.INVALID
    never_set = inner & v.CONST and not (initialised or is_extern or place == PARAMETER)
    unusable = inner & v.TYPE == v.STREAM or never_set or (is_extern and initialised)
    return s.WARNING if unusable else s.OK


@helper
def _of_parameter(state: State, frame: Frame, value: int) -> int:
    if v.level(value) != v.ARRAY and value & v.SPACE:
        return s.INVALID
    if not state.in_kernel:
        return s.OK
    if v.level(value):
        target = v.element(value)
        return s.INVALID if target & v.SPACE == v.PRIVATE or v.level(target) == v.POINTER else s.OK
    if v.base(value) in (v.BOOL, v.EVENT) or frame.traits & w.SIZE_DEPENDENT:
        return s.INVALID
    for index in range(state.symbol_count if v.is_record(value) else 0):
        field = state.symbols[index]
        unfit = v.level(field.value) == v.POINTER or v.base(field.value) in (v.BOOL, v.RECORD)
        if field.owner == v.record_symbol(value) and unfit:
            return s.WARNING
    return s.OK


@helper
def _of_variable(state: State, frame: Frame, value: int, initialised: bool) -> int:
    space, is_sampler = value & v.SPACE, value & v.TYPE == v.SAMPLER
    if frame.traits & w.STORAGE:
        return s.WARNING
    if space == v.GLOBAL or (space == v.LOCAL and (initialised or is_sampler)):
        return s.INVALID
    if space == v.CONSTANT and not initialised:
        return s.INVALID
    if frame.place == FILE_SCOPE:
        if not (space == v.CONSTANT or (is_sampler and value & v.CONST and space == v.PRIVATE)):
            return s.INVALID
        usable = initialised and v.level(value) != v.POINTER and v.base(value) != v.EVENT
        return s.OK if usable else s.WARNING
    if space != v.PRIVATE:
        outermost = state.frames[s.innermost(state, s.BODY, s.SWITCH)].kind == s.BODY
        if not (state.in_kernel and outermost):
            return s.INVALID
        if v.base(value) == v.EVENT or v.level(value) == v.POINTER:
            return s.WARNING
    never_set = value & v.CONST or is_sampler or v.level(value) == v.POINTER
    return s.WARNING if never_set and not initialised else s.OK
