"""Marks the statements of a function that can affect its result.

Nothing is needed at first. Stores, returned values and calls with effects then mark themselves,
and liveness flows back from them until nothing changes. So a value that only feeds itself is dead.
As in C, a loop is taken to end, unless its test is constant and nothing leaves it.
"""

from dataclasses import dataclass

from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, Node, Statement, written
from progsmith.syntax.traversal import Visitor, visits
from progsmith.syntax.types import Qualifier
from progsmith.tidying.constants import folded
from progsmith.tidying.footprints import GLOBAL, LOCAL, MEMORY, Footprint
from progsmith.tidying.statements import Loop, is_left_early, operands, reachable_statements
from progsmith.tidying.variables import Variables

_FENCES = frozenset({"barrier", "mem_fence", "read_mem_fence", "write_mem_fence"})


@dataclass
class _Exits:
    """What is live where the jumps in a loop or a switch lead."""

    statement: Statement
    after: int
    next_round: int = 0
    rest_of_round: int = 0
    """A bit that is live wherever `continue` would skip something that is needed."""
    cases: int = 0
    has_default: bool = False


class Liveness(Visitor[bool]):
    """A visit moves `_live` from the end of a statement to its start, and says if it is needed.

    The bit of an address space is live where an access to it lies ahead, before any barrier.
    """

    def __init__(self, variables: Variables) -> None:
        self.variables, self._source = variables, variables.source
        self.needed: set[Node] = set()
        """Statements, the operands of their commas, declarators, and initialisers."""
        self.total = Footprint(escapes=variables.exposed, mentions=variables.mentioned_unseen)
        """That of all the expressions that are needed."""
        self._at_entry: dict[Node | str, int] = {}  # what is live at loops' heads and at labels
        self._rounds: dict[Node, int] = {}
        self._reachable: dict[Node, set[Statement]] = {}
        self._enclosing: list[_Exits] = []
        self._work = variables.footprints.new_bits()  # live wherever a jump would skip something
        self._first_access = dict.fromkeys((LOCAL, GLOBAL), variables.function.span.end)
        self._live = self._at_exit = variables.accessed_outside
        self._is_changed = True

    def mark(self) -> None:
        while self._is_changed:
            self._is_changed, self._live = False, self._at_exit
            self.visit(self.variables.body)
            for parameter in self.variables.function.parameters:
                self._declarator(parameter)

    @property
    def acts(self) -> bool:
        """Whether a call of the function does more than give a value."""
        total = self.total
        return bool(total.acts or total.stores or total.writes & self.variables.exposed)

    def aliases(self, locations: int) -> int:
        """Add memory to the locations if a pointer may reach one of them."""
        return locations | MEMORY if locations & self.total.escapes else locations

    def footprint_of(self, statement: Statement) -> Footprint:
        """That of a statement that is no expression or declaration only says that it acts."""
        if isinstance(statement, Expression):
            return self.variables.footprint(statement)
        total = Footprint(acts=not isinstance(statement, nodes.Declaration))
        for declarator in statement.declarators if isinstance(statement, nodes.Declaration) else ():
            total.writes |= self.variables.bits(declarator)
            for part in filter(None, (declarator.initialiser, *declarator.lengths)):
                total.add(self.variables.footprint(part))
        return total

    def visit(self, node: Node) -> bool:
        is_needed = self._discarded(node) if isinstance(node, Expression) else super().visit(node)
        return self._mark(node, is_needed or self._source.is_fixed(node))

    def _mark(self, node: Node, is_needed: bool) -> bool:
        if is_needed and node not in self.needed:
            self.needed.add(node)
            self._is_changed = True
        return node in self.needed

    def _evaluate(self, expression: Expression) -> None:
        """Take an expression as needed."""
        footprint = self.variables.footprint(expression)
        spaces = (footprint.reads | footprint.writes) & MEMORY
        self._live = self._live & ~footprint.overwrites | footprint.reads | spaces | self._work
        if expression not in self.needed:
            self._mark(expression, True)
            self.total.add(footprint)
            for space, first in self._first_access.items():
                if spaces & space:
                    self._first_access[space] = min(first, expression.span.start)

    def _is_observed(self, writes: int) -> bool:
        shared = self.total.escapes | self.total.reads & self.variables.in_local_memory
        return bool(writes & ~MEMORY & (self._live | shared))

    def _has_effect(self, expression: Expression) -> bool:
        footprint = self.variables.footprint(expression)
        return bool(footprint.acts or footprint.stores) or self._is_observed(footprint.writes)

    def _discarded(self, expression: Expression | None) -> bool:
        """Visit an expression whose value is not used."""
        is_needed = False
        for operand in reversed(operands(expression)):
            is_kept = operand in self.needed or self._source.is_fixed(operand)
            if self.variables.has_fences and (spaces := _fenced(operand)) is not None:
                is_needed |= self._fence(operand, spaces, is_kept)
            elif is_kept or (self._has_effect(operand) and not self._assigns_itself(operand)):
                self._evaluate(operand)
                is_needed = True
        return is_needed

    def _assigns_itself(self, node: Expression) -> bool:
        return (
            isinstance(node, nodes.Assignment)
            and not node.operator
            and self._source.spelling(node.target) == self._source.spelling(node.value)
            and self.variables.footprint(node.value).is_pure
        )

    def _fence(self, call: Expression, spaces: int, is_kept: bool) -> bool:
        """A fence is needed if it has accesses to one of its address spaces on both sides."""
        loops = [exits.statement for exits in self._enclosing if exits.rest_of_round]
        position = loops[0].span.end if loops else call.span.start
        before = sum(space for space, first in self._first_access.items() if first < position)
        is_needed = is_kept or bool(spaces & self._live & (before | self._at_exit))
        if self._source.lexemes[self._source.extent(call).start] == "barrier":
            self._live &= ~spaces
        if is_needed:
            self._live |= self._work
            self.total.acts = True
        return self._mark(call, is_needed)

    @visits(nodes.Compound)
    def _block(self, block: nodes.Compound) -> bool:
        if block not in self._reachable:
            self._reachable[block] = set(reachable_statements(block))
        reachable, is_needed = self._reachable[block], False
        later_stores = _LaterStores(self)
        for statement in reversed(block.statements):
            is_idle = statement not in reachable or later_stores.overwrite(statement)
            # A name that is declared where control never comes may still be in scope later.
            is_kept = isinstance(statement, nodes.Declaration) or self._source.is_fixed(statement)
            if (is_kept or not is_idle or statement in self.needed) and self.visit(statement):
                later_stores.pass_over(statement)
                is_needed = True
        return is_needed

    @visits(nodes.Declaration)
    def _declaration(self, declaration: nodes.Declaration) -> bool:
        declarators = [self._declarator(each) for each in reversed(declaration.declarators)]
        return any(declarators) or declaration.tag is not None

    def _declarator(self, declarator: nodes.Declarator) -> bool:
        bits, value = self.variables.bits(declarator), declarator.initialiser
        is_needed = (
            not bits or bool(bits & self.total.mentions) or self._source.is_fixed(declarator)
        )
        is_observed = self._is_observed(bits)
        self._live &= ~bits
        if value and (
            is_observed
            or self._has_effect(value)
            or (
                is_needed
                and (self._source.is_fixed(declarator) or not self._is_optional(declarator))
            )
            or value in self.needed
        ):
            self._evaluate(value)
            is_needed = True
        for length in declarator.lengths:
            if is_needed or self._has_effect(length):
                self._evaluate(length)
                is_needed = True
        return self._mark(declarator, is_needed)

    def _is_optional(self, declarator: nodes.Declarator) -> bool:
        """Tell whether an initialiser should go if nothing reads it. People write `int a = 0`."""
        assert declarator.initialiser
        of, reads = declarator.symbol.type, self.variables.footprint(declarator.initialiser).reads
        is_constant = not reads and not isinstance(written(declarator.initialiser), nodes.Call)
        is_read_only = of.qualifiers & (Qualifier.CONST | Qualifier.CONSTANT)
        return not (is_constant or is_read_only or isinstance(of.plain, types.Array | types.Record))

    @visits(nodes.FunctionDeclaration)
    def _prototype(self, _: nodes.FunctionDeclaration) -> bool:
        return True

    @visits(nodes.If)
    def _if(self, node: nodes.If) -> bool:
        after = self._live
        is_needed = bool(node.otherwise and self.visit(node.otherwise))
        otherwise, self._live = self._live, after
        is_needed |= self.visit(node.then)
        self._live |= otherwise
        return self._test(node, node.condition, is_needed)

    def _test(self, node: Statement, condition: Expression | None, is_needed: bool) -> bool:
        is_needed = is_needed or node in self.needed or self._source.is_fixed(node)
        if condition and (is_needed or self._has_effect(condition)):
            self._evaluate(condition)
            return True
        self._live |= self._work * is_needed
        return is_needed

    @visits(nodes.For, nodes.While, nodes.DoWhile)
    def _loop(self, loop: Loop) -> bool:
        if loop not in self._rounds:
            self._rounds[loop] = self.variables.footprints.new_bits()
            is_always_true = not loop.condition or folded(loop.condition)
            self.total.acts |= self._mark(loop, bool(is_always_true) and not is_left_early(loop))
        after, bit = self._live, self._rounds[loop]
        self._live = after | self._at_entry.get(loop, 0)
        is_needed = self._test(loop, loop.condition, False)
        at_test = self._live
        if isinstance(loop, nodes.For) and loop.step:
            is_needed |= self.visit(loop.step)
        self._enclosing.append(_Exits(loop, after, self._live, bit))
        self._work |= bit
        is_needed |= self.visit(loop.body)
        self._work &= ~bit
        self._enclosing.pop()
        self._live &= ~bit
        self._record(loop)
        if not isinstance(loop, nodes.DoWhile):
            self._live = at_test
        if isinstance(loop, nodes.For) and loop.start:
            is_needed |= self.visit(loop.start)
        return is_needed

    def _record(self, entry: Node | str) -> None:
        before = self._at_entry.get(entry, 0)
        self._at_entry[entry] = before | self._live
        self._is_changed |= bool(self._live & ~before)

    @visits(nodes.Switch)
    def _switch(self, node: nodes.Switch) -> bool:
        self._enclosing.append(exits := _Exits(node, self._live))
        is_needed = self.visit(node.body)
        self._enclosing.pop()
        self._live = exits.cases | (0 if exits.has_default else exits.after)
        return self._test(node, node.selector, is_needed)

    @visits(nodes.Case)
    def _case(self, node: nodes.Case) -> bool:
        is_needed = self.visit(node.body)
        exits = next(each for each in reversed(self._enclosing) if not each.rest_of_round)
        if node.label and (exits.statement in self.needed):
            self._evaluate(node.label)
        exits.cases |= self._live
        exits.has_default |= node.label is None
        return is_needed or exits.statement in self.needed

    @visits(nodes.Label)
    def _label(self, node: nodes.Label) -> bool:
        self.visit(node.body)
        self._record(node.name)
        return True

    @visits(nodes.Hinted)
    def _hinted(self, node: nodes.Hinted) -> bool:
        return self.visit(node.body)

    # A jump that skips nothing is not needed, but it stays if the statement around it does.

    @visits(nodes.Goto)
    def _goto(self, node: nodes.Goto) -> bool:
        self._first_access = dict.fromkeys(self._first_access, 0)
        return self._jump(self._at_entry.get(node.label, 0), True)

    @visits(nodes.Return)
    def _return(self, node: nodes.Return) -> bool:
        is_needed = self._jump(self._at_exit, bool(node.value or self._live & self._work))
        if node.value:
            self._evaluate(node.value)
        return is_needed

    @visits(nodes.Break)
    def _break(self, _: nodes.Break) -> bool:
        exits = self._enclosing[-1]
        return self._jump(exits.after, exits.statement in self.needed)

    @visits(nodes.Continue)
    def _continue(self, _: nodes.Continue) -> bool:
        exits = next(each for each in reversed(self._enclosing) if each.rest_of_round)
        return self._jump(exits.next_round, bool(self._live & exits.rest_of_round))

    def _jump(self, live: int, is_needed: bool) -> bool:
        self._live = live | self._work * is_needed
        return is_needed


