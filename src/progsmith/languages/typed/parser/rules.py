"""The typing rules of C and OpenCL, as clang applies them. Each gives a result, or ERROR.

A rule gives ERROR only when clang surely objects. What clang merely warns about, or what
cannot be meant, is marked DUBIOUS. An UNKNOWN operand passes every rule.
"""

from progsmith.languages.typed.parser import values as v
from progsmith.native import helper

# Binary operators, then those that are only prefixes. STORE is `=`, and STEP is `++` or `--`.
MULTIPLY, DIVIDE, REMAINDER, ADD, SUBTRACT, SHIFT, ORDER, EQUALITY = range(8)
AND, XOR, OR, LOGICAL_AND, LOGICAL_OR, SEQUENCE, STORE = range(8, 15)
NOT, INVERT, STEP, SIZE_OF, LANES_OF = range(15, 20)

PREFIX_PRECEDENCE, CONDITIONAL_PRECEDENCE, ASSIGNMENT_PRECEDENCE = 14, 3, 2
PRECEDENCE = (13, 13, 13, 12, 12, 11, 10, 9, 8, 7, 6, 5, 4, 1)


@helper
def read_warning(value: int) -> int:
    return v.DUBIOUS if value & v.UNSET and v.level(value) != v.ARRAY else 0


@helper
def is_assignable(value: int) -> bool:
    if v.is_unknown(value):
        return True
    opaque = v.level(value) == 0 and (v.base(value) >= v.IMAGE1D or v.base(value) == v.VOID)
    is_object = value & v.LVALUE != 0 and v.level(value) != v.ARRAY and not opaque
    return is_object and v.is_writable(value) and value & v.TYPE != v.SAMPLER


@helper
def truth(value: int) -> int:
    """Give the type of a comparison of such operands."""
    return v.vector(v.signed(v.base(value)), v.lanes(value)) if v.is_vector(value) else v.INT


@helper
def common(left: int, right: int) -> int:
    """Apply the usual arithmetic conversions. A scalar widens to a vector that outranks it."""
    if v.lanes(left) and v.lanes(right):
        return left if left == right else v.ERROR
    if v.lanes(left) or v.lanes(right):
        wide, narrow = max(left, right), min(left, right)
        return wide if narrow <= v.base(wide) else v.ERROR
    return max(left, right, v.INT)


@helper
def binary(operator: int, left: int, right: int) -> int:
    if operator == SEQUENCE:
        return v.loaded(right) | (right & v.EFFECT) | (0 if left & v.EFFECT else v.DUBIOUS)
    flags = (left & right & v.FOLDS) | read_warning(left) | read_warning(right)
    if left & (v.FOLDS | v.KNOWN) and right & (v.FOLDS | v.KNOWN) and not flags & v.FOLDS:
        flags |= v.KNOWN
    cancels = operator not in (MULTIPLY, ADD, SHIFT) and left == right and left & v.PLAIN != 0
    absorbs = operator in (MULTIPLY, DIVIDE, REMAINDER, AND) and right & v.ZERO != 0
    decided = operator in (LOGICAL_AND, LOGICAL_OR) and (left | right) & v.FOLDS != 0
    below_zero = operator == ORDER and right & v.ZERO != 0 and left & v.TYPE == v.ULONG
    if cancels or below_zero or absorbs or decided:
        flags |= v.DUBIOUS
    return _binary_type(operator, v.loaded(left), v.loaded(right)) | flags


@helper
def _binary_type(operator: int, left: int, right: int) -> int:
    if left == v.UNKNOWN or right == v.UNKNOWN:
        return left if operator == ADD and v.level(left) else v.UNKNOWN
    if v.level(left) or v.level(right):
        return _pointer_binary_type(operator, left, right)
    if not (v.is_arithmetic(left) and v.is_arithmetic(right)):
        return v.ERROR
    on_bits = operator in (REMAINDER, SHIFT, AND, XOR, OR)
    if on_bits and not (v.is_integer(left) and v.is_integer(right)):
        return v.ERROR
    if operator == SHIFT:
        return max(left, v.INT) if v.lanes(right) in (0, v.lanes(left)) else v.ERROR
    result = common(left, right)
    return truth(result) if result != v.ERROR and _compares(operator) else result


