"""The variables of one function, and the footprints of its expressions."""

from collections import Counter
from collections.abc import Mapping

from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, Specifier
from progsmith.syntax.traversal import walk
from progsmith.syntax.types import Qualifier
from progsmith.tidying.dialects import Dialect
from progsmith.tidying.footprints import (
    GLOBAL,
    LOCAL,
    Callee,
    Footprint,
    Footprints,
    pointee,
)
from progsmith.tidying.source import Source

_NOT_MODELLED = frozenset({"setjmp", "typeof", "__typeof", "__typeof__", "cleanup"})
_LASTING = {Specifier.STATIC, Specifier.EXTERN, Specifier.THREAD_LOCAL}


class NotModelled(Exception):
    """The function holds something whose effect is not known, so it has to be left alone."""


class Variables:
    """It raises NotModelled. `is_launched` is true of a kernel that no function calls."""

    def __init__(
        self,
        function: nodes.FunctionDeclaration,
        source: Source,
        dialect: Dialect,
        callees: Mapping[types.Symbol, Callee],
        is_launched: bool,
    ) -> None:
        assert function.body
        self.function, self.body, self.source = function, function.body, source
        self.has_fences = dialect.has_kernels
        self.footprints = Footprints(dialect, callees)
        self.declarators: list[nodes.Declarator] = []
        self.exposed = 0
        """Those that may be read at any time, such as static ones."""
        self.mentioned_unseen = 0
        """Those with uses that the tree hides, as in an array's length, or too intricate to cut."""
        self.in_local_memory = 0
        self.accessed_outside = 0
        """The address spaces that a caller may access before and after it."""
        if not is_launched:
            self.accessed_outside = GLOBAL | LOCAL * bool({"local", "__local"} & {*source.names})
        self._known: dict[Expression, Footprint] = {}
        self._addresses: dict[Expression, Footprint] = {}
        self._find(is_launched)

    def bits(self, declarator: nodes.Declarator) -> int:
        """Give the locations of a variable, or 0 if it declares something else."""
        return self.footprints.variables.get(declarator.symbol, 0)

    def footprint(self, expression: Expression) -> Footprint:
        if (footprint := self._known.get(expression)) is None:
            footprint = self._known[expression] = self.footprints.of(expression)
        return footprint

    def address(self, target: Expression) -> Footprint:
        if (footprint := self._addresses.get(target)) is None:
            footprint = self._addresses[target] = self.footprints.of_address(target)
        return footprint

    def _find(self, is_launched: bool) -> None:
        extent = self.source.extent(self.function)
        names = Counter(self.source.names_in(extent))
        if not _NOT_MODELLED.isdisjoint(names):
            raise NotModelled
        uses, with_tags = set(), list[nodes.Declarator]()
        for node in walk(self.function):
            if isinstance(node, nodes.Reference):
                uses.add((node.symbol.name, node.span.start))
            elif isinstance(node, nodes.Declarator) and isinstance(node.symbol, types.Variable):
                self.declarators.append(node)
            elif isinstance(node, nodes.Declaration) and node.tag:
                with_tags += node.declarators
            elif isinstance(node, nodes.Unexposed):
                raise NotModelled
        names.subtract([name for name, _ in uses] + [d.symbol.name for d in self.declarators])
        for declarator in self.declarators:
            symbol, is_parameter = declarator.symbol, declarator in self.function.parameters
            bits = self.footprints.declare(symbol, is_parameter=is_parameter)
            is_intricate = declarator in with_tags or declarator.attributes
            if (is_intricate and not is_parameter) or (symbol.name and names[symbol.name] > 0):
                self.mentioned_unseen |= bits
            if _LASTING.intersection(declarator.specifiers):
                self.exposed |= bits
            if Qualifier.LOCAL in symbol.type.qualifiers and not is_parameter:
                self.in_local_memory |= bits
            elif is_parameter and is_launched and self._is_local_buffer(symbol, extent):
                self.footprints.buffers[symbol] = buffer = self.footprints.new_bits()
                self.in_local_memory |= buffer
        self.exposed |= self.mentioned_unseen

    def _is_local_buffer(self, parameter: types.Symbol, function: range) -> bool:
        """Tell whether it points to local memory, and is only ever subscripted."""
        if not (target := pointee(parameter.type)) or Qualifier.LOCAL not in target.qualifiers:
            return False
        _, *uses = (at for at in self.source.places_of(parameter.name) if at in function)
        return all(self.source.lexemes[at + 1] == "[" for at in uses)
