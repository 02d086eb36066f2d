"""Gives OpenCL C's built-in functions in terms of C's library, or of CUDA's."""

import re
from collections.abc import Sequence

from progsmith.export.translation.helpers import (
    LANES,
    Helpers,
    Untranslatable,
    call,
    in_lane,
    made,
    spelled,
    width_of,
)
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression
from progsmith.syntax.types import Type

IN_C = frozenset(
    """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1
    fabs fdim floor fma fmax fmin fmod hypot ilogb ldexp lgamma log log10 log1p log2 logb nextafter
    pow remainder rint round sin sinh sqrt tan tanh tgamma trunc""".split()
)
_IN_THE_HEADERS = re.compile(
    r"get_(global|local|group)_(id|size|offset)|get_num_groups|get_image_(width|height|depth)"
)

# The formulas are for one lane. T is its type, U the unsigned one, and W one of twice the BITS.
_ON_ANY = {"min": "b < a ? b : a", "max": "a < b ? b : a"}
_ON_FLOATS = {
    "acospi": "acos(a) / PI",
    "asinpi": "asin(a) / PI",
    "atanpi": "atan(a) / PI",
    "atan2pi": "atan2(a, b) / PI",
    "clamp": "fmin(fmax(a, b), c)",
    "cospi": "cos(PI * a)",
    "degrees": "180 / PI * a",
    "divide": "a / b",
    "exp10": "pow((T)10, a)",
    "fract": "(b = floor(a), fmin(a - b, nextafter((T)1, (T)0)))",
    "mad": "a * b + c",
    "maxmag": "fabs(a) > fabs(b) ? a : fabs(b) > fabs(a) ? b : fmax(a, b)",
    "minmag": "fabs(a) < fabs(b) ? a : fabs(b) < fabs(a) ? b : fmin(a, b)",
    "mix": "a + (b - a) * c",
    "modf": "(b = trunc(a), a - b)",
    "pown": "pow(a, (T)b)",
    "powr": "pow(a, b)",
    "radians": "PI / 180 * a",
    "recip": "1 / a",
    "rootn": "b % 2 ? copysign(pow(fabs(a), (T)1 / b), a) : pow(a, (T)1 / b)",
    "rsqrt": "1 / sqrt(a)",
    "sign": "(a > 0) - (a < 0)",
    "sincos": "(b = cos(a), sin(a))",
    "sinpi": "sin(PI * a)",
    "smoothstep": "c <= a ? 0 : c >= b ? 1 : (c = (c - a) / (b - a), c * c * (3 - 2 * c))",
    "step": "b < a ? 0 : 1",
    "tanpi": "tan(PI * a)",
}
_TESTS = {
    "isequal": "a == b",
    "isfinite": "fabs(a) < INFINITY",
    "isgreater": "a > b",
    "isgreaterequal": "a >= b",
    "isinf": "fabs(a) == INFINITY",
    "isless": "a < b",
    "islessequal": "a <= b",
    "islessgreater": "a < b || a > b",
    "isnan": "a != a",
    "isnotequal": "a != b",
    "isordered": "a == a && b == b",
    "isunordered": "a != a || b != b",
    "signbit": "copysign((T)1, a) < 0",
}
_SATURATED = "{0} < LEAST ? LEAST : {0} > MOST ? MOST : {0}"
_ON_INTEGERS = {
    "abs": "a > 0 ? (U)a : -(U)a",
    "abs_diff": "a > b ? (U)a - (U)b : (U)b - (U)a",
    "add_sat": _SATURATED.format("(W)a + b"),
    "bitselect": "(a & ~c) | (b & c)",
    "clamp": "a < b ? b : a > c ? c : a",
    "clz": "leading_zeros((U)a) - (64 - BITS)",
    "hadd": "(a >> 1) + (b >> 1) + (a & b & 1)",
    "mad24": "a * b + c",
    "mad_hi": "(U)((W)a * b >> BITS) + (U)c",
    "mul24": "a * b",
    "mul_hi": "(W)a * b >> BITS",
    "popcount": "count_ones((U)a)",
    "rhadd": "(a >> 1) + (b >> 1) + ((a | b) & 1)",
    "rotate": "(U)a << (b & (BITS - 1)) | (U)a >> (-(U)b & (BITS - 1))",
    "sub_sat": f"LEAST == 0 && a < b ? 0 : {_SATURATED.format('(W)a - b')}",
    "upsample": "(ulong)a << BITS | b",
}
# What each stores in C, and what does that in CUDA. The old value is `old`.
_ATOMICS = {
    "add": ("(U)old + b", "atomicAdd(b)"),
    "sub": ("(U)old - b", "atomicAdd(-b)"),
    "inc": ("(U)old + 1", "atomicAdd(1)"),
    "dec": ("(U)old - 1", "atomicAdd(-1)"),
    "and": ("old & b", "atomicAnd(b)"),
    "or": ("old | b", "atomicOr(b)"),
    "xor": ("old ^ b", "atomicXor(b)"),
    "min": ("b < old ? b : old", "atomicMin(b)"),
    "max": ("b > old ? b : old", "atomicMax(b)"),
    "xchg": ("b", "atomicExch(b)"),
    "cmpxchg": ("old == b ? c : old", "atomicCAS(b, c)"),
}
_ROUNDINGS = {"rte": "rint(a)", "rtp": "ceil(a)", "rtn": "floor(a)"}
_SQUARE = "a * a"
_PRODUCTS = {"dot": "a * b", "length": _SQUARE, "distance": "(a - b) * (a - b)"}