class _LaterStores:
    """The stores further on in a block that are sure to come before anything reads their place."""

    def __init__(self, liveness: Liveness) -> None:
        self._footprint_of = liveness.footprint_of
        self._aliases, self._variables = liveness.aliases, liveness.variables
        self._stores: dict[tuple[str, ...], tuple[int, int]] = {}  # each address's reads, and place

    def overwrite(self, statement: Statement) -> bool:
        if not (self._stores and isinstance(statement, nodes.Assignment)):
            return False
        address, place = self._stores.get(self._variables.source.spelling(statement.target), (0, 0))
        writes = self._aliases(self._variables.footprint(statement).writes)
        is_same_place = writes == place and not writes & address
        return is_same_place and self._variables.footprint(statement.value).is_pure

    def pass_over(self, statement: Statement) -> None:
        """Move back over a statement that is needed."""
        if self._stores:
            footprint = self._footprint_of(statement)
            reads, writes = self._aliases(footprint.reads), self._aliases(footprint.writes)
            self._stores = {
                target: (address, place)
                for target, (address, place) in self._stores.items()
                if not (footprint.acts or writes & address or reads & place)
            }
        if (
            isinstance(statement, nodes.Assignment)
            and type(statement.target) is not nodes.Reference
        ):
            footprint = self._variables.footprint(statement)
            address = self._variables.address(statement.target)
            place = self._aliases(footprint.writes)
            is_plain = address.is_pure and self._variables.footprint(statement.value).is_pure
            if is_plain and not (footprint.acts or self._aliases(footprint.reads) & place):
                target = self._variables.source.spelling(statement.target)
                self._stores[target] = self._aliases(address.reads), place


def _fenced(node: Expression) -> int | None:
    """Give the address spaces that a barrier or a fence orders, or None if this is neither."""
    match node:
        case nodes.Call(nodes.Reference(symbol), (flags,)) if symbol.name in _FENCES:
            spaces = folded(flags)
            return int(spaces) if spaces in (0, LOCAL, GLOBAL, LOCAL | GLOBAL) else None
    return None
