"""Prints a tree as source code, without looking at the source that it came from.

Parentheses are added where precedence needs them, and where compilers warn of their absence.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

from progsmith.syntax import nodes, types
from progsmith.syntax.lexer import lex_with_offsets
from progsmith.syntax.nodes import (
    Compound,
    Declarator,
    Expression,
    Node,
    Operator,
    Statement,
    written,
)
from progsmith.syntax.traversal import Visitor, deep_recursion, visits
from progsmith.syntax.types import Qualifier, Type
from progsmith.syntax.wrapping import WIDTH, wrap

_INDENT = "  "
_MAX_INDENT = 24  # keeps the output linear in the input

_COMMA, _ASSIGNMENT, _CONDITIONAL, *_, _PREFIX, _POSTFIX = range(15)
_BINARY = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {Operator.COMMA: _COMMA} | {
    Operator(spelling): precedence
    for precedence, spellings in enumerate(_BINARY, _CONDITIONAL + 1)
    for spelling in spellings.split()
}
_COMPARISONS = "== != < > <= >="
# For each operator, those of its operands that get parentheses though they bind more tightly.
_CONFUSING = {
    Operator(outer): set(map(Operator, inner.split()))
    for outers, inner in {
        "||": "&&",
        "|": f"^ & + - {_COMPARISONS}",
        "^": f"& + - {_COMPARISONS}",
        "&": f"+ - {_COMPARISONS}",
        _COMPARISONS: _COMPARISONS,
        "<< >>": "+ -",
    }.items()
    for outer in outers.split()
}


class Unprintable(Exception):
    """The tree lacks something that libclang does not tell."""

    def __init__(self, what: str, node: Node) -> None:
        super().__init__(f"{what} at offset {node.span.start} cannot be printed")
        self.node = node


@deep_recursion()
def to_source(node: Node) -> str:
    """Return the text of a program or a statement in whole lines, or that of an expression."""
    if isinstance(node, Expression):
        return ExpressionPrinter().text(node, _COMMA)
    printer = StatementPrinter()
    printer.visit(node)
    return "".join(f"{line}\n" for line in printer.lines)


def type_name(of: Type, name: str = "") -> str:
    """Return the type as a cast spells it, or as it declares the name."""
    return _joined(_base(of), _declarator(of, name))


def _base(of: Type, definition: str = "") -> str:
    """Return what precedes the declarator: qualifiers, and a name or a tag's definition."""
    *outer, named = types.layers(of)
    added = outer[-1].added if outer and isinstance(outer[-1], types.Qualified) else Qualifier(0)
    assert isinstance(named, types.Builtin | types.Tag | types.Typedef)
    name = _words(_keyword(named), named.name) if isinstance(named, types.Tag) else named.name
    return _words(_qualifiers(added), definition or name)


def _declarator(of: Type, text: str, lengths: Sequence[str] = (), parameters: str = "") -> str:
    """Wrap a name in the `*`, `[]` and `()` of its type. `parameters` are its own, with names."""
    remaining = iter(lengths)
    for layer in types.layers(of):
        if isinstance(layer, types.Array | types.FunctionType) and text.startswith("*"):
            text = f"({text})"
        match layer:
            case types.Qualified(types.Pointer(), added):
                text = f" {_joined(_qualifiers(added), text)}"
            case types.Pointer():
                text = f"*{text}"
            case types.Array(_, length, is_variable):
                length_text = "" if length is None else length
                text += f"[{next(remaining, '*') if is_variable else length_text}]"
            case types.FunctionType(_, given, is_variadic):
                listed = parameters or ", ".join(map(type_name, given or ()))
                listed += ", ..." * is_variadic if listed else "void" * (given is not None)
                text, parameters = f"{text}({listed})", ""
    return text


def _joined(base: str, declarator: str) -> str:
    """Stars go with the type, as in `float* a`."""
    rest = declarator.lstrip("*")
    space = "" if rest.startswith("[") else " "
    return f"{base}{declarator.removesuffix(rest)}{space}{rest.lstrip()}".rstrip()


def _words(*words: str) -> str:
    return " ".join(filter(None, words))


def _keyword(tag: types.Tag) -> str:
    return ("union" if tag.is_union else "struct") if isinstance(tag, types.Record) else "enum"


def _qualifiers(flags: Qualifier) -> str:
    return " ".join(str(flag.name).lower() for flag in Qualifier if flag in flags)


def _attributes(attributes: Iterable[nodes.Attribute]) -> str:
    listed = [f"{name}({', '.join(args)})" if args else name for name, args in attributes]
    return f"__attribute__(({', '.join(listed)}))" if listed else ""