class Library:
    def __init__(self, helpers: Helpers) -> None:
        self._helpers = helpers

    def translate(self, name: str, node: nodes.Call) -> Expression:
        """The node's arguments are already translated, and have the types of the parameters."""
        plain = re.sub(r"^(native|half|fast)_", "", name)
        is_cuda = self._helpers.target == "cuda"
        if _IN_THE_HEADERS.fullmatch(name) or (name in ("get_work_dim", "barrier") and not is_cuda):
            return node
        if name == "barrier":
            return call("__syncthreads", (), node.type)
        if re.fullmatch(r"(read_|write_)?mem_fence", name):
            return call("mem_fence", node.arguments, node.type)
        if found := re.fullmatch(r"convert_[a-z]+\d*(_sat)?_?(\w*)", name):
            return self._convert(name, node, bool(found[1]), found[2])
        if found := re.fullmatch(r"v(load|store)(\d+)", name):
            return self._load_or_store(name, node, int(found[2]))
        if (found := re.fullmatch(r"atom(?:ic)?_(\w+)", name)) and found[1] in _ATOMICS:
            return self._atomic(found[1], node)
        if re.fullmatch(r"(read|write)_image(f|i|ui)|get_image_dim", name):
            return self._on_image(name, node)
        if plain in (*_PRODUCTS, "normalize", "cross", "any", "all"):
            return self._across_lanes(plain, node)
        if node.arguments and (formula := _formula(plain, node)):
            return self.lanewise(plain, formula, node)
        raise Untranslatable(f"the function {name}", node)

    def lanewise(self, name: str, formula: str, node: nodes.Call) -> Expression:
        """A vector's function calls that of a scalar for each lane."""
        of, parameters = node.arguments[0].type.scalar, [each.type for each in node.arguments]
        if name in IN_C:
            scalar = _for_type(name, of)
        else:
            lanes = [_lane_type(each) for each in parameters]
            scalar = self._helpers.lanewise(name, _for_type(formula, of), node.type.scalar, lanes)
        if not width_of(node.type):
            return call(scalar, node.arguments, node.type)
        listed = ", ".join(
            "&" * isinstance(each.plain, types.Pointer) + letter
            for each, letter in zip(parameters, "abc", strict=False)
        )
        formula = f"{'-' * (name in _TESTS)}{scalar}({listed})"
        return call(
            self._helpers.lanewise(name, formula, node.type, parameters), node.arguments, node.type
        )

    def _convert(self, name: str, node: nodes.Call, saturates: bool, rounding: str) -> Expression:
        source, target = node.arguments[0].type.scalar, node.type.scalar
        formula = "a"
        if isinstance(target, types.Floating):
            if rounding not in ("", "rte"):
                raise Untranslatable(f"the rounding of {name}", node)
        elif isinstance(source, types.Floating):
            formula = _for_type(_ROUNDINGS.get(rounding, "a"), source)
            if saturates:
                bounded = _for_type("a <= LEAST ? LEAST : a >= MOST ? MOST : (T)", target)
                formula = f"a != a ? 0 : {bounded}{formula}"
        elif saturates:
            formula = (
                "a < 0 && (long)a < (long)LEAST ? LEAST : a > 0 && (ulong)a > MOST ? MOST : (T)a"
            )
            formula = _for_type(formula, target)
        parameters = [node.arguments[0].type]
        return call(
            self._helpers.lanewise(name, formula, node.type, parameters), node.arguments, node.type
        )

    def _load_or_store(self, name: str, node: nodes.Call, width: int) -> Expression:
        if name.startswith("vload"):
            lanes = [f"b[{width} * a + {lane}]" for lane in range(width)]
            lines = [f"return {made(node.type, lanes)};"]
        else:
            lines = [f"c[{width} * b + {lane}] = a.{LANES[lane]};" for lane in range(width)]
        return self._helpers.function(name, node.type, node.arguments, *lines)

    def _atomic(self, operation: str, node: nodes.Call) -> Expression:
        of, (stored, in_cuda) = node.type.plain, _ATOMICS[operation]
        if self._helpers.target == "c":
            lines = [f"{spelled(of)} old = *a;", f"*a = {_for_type(stored, of)};", "return old;"]
        else:
            word = spelled(of)
            if of.size == 8:  # CUDA has them for `long long`, and only these two with a sign.
                is_signed = operation in ("min", "max") and not of.is_unsigned
                word = "long long" if is_signed else "unsigned long long"
            function, operands = in_cuda.rstrip(")").split("(")
            listed = ", ".join(f"({word}){each}" for each in operands.split(", "))
            lines = [f"return {function}(({word}*)a, {listed});"]
        return self._helpers.function(f"atomic_{operation}", node.type, node.arguments, *lines)

    def _on_image(self, name: str, node: nodes.Call) -> Expression:
        image = node.arguments[0].type.plain
        assert isinstance(image, types.Image)
        if image.dimensions not in ("1d", "2d", "3d"):
            raise Untranslatable(f"the type image{image.dimensions}_t", node)
        axes, arguments = int(image.dimensions[0]), node.arguments
        if name == "get_image_dim":
            sides = ["a.width", "a.height", "a.depth", "0"][: width_of(node.type)]
            lines = [f"return {made(node.type, sides)};"]
        elif name.startswith("write"):
            pixels = f"(({spelled(arguments[2].type)}*)a.pixels)"
            index = f"pixel_index(a, CLK_ADDRESS_CLAMP, {_point('b', axes)})"
            lines = [f"long index = {index};", f"if (index >= 0) {pixels}[index] = c;"]
        else:
            lines = _reading(node.type, arguments, axes)
        return self._helpers.function(name, node.type, arguments, *lines)

    def _across_lanes(self, name: str, node: nodes.Call) -> Expression:
        parameters = [each.type for each in node.arguments]
        lanes = range(width_of(parameters[0]) or 1)

        def joined(operator: str, formula: str) -> str:
            return f" {operator} ".join(in_lane(formula, parameters, lane) for lane in lanes)

        if name in ("any", "all"):
            lines = [f"return {joined('||' if name == 'any' else '&&', 'a < 0')};"]
        elif name == "cross":
            products = [f"a.{p} * b.{q} - a.{q} * b.{p}" for p, q in ("yz", "zx", "xy")]
            lines = [f"return {made(node.type, [*products, '0'][: len(lanes)])};"]
        elif name == "normalize":
            scaled = [in_lane("a / size", parameters, lane) for lane in lanes]
            lines = [f"T size = sqrt({joined('+', _SQUARE)});"]
            lines += [f"return size == 0 ? a : {made(node.type, scaled)};"]
        else:
            total = joined("+", _PRODUCTS[name])
            lines = [f"return {total};" if name == "dot" else f"return sqrt({total});"]
        lines = [_for_type(line, parameters[0].scalar) for line in lines]
        return self._helpers.function(name, node.type, node.arguments, *lines)


