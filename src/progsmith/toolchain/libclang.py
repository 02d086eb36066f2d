"""The one binding of libclang. Positions are character offsets into the text that was parsed.

Other modules import libclang's classes from here, along with the calls of its C interface that
the Python bindings leave out. libclang may crash or hang, so call all of this in a worker.
"""

import ctypes
import os
import re
import tempfile
import threading
from bisect import bisect_left
from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_double, c_int, c_longlong, c_uint, c_void_p
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from progsmith.errors import ToolchainError

try:
    from clang import cindex
    from clang.cindex import Cursor as Cursor
    from clang.cindex import CursorKind as CursorKind
    from clang.cindex import SourceRange as SourceRange
    from clang.cindex import StorageClass as StorageClass
    from clang.cindex import Type as Type
    from clang.cindex import TypeKind as TypeKind
except ImportError as error:
    raise ToolchainError("libclang is missing: run `pip install libclang-ng`") from error

Result = TypeVar("Result")

# What a visitor tells libclang to do next.
STOP, SKIP_CHILDREN, VISIT_CHILDREN = 0, 1, 2

_FILE_NAME = "program"
_NOWHERE = cindex.SourceLocation()
_CONTINUATION_BYTE = re.compile(rb"[\x80-\xbf]")
_KERNEL_KEYWORD = re.compile(r"\b(?:__)?kernel\b|\bdevice_kernel\b")
_STACK_BYTES = 1 << 28

_CURSOR_KINDS = {kind.value: kind for kind in CursorKind}
# These are in the order of CXBinaryOperatorKind, CXUnaryOperatorKind and CXEvalResultKind.
_BINARY = """? .* ->* * / % + - << >> <=> < > <= >= == != & ^ | && || =
    *= /= %= += -= <<= >>= &= ^= |= ,""".split()
_UNARY = dict(enumerate("? x++ x-- ++x --x & * + - ~ !".split()))
_INTEGER_RESULT, _FLOAT_RESULT = 1, 2


class _String(ctypes.Structure):
    """The C interface calls this CXString."""

    _fields_ = (("data", c_void_p), ("flags", c_uint))


# The result and parameter types of the functions that the Python bindings do not declare.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "clang_getClangVersion": (_String,),
    "clang_getCursorKind": (c_int, Cursor),
    "clang_getCursorUnaryOperatorKind": (c_int, Cursor),
    "clang_getFileLocation": (None, cindex.SourceLocation, *[c_void_p] * 3, ctypes.POINTER(c_uint)),
    "clang_Cursor_getVarDeclInitializer": (Cursor, Cursor),
    "clang_Cursor_Evaluate": (c_void_p, Cursor),
    "clang_EvalResult_getKind": (c_int, c_void_p),
    "clang_EvalResult_getAsLongLong": (c_longlong, c_void_p),
    "clang_EvalResult_getAsDouble": (c_double, c_void_p),
    "clang_EvalResult_dispose": (None, c_void_p),
    "clang_Type_getValueType": (Type, Type),
}


@cache
def _library() -> Any:
    try:
        library = cindex.conf.lib
    except cindex.LibclangError as error:
        raise ToolchainError(f"libclang does not load: {error}") from error
    for name, (result, *parameters) in _PROTOTYPES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, parameters
    return library


@cache
def _index() -> cindex.Index:
    _library()
    return cindex.Index.create(excludeDecls=True)  # no visit enters precompiled headers


def version_banner() -> str:
    characters = ctypes.CFUNCTYPE(ctypes.c_char_p, _String)(("clang_getCString", _library()))
    return str(characters(_library().clang_getClangVersion()).decode())


@cache
def header_folder() -> Path:
    """Return the folder of clang's own headers, which include OpenCL's."""
    folder = Path(cindex.__file__).parent / "native" / "resource" / "include"
    if not folder.is_dir():
        raise ToolchainError(
            "this libclang has no headers: uninstall `libclang` and `clang`, "
            "then run `pip install --force-reinstall libclang-ng`"
        )
    return folder


