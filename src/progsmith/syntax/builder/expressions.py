"""Converts libclang's expressions.

libclang has one kind of cursor for implicit conversions, swizzles, `as_type` and designators, so
those are told apart by their types and their text.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable

from progsmith.syntax import nodes, types
from progsmith.syntax.builder.symbols import SymbolTable
from progsmith.syntax.builder.text import OwnMacros, invocation
from progsmith.syntax.nodes import Expression, Operator, Span
from progsmith.syntax.traversal import MAX_DEPTH, TooDeep, walk
from progsmith.syntax.types import Type
from progsmith.toolchain import libclang
from progsmith.toolchain.libclang import Cursor, CursorKind, ParsedText, cursor_kinds

_LITERALS = cursor_kinds("INTEGER_LITERAL FLOATING_LITERAL CHARACTER_LITERAL CXX_BOOL_LITERAL_EXPR")
TAGS = cursor_kinds("STRUCT_DECL UNION_DECL ENUM_DECL")
_LEAVES = _LITERALS | {CursorKind.DECL_REF_EXPR}
_BINARY_CLASSES = {
    Operator(spelling): cls
    for cls, spellings in (
        (nodes.Arithmetic, "+ - * / % << >> & ^ |"),
        (nodes.Comparison, "< <= > >= == !="),
        (nodes.Logical, "&& ||"),
        (nodes.Comma, ","),
    )
    for spelling in spellings.split()
}
_NAME = re.compile(r"[^\W\d]\w*")
_NUMBER = re.compile(r"\.?\d[\w.+-]*")
_ACCESSOR = re.compile(r"(?:\.|->)\s*([xyzwrgba]+|[sS][\da-fA-F]+|lo|hi|even|odd)$")
_SIZE_OF = re.compile(r"sizeof|vec_step|_Alignof|alignof|__alignof__")
_TYPE_NAME = re.compile(r"([\w ]*\w)((?: ?\*)*)")


class ExpressionBuilder(ABC):
    """It recurses, so use it within `deep_recursion`."""

    def __init__(self, parsed: ParsedText, as_written: Callable[[str], str] = str) -> None:
        self._parsed, self._symbols = parsed, SymbolTable(parsed.text, as_written)
        self._text, self._origin = "", 0  # the part that is being converted, and where it starts
        self._own_macros = OwnMacros("")
        self._depth = 0
        self._expanding: Span | None = None  # the standard macro that is being converted

    @abstractmethod
    def statement(self, cursor: Cursor) -> nodes.Statement:
        """Convert a statement. GNU's statement expressions and OpenCL's blocks hold some."""

    def expression(self, cursor: Cursor) -> Expression:
        self._descend()
        kind, of = cursor.kind, self._symbols.type(cursor.type)
        children = [] if kind in _LEAVES else self._parsed.children(cursor)
        is_unary = kind == CursorKind.UNEXPOSED_EXPR and len(children) == 1
        if is_unary and libclang.have_same_extent(children[0], cursor):
            operand = self.expression(children[0])
            node = self._conversion(operand, operand.span, of)
        elif name := self._macro_name(cursor, span := self._span(cursor)):
            node = self._macro(name, cursor, children, span, of)
        else:
            node = self._placed(self._convert(cursor, children, span, of), span)
        self._depth -= 1
        return node

    def _placed(self, node: Expression, span: Span) -> Expression:
        """A node's span takes in its parentheses, but not those that a macro puts around it."""
        if not any(node.span) or self._text.startswith("(", span.start):
            node.span = span
        return node

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise TooDeep

    def _span(self, cursor: Cursor) -> Span:
        offsets = self._parsed.span(cursor)
        start, end = offsets.start - self._origin, offsets.stop - self._origin
        # libclang ends a macro that is in another's argument at the start of its name.
        if self._expanding and _NAME.match(self._text, end, self._expanding.end):
            end = invocation(self._text, Span(end, self._expanding.end))[0]
        return Span(start, end)

    def _all(self, cursors: list[Cursor]) -> tuple[Expression, ...]:
        return tuple([self.expression(cursor) for cursor in cursors])

    def _macro_name(self, cursor: Cursor, span: Span) -> str:
        """Return the name of the standard macro of which the expression is the whole, if any."""
        if cursor.kind == CursorKind.DECL_REF_EXPR or span == self._expanding:
            return ""
        if not self._parsed.may_start_in_macro(cursor):
            return ""
        name = _NAME.match(self._text, *span)
        if not name or (name.end() < span.end and self._text[span.end - 1] != ")"):
            return ""
        if not libclang.starts_in_system_header(cursor) or name[0] == cursor.spelling:
            return ""
        is_whole = invocation(self._text, span)[0] == span.end
        return name[0] if is_whole and not self._own_macros.occur_in(name[0]) else ""

    def _macro(
        self, name: str, cursor: Cursor, children: list[Cursor], span: Span, of: Type
    ) -> Expression:
        outer, self._expanding = self._expanding, span
        node = self._placed(self._convert(cursor, children, span, of), span)
        self._expanding = outer
        if (places := invocation(self._text, span)[1]) is None:
            return nodes.Macro(name, node, type=of, span=span)
        parts = [part for part in walk(node) if isinstance(part, Expression)]
        arguments = tuple(
            next((p for p in parts if p.span.start == a and p.span.end <= b), self._text[a:b])
            for a, b in places
        )
        texts = " ".join(argument for argument in arguments if isinstance(argument, str))
        if isinstance(node, nodes.Reinterpret) or self._own_macros.occur_in(texts):
            return node
        return nodes.Macro(name, node, arguments, type=of, span=span)

    def _convert(self, cursor: Cursor, children: list[Cursor], span: Span, of: Type) -> Expression:
        if (kind := cursor.kind) in _LITERALS:
            spelled = _NUMBER.fullmatch(self._text, *span) or libclang.spelled_tokens(cursor)
            return _constant(cursor, of, spelled[0])
        referenced = self._parsed.referenced
        match kind:
            case CursorKind.UNEXPOSED_EXPR:
                return self._unexposed(cursor, children, span, of)
            case CursorKind.DECL_REF_EXPR:
                return nodes.Reference(self._symbols.symbol(referenced(cursor)), type=of)
            case CursorKind.BINARY_OPERATOR | CursorKind.COMPOUND_ASSIGNMENT_OPERATOR:
                return _binary(libclang.binary_operator(cursor), *self._all(children), of=of)
            case CursorKind.ARRAY_SUBSCRIPT_EXPR:
                base, index = self._all(children)
                if isinstance(index.type.plain, types.Pointer | types.Array):
                    base, index = index, base
                return nodes.Subscript(base, index, type=of)
            case CursorKind.PAREN_EXPR:
                return self.expression(children[0])
            case CursorKind.CALL_EXPR:
                callee = nodes.written(self.expression(children[0]))
                return nodes.Call(callee, self._all(children[1:]), type=of)
            case CursorKind.UNARY_OPERATOR:
                return _unary(libclang.unary_operator(cursor), self.expression(children[0]), of)
            case CursorKind.MEMBER_REF_EXPR:
                base, field = self.expression(children[0]), self._symbols.field(referenced(cursor))
                return nodes.MemberAccess(base, field, type=of) if field.name else base
            case CursorKind.CSTYLE_CAST_EXPR if children[0].kind not in TAGS:
                return nodes.Cast(self.expression(children[-1]), type=of)
            case CursorKind.CONDITIONAL_OPERATOR:
                condition, then, otherwise = self._all(children)
                return nodes.Conditional(condition, then, otherwise, type=of)
            case CursorKind.INIT_LIST_EXPR:
                return nodes.InitialiserList(self._all(children), type=of)
            case CursorKind.COMPOUND_LITERAL_EXPR if children[0].kind not in TAGS:
                listed = self.expression(children[-1])
                assert isinstance(listed, nodes.InitialiserList)
                return nodes.CompoundLiteral(listed, type=of)
            case CursorKind.STRING_LITERAL:
                is_name = self._text.startswith("__func__", span.start)
                return nodes.StringLiteral("__func__" if is_name else cursor.spelling, type=of)
            case CursorKind.CXX_UNARY_EXPR:
                return self._size_of(cursor, children, span, of)
        return self._opaque(children, of)

    def _opaque(self, children: list[Cursor], of: Type) -> Expression:
        parts = [c for c in children if c.kind.is_expression() or c.kind.is_statement()]
        return nodes.Unexposed(tuple([self.statement(part) for part in parts]), type=of)

    def _unexposed(
        self, cursor: Cursor, children: list[Cursor], span: Span, of: Type
    ) -> Expression:
        if len(children) == 1 and children[0].extent.start == cursor.extent.start:
            return self._conversion(self.expression(children[0]), span, of)
        match libclang.spelled_tokens(cursor):
            case ["__builtin_astype"]:
                return nodes.Reinterpret(self.expression(children[-1]), type=of)
            case ["__builtin_offsetof"]:
                return _constant(cursor, of)
            case ["." | "["] if "..." not in self._text[span.start : span.end]:
                path = [
                    self._symbols.field(self._parsed.referenced(step))
                    if step.kind == CursorKind.MEMBER_REF
                    else self.expression(step)
                    for step in children[:-1]
                ]
                named = [step for step in path if isinstance(step, Expression) or step.name]
                return nodes.Designated(tuple(named), self.expression(children[-1]), type=of)
        return self._opaque(children, of)

    def _conversion(self, operand: Expression, span: Span, of: Type) -> Expression:
        """An unexposed cursor that starts with its one operand converts it or swizzles it."""
        source, target = operand.type.plain, of.plain
        accessor = _ACCESSOR.search(self._text, operand.span.end, span.end)
        if isinstance(source, types.Vector):
            is_narrowed = not isinstance(target, types.Vector) or target.length != source.length
            is_swizzle = bool(accessor) or is_narrowed or self._own_macros.may_permute
        else:
            is_swizzle = (
                isinstance(source, types.Pointer)
                and isinstance(source.element.plain, types.Vector)
                and isinstance(target.scalar, types.Integer | types.Floating)
            )
        if is_swizzle:
            return nodes.Swizzle(operand, accessor[1] if accessor else "", type=of, span=span)
        return operand if source == target else nodes.Cast(operand, True, type=of, span=span)

    def _size_of(self, cursor: Cursor, children: list[Cursor], span: Span, of: Type) -> Expression:
        """Its value stands for one whose text is in a macro, or names an intricate type."""
        keyword = _SIZE_OF.match(self._text, *span)
        operand: Expression | Type | None = None
        last = children[-1] if children else None
        if keyword and last and last.kind.is_expression() and last.extent.end == cursor.extent.end:
            operand = self.expression(last)
        elif keyword:
            operand = self._named_type(self._text[keyword.end() : span.end].strip("( )"), last)
        if not (keyword and operand):
            return _constant(cursor, of)
        return nodes.SizeOf(keyword[0], operand, libclang.evaluate(cursor), type=of)

    def _named_type(self, text: str, reference: Cursor | None) -> Type | None:
        if not (found := _TYPE_NAME.fullmatch(text)):
            return None
        of = types.NUMBERS.get(found[1])
        if reference is not None and reference.spelling == found[1]:
            of = self._symbols.type(reference.type)
        for _ in range(found[2].count("*")):
            of = of and types.Pointer(of)
        return of


def _constant(cursor: Cursor, of: Type, spelling: str = "") -> Expression:
    if (value := libclang.evaluate(cursor)) is None:
        return nodes.Unexposed(type=of)
    if of.plain.is_unsigned:
        value %= 2**64
    return nodes.Literal(value, spelling, type=of)


def _binary(spelling: str, left: Expression, right: Expression, *, of: Type) -> Expression:
    if spelling.endswith("=") and spelling not in ("<=", ">=", "==", "!="):
        operator = Operator(spelling[:-1]) if spelling[:-1] else None
        return nodes.Assignment(left, right, operator, type=of)
    return _BINARY_CLASSES[Operator(spelling)](Operator(spelling), left, right, type=of)


def _unary(spelling: str, operand: Expression, of: Type) -> Expression:
    if "x" in spelling:
        return nodes.Increment(operand, 1 if "+" in spelling else -1, spelling[0] == "x", type=of)
    if not spelling:
        return nodes.Unexposed((operand,), type=of)
    return nodes.Unary(nodes.UnaryOperator(spelling), operand, type=of)
