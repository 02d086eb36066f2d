"""Python, checked by its own compiler and by pyflakes. Nothing of a program is run."""

import ast
import platform
import re
import sys
import warnings
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType

from progsmith.config import CorpusSettings
from progsmith.extras import needing
from progsmith.languages.protocol import Problem
from progsmith.languages.text.lines import offset_of_line
from progsmith.languages.text.parsed import ParsedText

# Raise this with every change to what the check accepts.
_CHECK_VERSION = 1
# pyflakes' other findings are errors when the program runs, or code that could never run.
_HARMLESS = ("UnusedImport", "UnusedAnn", "ImportShadowed", "FString", "TString", "MultiValue")
_FLAWS = ("UnusedVariable", "UnusedIndirectAssignment")
# To import one of these is to run a program.
_NOT_LIBRARIES = re.compile(r"(?:antigravity|this|idlelib|turtledemo|__p?hello__)\b|.*__main__")


class Python(ParsedText):
    def front_end_version(self, settings: CorpusSettings) -> str:
        tools = f"python {platform.python_version()}, pyflakes {_pyflakes().__version__}"
        return f"{super().front_end_version(settings)}, check {_CHECK_VERSION}, {tools}"

    def _check(self, text: str) -> Problem | None:
        for compiles, line, message in sorted(_findings(text)):
            return Problem(offset_of_line(text, line), message, compiles)
        return None


def _findings(text: str) -> list[tuple[bool, int, str]]:
    """Say of each whether it is a mere flaw, and give its line and its message."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
            compile(tree, "program.py", "exec", dont_inherit=True)
            missing = [(False, node.lineno, message) for node, message in _not_in_the_library(tree)]
        messages = _pyflakes().checker.Checker(tree).messages
    except SyntaxError as error:
        return [(False, error.lineno or 1, error.msg)]
    except (ValueError, RecursionError, MemoryError) as error:  # a null, or too deep a nest
        return [(False, 1, str(error) or type(error).__name__)]
    return missing + [
        (kind in _FLAWS, each.lineno, each.message % each.message_args)
        for each in messages
        if not (kind := type(each).__name__).startswith(_HARMLESS)
    ]


def _not_in_the_library(tree: ast.AST) -> Iterator[tuple[ast.stmt | ast.expr, str]]:
    """Find the imports, and the attributes of imported modules, that the standard library lacks."""
    nodes, modules = list(ast.walk(tree)), dict[str, str]()
    wanted: list[tuple[ast.stmt | ast.expr, str, str]] = []
    for node in nodes:
        if isinstance(node, ast.Import):
            wanted += [(node, alias.name, "__name__") for alias in node.names]
            modules |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            wanted += [(node, module, alias.name) for alias in node.names]
    for node in nodes:  # A variable may hide a module.
        if isinstance(node, ast.arg):
            modules.pop(node.arg, None)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            modules.pop(node.id, None)
    wanted += [
        (node, modules[node.value.id], node.attr)
        for node in nodes
        if isinstance(node, ast.Attribute)
        and isinstance(node.value, ast.Name)
        and node.value.id in modules
    ]
    for place, module, name in wanted:
        if not (found := _standard_module(module)):
            yield place, f"'{module}' is not in the standard library"
        elif not (name == "*" or hasattr(found, name) or _standard_module(f"{module}.{name}")):
            yield place, f"the module '{module}' has no '{name}'"


def _standard_module(name: str) -> ModuleType | None:
    if name.partition(".")[0] not in sys.stdlib_module_names or _NOT_LIBRARIES.match(name):
        return None
    try:
        return import_module(name)
    except Exception:  # noqa: BLE001 - a module of another platform may raise anything
        return None


def _pyflakes() -> ModuleType:
    with needing("languages", "checking Python"):
        import pyflakes.checker

    return pyflakes
