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
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterator, Sequence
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

_KINDS = defaultdict(lambda: CursorKind.NOT_IMPLEMENTED, {kind.value: kind for kind in CursorKind})
_TRANSLATION_UNIT, _NULL = CursorKind.TRANSLATION_UNIT.value, CursorKind.INVALID_FILE.value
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


class _RawCursor(ctypes.Structure):
    """The C interface calls this CXCursor. Most that a visit meets are only asked their kind."""

    _fields_ = (("kind", c_int), ("xdata", c_int), ("data", c_void_p * 3))


class _QuickCursor(Cursor):
    """It knows its kind, and skips the call of libclang by which each method tests for null."""

    kind: CursorKind = CursorKind.NOT_IMPLEMENTED
    _range: cindex.SourceRange | None = None

    def is_null(self) -> bool:
        return False

    @property
    def extent(self) -> cindex.SourceRange:
        if self._range is None:
            self._range = _library().clang_getCursorExtent(self)
        return self._range

    @property
    def type(self) -> Type:
        of = _library().clang_getCursorType(self)
        of._tu = self._tu
        return of

    @property
    def canonical(self) -> Cursor:
        return _quick(_library().clang_getCanonicalCursor(self), self._tu)

    def get_definition(self) -> Cursor | None:
        return _unless_null(_library().clang_getCursorDefinition(self), self._tu)

    def get_arguments(self) -> Iterator[Cursor]:
        for number in range(_library().clang_Cursor_getNumArguments(self)):
            yield _quick(_library().clang_Cursor_getArgument(self, number), self._tu)


def _quick(raw: _RawCursor | Cursor, unit: cindex.TranslationUnit) -> Cursor:
    cursor = _QuickCursor.from_buffer_copy(raw)
    cursor.kind, cursor._tu = _KINDS[cursor._kind_id], unit  # which keeps the unit alive
    return cursor


def _unless_null(raw: Cursor, unit: cindex.TranslationUnit) -> Cursor | None:
    return None if raw._kind_id == _NULL else _quick(raw, unit)


_Visitor = ctypes.CFUNCTYPE(c_int, _RawCursor, _RawCursor, c_void_p)


@ctypes.CFUNCTYPE(c_int, _RawCursor, _RawCursor, ctypes.py_object)
def _collect(child: _RawCursor, _parent: _RawCursor, found: list[_RawCursor]) -> int:
    found.append(child)
    return SKIP_CHILDREN


_COLLECT = ctypes.cast(_collect, cindex.cursor_visit_callback)


