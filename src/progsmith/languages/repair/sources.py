"""Changes to a unit's files before they are preprocessed."""

import posixpath
import re
from dataclasses import replace

from progsmith.languages.protocol import Repair, Unit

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


def with_include_mended(unit: Unit, name: str, path: str, line: int) -> tuple[Unit, Repair]:
    """The directive at that line, and its like, lead to the header elsewhere or are gone."""
    found = unit.elsewhere.get(name)
    written = re.compile(rf'{_INCLUDE}["<]{re.escape(name)}[">]', re.MULTILINE)
    files = files_of(unit)
    for includer, text in files.items():
        # A header that includes a system header of its own name does not mean itself.
        directive = including(found, includer) if found and found != includer else ""
        if name in text:
            files[includer] = written.sub(directive.replace("\\", r"\\"), text)
        if includer == path and files[path] == text:  # The name comes from a macro.
            lines = text.split("\n")
            if line <= len(lines) and re.match(_INCLUDE, lines[line - 1]):
                files[path] = "\n".join([*lines[: line - 1], directive, *lines[line:]])
    mended = replace(unit, text=files.pop(unit.path), headers=files)
    if found:
        return mended, Repair("found a header elsewhere", f"{name}: {found.partition('/')[2]}")
    return mended, Repair("dropped a missing header", name)


def without_templating(unit: Unit, code: str) -> tuple[Unit, list[Repair]]:
    """Placeholders become names, to be inferred like any other. `code` is the text's code."""
    text, repairs = unit.text, []
    if found := [match[0] for match in _PLACEHOLDER.finditer(code) if _is_template(match)]:
        text = _PLACEHOLDER.sub(lambda match: _name(match) if match[0] in found else match[0], text)
        if any(placeholder[0] == "%" for placeholder in found):
            text = text.replace("%%", "%")
        repairs.append(Repair("named a template's placeholders", " ".join(dict.fromkeys(found))))
    return replace(unit, text=text), repairs


def without_quotes(unit: Unit) -> tuple[Unit, list[Repair]]:
    """The content of a file that is nothing but raw strings, made to be included in host code."""
    outside = re.sub(r"//[^\n]*|/\*.*?\*/|#[^\n]*", "", _RAW_STRING.sub("", unit.text), flags=re.S)
    if outside.strip() or 'R"' not in unit.text:
        return unit, []
    return replace(unit, text=_RAW_STRING.sub(r"\2", unit.text)), [Repair("unwrapped a raw string")]


def _is_template(placeholder: re.Match[str]) -> bool:
    """`{{a}}` is also how C sets the first element of a nested array."""
    start = placeholder.start()
    return not (placeholder[2] and re.search(r"\]\s*=\s*$", placeholder.string[start - 9 : start]))


def _name(placeholder: re.Match[str]) -> str:
    return "$" + re.sub(r"\W+", "_", next(filter(None, placeholder.groups())).strip())
