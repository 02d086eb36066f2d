"""The rules of dialects with general pointers, where tests and comparisons of them are usual."""

from progsmith.languages.typed.parser import rules
from progsmith.languages.typed.parser import state as s
from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser.state import State
from progsmith.native import helper


@helper
def binary(state: State, operator: int, left: int, right: int) -> int:
    result = rules.binary(operator, left, right)
    if result == v.ERROR or rules.read_warning(left) or rules.read_warning(right):
        return result
    if operator in (rules.ADD, rules.SUBTRACT) and has_no_stride(state, left):
        return result | v.DUBIOUS
    if v.is_null(left) or (v.is_null(right) and operator != rules.EQUALITY):
        return result | v.DUBIOUS
    return result & ~v.DUBIOUS if left != right and _is_idiomatic(operator, left, right) else result


@helper
def _is_idiomatic(operator: int, left: int, right: int) -> bool:
    if operator in (rules.LOGICAL_AND, rules.LOGICAL_OR):
        return not (left | right) & v.FOLDS and v.ARRAY not in (v.level(left), v.level(right))
    if not (v.level(left) and v.level(right)):
        return operator == rules.ORDER and v.is_index(left) and v.is_index(right)  # `size > 0`
    if v.is_null(right):
        return v.level(left) == v.POINTER
    alike = v.element(left) & v.TYPE == v.element(right) & v.TYPE
    return alike and not (left | right) & v.FOLDS


@helper
def condition(value: int) -> int:
    is_pointer = v.level(value) == v.POINTER and not value & v.FOLDS
    return v.INT | rules.read_warning(value) if is_pointer else rules.condition(value)


@helper
def has_no_stride(state: State, value: int) -> bool:
    """Say whether this is a pointer to something of unknown size."""
    if not v.level(value):
        return False
    target = v.element(value)
    return target & v.TYPE in (v.VOID, v.STREAM) or s.is_incomplete(state, target)
