"""Runs a whole C program in the interpreter, to learn that it is defined and what it prints."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from progsmith.contracts.c.expressions import Code, Frame
from progsmith.contracts.c.faults import Fault, NotModelled
from progsmith.contracts.c.memory import Block, Storage
from progsmith.contracts.c.numbers import DOUBLE, Rough, promoted
from progsmith.contracts.c.portable import PortableInterpreter
from progsmith.contracts.c.program import Program
from progsmith.formats.campaign import Case
from progsmith.fuzz.languages import Checked, Undefined, tree_of
from progsmith.languages.c.checking import check_alone, parse_together
from progsmith.languages.c.words import include_lines
from progsmith.languages.frontend.trees import ParsedProgram
from progsmith.syntax import nodes, types
from progsmith.syntax.lexer import lex
from progsmith.syntax.nodes import Expression, Node, Operator, TranslationUnit
from progsmith.syntax.printer import Unprintable, to_source
from progsmith.syntax.traversal import children, deep_recursion, rewrite, walk
from progsmith.syntax.types import Bool, Floating, Integer

# Compilers commonly take these, but the standard lets them refuse.
_DOUBTFUL = (
    *("-Wdeprecated-non-prototype", "-Wpointer-sign", "-Woverlength-strings"),
    "-Wincompatible-pointer-types-discards-qualifiers",
)
_DIRECTIVE = re.compile(r"^#(?:include <\w+\.h>|pragma STDC FP_CONTRACT OFF)$", re.MULTILINE)
_OPTIONAL = re.compile(r"<(?:complex|fenv|stdatomic|tgmath|threads)\.h>")
_MAIN = types.FunctionType(types.INT, ())
_FORMATS = {"int": "%d", "long": "%ld", "long long": "%lld", "double": "%.17g"}
_FORMATS |= {f"unsigned {name}": _FORMATS[name][:-1] + "u" for name in ("int", "long", "long long")}


def parse_all(texts: Sequence[str]) -> list[ParsedProgram | None]:
    return parse_together(texts, _DOUBTFUL)


@deep_recursion()
def check(text: str, _: Case | None, steps: int) -> Checked:
    """The program gets the directives that it needs, and each `printf` the format that fits."""
    text = _DIRECTIVE.sub("", text).lstrip("\n")
    tree = _parsed(text)
    try:
        if (fitted := rewrite(tree, _with_fitting_format)) is not tree:
            tree = _parsed(text := to_source(fitted))
        interpreter = Printing(Program(tree, has_main=True))
        interpreter.check_constants()
        interpreter.run(steps)
    except Unprintable as error:
        raise Undefined(str(error), error.node.span.start) from None
    except Fault as fault:
        raise Undefined(f"it {fault}", max(fault.offsets[:1], default=0)) from None
    if optional := _OPTIONAL.search(head := include_lines(lex(text))):
        raise Undefined(f"it needs {optional[0]}, which a compiler may lack")
    head += "#pragma STDC FP_CONTRACT OFF\n" * _could_be_fused(tree)
    case = Case(text=f"{head}\n{text}".lstrip(), expected="".join(interpreter.printed))
    return Checked(case, tree, steps - interpreter.memory.steps_left)


def printed_by(node: Node) -> Expression | None:
    """Give the number that a call of `printf` prints."""
    match node:
        case nodes.Call(nodes.Reference(types.Function("printf")), (_, value)):
            return value
    return None


def is_number(node: Node) -> bool:
    return isinstance(node, Expression) and isinstance(node.type.plain, Integer | Floating | Bool)


class Printing(PortableInterpreter):
    """Knows a `printf` of one number, on a line of its own."""

    def __init__(self, program: Program) -> None:
        self.printed: list[str] = []
        self._output = Block(Storage.STATIC, None, 0)
        super().__init__(program)

    def run(self, steps: int) -> None:
        main = self.program.entry
        if main.symbol.name != "main" or main.symbol.type != _MAIN or main.specifiers:
            raise Fault("does not end with a plain 'main'")
        self.reset(steps)
        try:
            status = self.callable(main)()
        except RecursionError:
            raise Fault("recurses too deeply") from None
        if status != 0:
            raise Fault("does not return 0")

    def check_constants(self) -> None:
        """Compilers work these out even if no run needs them, and clang is too lenient."""
        constants = [each.initialiser for each in self.program.statics.values()]
        for node in self.program.nodes:
            match node:
                case nodes.Case(label) | nodes.Declarator(types.Enumerator(), label):
                    constants.append(label)
        for constant in filter(None, constants):
            try:
                for part in _scalars_of(constant):
                    self.visit(part)([])
            except Fault as fault:
                raise Fault(f"has a constant that {fault}", constant.span.start) from None

    def library_call(self, node: Expression, name: str, arguments: Sequence[Expression]) -> Code:
        if name != "printf":
            return super().library_call(node, name, arguments)
        value, is_statement = printed_by(node), node in self.program.guards
        if not (value and _format_for(value) and is_statement):
            raise NotModelled("such a 'printf'")
        code = self.visit(value)

        def show(frame: Frame) -> None:
            if self.memory.log is not None:  # Two calls that print must have a fixed order.
                self.memory.log[self._output, 0] = True
            if isinstance(number := code(frame), Rough) or not math.isfinite(number):
                raise Fault("prints a number that depends on the library")
            self.printed.append(
                f"{number:.17g}\n" if isinstance(number, float) else f"{number:d}\n"
            )

        return show


def _scalars_of(constant: Expression) -> Iterator[Expression]:
    """Raise a Fault unless the standard makes it a constant expression."""
    if isinstance(constant, nodes.InitialiserList | nodes.Designated):
        for part in children(constant):
            yield from _scalars_of(part) if isinstance(part, Expression) else ()
        return
    for node in walk(constant):
        is_object = isinstance(node, nodes.Reference) and isinstance(node.symbol, types.Variable)
        if is_object or _is_computed(node):
            raise Fault("is none by the standard")
    yield constant


def _is_computed(node: Node) -> bool:
    match node:
        case nodes.Call(nodes.Reference(symbol)):
            return not symbol.name.startswith("__builtin_")  # as in INFINITY
        case nodes.Unary(operator):
            return operator is nodes.UnaryOperator.DEREFERENCE
    return isinstance(node, nodes.Comma | nodes.Subscript)


def _parsed(text: str) -> TranslationUnit:
    return tree_of(parse_all([text])[0], lambda: check_alone(text))


def _format_for(value: Expression) -> str:
    of = value.type.plain
    of = DOUBLE if of == types.NUMBERS["float"] else promoted(of)
    return _FORMATS.get(of.name, "") if isinstance(of, types.Builtin) else ""


def _with_fitting_format(node: Node) -> Node:
    if not (value := printed_by(node)):
        return node
    assert isinstance(node, nodes.Call)
    old, spelling = nodes.written(node.arguments[0]), f'"{_format_for(value)}\\n"'
    if isinstance(old, nodes.StringLiteral) and old.spelling == spelling:
        return node
    return replace(node, arguments=(nodes.StringLiteral(spelling, type=old.type), value))


def _could_be_fused(tree: TranslationUnit) -> bool:
    for node in walk(tree):
        match node:
            case nodes.Arithmetic(Operator.MULTIPLY, _, factor) | nodes.Assignment(
                _, factor, Operator.MULTIPLY
            ) if isinstance(factor.type.plain, Floating):
                return True
    return False
