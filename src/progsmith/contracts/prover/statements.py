"""Executes statements and calls symbolically."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from progsmith.contracts.prover.effects import has_array
from progsmith.contracts.prover.joining import RESULT
from progsmith.contracts.prover.library import Library
from progsmith.contracts.prover.memory import scalars
from progsmith.contracts.prover.polynomials import ONE, ZERO
from progsmith.contracts.prover.trace import Address, Fault, Region, Space, State, Value, Visit
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Break, Continue, Operator, Return, Statement
from progsmith.syntax.traversal import holds_a_case, visits
from progsmith.syntax.types import Qualifier, Symbol

_HARMLESS_ATTRIBUTES = """always_inline noinline overloadable reqd_work_group_size unused
    vec_type_hint work_group_size_hint""".split()


class Statements(Library, ABC):
    """A method that executes a statement tells whether any work-item comes out at its end."""

    times = ONE
    """How often one work-item may come to the present statement."""
    _callers: tuple[nodes.FunctionDeclaration, ...] = ()
    _living: tuple[Region, ...] = ()
    """The variables in memory whose blocks have not been left."""
    _discarded: Statement | None = None
    """The latest expression that stood as a statement."""

    def execute(self, node: Statement) -> bool:
        outer, goes_on = self._living, self._execute(node)
        if not isinstance(node, nodes.Declaration):
            self._leave_block(outer)
        return goes_on

    def _leave_block(self, outer: tuple[Region, ...]) -> None:
        for region in self._living[len(outer) :]:
            region.has_ended = True
        self._living = outer

    def _execute(self, node: Statement) -> bool:
        if not isinstance(node, nodes.Compound):
            self.place = node.span.start
            self.trace.visits.append(Visit(node, self.state.path, self.times))
        match node:
            case nodes.Compound(statements):
                return all(self.execute(statement) for statement in statements)
            case nodes.Hinted(body=body):
                return self.execute(body)
            case nodes.If():
                return self._if(node)
            case nodes.For() | nodes.While() | nodes.DoWhile():
                return self.loop(node)
            case nodes.Switch(selector, nodes.Compound(statements)):
                return self._switch(selector, statements)
            case Break() | Continue() | Return():
                return self._jump(node)
            case nodes.Declaration(declarators=declarators):
                for each in declarators:
                    if isinstance(each.symbol, types.Variable):
                        self._declare(each)
                    elif each.attributes:  # A typedef can promise an alignment.
                        self.refuse()
            case _:
                self._discarded = node.operand if isinstance(node, nodes.Cast) else node
                self.visit(node)
        return True

    @abstractmethod
    def loop(self, node: nodes.For | nodes.While | nodes.DoWhile) -> bool: ...

    def until(self, jump: type[Statement], run: Callable[[], list[State | None]]) -> bool:
        """Run some code, and join the states at its end with those that left it by this jump."""
        fork, outer = self.fork(), self.jumped.pop(jump, [])
        ends = run()
        jumped, self.jumped[jump] = self.jumped.get(jump, []), outer
        return self.join(fork, [*jumped, *ends])

    def end_of(self, node: Statement | None) -> State | None:
        return self.state if node is None or self.execute(node) else None

    def _jump(self, node: Statement) -> bool:
        if isinstance(node, Return) and node.value:
            value = self.visit(node.value)
            self.state.values[RESULT] = value
        self.jumped.setdefault(type(node), []).append(self.state)
        return False

    def _if(self, node: nodes.If) -> bool:
        fork, ends = self.fork(), []
        starts = self.split(node.condition)
        for start, branch in zip(starts, (node.then, node.otherwise), strict=True):
            if start:
                self.state = start
                ends.append(self.end_of(branch))
        return self.join(fork, ends)

    def _switch(self, selector: nodes.Expression, statements: Sequence[Statement]) -> bool:
        value = self.integer(self.visit(selector))

        def run() -> list[State | None]:
            fork, entries = self.fork()._replace(jumps=-1), {}
            others: State | None = self.state
            for case in [case for each in statements for case in _labels(each) if case.label]:
                if others and case.label:
                    self.state = others
                    label = self.convert(self.integer(self.visit(case.label)), selector.type.plain)
                    ways = self.compare(Operator.EQUAL, value, label)
                    entries[case], others = (None if f is None else others.given(*f) for f in ways)
            falling: State | None = None
            for statement in statements:
                entering = [falling]
                for case in _labels(statement):
                    entering.append(entries.get(case) if case.label else others)
                    others, statement = others if case.label else None, case.body
                if isinstance(statement, nodes.Declaration) or holds_a_case(statement):
                    self.refuse()
                falling = self.end_of(statement) if self.join(fork, entering) else None
            return [falling, others]

        return self.until(Break, run)

    def _declare(self, node: nodes.Declarator) -> None:
        variable, initialiser = node.symbol, node.initialiser
        if node.specifiers or node.attributes or node.lengths or _is_restricted(variable):
            self.refuse()
        if not self.program.is_in_memory(variable):
            self.state.values[variable] = None  # Its initialiser can name it.
            value = self.visit(initialiser) if initialiser else None
            self.state.values[variable] = value
            return
        address = self._allocate(variable)
        if isinstance(initialiser, nodes.InitialiserList) and has_array(variable.type):
            self.note_contents(address.region, self._elements(initialiser))
            address.region.is_initialised = True
        elif initialiser:
            self.store(address, variable.type, self.visit(initialiser))
        address.region.is_read_only = _is_constant(variable)

    def _allocate(self, variable: Symbol) -> Address:
        space = Space.LOCAL if Qualifier.LOCAL in variable.type.qualifiers else Space.PRIVATE
        region = Region(space, variable.type.size, born=self.solver.atom(None))
        self._living += (region,)
        self.addresses[variable] = Address(region, ZERO)
        return self.addresses[variable]

    def _elements(self, node: nodes.Expression) -> Value:
        """Give all the values of an initialiser, and the zeros of what it may leave out."""
        if not isinstance(node, nodes.InitialiserList):
            return self.visit(node)
        values = [self._elements(each) for each in node.elements]
        is_full = sum(each.type.size for each in node.elements) == node.type.size
        return values if is_full else [*values, ZERO]

    @visits(nodes.Call)
    def _call(self, node: nodes.Call) -> Value:
        if not isinstance(node.callee, nodes.Reference):
            self.refuse()
        is_used = node is not self._discarded and node.type.plain != types.VOID
        values = [self.visit(argument) for argument in node.arguments]
        if function := self.program.functions.get(node.callee.symbol):
            result = self.call(function, values)
        else:
            result = self.call_builtin(node.callee.symbol.name, node, values)
        if result is None and is_used:
            self.refuse(Fault.UNINITIALISED if function else Fault.ATOMIC_RESULT)
        return result

    def call(self, function: nodes.FunctionDeclaration, values: Sequence[Value]) -> Value:
        if not function.body or len(values) != len(function.parameters):
            self.refuse()
        if function in self._callers or _makes_promises(function):  # OpenCL has no recursion.
            self.refuse()
        place, callers, living = self.place, self._callers, self._living
        self._callers += (function,)
        for parameter, value in zip(function.parameters, values, strict=True):
            self._pass(parameter.symbol, value, values)
        self.state.values[RESULT] = None
        self.until(Return, lambda: [self.end_of(function.body)])
        self._leave_block(living)
        self.place, self._callers = place, callers
        return self.state.values.pop(RESULT, None)

    def _pass(self, parameter: Symbol, value: Value, arguments: Sequence[Value]) -> None:
        if _is_restricted(parameter) and not (region := self.address(value).region).is_read_only:
            pointers = [each for each in scalars([*arguments]) if isinstance(each, Address)]
            if sum(each.region is region for each in pointers) > 1:
                self.refuse()
        if self.program.is_in_memory(parameter):
            self.store(address := self._allocate(parameter), parameter.type, value)
            address.region.is_read_only = _is_constant(parameter)
        else:
            self.state.values[parameter] = value


def _makes_promises(function: nodes.FunctionDeclaration) -> bool:
    """Tell whether the compiler may rely on something such as `noreturn` or `pure`."""
    attributes = [*function.attributes, *(a for p in function.parameters for a in p.attributes)]
    is_plain = all(attribute.name in _HARMLESS_ATTRIBUTES for attribute in attributes)
    return nodes.Specifier.NORETURN in function.specifiers or not is_plain


def _is_constant(variable: Symbol) -> bool:
    return bool(variable.type.qualifiers & (Qualifier.CONST | Qualifier.CONSTANT))


def _is_restricted(variable: Symbol) -> bool:
    return Qualifier.RESTRICT in variable.type.qualifiers


def _labels(statement: Statement) -> list[nodes.Case]:
    return [statement, *_labels(statement.body)] if isinstance(statement, nodes.Case) else []