class ExpressionPrinter(Visitor[tuple[str, int]]):
    """Each method gives the text of its node, and the precedence of that text."""

    def text(self, node: Expression, least: int = _ASSIGNMENT) -> str:
        """Return the node's text, in parentheses if its precedence is below `least`."""
        text, precedence = self.visit(written(node))
        return text if precedence >= least else f"({text})"

    def _list(self, parts: Iterable[Expression | str]) -> str:
        return ", ".join([part if isinstance(part, str) else self.text(part) for part in parts])

    def _select(self, base: Expression, name: str) -> tuple[str, int]:
        arrow = isinstance(base.type.plain, types.Pointer | types.Array)
        return f"{self.text(base, _POSTFIX)}{'->' if arrow else '.'}{name}", _POSTFIX

    def _prefixed(self, prefix: str, operand: Expression) -> tuple[str, int]:
        text = self.text(operand, _PREFIX)
        would_fuse = prefix in "+-" and text.startswith(prefix)
        return f"{prefix}({text})" if would_fuse else prefix + text, _PREFIX

    @visits(nodes.Literal)
    def _literal(self, node: nodes.Literal) -> tuple[str, int]:
        if text := node.spelling:
            return text, _POSTFIX
        if isinstance(of := node.type.plain, types.Floating):
            text = repr(float(node.value)) + {2: "h", 4: "f", 8: ""}.get(of.size, "L")
        else:
            text = (
                str(int(node.value))
                + "u" * (of.is_unsigned and of.size >= 4)
                + "L" * (of.size == 8)
            )
        return text, _PREFIX if text.startswith("-") else _POSTFIX

    @visits(nodes.StringLiteral)
    def _string(self, node: nodes.StringLiteral) -> tuple[str, int]:
        return node.spelling, _POSTFIX

    @visits(nodes.Reference)
    def _reference(self, node: nodes.Reference) -> tuple[str, int]:
        return node.symbol.name, _POSTFIX

    @visits(nodes.Macro)
    def _macro(self, node: nodes.Macro) -> tuple[str, int]:
        arguments = "" if node.arguments is None else f"({self._list(node.arguments)})"
        return node.name + arguments, _POSTFIX

    @visits(nodes.Unary)
    def _unary(self, node: nodes.Unary) -> tuple[str, int]:
        return self._prefixed(node.operator.value, node.operand)

    @visits(nodes.Increment)
    def _increment(self, node: nodes.Increment) -> tuple[str, int]:
        sign = "++" if node.step > 0 else "--"
        if node.is_postfix:
            return self.text(node.operand, _POSTFIX) + sign, _POSTFIX
        return self._prefixed(sign, node.operand)

    @visits(nodes.Arithmetic, nodes.Comparison, nodes.Logical, nodes.Comma)
    def _binary(self, node: nodes.Binary) -> tuple[str, int]:
        own, sides = _PRECEDENCE[node.operator], []
        confusing = _CONFUSING.get(node.operator, ())
        for side, least in ((written(node.left), own), (written(node.right), own + 1)):
            is_confusing = isinstance(side, nodes.Binary) and side.operator in confusing
            sides.append(self.text(side, _PREFIX if is_confusing else least))
        return (", " if own == _COMMA else f" {node.operator.value} ").join(sides), own

    @visits(nodes.Assignment)
    def _assignment(self, node: nodes.Assignment) -> tuple[str, int]:
        sign = f"{node.operator.value}=" if node.operator else "="
        return f"{self.text(node.target, _PREFIX)} {sign} {self.text(node.value)}", _ASSIGNMENT

    @visits(nodes.Conditional)
    def _conditional(self, node: nodes.Conditional) -> tuple[str, int]:
        test, then = [self.text(part, _CONDITIONAL + 1) for part in (node.condition, node.then)]
        return f"{test} ? {then} : {self.text(node.otherwise, _CONDITIONAL)}", _CONDITIONAL

    @visits(nodes.Call)
    def _call(self, node: nodes.Call) -> tuple[str, int]:
        return f"{self.text(node.callee, _POSTFIX)}({self._list(node.arguments)})", _POSTFIX

    @visits(nodes.Subscript)
    def _subscript(self, node: nodes.Subscript) -> tuple[str, int]:
        return f"{self.text(node.base, _POSTFIX)}[{self.text(node.index)}]", _POSTFIX

    @visits(nodes.MemberAccess)
    def _member(self, node: nodes.MemberAccess) -> tuple[str, int]:
        return self._select(node.base, node.field.name)

    @visits(nodes.Swizzle)
    def _swizzle(self, node: nodes.Swizzle) -> tuple[str, int]:
        if not node.accessor:
            raise Unprintable("the swizzle in the macro", node)
        return self._select(node.base, node.accessor)

    @visits(nodes.Cast)
    def _cast(self, node: nodes.Cast) -> tuple[str, int]:
        # After a vector type, OpenCL reads `(a, b)` as lanes and `(a + b).x` as a swizzled vector.
        if isinstance(node.type.plain, types.Vector):
            return f"({type_name(node.type)})({self.text(node.operand)})", _PREFIX
        return self._prefixed(f"({type_name(node.type)})", node.operand)

    @visits(nodes.Reinterpret)
    def _reinterpret(self, node: nodes.Reinterpret) -> tuple[str, int]:
        name = type_name(node.type.plain).replace("unsigned ", "u")
        return f"as_{name}({self.text(node.operand)})", _POSTFIX

    @visits(nodes.SizeOf)
    def _size_of(self, node: nodes.SizeOf) -> tuple[str, int]:
        operand = node.operand
        text = type_name(operand) if isinstance(operand, Type) else self.text(operand)
        return f"{node.keyword}({text})", _PREFIX

    @visits(nodes.InitialiserList)
    def _initialiser_list(self, node: nodes.InitialiserList) -> tuple[str, int]:
        return f"{{{self._list(node.elements)}}}", _POSTFIX

    @visits(nodes.Designated)
    def _designated(self, node: nodes.Designated) -> tuple[str, int]:
        path = [
            f".{p.name}" if isinstance(p, types.Field) else f"[{self.text(p)}]" for p in node.path
        ]
        return f"{''.join(path)} = {self.text(node.value)}", _ASSIGNMENT

    @visits(nodes.CompoundLiteral)
    def _compound_literal(self, node: nodes.CompoundLiteral) -> tuple[str, int]:
        of, elements = node.type.plain, node.initialiser.elements
        if isinstance(of, types.Vector) and of.name.isidentifier() and len(elements) > 1:
            return f"({type_name(node.type)})({self._list(elements)})", _PREFIX
        return f"({type_name(node.type)}){self.text(node.initialiser)}", _POSTFIX

    @visits(nodes.Unexposed)
    def _unexposed(self, node: nodes.Unexposed) -> tuple[str, int]:
        raise Unprintable("the construct", node)


