"""The built-in functions and constants of OpenCL C 1.2 (section 6.12 of the specification).

In a signature, `T` is the generic type and `S` its scalar. `G` and `U` are the signed and the
unsigned integer types of T's size and lanes, `R` the result of comparing two Ts, and `intN` a
type with T's lanes. `*T` points into any writable address space; `global*T` into that one.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import product

from progsmith.languages.typed.dialects.dialect import Prototype
from progsmith.languages.typed.parser import rules
from progsmith.languages.typed.parser import values as v

SCALARS = {
    name: getattr(v, name.upper())
    for name in "char uchar short ushort int uint long ulong half float double".split()
}
WIDTHS = (1, 2, 3, 4, 8, 16)
SIZE_TYPES = {"size_t": v.ULONG, "uintptr_t": v.ULONG, "ptrdiff_t": v.LONG, "intptr_t": v.LONG}
TYPES = {
    **{
        name + (str(width) if width > 1 else ""): v.vector(scalar, width)
        for (name, scalar), width in product(SCALARS.items(), WIDTHS)
    },
    **SIZE_TYPES,
    **{"void": v.VOID, "bool": v.BOOL, "sampler_t": v.SAMPLER, "event_t": v.EVENT},
    **{
        f"image{shape}_t": getattr(v, f"IMAGE{shape.upper()}")
        for shape in ["1d", "1d_array", "1d_buffer", "2d", "2d_array", "3d"]
    },
    "cl_mem_fence_flags": v.UINT,
}

_MATHS = "E LOG2E LOG10E LN2 LN10 PI PI_2 PI_4 1_PI 2_PI 2_SQRTPI SQRT2 SQRT1_2".split()
_CONSTANTS_BY_TYPE = {
    v.BOOL: "true false",
    v.INT: "CLK_LOCAL_MEM_FENCE CLK_GLOBAL_MEM_FENCE CLK_NORMALIZED_COORDS_TRUE "
    "CLK_NORMALIZED_COORDS_FALSE CLK_ADDRESS_NONE CLK_ADDRESS_CLAMP CLK_ADDRESS_CLAMP_TO_EDGE "
    "CLK_ADDRESS_REPEAT CLK_ADDRESS_MIRRORED_REPEAT CLK_FILTER_NEAREST CLK_FILTER_LINEAR "
    "CHAR_BIT CHAR_MAX CHAR_MIN UCHAR_MAX SHRT_MAX SHRT_MIN USHRT_MAX INT_MAX INT_MIN",
    v.UINT: "UINT_MAX",
    v.LONG: "LONG_MAX LONG_MIN",
    v.ULONG: "ULONG_MAX",
    v.FLOAT: "FLT_MAX FLT_MIN FLT_EPSILON MAXFLOAT HUGE_VALF INFINITY NAN "
    + " ".join(f"M_{name}_F" for name in _MATHS),
    v.DOUBLE: "DBL_MAX DBL_MIN DBL_EPSILON HUGE_VAL " + " ".join(f"M_{name}" for name in _MATHS),
}
CONSTANTS = {name: kind for kind, names in _CONSTANTS_BY_TYPE.items() for name in names.split()}

_FLOATS = "half float double"
_INTEGERS = "char uchar short ushort int uint long ulong"
_ALL = f"{_INTEGERS} {_FLOATS}"
_FAST = "cos exp exp2 exp10 log log2 log10 recip rsqrt sin sqrt tan"
_ATOMIC = "add sub xchg min max and or xor"
_ONE, _TO_FOUR = (1,), (1, 2, 3, 4)


def _prefixed(prefixes: str, names: str) -> str:
    return " ".join(prefix + name for prefix in prefixes.split() for name in names.split())


def _atomic(operands: str) -> str:
    return f"T: global*T{operands} | T: local*T{operands}"


# Names, element types, lanes, and the signatures as "result: parameters".
_GENERIC = (
    (
        "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi erf erfc "
        "exp exp2 exp10 expm1 fabs floor lgamma log log2 log10 log1p logb rint round rsqrt sin "
        "sinh sinpi sqrt tan tanh tanpi tgamma trunc degrees radians sign",
        _FLOATS, WIDTHS, "T: T",
    ),
    (
        "atan2 atan2pi copysign fdim fmod hypot maxmag minmag nextafter pow powr remainder",
        _FLOATS, WIDTHS, "T: T T",
    ),
    ("fmax fmin", _FLOATS, WIDTHS, "T: T T | T: T S"),
    ("fma mad", _FLOATS, WIDTHS, "T: T T T"),
    ("fract modf sincos", _FLOATS, WIDTHS, "T: T *T"),
    ("frexp lgamma_r", _FLOATS, WIDTHS, "T: T *intN"),
    ("remquo", _FLOATS, WIDTHS, "T: T T *intN"),
    ("ilogb", _FLOATS, WIDTHS, "intN: T"),
    ("ldexp", _FLOATS, WIDTHS, "T: T intN | T: T int"),
    ("pown rootn", _FLOATS, WIDTHS, "T: T intN"),
    ("nan", _FLOATS, WIDTHS, "T: U"),
    (_prefixed("half_ native_", _FAST), "float", WIDTHS, "T: T"),
    (_prefixed("half_ native_", "divide powr"), "float", WIDTHS, "T: T T"),
    ("mix", _FLOATS, WIDTHS, "T: T T T | T: T T S"),
    ("step", _FLOATS, WIDTHS, "T: T T | T: S T"),
    ("smoothstep", _FLOATS, WIDTHS, "T: T T T | T: S S T"),
    ("max min", _ALL, WIDTHS, "T: T T | T: T S"),
    ("clamp", _ALL, WIDTHS, "T: T T T | T: T S S"),
    ("abs", _INTEGERS, WIDTHS, "U: T"),
    ("abs_diff", _INTEGERS, WIDTHS, "U: T T"),
    ("add_sat sub_sat hadd rhadd mul_hi rotate", _INTEGERS, WIDTHS, "T: T T"),
    ("clz popcount", _INTEGERS, WIDTHS, "T: T"),
    ("mad_hi mad_sat", _INTEGERS, WIDTHS, "T: T T T"),
    ("mul24", "int uint", WIDTHS, "T: T T"),
    ("mad24", "int uint", WIDTHS, "T: T T T"),
    ("cross", _FLOATS, (3, 4), "T: T T"),
    ("dot distance", _FLOATS, _TO_FOUR, "S: T T"),
    ("length", _FLOATS, _TO_FOUR, "S: T"),
    ("normalize", _FLOATS, _TO_FOUR, "T: T"),
    ("fast_distance", "float", _TO_FOUR, "S: T T"),
    ("fast_length", "float", _TO_FOUR, "S: T"),
    ("fast_normalize", "float", _TO_FOUR, "T: T"),
    (
        "isequal isnotequal isgreater isgreaterequal isless islessequal islessgreater isordered "
        "isunordered",
        _FLOATS, WIDTHS, "R: T T",
    ),
    ("isfinite isinf isnan isnormal signbit", _FLOATS, WIDTHS, "R: T"),
    ("any all", "char short int long", WIDTHS, "int: T"),
    ("bitselect", _ALL, WIDTHS, "T: T T T"),
    ("select", _ALL, WIDTHS, "T: T T G | T: T T U"),
    ("get_work_dim", "uint", _ONE, "uint:"),
    (
        _prefixed("get_", "global_id local_id group_id global_size local_size num_groups")
        + " get_global_offset",
        "uint", _ONE, "size_t: uint",
    ),
    ("barrier mem_fence read_mem_fence write_mem_fence", "uint", _ONE, "void: uint"),
    (_prefixed("atomic_", _ATOMIC), "int uint", _ONE, _atomic(" T")),
    ("atomic_xchg", "float", _ONE, _atomic(" T")),
    ("atomic_inc atomic_dec", "int uint", _ONE, _atomic("")),
    ("atomic_cmpxchg", "int uint", _ONE, _atomic(" T T")),
    (_prefixed("atom_", _ATOMIC), "int uint long ulong", _ONE, _atomic(" T")),
    ("atom_inc atom_dec", "int uint long ulong", _ONE, _atomic("")),
    ("atom_cmpxchg", "int uint long ulong", _ONE, _atomic(" T T")),
    (
        "async_work_group_copy", _ALL, WIDTHS,
        "event_t: local*T global*const*T size_t event_t"
        "| event_t: global*T local*const*T size_t event_t",
    ),
    ("wait_group_events", "int", _ONE, "void: int private*event_t"),
    ("prefetch", _ALL, WIDTHS, "void: global*const*T size_t"),
    *(
        row
        for width in WIDTHS[1:]
        for row in (
            (f"vload{width}", _ALL, (width,), "T: size_t *const*S | T: size_t constant*const*S"),
            (f"vstore{width}", _ALL, (width,), "void: T size_t *S"),
        )
    ),
)  # fmt: skip

WRITERS = (
    *_prefixed("atomic_ atom_", f"{_ATOMIC} inc dec cmpxchg").split(),
    *_prefixed("vstore", "2 3 4 8 16").split(),
    *_prefixed("write_image", "f i ui").split(),
    "async_work_group_copy",
)
"""The built-ins that are called in order to write through a pointer or to an image."""

_COORDINATES = {
    "image1d_t": "",
    "image1d_array_t": "2",
    "image2d_t": "2",
    "image2d_array_t": "4",
    "image3d_t": "4",
}
_PIXELS = {"f": "float4", "i": "int4", "ui": "uint4"}
_SPACES = {"private": v.PRIVATE, "global": v.GLOBAL, "local": v.LOCAL, "constant": v.CONSTANT}


@cache
def signatures(name: str) -> tuple[Prototype, ...]:
    """Give a built-in's overloads; none for a name that is not modelled."""
    found = [*_generic(name), *_conversions(name), *_image_functions(name)]
    return tuple(dict.fromkeys(found))


