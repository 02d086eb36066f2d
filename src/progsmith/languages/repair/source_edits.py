"""Edits a unit's files before they are preprocessed."""

import posixpath
import re
from collections.abc import Container
from dataclasses import replace
from functools import partial

from progsmith.languages.c.words import HEADER_OF
from progsmith.languages.protocol import Repair, Unit
from progsmith.languages.repair.scanning import code_of, declared_names
from progsmith.syntax.lexer import COMMENT

_INCLUDE = r"^[ \t]*#[ \t]*(?:include(?:_next)?|import)\b[ \t]*"
# Mako and the shell, Jinja, Python's % operator, CMake, and ERB.
_PLACEHOLDER = re.compile(
    r"\$\{([^{}\n]+)\}|\{\{ *([A-Za-z_][\w.| ]*)\}\}"
    r"|%\((\w+)\)[\d.]*[sdifger]|@(\w+)@|<%=([^%\n]+)%>"
)
_RAW_STRING = re.compile(r'^[^\n"]*\bR"(\w*)\((.*?)\)\1";?', re.MULTILINE | re.DOTALL)


def files_of(unit: Unit) -> dict[str, str]:
    return {unit.path: unit.text, **unit.headers}


def including(path: str, includer: str) -> str:
    return f'#include "{posixpath.relpath(f"/{path}", posixpath.dirname(f"/{includer}"))}"'


def with_include_redirected(unit: Unit, name: str, path: str, line: int) -> tuple[Unit, Repair]:
    """Point each `#include` of a missing name at the header found elsewhere, or drop it."""
    found = unit.elsewhere.get(name)
    written = re.compile(rf'{_INCLUDE}["<]{re.escape(name)}[">]', re.MULTILINE)
    files = files_of(unit)
    for includer, text in files.items():
        # A header that includes a system header of its own name does not mean itself.
        directive = including(found, includer) if found and found != includer else ""
        redirect = partial(_in_place_of, directive)
        if name in text:
            files[includer] = written.sub(redirect, text)
        if includer == path and files[path] == text:  # The name comes from a macro.
            computed = re.compile(rf"{_INCLUDE}\w.*", re.MULTILINE)
            start = sum(len(before) + 1 for before in text.split("\n")[: line - 1])
            if place := computed.match(text, start):
                files[path] = text[:start] + redirect(place) + text[place.end() :]
    edited = replace(unit, text=files.pop(unit.path), headers=files)
    if found:
        return edited, Repair("found a header elsewhere", f"{name}: {found.partition('/')[2]}")
    return edited, Repair("dropped a missing header", name)


def _in_place_of(directive: str, place: re.Match[str]) -> str:
    """Replace an `#include`. A function or a table that thereby loses content must not compile."""
    if directive:
        return directive
    before = re.sub(
        r"\b(?:extern|namespace)[\w\s]*\{|#.*", "", code_of(place.string[: place.start()])
    )
    return "missing_header();" if before.count("{") > before.count("}") else ""


def without_templating(unit: Unit) -> tuple[Unit, list[Repair]]:
    """Turn a template's placeholders into names, to be inferred like any other."""
    if not (matches := list(_PLACEHOLDER.finditer(code_of(unit.text)))):
        return unit, []
    known = {*HEADER_OF, *unit.siblings}.union(*map(declared_names, files_of(unit).values()))
    is_template = partial(_is_template, known)
    found = [match[0] for match in matches if is_template(match)]
    if not found:
        return unit, []
    text = _PLACEHOLDER.sub(
        lambda match: _name(match) if is_template(match) else match[0], unit.text
    )
    if any(placeholder[0] == "%" for placeholder in found):
        text = text.replace("%%", "%")
    repair = Repair("named a template's placeholders", " ".join(dict.fromkeys(found)))
    return replace(unit, text=text), [repair]


def without_quotes(unit: Unit) -> tuple[Unit, list[Repair]]:
    text = unquoted(unit.text)
    headers = {path: unquoted(header) for path, header in unit.headers.items()}
    repairs = [Repair("unwrapped a raw string")] if text != unit.text else []
    return replace(unit, text=text, headers=headers), repairs


def unquoted(text: str) -> str:
    """Unwrap a file that is nothing but raw strings, made to be included in host code."""
    if 'R"' not in text:
        return text
    outside = re.sub(rf"{COMMENT}|#[^\n]*", "", _RAW_STRING.sub("", text))
    return text if outside.strip() else _RAW_STRING.sub(r"\2", text)


def _is_template(declared: Container[str], placeholder: re.Match[str]) -> bool:
    """`{{a}}` is also how C initialises a nested array or struct, though not `a` itself."""
    name, start = (placeholder[2] or "").strip().partition(".")[0], placeholder.start()
    before = placeholder.string[max(start - 80, 0) : start].rstrip("= ")
    return name not in declared or bool(re.search(rf"\b{re.escape(name)}$", before))


def _name(placeholder: re.Match[str]) -> str:
    return "$" + re.sub(r"\W+", "_", next(filter(None, placeholder.groups())).strip())