@helper
def _compares(operator: int) -> bool:
    return operator in (ORDER, EQUALITY, LOGICAL_AND, LOGICAL_OR)


@helper
def _pointer_binary_type(operator: int, left: int, right: int) -> int:
    other = right if v.level(left) else left
    if _compares(operator):
        if left == right:
            return v.INT
        fits = v.is_number(other) if operator >= LOGICAL_AND else v.is_index(other)
        return v.INT | v.DUBIOUS if fits or v.level(other) else v.ERROR
    if v.is_index(right) and operator in (ADD, SUBTRACT):
        return left | (v.DUBIOUS if v.base(left) == v.VOID else 0)
    if v.is_index(left) and operator == ADD:
        return right | v.DUBIOUS
    if operator == SUBTRACT and v.level(left) and v.level(right):
        return v.LONG | (0 if left == right else v.DUBIOUS)
    return v.ERROR


@helper
def prefix(operator: int, value: int) -> int:
    if operator in (SIZE_OF, LANES_OF):
        return (v.ULONG if operator == SIZE_OF else v.INT) | v.FOLDS
    if v.is_unknown(value):
        return v.UNKNOWN | (value & v.FOLDS) | (v.EFFECT if operator == STEP else 0)
    if operator == AND:
        addressable = value & v.LVALUE and not value & v.LANE and v.base(value) < v.IMAGE1D
        return v.derive(value, v.POINTER) | (value & v.ROOT) if addressable else v.ERROR
    flags, operand = read_warning(value), v.loaded(value)
    if operator == MULTIPLY:
        return _pointee(value) | flags if v.level(operand) else v.ERROR
    if operator == STEP:
        steps = v.level(operand) or v.is_integer(operand) or v.is_number(operand)
        return operand | v.EFFECT | flags if steps and is_assignable(value) else v.ERROR
    flags |= value & v.FOLDS
    if operator == NOT:
        return truth(operand) | flags if v.is_arithmetic(operand) or v.level(operand) else v.ERROR
    if v.is_integer(operand) or (v.is_floating(operand) and operator != INVERT):
        return max(operand, v.INT) | flags
    return v.ERROR


@helper
def _pointee(pointer: int) -> int:
    target = v.element(pointer)
    return target | (v.DUBIOUS if target & v.TYPE == v.VOID else 0)


@helper
def subscript(array: int, index: int) -> int:
    flags = read_warning(array) | read_warning(index)
    if v.is_unknown(array):
        return v.UNKNOWN
    if v.is_index(array):  # C allows i[p]
        if v.level(index):
            return v.element(index) | v.DUBIOUS
        return v.UNKNOWN if v.is_unknown(index) else v.ERROR
    if not (v.is_index(index) or v.is_unknown(index)):
        return v.ERROR
    if v.level(array):
        return _pointee(array) | flags
    return swizzle(array, 1, False) | v.DUBIOUS if v.is_vector(array) else v.ERROR


@helper
def swizzle(value: int, width: int, repeats: bool) -> int:
    kept = v.QUALIFIERS | v.ROOT | v.UNSET | (0 if repeats else v.LVALUE)
    return v.vector(v.base(value), width) | (value & kept) | v.LANE


@helper
def member(value: int, field: int) -> int:
    """Give the type of a member of the record `value`, which was declared as `field`."""
    if v.level(field) == v.ARRAY:
        inner = v.element(field) | (value & v.QUALIFIERS)
        if v.level(inner) == v.ARRAY:
            inner = v.derive(v.element(inner) | (value & v.QUALIFIERS), v.ARRAY)
        field = v.derive(inner, v.ARRAY)
    kept = v.QUALIFIERS | v.LVALUE | v.ROOT | v.UNSET
    return (field & (v.TYPE | v.QUALIFIERS)) | (value & kept)