def selection(condition: Type) -> str:
    """Give the formula of `select`. A vector chooses by the highest bit of each lane."""
    if not width_of(condition):
        return "c ? b : a"
    return f"({spelled(condition.scalar).removeprefix('u')})c < 0 ? b : a"


def _formula(name: str, node: nodes.Call) -> str | None:
    of = node.arguments[0].type.scalar
    if name == "select":
        return selection(node.arguments[2].type)
    if isinstance(of, types.Floating):
        return name if name in IN_C else (_ON_ANY | _ON_FLOATS | _TESTS).get(name)
    return (_ON_ANY | _ON_INTEGERS).get(name) if isinstance(of, types.Integer) else None


def _for_type(formula: str, of: Type) -> str:
    """Fill in the words of a formula that depend on the type of a lane."""
    name, bits = spelled(of), 8 * of.size
    if isinstance(of, types.Floating):
        suffix = "f" * (of.size == 4)
        words = {each: each + suffix for each in IN_C} | {"PI": f"3.141592653589793{suffix}"}
    else:
        most = 2 ** (bits - (not of.is_unsigned)) - 1
        wide = "long" if of.size < 8 else "__int128"
        words = {
            "U": f"u{name.removeprefix('u')}",
            "W": f"unsigned {wide}" if of.is_unsigned else wide,
            "BITS": str(bits),
            "MOST": f"{most}{'u' * of.is_unsigned}",
            "LEAST": "0" if of.is_unsigned else f"(-{most} - 1)",
        }
    return re.sub(r"\w+", lambda word: (words | {"T": name}).get(word[0], word[0]), formula)


def _lane_type(of: Type) -> Type:
    if isinstance(plain := of.plain, types.Pointer):
        return types.Pointer(plain.element.scalar)
    return of.scalar


def _point(name: str, axes: int) -> str:
    given = [name] if axes == 1 else [f"{name}.{lane}" for lane in LANES[:axes]]
    return ", ".join([*given, "0", "0"][:3])


def _reading(pixel: Type, arguments: Sequence[Expression], axes: int) -> list[str]:
    sampler, name = ("b", "c") if len(arguments) == 3 else ("CLK_ADDRESS_NONE", "b")
    place, lines = f"a, {sampler}, {_point(name, axes)}", []
    is_between = isinstance(arguments[-1].type.scalar, types.Floating)
    if is_between and isinstance(pixel.scalar, types.Floating):
        channels = [f"interpolated({place}, {axes}, {channel})" for channel in range(4)]
        lines.append(f"if (b & CLK_FILTER_LINEAR) return {made(pixel, channels)};")
    return [
        *lines,
        f"long index = {'nearest_index' if is_between else 'pixel_index'}({place});",
        f"return index < 0 ? {made(pixel, ['0'] * 4)} : (({spelled(pixel)}*)a.pixels)[index];",
    ]
