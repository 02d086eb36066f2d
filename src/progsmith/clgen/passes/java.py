"""CLgen's passes for Java."""

import re
import textwrap
from importlib.metadata import version

from progsmith.clgen.passes.formatting import clang_format, formatter_version
from progsmith.clgen.passes.java_naming import ClgenNames
from progsmith.clgen.passes.versions import versioned
from progsmith.languages.java import javac, syntax
from progsmith.languages.java.renaming import rename
from progsmith.syntax.edits import replace_spans
from progsmith.syntax.lexer import scan

_PUBLIC_CLASS = re.compile(r"(?<!\S)public class (\S+)")
_IMPORTED = ("java.io", "java.nio.charset", "java.nio.file", "java.util", "java.time.format")
_REWRITTEN_STYLE = {
    "UseTab": "ForIndentation",
    "IndentWidth": 4,
    "TabWidth": 4,
    "MaxEmptyLinesToKeep": 0,
    "SortIncludes": "Never",
    "ReflowComments": False,
    "SpacesBeforeTrailingComments": 1,
}


def _parser_version() -> str:
    syntax.parse("")  # Says what to install, if it is missing.
    return version("tree-sitter-java")


@versioned(javac.version)
def check(text: str) -> str:
    words = (token[0] for token in scan(text) if token.lastgroup in ("name", "sign"))
    if not (found := _PUBLIC_CLASS.search(" ".join(words))):
        raise ValueError("it has no public class")
    if error := javac.compile_file(f"{found[1]}.java", text):
        raise ValueError(f"it does not compile: {error}")
    return text


def wrap_method(text: str) -> str:
    body = text.removesuffix("\n")
    return f"public class A {{\n{body}\n}}\n"


@versioned(_parser_version)
def unwrap_method(text: str) -> str:
    methods = [
        member
        for declaration in syntax.parse(text).root_node.children
        if declaration.type == "class_declaration"
        and (body := declaration.child_by_field_name("body"))
        for member in body.children
        if member.type == "method_declaration"
    ]
    if len(methods) != 1:
        raise ValueError(f"the class has {len(methods)} methods, not one")
    before = text.encode(errors="replace")[: methods[0].start_byte].rpartition(b"\n")[2].decode()
    return textwrap.dedent(("" if before.strip() else before) + syntax.text_of(methods[0])) + "\n"


def insert_imports(text: str) -> str:
    return "".join(f"import {package}.*;\n" for package in _IMPORTED) + "\n" + text


@versioned(_parser_version, formatter_version)
def rewrite(text: str) -> str:
    if (root := syntax.parse(text).root_node).has_error:
        return text
    renamed = replace_spans(text.encode(errors="replace"), rename([root], ClgenNames(root)))
    laid_out = clang_format(renamed.decode(), ".java", **_REWRITTEN_STYLE)
    return _without_blank_lines(laid_out).strip() + "\n"


@versioned(formatter_version)
def lay_out(text: str) -> str:
    return clang_format(text, ".java")


def _without_blank_lines(text: str) -> str:
    """Remove blank lines, but not those of a text block, which are part of its value."""
    return "".join(
        token[0] if token.lastgroup == "literal" else re.sub(r"\n\s*\n", "\n", token[0])
        for token in scan(text)
    )
