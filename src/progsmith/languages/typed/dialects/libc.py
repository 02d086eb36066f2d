"""The types, constants and common functions of the ISO C library, as on 64-bit Linux.

A name that is missing here is spelled, and whatever is done with it passes the masks.
In a signature, `string` is `const char*`, `memory` is `const void*`, and `?` is any type.
"""

from collections.abc import Iterator

from progsmith.languages.typed.dialects.dialect import Prototype
from progsmith.languages.typed.parser import values as v

_WIDTHS = {8: v.CHAR, 16: v.SHORT, 32: v.INT, 64: v.LONG}
KEYWORD_TYPES = {"void": v.VOID, "char": v.CHAR, "short": v.SHORT, "int": v.INT, "long": v.LONG}
KEYWORD_TYPES |= {"float": v.FLOAT, "double": v.DOUBLE}


def _each(table: dict[int, str]) -> dict[str, int]:
    return {name: value for value, names in table.items() for name in names.split()}


def _pointer(target: int) -> int:
    return v.derive(target, v.POINTER)


def _sized_types() -> Iterator[tuple[str, int]]:
    for bits, kind in _WIDTHS.items():
        fast = v.LONG if bits > 8 else kind
        for family, value in (("", kind), ("_least", kind), ("_fast", fast)):
            yield from ((f"int{family}{bits}_t", value), (f"uint{family}{bits}_t", value + 1))


TYPES = dict(_sized_types()) | _each({
    v.BOOL: "bool _Bool",
    v.INT: "wchar_t sig_atomic_t",
    v.UINT: "wint_t",
    v.LONG: "ptrdiff_t intptr_t intmax_t time_t clock_t",
    v.ULONG: "size_t uintptr_t uintmax_t",
    v.FLOAT: "float_t",
    v.DOUBLE: "double_t",
    v.STREAM: "FILE",
    v.UNKNOWN: "va_list jmp_buf fpos_t div_t ldiv_t lldiv_t imaxdiv_t mbstate_t max_align_t fenv_t "
    "fexcept_t wctype_t wctrans_t",
})  # fmt: skip
TAGS = ("tm", "timespec", "lconv")

VALUES = _each({
    v.NULL: "NULL",
    v.INT | v.FOLDS | v.ZERO: "false EXIT_SUCCESS",
    v.INT | v.FOLDS: "true EOF BUFSIZ FILENAME_MAX SEEK_SET SEEK_CUR SEEK_END EXIT_FAILURE "
    "RAND_MAX EDOM ERANGE EILSEQ CHAR_BIT CHAR_MIN CHAR_MAX SCHAR_MIN SCHAR_MAX UCHAR_MAX SHRT_MIN "
    "SHRT_MAX USHRT_MAX INT_MIN INT_MAX INT8_MIN INT8_MAX UINT8_MAX INT16_MIN INT16_MAX UINT16_MAX "
    "INT32_MIN INT32_MAX FLT_DIG DBL_DIG FLT_MANT_DIG DBL_MANT_DIG",
    v.UINT | v.FOLDS: "UINT_MAX UINT32_MAX",
    v.LONG | v.FOLDS: "LONG_MIN LONG_MAX LLONG_MIN LLONG_MAX INT64_MIN INT64_MAX PTRDIFF_MAX "
    "INTMAX_MAX CLOCKS_PER_SEC",
    v.ULONG | v.FOLDS: "ULONG_MAX ULLONG_MAX UINT64_MAX SIZE_MAX UINTMAX_MAX",
    v.FLOAT | v.FOLDS: "FLT_MIN FLT_MAX FLT_EPSILON INFINITY NAN",
    v.DOUBLE | v.FOLDS: "DBL_MIN DBL_MAX DBL_EPSILON HUGE_VAL",
    v.INT | v.LVALUE: "errno",
    _pointer(v.STREAM) | v.LVALUE: "stdin stdout stderr",
})  # fmt: skip