class ParsedText:
    """A text, compiled as one translation unit."""

    def __init__(self, text: str, arguments: Sequence[str]) -> None:
        self.text = text
        source = text.encode(errors="replace")
        found = () if text.isascii() else _CONTINUATION_BYTE.finditer(source)
        self._continuation_bytes = [match.start() for match in found]
        self._offset = c_uint()
        self._referenced: dict[bytes, Cursor | None] = {}
        self._library = _library()
        arguments = [*arguments, "-isystem", str(header_folder())]
        try:
            self._unit = _index().parse(_FILE_NAME, arguments, [(_FILE_NAME, source)])
        except cindex.TranslationUnitLoadError as error:
            raise CompilerCrashed from error
        # clang numbers the bytes of a file consecutively, so most positions need no call.
        first = self._unit.get_location(_FILE_NAME, 0).int_data
        self._locations = range(first, first + (len(source) + 1) * text.isascii())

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
        extent, plain = cursor.extent, self._locations
        if (start := extent.begin_int_data) in plain and (end := extent.end_int_data) in plain:
            return range(start - plain.start, end - plain.start)
        return range(self.offset(extent.start), self.offset(extent.end))

    def may_start_in_macro(self, cursor: Cursor) -> bool:
        return cursor.extent.begin_int_data not in self._locations

    def holds(self, cursor: Cursor) -> bool:
        """Tell whether the cursor is in the text, and neither built in nor in a system header."""
        location = self._library.clang_getCursorLocation(cursor)
        in_header = self._library.clang_Location_isInSystemHeader(location)
        return not in_header and location != _NOWHERE

    def identity(self, declaration: Cursor) -> int:
        """Return the position of the first declaration of the same thing in the text."""
        first = self._library.clang_getCanonicalCursor(declaration)
        return self.position(first if self.holds(first) else declaration)

    def referenced(self, cursor: Cursor) -> Cursor | None:
        """Return `cursor.referenced`, several times as fast."""
        target = self._library.clang_getCursorReferenced(cursor)
        if (key := bytes(target)) not in self._referenced:
            self._referenced[key] = _unless_null(target, self._unit)
        return self._referenced[key]

    def declarations(self) -> list[Cursor]:
        """Return what the text itself declares at file scope."""
        found: list[Cursor] = []

        def keep(cursor: Cursor, _: CursorKind) -> int:
            found.append(cursor)
            return SKIP_CHILDREN

        self.visit(keep)
        return found

    def children(self, cursor: Cursor) -> list[Cursor]:
        """Return `cursor.get_children()`, several times as fast."""
        found: list[_RawCursor] = []
        self._library.clang_visitChildren(cursor, _COLLECT, found)
        return [_quick(raw, self._unit) for raw in found]

    def find(self, root: Cursor, kinds: Collection[CursorKind]) -> list[Cursor]:
        """Return the cursors of these kinds in pre-order, from `root` down."""
        numbers = {kind.value for kind in kinds}
        found = [root] if root.kind in kinds else []

        def keep(raw: _RawCursor, _parent: _RawCursor, _data: object) -> int:
            if raw.kind in numbers:
                found.append(_quick(raw, self._unit))
            return VISIT_CHILDREN

        self._visit_children(root, keep)
        return found

    def visit(
        self, visitor: Callable[[Cursor, CursorKind], int], root: Cursor | None = None
    ) -> None:
        """Call `visitor(cursor, parent's kind)` on all that the text declares, or below `root`."""
        failures: list[Exception] = []

        def guarded(raw: _RawCursor, parent: _RawCursor, _: object) -> int:
            try:
                is_top = parent.kind == _TRANSLATION_UNIT
                if is_top and not self.holds(Cursor.from_buffer_copy(raw)):
                    return SKIP_CHILDREN
                return visitor(_quick(raw, self._unit), _KINDS[parent.kind])
            except Exception as error:  # noqa: BLE001 (ctypes would swallow it)
                failures.append(error)
                return STOP

        self._visit_children(self._unit.cursor if root is None else root, guarded)
        if failures:
            raise failures[0]

    def _visit_children(self, root: Cursor, visitor: Callable[..., int]) -> None:
        callback = ctypes.cast(_Visitor(visitor), cindex.cursor_visit_callback)
        self._library.clang_visitChildren(root, callback, None)


def cursor_kinds(names: str) -> frozenset[CursorKind]:
    return frozenset(CursorKind[name] for name in names.split())


def have_same_extent(one: Cursor, other: Cursor) -> bool:
    """Return `one.extent == other.extent`, several times as fast."""
    a, b = one.extent, other.extent
    return bool(a.begin_int_data == b.begin_int_data and a.end_int_data == b.end_int_data)


def overloads(target: Cursor | None) -> list[Cursor]:
    """Return the declarations that a referenced cursor stands for: several, in a template."""
    if target is None or target.kind != CursorKind.OVERLOADED_DECL_REF:
        return [target] if target else []
    numbers = range(_library().clang_getNumOverloadedDecls(target))
    found = (_library().clang_getOverloadedDecl(target, number) for number in numbers)
    return [Cursor.from_result(overload, target) for overload in found]


def initialiser_of(variable: Cursor) -> Cursor | None:
    return _unless_null(_library().clang_Cursor_getVarDeclInitializer(variable), variable._tu)


def binary_operator(cursor: Cursor) -> str:
    return _BINARY[_library().clang_getCursorBinaryOperatorKind(cursor)]


def unary_operator(cursor: Cursor) -> str:
    """Return the operator, as in `-`, `x++` or `++x`. It is empty for one that ISO C lacks."""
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


def spelled_tokens(cursor: Cursor, until: Cursor | None = None) -> list[str]:
    """Return the cursor's first token, or all up to another's first, even in a macro's body."""
    return [token.spelling for token in _tokens(cursor, cursor if until is None else until)]


def starts_in_system_header(cursor: Cursor) -> bool:
    """Tell whether the cursor's first token comes from a macro that a system header defines."""
    return any(token.location.is_in_system_header for token in _tokens(cursor, cursor))


def is_in_main_file(cursor: Cursor) -> bool:
    """Tell whether the cursor is in the text itself, and not in a file that it includes."""
    return bool(cursor.location.file.name == _FILE_NAME)


def _tokens(first: Cursor, last: Cursor) -> Iterator[cindex.Token]:
    starts = cindex.SourceRange.from_locations(first.extent.start, last.extent.start)
    return iter(first.translation_unit.get_tokens(extent=starts))
