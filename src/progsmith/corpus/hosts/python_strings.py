"""Finds kernels in Python's strings, put together as far as the program's syntax tells how."""

import ast
import contextlib
import io
import itertools
import re
import tokenize
import warnings
from collections import ChainMap
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import NamedTuple

from progsmith.corpus.hosts.holes import close_holes, defines_kernel, defines_something, hole

_MAX_BUILT_CHARACTERS = 64 << 20
_MAX_KERNEL_CHARACTERS = 2 << 20
_MAX_DEPTH = 100
_MAX_NAMED_NODES = 100
_MAX_TOKENISED_LINE = 10_000  # On a line of open quotes, tokenize takes quadratic time.
_PERCENT = re.compile(r"%%|%(?:\((?P<key>\w+)\))?[-+#0]*\d*(?:\.\d+)?[sdifgeEGruxX]")
_BRACES = re.compile(r"\{\{|\}\}|\{(?P<key>[\w.\[\]]*)(?:[!:][^{}\n]*)?\}")
_DOLLAR = re.compile(r"\$\$|\$(?P<key>\w+|\{[^{}\n]*\})")
_LEFT_OPEN = re.compile(r"%\((\w+)\)[\d.]*[sdfg]|\{\{ *([A-Za-z_][\w.]*) *\}\}")
_KEEPS_TEXT = {"Template", "dedent", "str", "strip", "lstrip", "rstrip", "encode", "decode"}
_FILLS = {"format": _BRACES, "substitute": _DOLLAR, "safe_substitute": _DOLLAR, "render": _DOLLAR}


class _Text(NamedTuple):
    text: str
    line: int = 0
    """The line of the literal in it that opens what is looked for, if one does."""


def kernels(source: str) -> dict[int, str]:
    """Return the strings that define kernels, by line."""
    return _strings(source, _opens_kernel, defines_kernel)


def definitions(source: str) -> dict[int, str]:
    """Return the strings that define anything, by line."""
    return _strings(source, defines_something, defines_something)


def matching(source: str, pattern: re.Pattern[str]) -> dict[int, str]:
    """Return the strings in which the pattern is found, by line."""

    def matches(text: str) -> bool:
        return pattern.search(text) is not None

    return _strings(source, matches, matches)


def _strings(
    source: str, opens: Callable[[str], bool], is_wanted: Callable[[str], bool]
) -> dict[int, str]:
    evaluator = _Evaluator(opens)
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(OverflowError):
        try:
            evaluator.read(ast.parse(source))
        except (SyntaxError, ValueError, RecursionError, MemoryError):  # Python 2, perhaps.
            for literal in _literals_alone(source):
                evaluator.read(literal)
    found = sorted(evaluator.found.items())
    finished = ((n, _finish(text)) for n, text in found if len(text) <= _MAX_KERNEL_CHARACTERS)
    return {line: text for line, text in finished if is_wanted(text)}


def _finish(text: str) -> str:
    """Close the holes, also those of a template that is filled in elsewhere."""
    if re.search(r"\)\s*\{\{", text):
        text = _fill(_BRACES, text, {})
    text = _LEFT_OPEN.sub(lambda found: hole(found[1] or found[2]), text)
    return close_holes(_fill(_DOLLAR, text, {}))


def _fill(pattern: re.Pattern[str], template: str, values: Mapping[str, str]) -> str:
    """Fill in a template. Values that are given by position have their number as their key."""
    positions, size = itertools.count(), 0

    def filled(found: re.Match[str]) -> str:
        nonlocal size
        if found[0] in ("%%", "{{", "}}", "$$"):
            return found[0][0]
        key = (found["key"] or str(next(positions))).strip("{}")
        value = values.get(key, hole(key))
        size = _within_limit(size + len(value))
        return value

    return pattern.sub(filled, template)


def _within_limit(characters: int) -> int:
    if characters > _MAX_BUILT_CHARACTERS:
        raise OverflowError("a string that keeps doubling")
    return characters


def _literals_alone(source: str) -> Iterator[ast.expr]:
    lines = (line if len(line) <= _MAX_TOKENISED_LINE else "\n" for line in io.StringIO(source))
    tokens = tokenize.generate_tokens(lines.__next__)
    code = (token for token in tokens if token.type not in (tokenize.NL, tokenize.COMMENT))
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        for is_string, group in itertools.groupby(code, lambda t: t.type == tokenize.STRING):
            run = list(group)
            with contextlib.suppress(SyntaxError, ValueError):
                if is_string:
                    literal = ast.parse(" ".join(token.string for token in run), mode="eval").body
                    yield ast.increment_lineno(literal, run[0].start[0] - 1)


