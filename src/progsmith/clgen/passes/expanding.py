"""Preprocesses a file, keeping its own code and what that code needs from the user's headers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from progsmith.clgen.passes.compiler import PassCompiler
from progsmith.config import CorpusSettings
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.frontend.preprocessing import expand
from progsmith.languages.frontend.rejecting import Rejected
from progsmith.languages.protocol import Unit
from progsmith.syntax.edits import replace_spans
from progsmith.syntax.graphs import reachable
from progsmith.syntax.lexer import scan
from progsmith.toolchain import libclang
from progsmith.toolchain.libclang import Cursor, ParsedText, cursor_kinds

_FOUND_BY_NAME = cursor_kinds(
    """FUNCTION_DECL VAR_DECL TYPEDEF_DECL TYPE_ALIAS_DECL STRUCT_DECL UNION_DECL CLASS_DECL
    ENUM_DECL FUNCTION_TEMPLATE CLASS_TEMPLATE"""
)
_SCOPES = cursor_kinds("NAMESPACE LINKAGE_SPEC")
_MEMBERS = cursor_kinds("CXX_METHOD CONSTRUCTOR DESTRUCTOR")
_NESTED = cursor_kinds("STRUCT_DECL UNION_DECL ENUM_DECL ENUM_CONSTANT_DECL")
# The front end refuses pragmas that change the meaning of code. CLgen drops them like any other.
_PRAGMA = re.compile(r"(#[ \t]*pragma[ \t]+)(?=pack|align|options|ms_struct|weak)")
_OPENING = re.compile(r'(?:(?:inline\s+)?namespace[\s\w:]*|extern\s*"[C+]+"\s*)\{')
_SEMICOLON = re.compile(r"\s*;")


@dataclass(eq=False)
class _Declaration:
    start: int
    end: int
    names: set[str]


def unit_of(text: str, unit: Unit | None) -> Unit:
    return replace(unit, text=text) if unit else Unit("input", text)


def expand_own_code(
    unit: Unit, settings: CorpusSettings, dialect: Dialect, compiler: PassCompiler
) -> str:
    headers = {path: _PRAGMA.sub(r"\1dropped ", text) for path, text in unit.headers.items()}
    unit = replace(unit, text=_PRAGMA.sub(r"\1dropped ", unit.text), headers=headers)
    try:
        expanded = expand(unit, settings, dialect)
    except Rejected as rejected:
        raise ValueError(rejected.rejection.detail or rejected.rejection.cause) from None
    marked = zip(expanded.text.split("\n"), expanded.origins, strict=True)
    lines = [(line, path == unit.path) for line, (path, _) in marked]
    if any(line.strip() and not is_own for line, is_own in lines):
        return _without_unused_headers(lines, compiler).strip("\n") + "\n"
    return "\n".join(line for line, is_own in lines if is_own).strip("\n") + "\n"


def _without_unused_headers(lines: Sequence[tuple[str, bool]], compiler: PassCompiler) -> str:
    """Join lines, each marked as the file's own or not, less the headers' unused declarations."""
    text = "\n".join(line for line, _ in lines) + "\n"
    is_foreign = b"".join(bytes([not is_own]) * (len(line) + 1) for line, is_own in lines)
    declarations = _declarations(compiler.parse(text))
    spare = [d for d in declarations if d.names and all(is_foreign[d.start : d.end])]
    pruned = replace_spans(text, [(d.start, d.end, "") for d in _unreached(text, spare)])
    if compiler.first_error(text) is None and compiler.first_error(pruned):
        return text
    parts = (re.sub(r"\n\s*\n", "\n\n", p[0]) if p[0].isspace() else p[0] for p in scan(pruned))
    return "".join(parts)


def _declarations(parsed: ParsedText) -> list[_Declaration]:
    """Return the file-scope declarations. One that can be used unnamed has no names."""
    found: list[_Declaration] = []

    def visit(cursor: Cursor, _: object) -> int:
        if not parsed.holds(cursor):
            return libclang.SKIP_CHILDREN
        span = parsed.span(cursor)
        start, end = span.start, span.stop
        if cursor.kind in _SCOPES and _OPENING.match(parsed.text, start):
            return libclang.VISIT_CHILDREN
        if semicolon := _SEMICOLON.match(parsed.text, end):
            end = semicolon.end()
        is_named = cursor.kind in _FOUND_BY_NAME and not cursor.spelling.startswith("operator")
        names = set(_names_of(cursor)) if is_named else set()
        if cursor.kind in _MEMBERS:
            names = {cursor.semantic_parent.spelling}
        while found and found[-1].end > start:  # as in `typedef struct { ... } a, b;`
            inner = found.pop()
            start, end, names = min(start, inner.start), max(end, inner.end), names | inner.names
        found.append(_Declaration(start, end, names))
        return libclang.SKIP_CHILDREN

    parsed.visit(visit)
    return found


def _names_of(cursor: Cursor) -> Iterator[str]:
    yield cursor.spelling
    for child in cursor.get_children():
        if child.kind in _NESTED:
            yield from _names_of(child)


def _unreached(text: str, spare: list[_Declaration]) -> list[_Declaration]:
    by_name: dict[str, list[_Declaration]] = {}
    for declaration in spare:
        for name in declaration.names:
            by_name.setdefault(name, []).append(declaration)

    def named_in(code: str) -> list[_Declaration]:
        return [found for token in scan(code) for found in by_name.pop(token[0], ())]

    own_code = replace_spans(text, [(d.start, d.end, " ") for d in spare])
    needed = reachable(named_in(own_code), lambda d: named_in(text[d.start : d.end]))
    return [declaration for declaration in spare if declaration not in needed]
