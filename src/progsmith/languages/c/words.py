"""The words that C17 and its standard library give a meaning to."""

from collections.abc import Iterable

from progsmith.languages.clike.keywords import STATEMENT_KEYWORDS
from progsmith.languages.clike.keywords import TAG_KEYWORDS as TAG_KEYWORDS
from progsmith.languages.clike.names import TypeWords

ARITHMETIC_WORDS = frozenset(
    {"signed", "unsigned", "char", "short", "int", "long", "float", "double", "_Complex"}
)
QUALIFIERS = frozenset({"const", "volatile", "restrict", "_Atomic"})
STORAGE_CLASSES = frozenset({"typedef", "static", "extern", "_Thread_local"})
KEYWORDS = (
    ARITHMETIC_WORDS
    | QUALIFIERS
    | STORAGE_CLASSES
    | TAG_KEYWORDS
    | STATEMENT_KEYWORDS
    | {"sizeof", "void", "auto", "register", "inline"}
    | {"_Alignas", "_Alignof", "_Bool", "_Generic", "_Noreturn", "_Static_assert", "__func__"}
)

_WIDTHS = (8, 16, 32, 64)
_SIZED = [f"int{kind}{width}" for kind in ("", "_least", "_fast") for width in _WIDTHS]
_INTEGERS = (*_SIZED, "intptr", "intmax")
_FLOAT_LIMITS = "MANT_DIG DIG MIN_EXP MIN_10_EXP MAX_EXP MAX_10_EXP MAX EPSILON MIN TRUE_MIN"
_MATH = """acos asin atan atan2 cos sin tan acosh asinh atanh cosh sinh tanh exp exp2 expm1 frexp
    ilogb ldexp log log10 log1p log2 logb modf scalbn scalbln cbrt fabs hypot pow sqrt erf erfc
    lgamma tgamma ceil floor nearbyint rint lrint llrint round lround llround trunc fmod remainder
    remquo copysign nan nextafter nexttoward fdim fmax fmin fma"""
_COMPLEX = """cacos casin catan ccos csin ctan cacosh casinh catanh ccosh csinh ctanh cexp clog cabs
    cpow csqrt carg cimag conj cproj creal"""
_CLASSES = "alnum alpha blank cntrl digit graph lower print punct space upper xdigit"


def _in_each_precision(names: str) -> str:
    return " ".join(name + tail for name in names.split() for tail in ("", "f", "l"))


def _by_name(**names_by_header: str) -> dict[str, str]:
    return {
        name: f"{header}.h" for header, names in names_by_header.items() for name in names.split()
    }