@helper
def convert(target: int, value: int) -> int:
    """Convert a value as assignment, initialisation, `return` and calls do."""
    wanted, given = target & v.TYPE, v.loaded(value)
    result = wanted | read_warning(value)
    if wanted == v.UNKNOWN or given == v.UNKNOWN or wanted == given:
        return result
    if v.level(wanted) == v.POINTER:
        return result | _pointer_warning(wanted, value)
    if v.level(wanted) == v.ARRAY and v.is_string(value):
        return result | (0 if v.loaded(v.element(wanted)) == v.CHAR else v.DUBIOUS)
    if v.is_arithmetic(wanted) and v.is_number(given):
        return result
    if wanted in (v.SAMPLER, v.EVENT) and v.is_index(given):
        return result if value & (v.FOLDS if wanted == v.SAMPLER else v.ZERO) else v.ERROR
    return result | v.DUBIOUS if wanted == v.BOOL and v.level(given) else v.ERROR


@helper
def _pointer_warning(wanted: int, value: int) -> int:
    if v.is_null(value):
        return 0
    if value & v.FOLDS and (v.is_index(value) or v.level(value) == v.POINTER):  # it may be null
        return v.DUBIOUS
    if not v.level(value):
        return v.ERROR
    target, source = v.element(wanted), v.element(value)
    if target & v.SPACE != source & v.SPACE:
        return v.ERROR
    alike = target & v.TYPE in (source & v.TYPE, v.VOID) or source & v.TYPE == v.VOID
    return 0 if alike and not source & ~target & v.CONST else v.DUBIOUS


@helper
def assign(operator: int, target: int, value: int) -> int:
    if operator != STORE:
        combined = binary(operator, target, value)
        if combined == v.ERROR:
            return v.ERROR
        return convert(target, combined) | (combined & v.DUBIOUS) | v.EFFECT
    return convert(target, value) | v.EFFECT


@helper
def cast(target: int, value: int) -> int:
    wanted, given = target & v.TYPE, v.loaded(value)
    result = wanted | (value & (v.FOLDS | v.ZERO)) | read_warning(value)
    if wanted == v.VOID:
        return result | v.DUBIOUS
    if wanted == v.UNKNOWN or given == v.UNKNOWN or wanted == given:
        return result
    if v.level(wanted) and v.level(given):
        if value & v.FOLDS:
            return result | (0 if v.is_null(value) else v.DUBIOUS)
        return result if v.element(wanted) & v.SPACE == v.element(given) & v.SPACE else v.ERROR
    if v.is_arithmetic(wanted) and v.is_number(given):
        return result
    if v.is_index(given) and (v.level(wanted) or wanted in (v.SAMPLER, v.EVENT)):
        return result | v.DUBIOUS
    same_size = v.is_vector(given) and v.size_in_bytes(wanted) == v.size_in_bytes(given)
    if v.is_record(wanted) or (v.is_index(wanted) and (v.level(given) or same_size)):
        return result | v.DUBIOUS
    return v.ERROR


@helper
def conditional(condition: int, first: int, second: int) -> int:
    """Give the type of `condition ? first : second`."""
    left, right = v.loaded(first), v.loaded(second)
    flags = (condition & first & second & v.FOLDS) | read_warning(first) | read_warning(second)
    if left == v.UNKNOWN or right == v.UNKNOWN or v.is_unknown(condition):
        return (left if left == right and not v.is_number(left) else v.UNKNOWN) | flags
    if not (v.is_arithmetic(left) and v.is_arithmetic(right)):
        if v.is_vector(condition):
            return v.ERROR
        if left == right:
            return left | flags | (v.DUBIOUS if left == v.VOID or v.base(left) > v.RECORD else 0)
        if v.level(left) and v.level(right) and v.is_null(first) != v.is_null(second):
            return (right if v.is_null(first) else left) | flags
        either_loose = v.level(left) or v.level(right) or v.VOID in (left, right)
        return v.UNKNOWN | v.DUBIOUS if either_loose else v.ERROR
    result = common(left, right)
    if result == v.ERROR or not v.is_vector(condition):
        return result | flags
    if not v.lanes(result):  # two scalars widen to the condition's lanes, without promotion
        result = v.vector(max(left, right), v.lanes(condition))
    return result | flags if truth(result) == truth(condition) else v.ERROR


@helper
def condition(value: int) -> int:
    """Check the test of an `if` or a loop."""
    if not (v.is_unknown(value) or v.is_number(value) or v.level(value)):
        return v.ERROR
    known = not v.is_unknown(value) and (value & (v.FOLDS | v.KNOWN) != 0 or v.level(value) != 0)
    return v.INT | read_warning(value) | (v.DUBIOUS if known else 0)