@cache
def precompile(header: str, arguments: tuple[str, ...]) -> tuple[str, ...]:
    """Compile a header once, and return the further arguments that include it."""
    with tempfile.TemporaryDirectory(prefix="progsmith-") as folder:
        source, compiled = Path(folder, "prelude.h"), Path(folder, "prelude.pch")
        unit = _index().parse(
            str(source),
            [*arguments, "-isystem", str(header_folder())],
            [(str(source), header)],
            cindex.TranslationUnit.PARSE_INCOMPLETE,
        )
        for found in unit.diagnostics:
            if found.severity >= found.Error:
                raise ToolchainError(f"the standard headers do not compile: {found.format()}")
        try:
            unit.save(compiled)
        except cindex.TranslationUnitSaveError as error:
            raise ToolchainError(f"cannot write precompiled headers in {folder}") from error
        # The file lives on without a name, so a worker that is killed leaves nothing behind.
        descriptor = os.open(compiled, os.O_RDONLY)
    return ("-include-pch", f"/dev/fd/{descriptor}", "-Xclang", "-fno-validate-pch")


def on_large_stack(work: Callable[[], Result]) -> Result:
    """Call `work` with a large stack. In clang's own 8 MiB, some 1,500 casts end the process."""
    os.environ["LIBCLANG_NOTHREADS"] = "1"
    with ThreadPoolExecutor(1) as pool:
        usual = threading.stack_size(_STACK_BYTES)
        try:
            future = pool.submit(work)
        finally:
            threading.stack_size(usual)
        return future.result()


class CompilerCrashed(Exception):
    """libclang gave up on the text without a diagnostic."""


@dataclass(frozen=True)
class Diagnostic:
    offset: int
    message: str
    is_error: bool
    is_fatal: bool


class _VisitedCursor(Cursor):
    """A visit yields no null cursor, so this skips the test that each method starts with."""

    def is_null(self) -> bool:
        return False

    @property
    def kind(self) -> CursorKind:
        """Return the kind, or NOT_IMPLEMENTED for one that the bindings have no name for."""
        return _CURSOR_KINDS.get(_library().clang_getCursorKind(self), CursorKind.NOT_IMPLEMENTED)


_Visitor = ctypes.CFUNCTYPE(c_int, _VisitedCursor, _VisitedCursor, c_void_p)


class ParsedText:
    """A text, compiled as one translation unit."""

    def __init__(self, text: str, arguments: Sequence[str]) -> None:
        self.text = text
        source = text.encode(errors="replace")
        found = () if text.isascii() else _CONTINUATION_BYTE.finditer(source)
        self._continuation_bytes = [match.start() for match in found]
        self._offset = c_uint()
        self._library = _library()
        arguments = [*arguments, "-isystem", str(header_folder())]
        try:
            self._unit = _index().parse(_FILE_NAME, arguments, [(_FILE_NAME, source)])
        except cindex.TranslationUnitLoadError as error:
            raise CompilerCrashed from error

    def diagnostics(self, warnings: Container[str] = ()) -> Iterator[Diagnostic]:
        """Yield the errors, and the warnings with these `-W` options, in clang's order."""
        for found in self._unit.diagnostics:
            severity = found.severity
            if severity >= found.Error or (warnings and found.option in warnings):
                offset = self.offset(found.location)
                yield Diagnostic(
                    offset, found.spelling, severity >= found.Error, severity >= found.Fatal
                )

    def first_error(self) -> Diagnostic | None:
        return next(self.diagnostics(), None)

    def offset(self, location: cindex.SourceLocation) -> int:
        """Return where a token is written: in a macro's argument, or else at the macro's use."""
        self._library.clang_getFileLocation(location, None, None, None, self._offset)
        offset = self._offset.value
        return offset - bisect_left(self._continuation_bytes, offset)

    def position(self, cursor: Cursor) -> int:
        """Return the offset of the cursor's name."""
        return self.offset(self._library.clang_getCursorLocation(cursor))

    def span(self, cursor: Cursor) -> range:
        """Return the offsets of all the text that the cursor covers."""
        extent = cursor.extent
        return range(self.offset(extent.start), self.offset(extent.end))

    def holds(self, cursor: Cursor) -> bool:
        """Tell whether the cursor is in the text, and neither built in nor in a system header."""
        location = self._library.clang_getCursorLocation(cursor)
        in_header = self._library.clang_Location_isInSystemHeader(location)
        return not in_header and location != _NOWHERE

    def identity(self, declaration: Cursor) -> int:
        """Return the position of the first declaration of the same thing in the text."""
        first = self._library.clang_getCanonicalCursor(declaration)
        return self.position(first if self.holds(first) else declaration)

    def declarations(self) -> list[Cursor]:
        """Return what the text itself declares at file scope."""
        return list(filter(self.holds, self._collect(self._unit.cursor, SKIP_CHILDREN)))

    def descendants(self, root: Cursor | None = None) -> list[Cursor]:
        """Return in pre-order all that the text declares, or all that is below `root`."""
        if root is not None:
            return self._collect(root, VISIT_CHILDREN)
        return [c for top in self.declarations() for c in (top, *self.descendants(top))]

    def visit(self, visitor: Callable[[Cursor, Cursor], int], root: Cursor | None = None) -> None:
        """Call `visitor(cursor, parent)` on all that the text declares, or on all below `root`."""
        if root is not None:
            self._visit_below(root, visitor)
            return
        unit = self._unit.cursor
        for cursor in self.declarations():
            step = visitor(cursor, unit)
            if step == STOP or (step == VISIT_CHILDREN and self._visit_below(cursor, visitor)):
                return

    def _collect(self, root: Cursor, step: int) -> list[Cursor]:
        found: list[Cursor] = []

        def keep(cursor: Cursor, _: Cursor) -> int:
            found.append(cursor)
            return step

        self._visit_below(root, keep)
        return found

    def _visit_below(self, root: Cursor, visitor: Callable[[Cursor, Cursor], int]) -> bool:
        """Return whether the visitor stopped the visit."""
        failures: list[Exception] = []

        def guarded(cursor: Cursor, parent: Cursor, _: object) -> int:
            try:
                return visitor(Cursor.from_result(cursor, self._unit), parent)
            except Exception as error:  # noqa: BLE001 (ctypes would swallow it)
                failures.append(error)
                return STOP

        callback = ctypes.cast(_Visitor(guarded), cindex.cursor_visit_callback)
        stopped = self._library.clang_visitChildren(root, callback, None)
        if failures:
            raise failures[0]
        return bool(stopped)


