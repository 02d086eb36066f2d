"""The words that OpenCL C 1.2 gives a meaning to."""

from collections.abc import Container

from progsmith.languages.clike.keywords import STATEMENT_KEYWORDS
from progsmith.languages.clike.keywords import TAG_KEYWORDS as TAG_KEYWORDS
from progsmith.languages.clike.names import TypeWords

VECTOR_WIDTHS = (2, 3, 4, 8, 16)
ELEMENT_TYPES = frozenset(
    {"char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"}
)
SCALAR_TYPES = ELEMENT_TYPES | {"bool", "size_t", "ptrdiff_t", "intptr_t", "uintptr_t"}
VECTOR_TYPES = frozenset(f"{element}{n}" for element in ELEMENT_TYPES for n in VECTOR_WIDTHS)
_IMAGE_SHAPES = "1d 1d_array 1d_buffer 2d 2d_array 2d_depth 2d_array_depth 3d"
IMAGE_TYPES = frozenset(f"image{shape}_t" for shape in _IMAGE_SHAPES.split())
TYPE_NAMES = (
    SCALAR_TYPES
    | VECTOR_TYPES
    | IMAGE_TYPES
    | {"void", "sampler_t", "event_t", "cl_mem_fence_flags"}
)

ADDRESS_SPACES = frozenset({"global", "local", "constant", "private"})
ACCESS_QUALIFIERS = frozenset({"read_only", "write_only", "read_write"})
QUALIFIERS = ADDRESS_SPACES | ACCESS_QUALIFIERS | {"const", "volatile", "restrict"}

# The words that can begin a type, apart from the user's typedefs.
TYPE_WORDS = TYPE_NAMES | QUALIFIERS | TAG_KEYWORDS | {"signed", "unsigned"}
NORMALISED_TYPE_WORDS = TypeWords(TYPE_WORDS)
SOURCE_TYPE_WORDS = TYPE_WORDS | {f"__{word}" for word in TYPE_WORDS}

KEYWORDS = (
    QUALIFIERS
    | TAG_KEYWORDS
    | STATEMENT_KEYWORDS
    | {"sizeof", "vec_step", "true", "false"}
    | {"kernel", "typedef", "static", "extern", "inline", "signed", "unsigned", "__attribute__"}
    | {"auto", "register", "generic", "pipe", "asm"}
)

# The series of names reach four letters only after 18,278 names.
_SHORT_BUILT_INS = frozenset(
    {"abs", "all", "any", "clz", "cos", "ctz", "dot", "erf", "exp", "fma", "log", "mad", "max"}
    | {"min", "mix", "nan", "pow", "sin", "tan", "modf", "main", "NAN", "NULL"}
)

# What a fresh name must not be.
RESERVED = KEYWORDS | TYPE_NAMES | _SHORT_BUILT_INS

HALF_PRAGMA = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable"


def is_kernel(head: Container[object]) -> bool:
    """Tell whether the lexemes before a function's body make it a kernel."""
    return "kernel" in head or "__kernel" in head
