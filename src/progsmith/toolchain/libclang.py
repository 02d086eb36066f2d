"""Parses text with libclang. Positions are character offsets into that text."""

import os
import re
import tempfile
from bisect import bisect_left
from collections.abc import Callable, Container, Iterator, Sequence
from ctypes import c_uint
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from progsmith.errors import ToolchainError

try:
    from clang import cindex
except ImportError as error:
    raise ToolchainError("libclang is missing: run `pip install libclang-ng`") from error

# What a visitor tells libclang to do next.
STOP, SKIP_CHILDREN, VISIT_CHILDREN = 0, 1, 2

_FILE_NAME = "program"
_NOWHERE = cindex.SourceLocation()
_CONTINUATION_BYTE = re.compile(rb"[\x80-\xbf]")


@dataclass(frozen=True)
class Diagnostic:
    offset: int
    message: str
    is_error: bool
    is_fatal: bool


@cache
def _index() -> cindex.Index:
    try:
        index = cindex.Index.create(excludeDecls=True)  # no visit enters precompiled headers
    except cindex.LibclangError as error:
        raise ToolchainError(f"libclang does not load: {error}") from error
    # The bindings leave these two undeclared.
    library = cindex.conf.lib
    library.clang_getClangVersion.restype = cindex._CXString
    library.clang_getFileLocation.argtypes = library.clang_getInstantiationLocation.argtypes
    library.clang_getFileLocation.restype = None
    return index


def version_banner() -> str:
    _index()
    return str(cindex._CXString.from_result(cindex.conf.lib.clang_getClangVersion()))


@cache
def header_folder() -> Path:
    """Where clang's own headers are, OpenCL's among them."""
    folder = Path(cindex.__file__).parent / "native" / "resource" / "include"
    if not folder.is_dir():
        raise ToolchainError(
            "this libclang has no headers: uninstall `libclang` and `clang`, "
            "then run `pip install --force-reinstall libclang-ng`"
        )
    return folder


@cache
def precompile(header: str, arguments: tuple[str, ...]) -> tuple[str, ...]:
    """The further arguments that include a header of our own, which is compiled only once."""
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


class CompilerCrashed(Exception):
    """libclang gave up on the text without a diagnostic."""


class ParsedText:
    """One translation unit."""

    def __init__(self, text: str, arguments: Sequence[str]) -> None:
        source = text.encode(errors="replace")
        found = () if text.isascii() else _CONTINUATION_BYTE.finditer(source)
        self._continuation_bytes = [match.start() for match in found]
        self._offset = c_uint()
        arguments = [*arguments, "-isystem", str(header_folder())]
        try:
            self._unit = _index().parse(_FILE_NAME, arguments, [(_FILE_NAME, source)])
        except cindex.TranslationUnitLoadError as error:
            raise CompilerCrashed from error
        self._library = cindex.conf.lib

    def diagnostics(self, warnings: Container[str] = ()) -> Iterator[Diagnostic]:
        """The errors, and the warnings with these `-W` options, in the order clang gave them."""
        for found in self._unit.diagnostics:
            severity = found.severity
            if severity >= found.Error or (warnings and found.option in warnings):
                offset = self.offset(found.location)
                yield Diagnostic(
                    offset, found.spelling, severity >= found.Error, severity >= found.Fatal
                )

    def offset(self, location: cindex.SourceLocation) -> int:
        """Where the token is written: in a macro's argument, or else where the macro is used."""
        self._library.clang_getFileLocation(location, None, None, None, self._offset)
        offset = self._offset.value
        return offset - bisect_left(self._continuation_bytes, offset)

    def holds(self, cursor: cindex.Cursor) -> bool:
        """Whether the cursor is in the text, and neither built in nor in one of clang's headers."""
        location = self._library.clang_getCursorLocation(cursor)
        in_header = self._library.clang_Location_isInSystemHeader(location)
        return not in_header and location != _NOWHERE

    def position(self, cursor: cindex.Cursor) -> int:
        """Where the cursor's name is written."""
        return self.offset(self._library.clang_getCursorLocation(cursor))

    def visit(
        self,
        visitor: Callable[[cindex.Cursor, cindex.Cursor], int],
        root: cindex.Cursor | None = None,
    ) -> None:
        """Call `visitor(cursor, parent)` on all that the text declares, or all below `root`."""
        failures: list[Exception] = []
        root_kind = cindex.CursorKind.TRANSLATION_UNIT.value

        def guarded(cursor: cindex.Cursor, parent: cindex.Cursor, _: object) -> int:
            try:
                if parent._kind_id == root_kind and not self.holds(cursor):
                    return SKIP_CHILDREN
                cursor._tu = self._unit  # the bindings' own methods need it
                return visitor(cursor, parent)
            except Exception as error:  # noqa: BLE001 (ctypes would swallow it)
                failures.append(error)
                return STOP

        callback = cindex.cursor_visit_callback(guarded)
        self._library.clang_visitChildren(
            self._unit.cursor if root is None else root, callback, None
        )
        if failures:
            raise failures[0]