def _generic(name: str) -> Iterator[Prototype]:
    for names, elements, widths, forms in _GENERIC:
        if name in names.split():
            for element, width, form in product(elements.split(), widths, forms.split("|")):
                yield from _expand(form, v.vector(SCALARS[element], width))


def _expand(form: str, generic: int) -> Iterator[Prototype]:
    scalar, width = v.base(generic), v.lanes(generic)
    names = TYPES | {
        "T": generic,
        "S": scalar,
        "G": v.vector(v.signed(scalar), width),
        "U": v.vector(v.signed(scalar) + 1, width),
        "R": rules.truth(generic),
        "intN": v.vector(v.INT, width),
    }
    return product(*(_choices(part, names) for part in form.replace(":", " ").split()))


def _choices(part: str, names: dict[str, int]) -> list[int]:
    *qualifiers, name = part.split("*")
    if not qualifiers:
        return [names[name]]
    target = names[name] | (v.CONST if "const" in qualifiers else 0)
    spaces = [qualifiers[0]] if qualifiers[0] else ["private", "global", "local"]
    return [v.derive(target | _SPACES[space], v.POINTER) for space in spaces]


def _conversions(name: str) -> Iterator[Prototype]:
    match = re.fullmatch(r"(convert|as)_([a-z]+\d*)((?:_sat)?(?:_rt[ezpn])?)", name)
    if not match or not v.is_arithmetic(result := TYPES.get(match[2], v.UNKNOWN)):
        return
    for scalar, width in product(SCALARS.values(), WIDTHS):
        source = v.vector(scalar, width)
        if match[1] == "convert":
            if v.lanes(source) == v.lanes(result):
                yield result, source
        elif not match[3] and v.size_in_bytes(source) == v.size_in_bytes(result):
            yield result, source


