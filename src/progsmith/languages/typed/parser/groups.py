"""The groups that a name is counted in: a use is "the k-th most recent name of this group".

Groups are coarser than types, so that `int` and `uint` code teach the model the same thing,
and they tell the roles of scalars apart, so that k stays small and means something.
"""

from progsmith.languages.typed.parser import values as v
from progsmith.languages.typed.parser.features import Features
from progsmith.native import helper

HIDDEN = -1  # not nameable: out of scope, still being declared, or anonymous
INT, FLOAT, INT_VECTOR, FLOAT_VECTOR, RECORD = range(5)  # in this order behind pointers too
FLOAT2, GIVEN_INT, GIVEN_FLOAT, ID, COUNTER, IMAGE_IN, IMAGE_OUT, SAMPLER, OTHER = range(5, 14)
POINTERS = 14
FUNCTION, TYPEDEF, TAG = range(29, 32)

_ELEMENTS = ("int", "float", "intN", "floatN", "struct")
LABELS = (
    *_ELEMENTS,
    *("float2", "given int", "given float", "id", "counter"),
    *("input image", "output image", "sampler", "other"),
    *(f"{space} {element}*" for space in ("private", "global", "local") for element in _ELEMENTS),
    *("function", "typedef", "tag"),
)
_GLOBAL = POINTERS + 5
_MANY = {INT: 32, FLOAT: 24, FLOAT_VECTOR: 16, INT_VECTOR: 16, GIVEN_INT: 16, GIVEN_FLOAT: 12}
_MANY |= {_GLOBAL + INT: 12, _GLOBAL + FLOAT: 12}
RANKS = tuple(_MANY.get(group, 8) for group in range(len(LABELS)))
"""How many names of each group have a token. Older ones are reached through `<older>`."""

# C has no vectors or address spaces, and gives their groups to other things.
ENUMERATOR, GLOBAL_NUMBER = INT_VECTOR, FLOAT_VECTOR
_CHARS, _ANYTHING = INT_VECTOR, FLOAT_VECTOR  # behind pointers
OWN, GIVEN, SHARED = range(3)  # a local or a field, a parameter, and what is at file scope
C_LABELS = (
    *("int", "float", "enumerator", "global number", "struct"),
    *("", "given int", "given float", "", "counter", "", "", "", "other"),
    *(
        f"{origin}{element}*"
        for origin in ("", "given ", "global ")
        for element in ("int", "float", "char", "any", "struct")
    ),
    *("function", "typedef", "tag"),
)


@helper
def _shape(value: int) -> int:
    if not v.BOOL <= v.base(value) <= v.DOUBLE:
        return RECORD
    return (FLOAT if v.base(value) >= v.HALF else INT) + (2 if v.lanes(value) else 0)


@helper
def of_object(value: int, origin: int, has: Features) -> int:
    """Give the group of a variable or field."""
    return _by_space(value, origin != OWN) if has.address_spaces else _by_origin(value, origin)


@helper
def _by_origin(value: int, origin: int) -> int:
    if v.level(value):
        target = v.element(value)
        while v.level(target) == v.ARRAY:
            target = v.element(target)
        shape = _shape(target) if v.is_number(target) or v.is_record(target) else _ANYTHING
        return POINTERS + 5 * origin + (_CHARS if target & v.TYPE in (v.CHAR, v.UCHAR) else shape)
    if not v.is_number(value):
        return RECORD if v.is_record(value) else OTHER
    return GLOBAL_NUMBER if origin == SHARED else _by_space(value, origin == GIVEN)


@helper
def _by_space(value: int, given: bool) -> int:
    if v.level(value):
        space = v.element(value) & v.SPACE
        block = 0 if space == v.PRIVATE else 2 if space == v.LOCAL else 1
        return POINTERS + 5 * block + _shape(value)
    if v.is_number(value) and given:
        return GIVEN_FLOAT if v.is_floating(value) else GIVEN_INT
    if v.is_floating(value) and v.lanes(value) == 2:
        return FLOAT2
    if v.is_arithmetic(value) or v.is_record(value):
        return _shape(value)
    if v.base(value) >= v.IMAGE1D:
        return IMAGE_OUT if value & v.WRITE_ONLY else IMAGE_IN
    return SAMPLER if v.base(value) == v.SAMPLER else OTHER
