"""Defines, as a translation asks for them, the functions that stand for OpenCL C's operations.

A vector becomes a struct, and an operation on it a function that applies a formula to each lane.
"""

import re
from collections.abc import Iterable, Sequence
from textwrap import TextWrapper
from typing import Literal

from progsmith.export.names import unused_name
from progsmith.syntax import nodes, types
from progsmith.syntax.graphs import reachable
from progsmith.syntax.nodes import Expression, Node
from progsmith.syntax.printer import type_name
from progsmith.syntax.types import Qualifier, Type
from progsmith.syntax.wrapping import WIDTH

Target = Literal["c", "cuda"]

LANES = (*"xyzw", *(f"s{lane:x}" for lane in range(4, 16)))
PARAMETERS = "abcdefghijklmnop"
_PARAMETER = re.compile(r"(?<![\w.])[a-d]\b")
_WRAPPER = TextWrapper(WIDTH, "", "      ", break_long_words=False, break_on_hyphens=False)


class Untranslatable(Exception):
    """The message says what has no counterpart."""

    def __init__(self, what: str, node: Node) -> None:
        super().__init__(what)
        self.offset = node.span.start


def call(name: str, arguments: Iterable[Expression], result: Type) -> nodes.Call:
    return nodes.Call(named(name, types.VOID), tuple(arguments), type=result)


def named(text: str, of: Type) -> nodes.Reference:
    """Give an expression that is printed as this text, which must bind as tightly as a name."""
    return nodes.Reference(types.Variable(text, of), type=of)


def width_of(of: Type) -> int:
    """Give the lanes of a vector, or 0."""
    return plain.length if isinstance(plain := of.plain, types.Vector) else 0


def spelled(of: Type) -> str:
    """Spell a type as OpenCL C does, in one word but for a pointer's."""
    if isinstance(plain := of.plain, types.Pointer | types.Array):
        kept = plain.element.qualifiers & (
            Qualifier.CONST | Qualifier.CONSTANT | Qualifier.VOLATILE
        )
        word = "volatile " if Qualifier.VOLATILE in kept else "const " if kept else ""
        return f"{word}{spelled(plain.element)}*"
    if isinstance(plain, types.Enumeration):
        return "int"
    return type_name(plain).replace("unsigned ", "u").replace("_Bool", "bool").split()[-1]


class Helpers:
    def __init__(self, target: Target, taken: Iterable[str]) -> None:
        """No helper gets one of the `taken` names."""
        self.target, self._taken = target, set(taken)
        self._names: dict[tuple[str, ...], str] = {}
        self._texts: dict[str, list[str]] = {}

    def define(self, wish: str, result: Type, parameters: Sequence[Type], *lines: str) -> str:
        """Define a function whose parameters are a, b, c and so on, and give its name."""
        listed = ", ".join(
            f"{spelled(t)} {n}" for t, n in zip(parameters, PARAMETERS, strict=False)
        )
        if (key := (wish, spelled(result), listed, *lines)) not in self._names:
            name = wish
            if not wish.startswith("operator"):
                kinds = [spelled(each).split()[-1].rstrip("*") for each in parameters]
                vectors = (kind for kind in kinds if kind[-1].isdigit())
                name = self.fresh(f"{wish}_{next(vectors, kinds[0])}")
            head = f"DEVICE {spelled(result)} {name}({listed}) {{"
            text = "\n".join(map(_WRAPPER.fill, [head, *(f"  {line}" for line in lines), "}"]))
            self._names[key] = name
            self._texts.setdefault(name, []).append(f"{text}\n")
        return self._names[key]

    def fresh(self, wish: str) -> str:
        self._taken.add(name := unused_name(wish, self._taken))
        return name

    def function(
        self, wish: str, result: Type, arguments: Sequence[Expression], *lines: str
    ) -> nodes.Call:
        name = self.define(wish, result, [each.type for each in arguments], *lines)
        return call(name, arguments, result)

    def lanewise(self, wish: str, formula: str, result: Type, parameters: Sequence[Type]) -> str:
        """Define a function by a formula for one lane. A pointer stands for what it points to."""
        lanes = [in_lane(formula, parameters, lane) for lane in range(width_of(result) or 1)]
        return self.define(wish, result, parameters, f"return {made(result, lanes)};")

    def definitions(self, text: str) -> list[str]:
        """Give those that a text needs, each after the ones that it calls."""

        def called(code: str) -> set[str]:
            return self._texts.keys() & re.findall(r"\w+", code)

        roots = called(text) | {name for name in self._texts if name.startswith("operator")}
        needed = reachable(roots, lambda name: called("".join(self._texts[name])))
        return [each for name, texts in self._texts.items() if name in needed for each in texts]


def made(of: Type, lanes: Sequence[str]) -> str:
    return f"make_{spelled(of)}({', '.join(lanes)})" if width_of(of) else lanes[0]


def in_lane(formula: str, parameters: Sequence[Type], lane: int) -> str:
    def operand(match: re.Match[str]) -> str:
        name, of = match[0], parameters[PARAMETERS.index(match[0])].plain
        if isinstance(of, types.Pointer):
            return f"{name}->{LANES[lane]}" if width_of(of.element) else f"*{name}"
        return f"{name}.{LANES[lane]}" if width_of(of) else name

    return _PARAMETER.sub(operand, formula)
