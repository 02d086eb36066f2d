"""Finds a program's kernels with libclang, which may crash: call this in a worker."""

import re
from collections.abc import Mapping, Sequence

from clang.cindex import Cursor, CursorKind, PrintingPolicy, PrintingPolicyProperty

from progsmith.execution.derivation.lowering import Lowering
from progsmith.execution.derivation.signature import Unsupported, argument_for
from progsmith.execution.derivation.tree import Function, Kernel, Node, Program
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
    fixed = any(option.startswith("-cl-std=") for option in options)
    try:
        errors = []
        for version in [()] if fixed else _VERSIONS:
            parsed = ParsedText(text, (*CLANG_ARGUMENTS, *version, *options))
            if not (error := next(parsed.diagnostics(), None)):
                return _lowered(parsed)
            errors.append(error.message)
        return Program(error=errors[0])
    except CompilerCrashed:
        return Program(error="libclang crashed")
    except RecursionError:
        return Program(error="it is nested too deeply")
    except ValueError as error:  # The bindings raise it for a kind of node that they do not know.
        return Program(error=str(error))


def _lowered(parsed: ParsedText) -> Program:
    declarations = _declarations(parsed)
    lowering = Lowering(parsed)
    variables = [c for c in declarations if c.kind == CursorKind.VAR_DECL]
    constants = Node("sequence", tuple(map(lowering.lower, variables)))
    defined = [c for c in declarations if c.kind == CursorKind.FUNCTION_DECL and c.is_definition()]
    functions = {
        cursor.spelling: Function(
            tuple(parameter.hash for parameter in cursor.get_arguments()),
            lowering.lower(next(c for c in cursor.get_children() if c.kind.is_statement())),
        )
        for cursor in defined
    }
    kernels = [
        _kernel(cursor, _reachable(cursor.spelling, functions), constants, lowering)
        for cursor in defined
        if _IS_KERNEL.search(_heading(cursor))
    ]
    names = {name for cursor in declarations for name in _names(cursor) if name.isidentifier()}
    return Program(tuple(kernels), tuple(sorted(names)))


def _declarations(parsed: ParsedText) -> list[Cursor]:
    found = []

    def keep(cursor: Cursor, parent: Cursor) -> int:
        found.append(cursor)
        return SKIP_CHILDREN

    parsed.visit(keep)
    return found


def _names(cursor: Cursor) -> list[str]:
    inner = cursor.get_children() if cursor.kind in _TAGS else ()
    nested = [c for c in inner if c.kind in (*_TAGS, CursorKind.ENUM_CONSTANT_DECL)]
    return [cursor.spelling, *(name for child in nested for name in _names(child))]


def _heading(function: Cursor) -> str:
    """Its declaration with its attributes, macros expanded."""
    policy = PrintingPolicy.create(function)
    policy.set_property(PrintingPolicyProperty.TerseOutput, 1)
    return str(function.pretty_printed(policy))


def _reachable(name: str, functions: Mapping[str, Function]) -> dict[str, Function]:
    reached, pending = {}, [name]
    while pending:
        if (name := pending.pop()) in functions and name not in reached:
            reached[name] = functions[name]
            pending += [node.value[0] for node in reached[name].body.walk() if node.op == "call"]
    return reached


def _kernel(
    cursor: Cursor, functions: Mapping[str, Function], constants: Node, lowering: Lowering
) -> Kernel:
    required = _REQUIRED_SIZE.search(_heading(cursor))
    try:
        arguments = tuple(argument_for(p, _pixel(p, functions)) for p in cursor.get_arguments())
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
    )


def _pixel(parameter: Cursor, functions: Mapping[str, Function]) -> str:
    """The type of channel that suits the calls on this image, or else those on any image."""
    if "image" not in parameter.type.get_canonical().spelling:
        return ""
    calls = [
        node
        for function in functions.values()
        for node in function.body.walk()
        if node.op == "call" and node.value[0].startswith(("read_image", "write_image"))
    ]
    own = [call for call in calls if call.args and call.args[0].value == parameter.hash]
    suffixes = (call.value[0].partition("_")[2] for call in own or calls)
    return _PIXELS.get(next(suffixes, ""), "float32")
