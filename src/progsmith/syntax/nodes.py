"""The nodes of the syntax tree, which serves both C and OpenCL C.

As in clang's tree, an expression can stand wherever a statement can. Parentheses are not kept.
A node equals only itself, and may have several parents: use `rewrite`, and change none in place.
"""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, TypeVar, cast, dataclass_transform

from progsmith.syntax.types import Field, Function, Symbol, Tag, Type

Class = TypeVar("Class", bound=type)


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def node_class(cls: Class) -> Class:
    """Declare a class of node. Every field that holds nodes, or a tuple of them, is traversed."""
    return cast(Class, dataclass(eq=False, slots=True)(cls))


class Operator(Enum):
    ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER = "+", "-", "*", "/", "%"
    SHIFT_LEFT, SHIFT_RIGHT, BIT_AND, BIT_XOR, BIT_OR = "<<", ">>", "&", "^", "|"
    LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, EQUAL, NOT_EQUAL = "<", "<=", ">", ">=", "==", "!="
    AND, OR, COMMA = "&&", "||", ","

    __hash__ = object.__hash__  # Enum's own is slow, and interpreters look operators up.


class UnaryOperator(Enum):
    PLUS, NEGATE, COMPLEMENT, NOT, ADDRESS, DEREFERENCE = "+", "-", "~", "!", "&", "*"


class Specifier(Enum):
    EXTERN, STATIC, REGISTER, THREAD_LOCAL = "extern", "static", "register", "_Thread_local"
    INLINE, NORETURN, KERNEL = "inline", "_Noreturn", "kernel"
    CUDA_GLOBAL, CUDA_DEVICE = "__global__", "__device__"  # Only translations have these four.
    CUDA_SHARED, CUDA_CONSTANT = "__shared__", "__constant__"


class Attribute(NamedTuple):
    """A GNU attribute, with the text of its arguments."""

    name: str
    arguments: tuple[str, ...] = ()


class Span(NamedTuple):
    """Character offsets into the source. What a macro's body holds lies where the macro is used."""

    start: int = 0
    end: int = 0


@node_class
class Node:
    span: Span = field(default=Span(), kw_only=True, repr=False)


@node_class
class Statement(Node):
    pass


@node_class
class Expression(Statement):
    type: Type = field(kw_only=True, repr=False)


# Expressions


@node_class
class Literal(Expression):
    """A number, a character, `true` or `false`. With no spelling, its value is printed."""

    value: float
    spelling: str = ""


@node_class
class StringLiteral(Expression):
    spelling: str


@node_class
class Reference(Expression):
    symbol: Symbol


@node_class
class Macro(Expression):
    """A use of a standard macro, such as `M_PI` or `isnan(x)`, which is printed by its name."""

    name: str
    expansion: Expression
    arguments: tuple[Expression | str, ...] | None = None
    """Nodes of the expansion, or the text of an argument that is no expression."""


@node_class
class Unary(Expression):
    operator: UnaryOperator
    operand: Expression


@node_class
class Increment(Expression):
    """`++` if its step is 1, and `--` if it is -1."""

    operand: Expression
    step: int
    is_postfix: bool


@node_class
class Binary(Expression):
    """The base of the four classes that follow."""

    operator: Operator
    left: Expression
    right: Expression


@node_class
class Arithmetic(Binary):
    """An arithmetic, bitwise or shift operation."""


@node_class
class Comparison(Binary):
    pass


@node_class
class Logical(Binary):
    """`&&` or `||`."""


@node_class
class Comma(Binary):
    pass


@node_class
class Assignment(Expression):
    target: Expression
    value: Expression
    operator: Operator | None = None
    """That of a compound assignment: ADD for `+=`."""


@node_class
class Conditional(Expression):
    condition: Expression
    then: Expression
    otherwise: Expression


@node_class
class Call(Expression):
    callee: Expression
    arguments: tuple[Expression, ...]


@node_class
class Subscript(Expression):
    """Its base is the pointer, array or vector, even if the source says `i[a]`."""

    base: Expression
    index: Expression


@node_class
class MemberAccess(Expression):
    """A field of a record, or of the record that the base points to."""

    base: Expression
    field: Field


@node_class
class Swizzle(Expression):
    """Some lanes of a vector, or of the vector that the base points to."""

    base: Expression
    accessor: str
    """`xy`, `s0` or `hi`, for example. It is empty if a macro's body hides it from libclang."""


