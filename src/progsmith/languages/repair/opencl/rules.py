"""Says what repair needs to know of OpenCL: its vectors, images, address spaces and built-ins."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from progsmith.languages.opencl import words
from progsmith.languages.repair import infer_types
from progsmith.languages.repair.code import BOUNDARIES, KEYWORDS, Code
from progsmith.languages.repair.opencl.conversions import CONVERSION_FIXITS
from progsmith.languages.repair.opencl.declarations import DECLARATION_FIXITS
from progsmith.languages.repair.opencl.lowering import lowered, with_one_sub_group
from progsmith.languages.repair.opencl.variables import moved_variables
from progsmith.languages.repair.preamble import CONSTANT, MACRO, TYPE, Resolution, macro
from progsmith.languages.repair.rules import LanguageRules
from progsmith.languages.repair.scanning import words_of
from progsmith.toolchain.libclang import header_folder

_KERNEL = re.compile(
    r"\b(?:__)?kernel\s+(?:void|__attribute|__?\w+\s*\()|\bvoid\s+(?:__)?kernel\s+\w"
    r"|\b\w*(?:KERNEL|__kernel)\w*\s+void\b"
)
_WORK_ITEM = re.compile(r"\bget_(?:global|local|group)_id\b")
_SWIZZLE = re.compile(r"[xyzw]{1,4}|[sS][\da-fA-F]+|hi|lo|even|odd")
_HAS_EFFECT = re.compile(r"barrier|fence|write_|atom|vstore|prefetch|async_|wait_")
_SAMPLER = "CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST"


class OpenCLRules(LanguageRules):
    scalars = ("float", "int", "float4", "uint")
    keywords = KEYWORDS
    fixits = (*LanguageRules.fixits, *DECLARATION_FIXITS, *CONVERSION_FIXITS)
    entry_point = _KERNEL
    reserved_prefix = "__"  # Hosts pass such names as _DOUBLE_.
    standard_definition = staticmethod(lowered)
    moved_variables = staticmethod(moved_variables)
    is_entry_point = staticmethod(words.is_kernel)

    def is_worth_repairing(self, code: str) -> bool:
        """Host code that merely speaks of kernels is not."""
        return bool(_KERNEL.search(code) or _WORK_ITEM.search(code))

    def spelled_type(self, name: str) -> str | None:
        if sized := super().spelled_type(name):
            return sized
        parts = words_of(name)
        spelled = [word for word in parts if word in words.ELEMENT_TYPES | words.VECTOR_TYPES]
        if spelled or name.lower() in words.SCALAR_TYPES:
            return spelled[-1] if spelled else name.lower()
        width = re.search(r"(?<=[A-Za-z_])(?:[2348]|16)(?=(?:_t|f)?$)", name)
        return width and f"float{width[0]}"

    def vector_for(self, members: Collection[str], scalar: str) -> str | None:
        if not members or not all(map(_SWIZZLE.fullmatch, members)):
            return None
        needed = max(map(_width_needed, members))
        element = re.sub(r"\d+", "", scalar)
        width = next(width for width in (2, 4, 8, 16) if width >= needed)
        return f"{element if element in words.ELEMENT_TYPES else 'int'}{width}"

    def qualifiers(self, code: Code, name: str) -> list[str]:
        parts, uses = set(words_of(name)), code.uses(name)
        parts |= {"local"} if "shared" in parts else set()
        before_void = all(code[use + 1] == "void" and code[use + 2] != "*" for use in uses)
        spelled = sorted(parts & {*words.ADDRESS_SPACES, "const", "restrict", "volatile"})
        if before_void and "kernel" in parts:
            return ["kernel"]
        if before_void:
            return ["" if _KERNEL.search(code.text) else "kernel", ""]
        return list(dict.fromkeys([" ".join(spelled), "", "global"]))

    def from_built_ins(self, code: Code, name: str, uses: Sequence[int]) -> Iterator[Resolution]:
        if all(code[use + 1] == "(" and code.enclosing[use] >= 0 for use in uses):
            if "reqd_sub_group_size" not in code.text and (whole := with_one_sub_group(name)):
                yield whole
            yield from (macro(MACRO, name, body) for body in _built_ins_like(code, name))
        else:
            yield from _arguments_of_built_ins(code, name, uses)
            yield from _images(code, name)
            yield from self._tables(code, name, uses)
        yield from _whole_calls(code, name)

    def _tables(self, code: Code, name: str, uses: Sequence[int]) -> Iterator[Resolution]:
        """Declare an array or a struct that is only read. It will become a kernel's parameter."""
        parts = [use for use in uses if code[use + 1] in ("[", ".")]
        is_read = all(
            code.enclosing[use] >= 0
            and not code.declared_type(use)
            and not infer_types.is_assigned(code, use)
            for use in uses
        )
        arguments = [use for use in uses if code[use - 1] in "(," and code[use + 1] in ",)"]
        if not parts or not is_read or len(parts) + len(arguments) < len(uses):
            return
        for element, dimensions in infer_types.table_types(code, parts, self):
            tag = f"struct {name}_" if element[0] == "{" else ""
            lines = {f"{name}_": f"{tag} {element};"} if tag else {}
            lines[name] = f"extern constant {tag or element} {name}{dimensions};"
            yield Resolution(TYPE, lines)