class _Evaluator:
    """Follows assignments from top to bottom. Of the texts made from a literal, the last counts."""

    def __init__(self, opens: Callable[[str], bool]) -> None:
        self._opens = opens
        self.found: dict[int, str] = {}
        self._names: ChainMap[str, _Text | None] = ChainMap()
        self._built = self._depth = 0

    def read(self, root: ast.AST) -> None:
        """Read a tree without recursion. Each step yields the nodes to read before it goes on."""
        steps = [iter([root])]
        while steps:
            if node := next(steps[-1], None):
                steps.append(self._step(node))
            else:
                steps.pop()

    def _step(self, node: ast.AST) -> Iterator[ast.AST]:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                parameters = (n.arg for n in ast.walk(node.args) if isinstance(n, ast.arg))
                self._names = self._names.new_child(dict.fromkeys(parameters))
                yield from ast.iter_child_nodes(node)
                self._names = self._names.parents
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                self._names[name] = (yield from self._note(value)) if value else None
            case ast.AugAssign(ast.Name(name) as target, operator, value):
                self._names[name] = yield from self._note(ast.BinOp(target, operator, value))
            case ast.Name(name, ast.Store()):
                self._names[name] = None
            case ast.Name() | ast.Expr(ast.Constant()):  # Nothing new, or a docstring.
                pass
            case ast.expr():
                yield from self._note(node)
            case _:
                yield from ast.iter_child_nodes(node)

    def _note(self, node: ast.expr) -> Generator[ast.AST, None, _Text | None]:
        value = self._value(node)
        if value is None or isinstance(node, ast.IfExp):
            yield from ast.iter_child_nodes(node)
        elif value.line:
            self.found[value.line] = value.text
        return value

    def _value(self, node: ast.expr) -> _Text | None:
        """Evaluate a string or a number that is not nested too deeply, or else return None."""
        if self._depth >= _MAX_DEPTH:
            return None
        self._depth += 1
        try:
            return self._evaluated(node)
        finally:
            self._depth -= 1

    def _evaluated(self, node: ast.expr) -> _Text | None:
        match node:
            case ast.Constant(str() | bytes() as literal):
                text = literal if isinstance(literal, str) else literal.decode("latin-1")
                return _Text(text, node.lineno if self._opens(text) else 0)
            case ast.Constant(int() | float() as number) if abs(number) < 1e100:
                return _Text(f"{number + 0}")
            case ast.Name(name):
                return self._names.get(name)
            case ast.IfExp(_, body, _) | ast.FormattedValue(body):
                return self._value(body)
            case ast.JoinedStr(parts):
                text = self._join("", parts).text
                return _Text(text, node.lineno if self._opens(text) else 0)
            case ast.BinOp(_, ast.Add(), _):
                terms = _terms(node)
                has_string = any(isinstance(t, ast.JoinedStr) or self._is_string(t) for t in terms)
                return self._join("", terms) if has_string else None
            case ast.BinOp(left, ast.Mod(), right) if template := self._string(left):
                return self._filled(_PERCENT, template, _arguments(right))
            case ast.Call(ast.Attribute(_, name) | ast.Name(name)):
                return self._result(name, node)
        return None

    def _result(self, function: str, call: ast.Call) -> _Text | None:
        owner = self._string(call.func.value) if isinstance(call.func, ast.Attribute) else None
        if function in _KEEPS_TEXT:
            return owner or (self._value(call.args[0]) if call.args else None)
        if owner is None:
            return None
        match function, call.args:
            case "join", [ast.List(lines) | ast.Tuple(lines)]:
                return self._join(owner.text, lines)
            case "replace", [ast.Constant(str(old)), new] if old:
                return self._filled(re.compile(f"(?P<key>{re.escape(old)})"), owner, {old: new})
            case _ if function in _FILLS:
                return self._filled(_FILLS[function], owner, _arguments(call))
        return None

    def _string(self, node: ast.expr) -> _Text | None:
        value = self._value(node)
        return None if value is None or re.fullmatch(r"[\d.e+-]+", value.text) else value

    def _is_string(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Constant | ast.Name) and self._string(node) is not None

    def _or_hole(self, node: ast.expr) -> _Text:
        value = self._value(node)
        if value is None:
            inner = node.value if isinstance(node, ast.FormattedValue) else node
            is_small = not any(itertools.islice(ast.walk(inner), _MAX_NAMED_NODES, None))
            value = _Text(hole(ast.unparse(inner) if is_small else "value"))
        self._built = _within_limit(self._built + len(value.text))
        return value

    def _join(self, separator: str, nodes: list[ast.expr]) -> _Text:
        parts = list(map(self._or_hole, nodes))
        self._built = _within_limit(self._built + len(separator) * len(parts))
        line = next((part.line for part in parts if part.line), 0)
        return _Text(separator.join(part.text for part in parts), line)

    def _filled(
        self, pattern: re.Pattern[str], template: _Text, arguments: Mapping[str, ast.expr]
    ) -> _Text:
        values = {key.strip("{}"): self._or_hole(node).text for key, node in arguments.items()}
        text = _fill(pattern, template.text, values)
        self._built = _within_limit(self._built + len(text))
        return template._replace(text=text)


def _opens_kernel(text: str) -> bool:
    return re.search(r"(?i)\b(?:__)?kernel\b", text) is not None


def _terms(node: ast.expr) -> list[ast.expr]:
    terms = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        terms.append(node.right)
        node = node.left
    return [node, *reversed(terms)]


def _arguments(node: ast.expr) -> dict[str, ast.expr]:
    """Return what stands to the right of `%`, or in a call's brackets, by name or position."""
    match node:
        case ast.Tuple(items):
            return {str(position): item for position, item in enumerate(items)}
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}
        case ast.Call(ast.Name("dict") | ast.Attribute(_, "format" | "substitute" | "render")):
            named = {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
            return _arguments(ast.Tuple(node.args)) | named
    return {"0": node}
