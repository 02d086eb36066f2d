"""An interpreter that also stops at what C leaves to the implementation.

It still takes the sizes of types, the order of bytes and IEEE arithmetic for granted.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from progsmith.contracts.c import numbers
from progsmith.contracts.c.expressions import Code, Frame
from progsmith.contracts.c.faults import Fault, NotModelled
from progsmith.contracts.c.interpreter import Interpreter
from progsmith.contracts.c.layout import CHAR
from progsmith.syntax import nodes
from progsmith.syntax.nodes import Operator
from progsmith.syntax.types import Enumeration, Integer, Type


def conversion(source: Type, target: Type) -> Callable[[Any], Any] | None:
    convert = numbers.conversion(source, target)
    if not (convert and isinstance(source, Integer) and isinstance(target, Integer)):
        return convert

    def unchanged(value: int) -> int:
        if convert(value) != value:
            raise Fault("converts to a signed type that cannot hold the value")
        return value

    return convert if target.is_unsigned else unchanged


@cache
def operation(kind: Operator, of: Type) -> Callable[[Any, Any], Any]:
    operate = numbers.operation(kind, of)

    def shift(value: int, count: int) -> Any:
        if value < 0:
            raise Fault("shifts a negative number to the right")
        return operate(value, count)

    return shift if kind == Operator.SHIFT_RIGHT else operate


class PortableInterpreter(Interpreter):
    conversion = staticmethod(conversion)
    operation = staticmethod(operation)

    def visit(self, node: nodes.Node) -> Code:
        of = node.type.plain if isinstance(node, nodes.Expression) else None
        if isinstance(of, Enumeration):
            raise NotModelled("a variable of an enum, whose sign the compiler chooses")
        code = super().visit(node)
        is_character = isinstance(node, nodes.Literal) and node.spelling.startswith("'")
        # The interpreter's own casts, which have no span, call a `signed char` a `char` too.
        if not ((of == CHAR and node.span.end) or is_character):
            return code

        def ascii_only(frame: Frame) -> Any:
            if (value := code(frame)) and value < 0:
                raise Fault("depends on whether 'char' is signed")
            return value

        return ascii_only