def _image_functions(name: str) -> Iterator[Prototype]:
    access = re.fullmatch(r"(read|write)_image(f|i|ui)", name)
    for image_name, width in _COORDINATES.items():
        image, exact, real = TYPES[image_name], TYPES[f"int{width}"], TYPES[f"float{width}"]
        if access and access[1] == "write":
            yield v.VOID, image | v.WRITE_ONLY, exact, TYPES[_PIXELS[access[2]]]
        elif access:
            pixel = TYPES[_PIXELS[access[2]]]
            yield from ((pixel, image, v.SAMPLER, exact), (pixel, image, v.SAMPLER, real))
            yield pixel, image, exact
        elif result := _image_query(name, image):
            yield from ((result, image), (result, image | v.WRITE_ONLY))
    if access:
        pixel, buffer = TYPES[_PIXELS[access[2]]], v.IMAGE1D_BUFFER
        writing = (v.VOID, buffer | v.WRITE_ONLY, v.INT, pixel)
        yield writing if access[1] == "write" else (pixel, buffer, v.INT)
    elif result := _image_query(name, v.IMAGE1D_BUFFER):
        yield from ((result, v.IMAGE1D_BUFFER), (result, v.IMAGE1D_BUFFER | v.WRITE_ONLY))


def _image_query(name: str, image: int) -> int | None:
    if name == "get_image_dim" and image >= v.IMAGE2D:
        return v.vector(v.INT, 4 if image == v.IMAGE3D else 2)
    least = {"get_image_width": v.IMAGE1D, "get_image_height": v.IMAGE2D}
    return v.INT if image >= (least | {"get_image_depth": v.IMAGE3D}).get(name, 99) else None
