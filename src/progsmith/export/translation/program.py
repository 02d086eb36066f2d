"""Cuts out a kernel with all that it uses, and prints it with the function that launches it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from progsmith.export.common_files import common_text
from progsmith.export.translation.barriers import assignable, reaching_barriers, resumable
from progsmith.export.translation.expressions import ExpressionRule
from progsmith.export.translation.helpers import LANES, Helpers, Target, Untranslatable, named
from progsmith.export.translation.library import IN_C
from progsmith.languages.c.words import HEADER_OF
from progsmith.languages.cpp.words import RESERVED
from progsmith.languages.opencl.words import VECTOR_TYPES
from progsmith.syntax import nodes, types
from progsmith.syntax.graphs import reachable
from progsmith.syntax.nodes import FunctionDeclaration, Node, Specifier, Statement, TranslationUnit
from progsmith.syntax.printer import to_source, type_name
from progsmith.syntax.traversal import deep_recursion, rewrite, walk
from progsmith.syntax.types import Qualifier, Symbol, Type

HEADERS: dict[Target, str] = {"c": "kernel.h", "cuda": "kernel.cuh"}

_STRING = r'"(?:\\.|[^"\\])*"'
_DROPPED = "global|local|private|read_only|write_only|read_write"
_QUALIFIER = re.compile(
    rf"{_STRING}|\b(?:(?:{_DROPPED}) |(?:constant(?: const)?|restrict|_Bool)\b)"
)
# CUDA has these too, but with another size or alignment.
_UNLIKE = r"(?:u?(?:char|short|int|long)|float|double)3|(?:u?long|double)4"
_NOT_CUDAS = re.compile(rf"{_STRING}|\b(?:make_)?(?:{_UNLIKE})\b")
_OURS = """self arguments range shared_bytes shared_memory launch_kernel work turn Image Range
    threadIdx blockIdx blockDim gridDim warpSize dim3 norm gamma j0 j1 jn y0 y1 yn"""
_LAUNCHER = "void launch_kernel(const Range* range, size_t shared_bytes, void** arguments) {\n"
_SIZES = {"char": 1, "short": 2, "int": 4, "long": 8, "float": 4, "double": 8}


@deep_recursion()
def translate(unit: TranslationUnit, kernel: str, target: Target) -> str:
    """Raise Untranslatable or Unprintable. This renames symbols, so the tree serves only once."""
    entry = {f.symbol.name: f.symbol for f in _functions(unit) if f.body}.get(kernel)
    if not entry:
        raise Untranslatable("a kernel that only the device's own macros define", unit)
    macros: dict[str, str] = {}
    unit = rewrite(_used_by(entry, unit), partial(_without_macros, macros))
    symbols = dict.fromkeys(each for node in walk(unit) for each in _declared(node))
    helpers = Helpers(target, {each.name for each in symbols} | _reserved())
    for each in symbols:
        if each.name in _reserved():
            each.name = helpers.fresh(each.name)
    unit = rewrite(unit, ExpressionRule(helpers, {f.symbol for f in _functions(unit)}))
    unit = rewrite(unit, partial(_with_storage, target, entry))
    definition = next(f for f in _functions(unit) if f.symbol is entry and f.body)
    declarations, launcher = (_as_c if target == "c" else _as_cuda)(unit, definition, helpers)
    text = f"{to_source(TranslationUnit(declarations))}\n{launcher}"
    text = "\n".join([*helpers.definitions(text), text])
    vectors = sorted(VECTOR_TYPES & set(re.findall(r"\b(?:make_)?(\w+)", text)))
    parts = [
        f'#include "../common/{HEADERS[target]}"\n',
        "".join(macros.values()),
        *(_vector_type(name) for name in vectors if target == "c" or not _is_in_cuda(name)),
        _QUALIFIER.sub(_plain_qualifier, text),
    ]
    text = "\n".join(filter(None, parts))
    return text if target == "c" else _NOT_CUDAS.sub(_renamed_for_cuda, text)


def _functions(unit: TranslationUnit) -> list[FunctionDeclaration]:
    return [each for each in unit.declarations if isinstance(each, FunctionDeclaration)]


def _declared(node: Node) -> Iterator[Symbol | types.Tag]:
    match node:
        case nodes.Declarator(symbol) | FunctionDeclaration(symbol):
            yield symbol
        case nodes.TagDeclaration(tag):
            yield tag


def _used_by(entry: Symbol, unit: TranslationUnit) -> TranslationUnit:
    """Keep the declarations that the kernel leads to, by its names and by its types."""
    homes: dict[object, list[Statement]] = {}
    for declaration in unit.declarations:
        for each in (each for node in walk(declaration) for each in _declared(node)):
            homes.setdefault(each, []).append(declaration)

    def needs(declaration: Statement) -> Iterator[Statement]:
        for node in walk(declaration):
            symbol, operand = getattr(node, "symbol", None), getattr(node, "operand", None)
            mentioned = [getattr(node, "type", None), symbol and symbol.type, operand]
            names = [[*types.layers(each)][-1] for each in mentioned if isinstance(each, Type)]
            yield from (home for each in (symbol, *names) for home in homes.get(each, ()))

    used = reachable(homes[entry], needs)
    return TranslationUnit(tuple(each for each in unit.declarations if each in used))


def _without_macros(definitions: dict[str, str], node: Node) -> Node:
    """A constant keeps its name, and gets a definition if C has none."""
    if isinstance(node, nodes.Hinted) and not node.hint.startswith("#pragma unroll"):
        return node.body
    if not isinstance(node, nodes.Macro):
        return node
    if node.arguments is not None:
        return node.expansion
    if node.name not in HEADER_OF and node.name not in _reserved():
        value = to_source(node.expansion)
        definitions[node.name] = f"#ifndef {node.name}\n#define {node.name} ({value})\n#endif\n"
    return named(node.name, node.type)


@cache
def _reserved() -> frozenset[str]:
    """Give the names that C, C++, CUDA or the common headers have a use for."""
    text = "".join(map(common_text, ["range.h", "images.h", *HEADERS.values()]))
    defined = re.findall(r"(?m)^(?:#define|DEVICE \w+|static inline \w+) (\w+)", text)
    makers = (f"make_{name}" for name in VECTOR_TYPES)
    return frozenset({*RESERVED, *defined, *makers, *(f"{n}f" for n in IN_C), *_OURS.split()})


def _with_storage(target: Target, entry: Symbol, node: Node) -> Node:
    is_cuda = target == "cuda"
    if isinstance(node, FunctionDeclaration):
        own = (Specifier.STATIC, *[Specifier.CUDA_DEVICE] * is_cuda)
        specifiers = (Specifier.CUDA_GLOBAL,) if is_cuda and node.symbol is entry else own
        # A parameter that is written as an array in local memory is only a pointer.
        parameters = tuple(replace(each, specifiers=()) for each in node.parameters)
        return replace(node, parameters=parameters, specifiers=specifiers, attributes=())
    if isinstance(node, nodes.Declarator) and type(node.symbol) is types.Variable:
        if Qualifier.LOCAL in node.symbol.type.qualifiers:
            return replace(
                node, specifiers=(Specifier.CUDA_SHARED if is_cuda else Specifier.STATIC,)
            )
        if Qualifier.CONSTANT in node.symbol.type.qualifiers:
            return replace(node, specifiers=(Specifier.STATIC,))
    return node


def _as_c(
    unit: TranslationUnit, entry: FunctionDeclaration, helpers: Helpers
) -> tuple[tuple[Statement, ...], str]:
    waiting, names = reaching_barriers(_functions(unit)), [p.symbol.name for p in entry.parameters]
    passed = enumerate(zip((_passed(p.symbol) for p in entry.parameters), names, strict=True))
    lines = [f"{type_name(of, name)} = {_argument(of, n)};" for n, (of, name) in passed]
    items = "FOR_EACH_TURN" if entry.symbol.name in waiting else "FOR_EACH_ITEM"
    lines += ["(void)shared_bytes;", "set_range(range);"]
    lines += [f"FOR_EACH_GROUP {items} {entry.symbol.name}({', '.join(names)});"]
    declarations: list[Statement] = []
    for each in unit.declarations:
        if isinstance(each, FunctionDeclaration) and each.body and each.symbol.name in waiting:
            declarations += resumable(each, waiting, helpers)
        else:
            declarations.append(each)
    return tuple(declarations), _launcher(lines)


def _as_cuda(
    unit: TranslationUnit, entry: FunctionDeclaration, helpers: Helpers
) -> tuple[tuple[Statement, ...], str]:
    """A parameter that points to local memory becomes an offset into the shared memory."""
    assert entry.body
    parameters, pointers = list(entry.parameters), list[Statement]()
    for n, each in enumerate(parameters):
        of = _passed(each.symbol)
        if (
            isinstance(plain := of.plain, types.Pointer)
            and Qualifier.LOCAL in plain.element.qualifiers
        ):
            offset = helpers.fresh(f"{each.symbol.name}_offset")
            parameters[n] = nodes.Declarator(types.Variable(offset, types.NUMBERS["unsigned int"]))
            start = (
                f"{type_name(of, each.symbol.name)} = ({type_name(of)})(shared_memory + {offset})"
            )
            pointers.append(named(start, of))
    if pointers:
        shared = "extern __shared__ __attribute__((aligned(128))) char shared_memory[]"
        pointers.insert(0, named(shared, types.VOID))
    body = nodes.Compound((*pointers, *entry.body.statements))
    kernel = replace(entry, parameters=tuple(parameters), body=body)
    declarations = [
        kernel if each is entry else _in_constant_memory(each)
        for each in unit.declarations
        if each is entry or getattr(each, "symbol", None) is not entry.symbol
    ]
    arguments = [_argument(_passed(each.symbol), n) for n, each in enumerate(parameters)]
    launch = f"{entry.symbol.name}<<<grid_of(range), block_of(range), shared_bytes>>>("
    return tuple(declarations), _launcher(
        [launch + ",".join(f"\n      {a}" for a in arguments) + ");"]
    )


def _in_constant_memory(declaration: Statement) -> Statement:
    if not isinstance(declaration, nodes.Declaration):
        return declaration
    declarators = tuple(
        replace(each, specifiers=(Specifier.CUDA_CONSTANT,))
        if type(each.symbol) is types.Variable
        else each
        for each in declaration.declarators
    )
    return replace(declaration, declarators=declarators)


def _passed(parameter: Symbol) -> Type:
    plain = parameter.type.plain
    return (
        types.Pointer(plain.element)
        if isinstance(plain, types.Array)
        else assignable(parameter.type)
    )


def _argument(of: Type, index: int) -> str:
    return f"*({type_name(types.Pointer(of))})arguments[{index}]"


def _launcher(lines: Sequence[str]) -> str:
    return _LAUNCHER + "".join(f"  {line}\n" for line in lines) + "}\n"


def _is_in_cuda(vector: str) -> bool:
    return vector[-1] in "24" and not _NOT_CUDAS.fullmatch(vector)


def _vector_type(name: str) -> str:
    lane = name.rstrip("0123456789")
    lanes = LANES[: int(name.removeprefix(lane))]
    alignment = _SIZES.get(lane.removeprefix("u"), 2) * (len(lanes) + len(lanes) % 2)
    listed, parameters = ", ".join(lanes), ", ".join(f"{lane} {each}" for each in lanes)
    return (
        f"typedef struct __attribute__((aligned({alignment}))) {{ {lane} {listed}; }} {name};\n"
        f"DEVICE {name} make_{name}({parameters}) {{\n"
        f"  {name} vector = {{{listed}}};\n  return vector;\n}}\n"
    )


def _plain_qualifier(match: re.Match[str]) -> str:
    word = match[0].split()[0]
    kept = {"constant": "const", "restrict": "__restrict__", "_Bool": "bool"}
    return match[0] if word.startswith('"') else kept.get(word, "")


def _renamed_for_cuda(match: re.Match[str]) -> str:
    return match[0] if match[0].startswith('"') else f"{match[0]}_cl"