class StatementPrinter(Visitor[None]):
    """Each method appends the lines of its node to `lines`."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._depth = 0
        self._text = ExpressionPrinter().text

    def visit(self, node: Node) -> None:
        if isinstance(node, Expression):
            self._line(f"{self._text(node, _COMMA)};")
        else:
            super().visit(node)

    def _line(self, text: str, outdent: int = 0) -> None:
        indent = _INDENT * min(self._depth - outdent, _MAX_INDENT)
        if len(indent + text) <= WIDTH or text.startswith("#"):
            self.lines.append(indent + text)
        else:
            ends = [start + len(word) for word, start in zip(*lex_with_offsets(text), strict=True)]
            self.lines += wrap([text[a:b] for a, b in pairwise([0, *ends])], indent)

    def _indented(self, statements: Iterable[Node], levels: int = 1) -> None:
        self._depth += levels
        for statement in statements:
            self.visit(statement)
        self._depth -= levels

    def _clause(self, head: str, body: Statement, *, braces: bool = False) -> str:
        """Print a head and its body, and give the `}` with which the next line has to begin."""
        if braces or isinstance(body, Compound | nodes.Declaration):
            self._line(_words(head, "{"))
            self._indented(body.statements if isinstance(body, Compound) else [body])
            return "}"
        self._line(head)
        self._indented([body])
        return ""

    def _close(self, *words: str) -> None:
        if any(words):
            self._line(_words(*words))

    def _condition(self, node: Expression) -> str:
        return self._text(node, _CONDITIONAL)

    @visits(nodes.TranslationUnit)
    def _unit(self, node: nodes.TranslationUnit) -> None:
        """A blank line goes around whatever has several lines, and after the directives."""
        last = None
        for declaration in node.declarations:
            first = len(self.lines)
            self.visit(declaration)
            if count := len(self.lines) - first:
                kind = declaration if count > 1 else isinstance(declaration, nodes.Directive)
                if first and kind is not last:
                    self.lines.insert(first, "")
                last = kind

    @visits(nodes.Directive)
    def _directive(self, node: nodes.Directive) -> None:
        self.lines.append(node.text)

    @visits(Compound)
    def _block(self, node: Compound) -> None:
        if node.statements:
            self._close(self._clause("", node))
        else:
            self._line(";")

    @visits(nodes.If)
    def _if(self, node: nodes.If, before: str = "") -> None:
        # Without braces, an `if` at the end of the branch would take the `else`.
        is_simple = isinstance(node.then, Expression | nodes.Return | nodes.Break | nodes.Continue)
        braces = bool(node.otherwise) and not is_simple
        head = _words(before, f"if ({self._condition(node.condition)})")
        end = self._clause(head, node.then, braces=braces)
        if isinstance(node.otherwise, nodes.If):
            self._if(node.otherwise, _words(end, "else"))
        else:
            self._close(
                self._clause(_words(end, "else"), node.otherwise) if node.otherwise else end
            )

    @visits(nodes.While)
    def _while(self, node: nodes.While) -> None:
        self._close(self._clause(f"while ({self._condition(node.condition)})", node.body))

    @visits(nodes.DoWhile)
    def _do_while(self, node: nodes.DoWhile) -> None:
        self._close(self._clause("do", node.body), f"while ({self._condition(node.condition)});")

    @visits(nodes.For)
    def _for(self, node: nodes.For) -> None:
        start = StatementPrinter()
        start.visit(node.start or Compound())
        test = self._condition(node.condition) if node.condition else ""
        step = self._text(node.step, _COMMA) if node.step else ""
        head = _words(_words(*map(str.strip, start.lines)) or ";", test)
        self._close(self._clause(f"for ({_words(f'{head};', step)})", node.body))

    @visits(nodes.Hinted)
    def _hinted(self, node: nodes.Hinted) -> None:
        self._close(node.hint)
        self.visit(node.body)

    @visits(nodes.Switch)
    def _switch(self, node: nodes.Switch) -> None:
        self._line(f"switch ({self._condition(node.selector)}) {{")
        self._indented(node.body.statements if isinstance(node.body, Compound) else [node.body], 2)
        self._line("}")

    @visits(nodes.Case)
    def _case(self, node: nodes.Case) -> None:
        self._line(f"case {self._condition(node.label)}:" if node.label else "default:", outdent=1)
        self.visit(node.body)

    @visits(nodes.Label)
    def _label(self, node: nodes.Label) -> None:
        self._line(f"{node.name}:", outdent=1)
        self.visit(node.body)

    @visits(nodes.Goto)
    def _goto(self, node: nodes.Goto) -> None:
        self._line(f"goto {node.label};")

    @visits(nodes.Break, nodes.Continue)
    def _jump(self, node: Statement) -> None:
        self._line("break;" if isinstance(node, nodes.Break) else "continue;")

    @visits(nodes.Return)
    def _return(self, node: nodes.Return) -> None:
        self._line(f"return {self._text(node.value)};" if node.value else "return;")

    @visits(nodes.FunctionDeclaration)
    def _function(self, node: nodes.FunctionDeclaration) -> None:
        of, name = node.symbol.type.plain, node.symbol.name
        parameters = [_joined(self._specifiers(p), self._declared(p)) for p in node.parameters]
        head = _words(
            _attributes(node.attributes),
            *(specifier.value for specifier in node.specifiers),
            _joined(_base(of), _declarator(of, name, parameters=", ".join(parameters))),
        )
        self._close(self._clause(head, node.body) if node.body else f"{head};")

    @visits(nodes.Declaration)
    def _declaration(self, node: nodes.Declaration) -> None:
        tag = node.tag
        groups = [list(group) for _, group in groupby(node.declarators, self._specifiers)]
        for group in groups or [[]] * bool(tag):
            definition = ""
            if tag:
                definition = _words(_keyword(tag.tag), _attributes(tag.attributes), tag.tag.name)
            head = self._specifiers(group[0], definition) if group else definition
            if tag and tag.members is not None:
                head = self._members(head, tag.members)
            declared = ", ".join([self._declared(declarator) for declarator in group])
            self._line(f"{_words(head, declared) if group[1:] else _joined(head, declared)};")
            tag = None

    def _members(self, head: str, members: Sequence[Node]) -> str:
        """Print the body of a struct, union or enum, and give the start of its last line."""
        if enumerators := [m for m in members if isinstance(m, Declarator)]:
            return f"{head} {{{', '.join([self._declared(each) for each in enumerators])}}}"
        self._line(f"{head} {{")
        self._indented(members)
        return "}"

    def _specifiers(self, node: Declarator, definition: str = "") -> str:
        typedef = "typedef" * isinstance(node.symbol, types.Typedef)
        words = (specifier.value for specifier in node.specifiers)
        return _words(typedef, *words, _base(node.symbol.type, definition))

    def _declared(self, node: Declarator) -> str:
        symbol = node.symbol
        text = _declarator(symbol.type, symbol.name, [self._text(n) for n in node.lengths])
        if isinstance(symbol, types.Field) and symbol.bits is not None:
            text += f" : {symbol.bits}"
        value = f"= {self._text(node.initialiser)}" if node.initialiser else ""
        return _words(text, _attributes(node.attributes), value)