def _width_needed(swizzle: str) -> int:
    if swizzle in ("hi", "lo", "even", "odd"):
        return 4
    if swizzle[0] in "sS":
        return max(int(digit, 16) for digit in swizzle[1:]) + 1
    return max(map("xyzw".index, swizzle)) + 1


@cache
def _built_ins() -> dict[str, list[str]]:
    """Return the built-in functions, under their names without underscores."""
    header = (header_folder() / "opencl-c.h").read_text(encoding="utf-8")
    found: dict[str, list[str]] = {}
    for name in dict.fromkeys(re.findall(r"__ovld (?:__\w+ )*(\w+) ?\(", header)):
        found.setdefault(re.sub(r"_|(?<=_image)(?:f|u?i)$", "", name), []).append(name)
    return found


def _built_ins_like(code: Code, name: str) -> Iterator[str]:
    """Yield the built-in that `SQRT`, `sqrtf`, `atomicAdd` or `READ_src_IMAGE` spells.

    `make_int2`, and what makes an image's coordinates of two or four numbers, is a vector literal.
    """
    parts = words_of(re.sub(r"^__[a-z]+_(?=[a-z])", "", name))
    joined = "".join(parts)
    spellings = [joined, joined.removesuffix("f")]
    if len(parts) > 2 and parts[-1] == "image":
        spellings.append(f"{parts[0]}image")
    is_statement = any(code[use - 1] in BOUNDARIES for use in code.uses(name))
    for spelling in dict.fromkeys(spellings):
        for built_in in _built_ins().get(spelling, []):
            if built_in != name and (not is_statement or _HAS_EFFECT.search(built_in)):
                yield built_in
    if len(parts) == 2 and parts[0] == "make" and parts[1] in words.VECTOR_TYPES:
        yield f"({parts[1]})"
    for use in code.uses(name)[:1]:
        callee, number = code.call_around(use)
        width = len(code.arguments(use + 1))
        is_coordinate = "image" in callee.lower() and number == 1 + ("read" in callee.lower())
        if width in (2, 4) and (is_coordinate or parts[:1] in (["pos"], ["coord"])):
            yield f"(int{width})"


def _whole_calls(code: Code, name: str) -> Iterator[Resolution]:
    """Define names such as `LOCAL_BARRIER` and `GLOBAL_ID_X`, which stand for a whole call."""
    spelled = "_".join(words_of(name))
    after = {"".join(code.lexemes[use + 1 : use + 4]) for use in code.uses(name)}
    parameters = "()" if all(rest.startswith("()") for rest in after) else ""
    if query := re.fullmatch(r"(?:get_)?((?:global|local|group)_id)_?([012xyz])", spelled):
        yield macro(MACRO, name, f"get_{query[1]}({'012xyz'.index(query[2]) % 3})", parameters)
    elif re.search("barrier|sync_?threads", spelled) and all(
        rest.startswith(f"{parameters};") for rest in after
    ):
        yield macro(MACRO, name, "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)", parameters)


def _arguments_of_built_ins(code: Code, name: str, uses: Sequence[int]) -> Iterator[Resolution]:
    for use in uses:
        callee, number = code.call_around(use)
        is_argument = code[use - 1] in "(," and code[use + 1] in ",)"
        if is_argument and re.fullmatch(r"(?i)read_\w*image\w*", callee) and number == 1:
            if len(code.arguments(code.enclosing[use])) == 3:
                yield Resolution(CONSTANT, {name: f"constant sampler_t {name} = {_SAMPLER};"})
                return
        elif is_argument and re.fullmatch(r"barrier|\w*mem_fence", callee):
            is_global = "global" in words_of(name)
            yield macro(CONSTANT, name, f"CLK_{'GLOBAL' if is_global else 'LOCAL'}_MEM_FENCE")
            return
        elif is_argument and re.fullmatch(r"get_(?:global|local|group|num)_\w+", callee):
            yield macro(CONSTANT, name, "0")
            return
        elif {"sampler_t", "="} <= {*code.lexemes[code.statement_start(use) : use]}:
            yield macro(CONSTANT, name, _sampler_flag(name, code[use - 1] + code[use + 1]))
            return


def _sampler_flag(name: str, neighbours: str) -> str:
    if "|" not in neighbours:
        return f"({_SAMPLER})"
    coordinates, address, interpolation = _SAMPLER.split(" | ")
    if re.search(r"(?i)filter|interp", name):
        return interpolation
    return coordinates if re.search(r"(?i)coord|norm", name) else address


def _images(code: Code, name: str) -> Iterator[Resolution]:
    """Define a type whose variables are handed to the functions that read and write images."""
    callees = [
        code.call_around(use.start)
        for use in infer_types.variables_of(code, name)
        if use.end == use.start + 1
    ]
    verbs = {words_of(c)[0] for c, number in callees if number == 0 and "image" in c.lower()}
    if verbs:
        is_qualified = any("_only" in code[use - 1] for use in code.uses(name))
        access = "write_only " if "write" in verbs and not is_qualified else ""
        yield from (macro(TYPE, name, f"{access}image{n}d_t") for n in (2, 3))
