"""Spells CUDA's words and idioms as a person would in OpenCL C."""

import re
from collections.abc import Container, Iterator, Sequence

from progsmith.corpus.cuda.definitions import closing_angle
from progsmith.languages.clike.brackets import closing
from progsmith.syntax.lexer import is_name, lex

TYPE = re.compile(
    r"(?:u?(?:char|short|int|long)|float|double|half)(?:[2348]|16)?|unsigned|signed|bool|size_t|void"
)
_MATHS = """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh cospi erf erfc exp
    exp2 exp10 expm1 fabs fdim floor fma fmax fmin fmod hypot ldexp lgamma log log2 log10 log1p pow
    remainder rint round rsqrt sin sinh sinpi sqrt tan tanh tgamma trunc""".split()
BUILT_INS = {*_MATHS, *"min max abs clamp dot cross length normalize sign mix mad".split()}
"""A file's own functions of these names give way to OpenCL's."""
_DROPPED = """__device__ __host__ __forceinline__ __noinline__ __inline__ __inline inline static
    register typename __ldg"""
_WORDS = dict.fromkeys(_DROPPED.split(), "") | {
    "__global__": "kernel",
    "__shared__": "local",
    "__constant__": "constant",
    "__restrict__": "restrict",
    "__restrict": "restrict",
    "constexpr": "const",
    "nullptr": "0",
    "NULL": "0",
    "__half": "half",
    "cufftReal": "float",
    **dict.fromkeys(("cuComplex", "cuFloatComplex", "cufftComplex"), "float2"),
    **dict.fromkeys(("cuDoubleComplex", "cufftDoubleComplex"), "double2"),
    "ptrdiff_t": "long",
    "ssize_t": "long",
    "warpSize": "32",
    "__mul24": "mul24",
    "__umul24": "mul24",
    "__mulhi": "mul_hi",
    "__umulhi": "mul_hi",
    "__popc": "popcount",
    "__popcll": "popcount",
    "__clz": "clz",
    "__fdividef": "native_divide",
    "__float_as_int": "as_int",
    "__float_as_uint": "as_uint",
    "__int_as_float": "as_float",
    "__uint_as_float": "as_float",
    "__float2int_rn": "convert_int_rte",
    "__float2int_rd": "convert_int_rtn",
    "__float2int_ru": "convert_int_rtp",
    "__float2int_rz": "convert_int",
    **{f"{name}f": name for name in _MATHS},
    "atomicExch": "atomic_xchg",
    "atomicCAS": "atomic_cmpxchg",
    **{f"atomic{op}": f"atomic_{op.lower()}" for op in "Add Sub Min Max And Or Xor".split()},
    **{f"__{f}f": f"native_{f}" for f in "sin cos tan exp exp10 log log2 log10".split()},
    **{
        f"{sign}int{bits}_t": sign + name
        for sign in ("", "u")
        for bits, name in ((8, "char"), (16, "short"), (32, "int"), (64, "long"))
    },
    # Keywords of OpenCL that are ordinary names in CUDA.
    **{word: f"{word}_" for word in ("kernel", "global", "local", "constant", "pipe")},
}
_IDS = {
    "threadIdx": "get_local_id",
    "blockIdx": "get_group_id",
    "blockDim": "get_local_size",
    "gridDim": "get_num_groups",
}
_CASTS = ("static_cast", "reinterpret_cast", "const_cast")


def _product(a: str, b: str) -> str:
    """Return a pattern for the product of two of CUDA's ids, along the axis `@`."""
    a, b = (rf"(?:\( (?:\w+ ){{1,2}}\) )?(?:{id_} \. @|\( {id_} \. @ \))" for id_ in (a, b))
    plain = rf"{a} \* {b}|{b} \* {a}|mul24 \( (?:{a} , {b}|{b} , {a}) \)"
    return rf"(?:{plain}|(?<![\w)] )\( (?:{plain}) \))"


_BASE, _OWN = _product("blockIdx", "blockDim"), r"threadIdx \. @"
# An idiom counts only where no tighter operator takes a part of it.
_GLOBAL_IDS = {
    rf"(?<![-*/%] )(?:{_BASE} \+ {_OWN}|{_OWN} \+ {_BASE})(?! [*/%])": "get_global_id",
    rf"(?<![/%] ){_product('gridDim', 'blockDim')}": "get_global_size",
}
_IDIOMS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        **{
            pattern.replace("@", axis): f"{function} ( {dimension} )"
            for pattern, function in _GLOBAL_IDS.items()
            for dimension, axis in enumerate("xyz")
        },
        **{
            rf"\b{cuda} \. {axis}\b": f"{function} ( {dimension} )"
            for cuda, function in _IDS.items()
            for dimension, axis in enumerate("xyz")
        },
        r"\b__syncthreads \( \)": "barrier ( CLK_LOCAL_MEM_FENCE )",
        r"\b__threadfence_block \( \)": "mem_fence ( CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE )",
        r"\bmake_(\w+[234]) \(": r"( \1 ) (",
        r"\bmake_cu(?:Float)?Complex \(": "( float2 ) (",
        r"\bmake_cuDoubleComplex \(": "( double2 ) (",
        r"\blong long\b": "long",
        r"\b(\d\w*?)(?:ll|LL)\b": r"\1L",
        r"\bif const \(": "if (",
        rf"\b((?:{TYPE.pattern}) \w+) \{{ \}} ;": r"\1 = 0 ;",
        rf"\b((?:{TYPE.pattern}) \w+) \{{ ([^{{}};,]+) \}} ;": r"\1 = \2 ;",
        r'\bextern "C"': "",
        r"\busing (\w+) = ([^;]+);": r"typedef \2\1 ;",
        r"(?<=[;{}] )(?:static_assert|assert|__builtin_assume) \([^;]*; ": "",
        # A constant reference is as good as a copy.
        r"(?<=[(,] )const ((?:\w+ )+)& (?=\w+ [,)])": r"const \1",
    }.items()
]


def respelled(lexemes: Sequence[str], types: Container[str]) -> list[str]:
    """Rewrite what can be rewritten without knowing what any variable is."""
    words = [_WORDS.get(word, word) for word in _unqualified(lexemes)]
    text = " ".join(_with_c_casts([word for word in words if word], types))
    for pattern, replacement in _IDIOMS:
        text = pattern.sub(replacement, text)
    return lex(text, cpp=True)


def _unqualified(lexemes: Sequence[str]) -> list[str]:
    """Drop namespaces, as in `std::min` and `::min`."""
    kept: list[str] = []
    for word in lexemes:
        if word != "::":
            kept.append(word)
        elif kept and is_name(kept[-1]) and kept[-1] not in ("return", "const", "else"):
            kept.pop()
    return kept


def _with_c_casts(words: Sequence[str], types: Container[str]) -> Iterator[str]:
    """Write `static_cast<T>(x)` and `T(x)` as `(T)(x)`, in brackets if a postfix follows."""
    index = 0
    while index < len(words):
        word = words[index]
        start = closing_angle(words, index + 1) + 1 if word in _CASTS else index + 1
        is_type = word in _CASTS or word in types or TYPE.fullmatch(word)
        if is_type and list(words[start : start + 1]) == ["("]:
            kind = words[index + 2 : start - 1] or [word]
            index = closing(words, start)
            cast = ["(", *kind, ")", *_with_c_casts(words[start : index + 1], types)]
            has_postfix = {"[", ".", "->"}.intersection(words[index + 1 : index + 2])
            yield from ["(", *cast, ")"] if has_postfix else cast
        else:
            yield word
        index += 1