# Each table maps a name to the header that declares it.
STANDARD_TYPES = _by_name(
    fenv="fenv_t fexcept_t",
    inttypes="imaxdiv_t",
    math="float_t double_t",
    setjmp="jmp_buf",
    signal="sig_atomic_t",
    stdarg="va_list",
    stdbool="bool",
    stddef="size_t ptrdiff_t wchar_t max_align_t",
    stdint=" ".join(f"{name}_t u{name}_t" for name in _INTEGERS),
    stdio="FILE fpos_t",
    stdlib="div_t ldiv_t lldiv_t",
    time="clock_t time_t",
    wchar="wint_t mbstate_t",
    wctype="wctype_t wctrans_t",
)
STANDARD_TAGS = _by_name(locale="lconv", time="tm timespec")
STANDARD_CONSTANTS = _by_name(
    errno="EDOM EILSEQ ERANGE",
    fenv="""FE_DIVBYZERO FE_INEXACT FE_INVALID FE_OVERFLOW FE_UNDERFLOW FE_ALL_EXCEPT FE_DOWNWARD
        FE_TONEAREST FE_TOWARDZERO FE_UPWARD""",
    float="FLT_RADIX DECIMAL_DIG "
    + " ".join(f"{t}_{limit}" for t in ("FLT", "DBL", "LDBL") for limit in _FLOAT_LIMITS.split()),
    limits="""CHAR_BIT SCHAR_MIN SCHAR_MAX UCHAR_MAX CHAR_MIN CHAR_MAX MB_LEN_MAX SHRT_MIN SHRT_MAX
        USHRT_MAX INT_MIN INT_MAX UINT_MAX LONG_MIN LONG_MAX ULONG_MAX LLONG_MIN LLONG_MAX
        ULLONG_MAX""",
    locale="LC_ALL LC_COLLATE LC_CTYPE LC_MONETARY LC_NUMERIC LC_TIME",
    math="""HUGE_VAL HUGE_VALF HUGE_VALL INFINITY NAN FP_INFINITE FP_NAN FP_NORMAL FP_SUBNORMAL
        FP_ZERO""",
    signal="SIGABRT SIGFPE SIGILL SIGINT SIGSEGV SIGTERM",
    stdbool="true false",
    stdint="SIZE_MAX PTRDIFF_MIN PTRDIFF_MAX "
    + " ".join(f"{name}_MIN {name}_MAX U{name}_MAX" for name in map(str.upper, _INTEGERS)),
    stdio="""BUFSIZ EOF FILENAME_MAX FOPEN_MAX L_tmpnam SEEK_CUR SEEK_END SEEK_SET TMP_MAX _IOFBF
        _IOLBF _IONBF""",
    stdlib="EXIT_FAILURE EXIT_SUCCESS RAND_MAX MB_CUR_MAX",
    time="CLOCKS_PER_SEC TIME_UTC",
    wchar="WCHAR_MIN WCHAR_MAX WEOF",
)
"""The macros that stand for a number."""
STANDARD_MACROS = {"assert": "assert.h"} | _by_name(
    errno="errno",
    math="""fpclassify isfinite isinf isnan isnormal signbit isgreater isgreaterequal isless
        islessequal islessgreater isunordered""",
    signal="SIG_DFL SIG_ERR SIG_IGN",
    stdarg="va_arg va_copy va_end va_start",
    stddef="NULL offsetof",
)
STANDARD_OBJECTS = _by_name(stdio="stdin stdout stderr")
STANDARD_FUNCTIONS = _by_name(
    complex=_in_each_precision(_COMPLEX),
    ctype="tolower toupper " + " ".join(f"is{name}" for name in _CLASSES.split()),
    fenv="""feclearexcept fegetexceptflag feraiseexcept fesetexceptflag fetestexcept fegetround
        fesetround fegetenv feholdexcept fesetenv feupdateenv""",
    inttypes="imaxabs imaxdiv strtoimax strtoumax wcstoimax wcstoumax",
    locale="setlocale localeconv",
    math=_in_each_precision(_MATH),
    setjmp="setjmp longjmp",
    signal="signal raise",
    stdio="""remove rename tmpfile tmpnam fclose fflush fopen freopen setbuf setvbuf fprintf fscanf
        printf scanf snprintf sprintf sscanf vfprintf vfscanf vprintf vscanf vsnprintf vsprintf
        vsscanf fgetc fgets fputc fputs getc getchar putc putchar puts ungetc fread fwrite fgetpos
        fseek fsetpos ftell rewind clearerr feof ferror perror""",
    stdlib="""atof atoi atol atoll strtod strtof strtold strtol strtoll strtoul strtoull rand srand
        aligned_alloc calloc free malloc realloc abort atexit at_quick_exit exit _Exit getenv
        quick_exit system bsearch qsort abs labs llabs div ldiv lldiv mblen mbtowc wctomb mbstowcs
        wcstombs""",
    string="""memcpy memmove strcpy strncpy strcat strncat memcmp strcmp strcoll strncmp strxfrm
        memchr strchr strcspn strpbrk strrchr strspn strstr strtok memset strerror strlen""",
    time="clock difftime mktime time timespec_get asctime ctime gmtime localtime strftime",
    wchar="""fwprintf fwscanf swprintf swscanf vfwprintf vfwscanf vswprintf vswscanf vwprintf
        vwscanf wprintf wscanf fgetwc fgetws fputwc fputws fwide getwc getwchar putwc putwchar
        ungetwc wcstod wcstof wcstold wcstol wcstoll wcstoul wcstoull wcscpy wcsncpy wmemcpy
        wmemmove wcscat wcsncat wcscmp wcscoll wcsncmp wcsxfrm wmemcmp wcschr wcscspn wcspbrk
        wcsrchr wcsspn wcsstr wcstok wmemchr wcslen wmemset wcsftime btowc wctob mbsinit mbrlen
        mbrtowc wcrtomb mbsrtowcs wcsrtombs""",
    wctype="towlower towupper iswctype wctype towctrans wctrans "
    + " ".join(f"isw{name}" for name in _CLASSES.split()),
)
HEADER_OF = (
    STANDARD_TYPES
    | STANDARD_TAGS
    | STANDARD_CONSTANTS
    | STANDARD_MACROS
    | STANDARD_OBJECTS
    | STANDARD_FUNCTIONS
)

# The words that can begin a type, apart from the user's typedefs.
TYPE_WORDS = ARITHMETIC_WORDS | QUALIFIERS | TAG_KEYWORDS | {"void", "_Bool", *STANDARD_TYPES}
NORMALISED_TYPE_WORDS = TypeWords(TYPE_WORDS)

# What a fresh name must not be. `I` is a macro of <complex.h>.
RESERVED = KEYWORDS | {*HEADER_OF, "I", "asm", "main", "unix", "linux"}


def include_lines(lexemes: Iterable[str]) -> str:
    """Return the directives that declare the standard names among the lexemes."""
    return include_directives(sorted({HEADER_OF[name] for name in HEADER_OF.keys() & lexemes}))


def include_directives(headers: Iterable[str]) -> str:
    return "".join(f"#include <{header}>\n" for header in headers)
