"""Finds a program's kernels with libclang, which may crash: call this in a worker."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from graphlib import CycleError, TopologicalSorter

from clang.cindex import Cursor, CursorKind, PrintingPolicy, PrintingPolicyProperty

from progsmith.contracts.library import on_large_stack
from progsmith.contracts.lowering import Lowering
from progsmith.contracts.signature import Unsupported, argument_for
from progsmith.contracts.tree import (
    MAX_DEPTH,
    Function,
    Kernel,
    Program,
    TooDeep,
    deep_recursion,
)
from progsmith.toolchain.libclang import SKIP_CHILDREN, CompilerCrashed, ParsedText

CLANG_ARGUMENTS = (
    *("-x", "cl", "--target=spir64", "-fno-spell-checking", "-w"),
    *("-D__IMAGE_SUPPORT__=1", "-Wno-incompatible-pointer-types", "-Wno-int-conversion"),
)
_VERSIONS = (("-cl-std=CL1.2", "-D__OPENCL_VERSION__=120"), ("-cl-std=CL3.0",))
_IS_KERNEL = re.compile(r"\b(?:__)?kernel\b|\bdevice_kernel\b")
_REQUIRED_SIZE = re.compile(r"reqd_work_group_size\((\d+)U?, (\d+)U?, (\d+)U?\)")
_PIXELS = {"imagei": "int32", "imageui": "uint32"}
_TAGS = (CursorKind.STRUCT_DECL, CursorKind.UNION_DECL, CursorKind.ENUM_DECL)


def read_program(text: str, options: Sequence[str] = ()) -> Program:
    """`options` are further arguments for clang. Without a `-cl-std=`, each version is tried."""
    return on_large_stack(partial(_read, text, options))


def _read(text: str, options: Sequence[str]) -> Program:
    fixed = any(option.startswith("-cl-std=") for option in options)
    try:
        errors = []
        for version in [()] if fixed else _VERSIONS:
            parsed = ParsedText(text, (*CLANG_ARGUMENTS, *version, *options))
            if not (error := next(parsed.diagnostics(), None)):
                return _lowered(parsed, text)
            if error.message.startswith("bracket nesting level exceeded"):  # at 2,048
                raise TooDeep
            errors.append(error.message)
        return Program(error=errors[0])
    except CompilerCrashed:
        return Program(error="libclang crashed")
    except TooDeep as error:
        return Program(error=str(error), is_too_deep=True)
    except ValueError as error:  # The bindings raise it for a kind of node that they do not know.
        return Program(error=str(error))


@deep_recursion()
def _lowered(parsed: ParsedText, text: str) -> Program:
    declarations = _declarations(parsed)
    lowering = Lowering(parsed, text)
    constants = lowering.function([], [c for c in declarations if c.kind == CursorKind.VAR_DECL])
    defined = [c for c in declarations if c.kind == CursorKind.FUNCTION_DECL and c.is_definition()]
    functions = {
        cursor.spelling: lowering.function(
            list(cursor.get_arguments()),
            [child for child in cursor.get_children() if child.kind.is_statement()],
        )
        for cursor in defined
    }
    kernels = [
        _kernel(cursor, _reachable(cursor.spelling, functions), constants, lowering)
        for cursor in defined
        if _IS_KERNEL.search(_heading(cursor))
    ]
    return Program(tuple(kernels), tuple(sorted(filter(str.isidentifier, _names(declarations)))))


def _declarations(parsed: ParsedText) -> list[Cursor]:
    found = []

    def keep(cursor: Cursor, parent: Cursor) -> int:
        found.append(cursor)
        return SKIP_CHILDREN

    parsed.visit(keep)
    return found


def _names(declarations: list[Cursor]) -> set[str]:
    names, pending = set(), list(declarations)
    while pending:
        names.add((cursor := pending.pop()).spelling)
        inner = cursor.get_children() if cursor.kind in _TAGS else ()
        pending += [c for c in inner if c.kind in (*_TAGS, CursorKind.ENUM_CONSTANT_DECL)]
    return names


def _heading(function: Cursor) -> str:
    """Its declaration with its attributes, macros expanded."""
    policy = PrintingPolicy.create(function)
    policy.set_property(PrintingPolicyProperty.TerseOutput, 1)
    return str(function.pretty_printed(policy))


def _reachable(name: str, functions: Mapping[str, Function]) -> dict[str, Function]:
    callees: dict[str, list[str]] = {}
    pending = [name]
    while pending:
        if (name := pending.pop()) not in callees:
            calls = [node.value[0] for node in functions[name].body.walk() if node.op == "call"]
            callees[name] = [callee for callee in calls if callee in functions]
            pending += callees[name]
    if _depth(callees, functions) > MAX_DEPTH:
        raise TooDeep
    return {name: functions[name] for name in callees}


def _depth(callees: Mapping[str, list[str]], functions: Mapping[str, Function]) -> int:
    """Of the deepest chain of calls. No walk enters a function that it is already in."""
    depths: dict[str, int] = {}
    try:
        for name in TopologicalSorter(callees).static_order():
            below = max((depths[callee] for callee in callees[name]), default=0)
            depths[name] = functions[name].depth + below
    except CycleError:
        return sum(functions[name].depth for name in callees)
    return max(depths.values())


def _kernel(
    cursor: Cursor, functions: Mapping[str, Function], constants: Function, lowering: Lowering
) -> Kernel:
    required = _REQUIRED_SIZE.search(_heading(cursor))
    try:
        arguments = tuple(
            argument_for(p, _pixel(p, lowering.key(p), functions)) for p in cursor.get_arguments()
        )
        unsupported = ""
    except Unsupported as reason:
        arguments, unsupported = (), str(reason)
    local_size = tuple(map(int, required.groups())) if required else ()
    return Kernel(
        cursor.spelling,
        arguments,
        unsupported,
        local_size,
        functions,
        constants,
        lowering.array_bytes,
        lowering.local_shapes,
    )


def _pixel(parameter: Cursor, key: int, functions: Mapping[str, Function]) -> str:
    """The type of channel that suits the calls on this image, or else those on any image."""
    if "image" not in parameter.type.get_canonical().spelling:
        return ""
    calls = [
        node
        for function in functions.values()
        for node in function.body.walk()
        if node.op == "call" and node.value[0].startswith(("read_image", "write_image"))
    ]
    own = [call for call in calls if call.args and call.args[0].value == key]
    suffixes = (call.value[0].partition("_")[2] for call in own or calls)
    return _PIXELS.get(next(suffixes, ""), "float32")