_MATHS = {
    "T: T": "acos asin atan cos sin tan acosh asinh atanh cosh sinh tanh exp exp2 expm1 log log10 "
    "log1p log2 logb cbrt fabs sqrt erf erfc lgamma tgamma ceil floor nearbyint rint round trunc",
    "T: T T": "atan2 pow hypot fmod remainder copysign nextafter fdim fmax fmin",
    "T: T T T": "fma",
    "T: T int": "ldexp scalbn",
    "T: T int*": "frexp",
    "T: T T*": "modf",
    "long: T": "lrint lround llrint llround",
}
_PURE = {
    **{
        form.replace("T", real): " ".join(name + suffix for name in names.split())
        for form, names in _MATHS.items()
        for real, suffix in (("double", ""), ("float", "f"))
    },
    "int: double": "isnan isinf isfinite isnormal signbit",
    "int: int": "abs isalnum isalpha isblank iscntrl isdigit isgraph islower isprint ispunct "
    "isspace isupper isxdigit tolower toupper",
    "long: long": "labs llabs",
    "int:": "rand",
    "long:": "clock",
    "long: long*": "time",
    "void*: size_t": "malloc",
    "void*: size_t size_t": "calloc",
    "void*: void* size_t": "realloc",
    "int: memory memory size_t": "memcmp",
    "void*: memory int size_t": "memchr",
    "size_t: string": "strlen",
    "size_t: string string": "strspn strcspn",
    "int: string string": "strcmp strcoll",
    "int: string string size_t": "strncmp",
    "char*: string int": "strchr strrchr",
    "char*: string string": "strstr strpbrk",
    "char*: string": "getenv",
    "char*: int": "strerror",
    "int: string": "atoi",
    "long: string": "atol atoll",
    "double: string": "atof",
    "double: string char**": "strtod",
    "long: string char** int": "strtol strtoll",
    "size_t: string char** int": "strtoul strtoull",
    "FILE*: string string": "fopen",
    "int: FILE*": "feof ferror",
    "long: FILE*": "ftell",
}
_WITH_EFFECTS = {
    "void*: void* memory size_t": "memcpy memmove",
    "void*: void* int size_t": "memset",
    "char*: char* string": "strcpy strcat strtok",
    "char*: char* string size_t": "strncpy strncat",
    "int: char* string ...": "sprintf",
    "int: char* size_t string ...": "snprintf",
    "int: char* size_t string ?": "vsnprintf",
    "int: string string ...": "sscanf",
    "void: void*": "free",
    "void: void* size_t size_t ?": "qsort",
    "void: bool": "assert",
}
_IO = {
    "int: string ...": "printf",
    "int: FILE* string ...": "fprintf fscanf",
    "int: FILE* string ?": "vfprintf",
    "int: string": "puts remove system",
    "void: string": "perror",
    "int: string FILE*": "fputs",
    "int: int": "putchar",
    "int:": "getchar",
    "int: int FILE*": "fputc putc ungetc",
    "int: FILE*": "fgetc getc fclose fflush",
    "void: FILE*": "rewind clearerr",
    "int: FILE* long int": "fseek",
    "char*: char* int FILE*": "fgets",
    "size_t: void* size_t size_t FILE*": "fread",
    "size_t: memory size_t size_t FILE*": "fwrite",
    "void: int": "exit",
    "void: uint32_t": "srand",
    "void:": "abort",
}
_SHORT_NAMES = {"string": _pointer(v.CHAR | v.CONST), "memory": _pointer(v.VOID | v.CONST)}
_NAMED = KEYWORD_TYPES | TYPES | _SHORT_NAMES | {"?": v.UNKNOWN}


def _type(spelled: str) -> int:
    return _pointer(_type(spelled[:-1])) if spelled.endswith("*") else _NAMED[spelled]


def _forms(*tables: dict[str, str]) -> dict[str, str]:
    rows = (row for table in tables for row in table.items())
    return {name: form for form, names in rows for name in names.split()}


FUNCTIONS: dict[str, Prototype] = {
    name: tuple(map(_type, form.removesuffix("...").replace(":", " ").split()))
    for name, form in _forms(_PURE, _WITH_EFFECTS, _IO).items()
}
VARIADIC = {name for name, form in _forms(_WITH_EFFECTS, _IO).items() if form.endswith("...")}
WITH_EFFECTS = set(_forms(_WITH_EFFECTS, _IO))
"""These are called for what they do, not for their result."""
IO = set(_forms(_IO))
"""These have an effect whatever their arguments are."""
