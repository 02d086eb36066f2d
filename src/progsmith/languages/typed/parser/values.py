"""The type of an expression and what else is known of it, packed into one integer.

bits  0-4   base type           bits 43-45  the object's own address space and const
      5-9   vector lanes             46-53  flags
     10-17  record or access         54-61  the variable that the object is part of, plus one
     18-42  pointer and array levels, outermost first: 2 bits of kind, 3 of qualifiers
"""

from progsmith.native import helper

# The arithmetic types are in the order of their conversion rank.
UNKNOWN, VOID, BOOL, CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG = range(11)
HALF, FLOAT, DOUBLE, RECORD, SAMPLER, EVENT = range(11, 17)
IMAGE1D, IMAGE1D_ARRAY, IMAGE1D_BUFFER, IMAGE2D, IMAGE2D_ARRAY, IMAGE3D = range(17, 23)
STREAM = EVENT  # C's FILE is as opaque

POINTER, ARRAY = 1, 2
_LANES, _DETAIL, _LEVELS, _LEVEL_BITS, _QUALIFIERS, _ROOT = 5, 10, 18, 5, 43, 54
_CORE = (1 << _LEVELS) - 1
TYPE = (1 << _QUALIFIERS) - 1

WRITE_ONLY, READ_WRITE = 1 << _DETAIL, 2 << _DETAIL
PRIVATE, GLOBAL, LOCAL, CONSTANT = (space << _QUALIFIERS for space in range(4))
SPACE = 3 << _QUALIFIERS
CONST = 4 << _QUALIFIERS
QUALIFIERS = SPACE | CONST

LVALUE = 1 << 46
FOLDS = 1 << 47  # a constant expression
ZERO = 1 << 48
LANE = 1 << 49  # part of a vector, so it has no address
EFFECT = 1 << 50  # evaluating it changes something
UNSET = 1 << 51  # perhaps not initialised
PLAIN = 1 << 52  # a whole variable
DUBIOUS = 1 << 53  # legal, but draws a warning or achieves nothing
ROOT = 255 << _ROOT
KNOWN = 1 << 62  # not a constant expression, but the optimiser will know its value

NULL = VOID | POINTER << _LEVELS | FOLDS | ZERO
STRING = CHAR | (ARRAY | CONST >> (_QUALIFIERS - 2)) << _LEVELS | CONST | LVALUE | FOLDS

ERROR = -1  # all bits set, so it stays itself when flags are added


@helper
def base(value: int) -> int:
    return value & 31


@helper
def lanes(value: int) -> int:
    """Give the width of a vector, and 0 for a scalar."""
    return (value >> _LANES) & 31


@helper
def vector(element: int, width: int) -> int:
    return element | (width << _LANES) if width > 1 else element


@helper
def record(symbol: int) -> int:
    return RECORD | (symbol << _DETAIL)


@helper
def record_symbol(value: int) -> int:
    return (value >> _DETAIL) & 255


@helper
def rooted(symbol: int) -> int:
    return (symbol + 1) << _ROOT


@helper
def root(value: int) -> int:
    """Give the symbol of the variable that holds this object, or -1."""
    return ((value & ROOT) >> _ROOT) - 1


@helper
def level(value: int) -> int:
    """Give POINTER, ARRAY, or 0 for neither."""
    return (value >> _LEVELS) & 3


@helper
def derive(value: int, kind: int) -> int:
    """Give a pointer to, or an array of, the given qualified type."""
    levels = (value & TYPE) >> _LEVELS
    if levels >> (4 * _LEVEL_BITS):
        return UNKNOWN
    levels = (levels << _LEVEL_BITS) | ((value & QUALIFIERS) >> (_QUALIFIERS - 2)) | kind
    return (value & _CORE) | (levels << _LEVELS) | (value & QUALIFIERS if kind == ARRAY else 0)


@helper
def element(value: int) -> int:
    """Give the object that a pointer or an array leads to."""
    levels = (value & TYPE) >> _LEVELS
    qualifiers = ((levels >> 2) & 7) << _QUALIFIERS
    inherited = value & (ROOT | UNSET) if level(value) == ARRAY else 0
    inner = (levels >> _LEVEL_BITS) << _LEVELS
    return (value & _CORE) | inner | qualifiers | inherited | LVALUE


@helper
def loaded(value: int) -> int:
    """Give the type of the value when it is read: an array decays to a pointer."""
    return derive(element(value), POINTER) if level(value) == ARRAY else value & TYPE


@helper
def is_unknown(value: int) -> bool:
    return value & TYPE == UNKNOWN


@helper
def is_arithmetic(value: int) -> bool:
    """This is true of vectors too, as are `is_integer` and `is_floating`."""
    return level(value) == 0 and BOOL <= base(value) <= DOUBLE


@helper
def is_integer(value: int) -> bool:
    return level(value) == 0 and BOOL <= base(value) <= ULONG


@helper
def is_floating(value: int) -> bool:
    return level(value) == 0 and HALF <= base(value) <= DOUBLE


@helper
def is_vector(value: int) -> bool:
    return level(value) == 0 and lanes(value) > 0


@helper
def is_number(value: int) -> bool:
    return BOOL <= value & TYPE <= DOUBLE


@helper
def is_index(value: int) -> bool:
    return BOOL <= value & TYPE <= ULONG


@helper
def is_record(value: int) -> bool:
    return level(value) == 0 and base(value) == RECORD


@helper
def is_null(value: int) -> bool:
    return value & (TYPE | FOLDS | ZERO) == NULL


@helper
def is_string(value: int) -> bool:
    return level(value) == ARRAY and value & FOLDS != 0


@helper
def is_writable(value: int) -> bool:
    return value & CONST == 0 and value & SPACE != CONSTANT


@helper
def signed(element_type: int) -> int:
    """Give the signed integer type of the same size."""
    if element_type >= HALF:
        return SHORT + 2 * (element_type - HALF)
    return max(CHAR, element_type - (element_type - CHAR) % 2)


@helper
def size_in_bytes(value: int) -> int:
    """Give the size of an arithmetic type. Three lanes take the room of four."""
    width = 4 if lanes(value) == 3 else max(lanes(value), 1)
    return width << ((signed(base(value)) - CHAR) // 2)