@node_class
class Cast(Expression):
    operand: Expression
    is_implicit: bool = False
    """An implicit conversion is in the tree only if it changes the plain type."""


@node_class
class Reinterpret(Expression):
    """OpenCL's `as_float` and its like."""

    operand: Expression


@node_class
class SizeOf(Expression):
    """`sizeof`, `_Alignof` or `vec_step`. Its value is None for an array of variable length."""

    keyword: str
    operand: Expression | Type
    value: float | None


@node_class
class InitialiserList(Expression):
    elements: tuple[Expression, ...]


@node_class
class Designated(Expression):
    """An element of an initialiser list that says where it goes, as in `.rows[2] = 1`."""

    path: tuple[Field | Expression, ...]
    value: Expression


@node_class
class CompoundLiteral(Expression):
    """`(struct point){1, 2}`, or a vector literal such as `(float2)(1, 2)`."""

    initialiser: InitialiserList


@node_class
class Unexposed(Expression):
    """A construct that has no class, such as `_Generic` or `asm`. It cannot be printed."""

    parts: tuple[Statement, ...] = ()


def written(node: Expression) -> Expression:
    """Return an expression without the implicit conversions around it."""
    while isinstance(node, Cast) and node.is_implicit:
        node = node.operand
    return node


# Statements


@node_class
class Compound(Statement):
    """Statements in braces. An empty block also stands for a lone `;`."""

    statements: tuple[Statement, ...] = ()


@node_class
class If(Statement):
    condition: Expression
    then: Statement
    otherwise: Statement | None = None


@node_class
class While(Statement):
    condition: Expression
    body: Statement


@node_class
class DoWhile(Statement):
    body: Statement
    condition: Expression


@node_class
class For(Statement):
    start: Statement | None
    condition: Expression | None
    step: Expression | None
    body: Statement


@node_class
class Hinted(Statement):
    """A statement with the text that precedes it, such as `#pragma unroll 4`."""

    hint: str
    body: Statement


@node_class
class Switch(Statement):
    selector: Expression
    body: Statement


@node_class
class Case(Statement):
    """A label in a switch, with the one statement that follows it. `default` has no label."""

    label: Expression | None
    value: float | None
    body: Statement


@node_class
class Label(Statement):
    name: str
    body: Statement


@node_class
class Goto(Statement):
    label: str


@node_class
class Break(Statement):
    pass


@node_class
class Continue(Statement):
    pass


@node_class
class Return(Statement):
    value: Expression | None = None


# Declarations


@node_class
class Declarator(Node):
    """Declares one variable, parameter, typedef, field or enumerator."""

    symbol: Symbol
    initialiser: Expression | None = None
    lengths: tuple[Expression, ...] = ()
    """Those of the variable-length arrays in its type, outermost first."""
    specifiers: tuple[Specifier, ...] = ()
    attributes: tuple[Attribute, ...] = ()


@node_class
class TagDeclaration(Node):
    """Declares a struct or union, whose members are declarations, or an enum of declarators."""

    tag: Tag
    members: "tuple[Statement | Declarator, ...] | None" = None
    """None if this is no definition."""
    attributes: tuple[Attribute, ...] = ()


@node_class
class Declaration(Statement):
    """What one `;` ends: declarators, and the struct, union or enum that their type declares."""

    tag: TagDeclaration | None
    declarators: tuple[Declarator, ...]


@node_class
class FunctionDeclaration(Statement):
    """A function's definition, or with no body its prototype."""

    symbol: Function
    parameters: tuple[Declarator, ...]
    body: Compound | None
    specifiers: tuple[Specifier, ...] = ()
    attributes: tuple[Attribute, ...] = ()


@node_class
class Directive(Statement):
    """A line that the program needs, such as the `#include` of a standard header or a pragma."""

    text: str


@node_class
class TranslationUnit(Node):
    declarations: tuple[Statement, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        from progsmith.syntax.traversal import postorder

        # With children pickled before their parents, pickle never recurses deeply.
        return _unpickled, (list(postorder(self))[:-1], self.declarations, self.span)


def _unpickled(_: list[Node], declarations: tuple[Statement, ...], span: Span) -> TranslationUnit:
    return TranslationUnit(declarations, span=span)