def cursor_kinds(names: str) -> frozenset[CursorKind]:
    return frozenset(CursorKind[name] for name in names.split())


def referenced_declarations(reference: Cursor) -> list[Cursor]:
    """Return what a name refers to. In a template, that may be any of several overloads."""
    if (target := reference.referenced) is None:
        return []
    if target.kind != CursorKind.OVERLOADED_DECL_REF:
        return [target]
    numbers = range(_library().clang_getNumOverloadedDecls(target))
    found = (_library().clang_getOverloadedDecl(target, number) for number in numbers)
    return [Cursor.from_result(overload, target) for overload in found]


def initialiser_of(variable: Cursor) -> Cursor | None:
    return Cursor.from_result(_library().clang_Cursor_getVarDeclInitializer(variable), variable)


def binary_operator(cursor: Cursor) -> str:
    return _BINARY[cursor.binary_operator.value]


def unary_operator(cursor: Cursor) -> str:
    """Return the operator, as in `-`, `x++` or `++x`. One that ISO C lacks gives ""."""
    return _UNARY.get(_library().clang_getCursorUnaryOperatorKind(cursor), "")


def evaluate(cursor: Cursor) -> int | float | None:
    """Return the value of a constant expression, or None if it is not a number."""
    library = _library()
    if not (result := library.clang_Cursor_Evaluate(cursor)):
        return None
    kind, value = library.clang_EvalResult_getKind(result), None
    if kind == _INTEGER_RESULT:
        value = library.clang_EvalResult_getAsLongLong(result)
    elif kind == _FLOAT_RESULT:
        value = library.clang_EvalResult_getAsDouble(result)
    library.clang_EvalResult_dispose(result)
    return value


def enumerator_value(enumerator: Cursor) -> int:
    """Return the value as a signed number, whatever the type of the enum."""
    return int(_library().clang_getEnumConstantDeclValue(enumerator))


def atomic_value_type(atomic: Type) -> Type:
    """Return the type that an atomic type holds: `int` for `atomic_int`."""
    return Type.from_result(_library().clang_Type_getValueType(atomic), atomic)


def printed_declaration(declaration: Cursor) -> str:
    """Print a declaration with its attributes and without its body, with macros expanded."""
    policy = cindex.PrintingPolicy.create(declaration)
    policy.set_property(cindex.PrintingPolicyProperty.TerseOutput, True)
    return str(declaration.pretty_printed(policy))


def is_kernel(function: Cursor) -> bool:
    """Tell whether a function is an OpenCL kernel. libclang has no query for that."""
    return bool(_KERNEL_KEYWORD.search(printed_declaration(function)))
