"""What is known of a program before it runs: whether it links, and what it defines."""

from collections.abc import Iterator

from progsmith.contracts.c.faults import Fault, NotModelled
from progsmith.contracts.c.layout import canonical, decayed, is_aggregate
from progsmith.languages.c.words import HEADER_OF
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Declarator, FunctionDeclaration, Node, Specifier, Statement
from progsmith.syntax.traversal import walk
from progsmith.syntax.types import Symbol, Type

MAX_STATIC_BYTES = 1 << 24
# The tree is built with musl's headers, and other libraries give these other sizes.
_UNPORTABLE = {
    *(f"{sign}int_fast{bits}_t" for sign in ("", "u") for bits in (16, 32)),
    *"fenv_t fexcept_t fpos_t jmp_buf max_align_t mbstate_t va_list wctrans_t wctype_t".split(),
}
# Musl's macros take an integer too, where the standard and other libraries do not.
_OF_REALS = {
    *"fpclassify isfinite isinf isnan isnormal signbit isunordered islessgreater".split(),
    *(f"is{order}{tie}" for order in ("less", "greater") for tie in ("", "equal")),
}
_STORAGE = {Specifier.STATIC, Specifier.EXTERN, Specifier.THREAD_LOCAL}


class Program:
    """Raises a Fault if the program would not link. Its last function is the entry point."""

    def __init__(self, tree: nodes.TranslationUnit, *, has_main: bool = False) -> None:
        self.nodes = list(walk(tree))
        self.functions: dict[Symbol, FunctionDeclaration] = {
            item.symbol: item
            for item in tree.declarations
            if isinstance(item, FunctionDeclaration) and item.body
        }
        if not self.functions:
            raise Fault("defines no function", 0)
        self.entry = list(self.functions.values())[-1]
        self._main = self.entry if has_main else None
        outer = [item for item in tree.declarations if isinstance(item, nodes.Declaration)]
        outermost = [declarator for item in outer for declarator in item.declarators]
        self.globals = {declarator.symbol for declarator in outermost}
        self.statics: dict[Symbol, Declarator] = {}
        """The definition of each variable that lives as long as the program."""
        self._names: dict[Type, Type] = {
            **{d.symbol.plain: d.symbol for d in outermost if isinstance(d.symbol, types.Typedef)},
            **{item.tag.tag: item.tag.tag for item in outer if item.tag and item.tag.tag.name},
        }
        self._check_declarations()
        self._check_references()
        self.guards: dict[Statement, Statement] = {}
        """Each statement that does something, with the one that holds it, or else its function."""
        for function in self.functions.values():
            self._list_statements(function.body, function)
        parameters = [p.symbol for function in self.functions.values() for p in function.parameters]
        self.array_parameters = {p for p in parameters if isinstance(p.type.plain, types.Array)}
        self.in_memory = set(self._variables_in_memory())
        """The variables that are objects. The others are only values, which is faster."""

    def type_of(self, variable: Symbol) -> Type:
        return (decayed if variable in self.array_parameters else canonical)(variable.type)

    def spelled(self, of: Type) -> Type:
        """Give a canonical type in a form that can be written after the program."""
        match of:
            case types.Pointer(element):
                return types.Pointer(self.spelled(element) if element.size else types.VOID)
            case types.Array(element, length):
                return types.Array(self.spelled(element), length)
            case types.Tag() if of not in self._names:
                raise NotModelled("a type that its caller cannot name")
            case types.Tag():
                return self._names[of]
        return of

    def _check_declarations(self) -> None:
        for node in self.nodes:
            at = node.span.start
            if getattr(node, "attributes", ()):
                raise NotModelled("an attribute", at)
            if isinstance(node, nodes.Directive) and not node.text.endswith(">"):
                raise NotModelled(f"'{node.text}'", at)
            if isinstance(node, nodes.Unexposed):  # It may hide a name that is not defined.
                raise NotModelled("a construct", at)
            if isinstance(node, nodes.Macro) and node.name in _OF_REALS:
                _check_reals(node)
            if isinstance(node, FunctionDeclaration):
                _check_function(node, may_be_main=node is self._main)
            for layer in types.layers(_type_written_in(node)):
                if isinstance(layer, types.Typedef) and layer.name in _UNPORTABLE:
                    raise NotModelled(f"'{layer.name}'", at)
            if isinstance(node, Declarator) and isinstance(node.symbol, types.Variable):
                self._note_if_static(node)

    def _note_if_static(self, declarator: Declarator) -> None:
        symbol = declarator.symbol
        if symbol not in self.globals and _STORAGE.isdisjoint(declarator.specifiers):
            return
        if symbol.type.size > MAX_STATIC_BYTES:
            raise Fault("has a variable that is too large", declarator.span.start)
        if declarator.initialiser:
            self.statics[symbol] = declarator
        elif Specifier.EXTERN not in declarator.specifiers:
            self.statics.setdefault(symbol, declarator)

    def _check_references(self) -> None:
        declarations = (n for n in self.nodes if isinstance(n, Declarator | FunctionDeclaration))
        external = {
            declaration.symbol: declaration.span.start
            for declaration in declarations
            if isinstance(declaration.symbol, types.Function)
            or Specifier.EXTERN in declaration.specifiers
        }
        for node in self.nodes:
            if isinstance(node, nodes.Reference) and (symbol := node.symbol) in external:
                if symbol not in self.functions and symbol not in self.statics:
                    raise Fault(f"uses '{symbol.name}', which is not defined", node.span.start)
            elif isinstance(node, nodes.Reference) and isinstance(node.symbol, types.Function):
                name = node.symbol.name
                if name not in HEADER_OF and not name.startswith("__"):
                    raise Fault(f"uses '{name}', which is not standard", node.span.start)

    def _list_statements(self, node: Statement | None, guard: Statement) -> None:
        match node:
            case nodes.Compound(statements):
                for statement in statements:
                    self._list_statements(statement, guard)
            case nodes.Case(body=body) | nodes.Label(body=body) | nodes.Hinted(body=body):
                self._list_statements(body, guard)
            case nodes.Declaration(_, declarators):
                if any(d.initialiser and d.symbol not in self.statics for d in declarators):
                    self.guards[node] = guard
            case Statement() if not isinstance(node, FunctionDeclaration):
                self.guards[node] = guard
                for part in ("body", "then", "otherwise"):
                    if not isinstance(node, nodes.Expression):
                        self._list_statements(getattr(node, part, None), node)

    def _variables_in_memory(self) -> Iterator[Symbol]:
        """One that changes within a larger expression is there so that its accesses are logged."""
        outermost: set[Node | None] = set(self.guards)
        for node in self.nodes:
            changed = None
            match node:
                case nodes.For(start, _, step):
                    outermost |= {start, step}
                case nodes.Comma(_, left, right) if node in outermost:
                    outermost |= {left, right}
                case nodes.Unary(nodes.UnaryOperator.ADDRESS, operand):
                    changed = operand
                case nodes.Assignment(operand) | nodes.Increment(operand) if node not in outermost:
                    changed = operand
                case Declarator(symbol) if is_aggregate(self.type_of(symbol)):
                    yield symbol
            if isinstance(changed, nodes.Reference):
                yield changed.symbol


def _type_written_in(node: Node) -> Type:
    match node:
        case Declarator(symbol) | FunctionDeclaration(symbol):
            return symbol.type
        case nodes.SizeOf(_, Type() as of) | nodes.Cast(type=of):
            return of
    return types.VOID


def _check_reals(macro: nodes.Macro) -> None:
    for argument in macro.arguments or ():
        if isinstance(argument, str) or not isinstance(
            nodes.written(argument).type.plain, types.Floating
        ):
            raise Fault(f"gives '{macro.name}' no floating-point number", macro.span.start)


def _check_function(function: FunctionDeclaration, *, may_be_main: bool) -> None:
    name, specifiers, at = function.symbol.name, function.specifiers, function.span.start
    if Specifier.INLINE in specifiers and _STORAGE.isdisjoint(specifiers):
        raise Fault(f"has no external definition of the inline '{name}'", at)
    if Specifier.NORETURN in specifiers:
        raise NotModelled("'_Noreturn'", at)
    if (name == "main" and not may_be_main) or name in HEADER_OF:
        raise Fault(f"declares '{name}', whose name is taken", at)
