"""Finds variables and stores that serve no purpose, though the clean-up cannot take them away."""

from collections.abc import Iterator, Sequence

from progsmith.syntax import nodes
from progsmith.syntax.nodes import Expression
from progsmith.syntax.types import Qualifier
from progsmith.tidying.constants import folded
from progsmith.tidying.footprints import MEMORY
from progsmith.tidying.liveness import Liveness
from progsmith.tidying.results import Flaw
from progsmith.tidying.statements import nested
from progsmith.tidying.variables import Variables


def misused_variables(liveness: Liveness, evaluated: Sequence[Expression]) -> Iterator[Flaw]:
    variables, total = liveness.variables, liveness.total
    for declarator in variables.declarators:
        symbol, value, start = declarator.symbol, declarator.initialiser, declarator.span.start
        bits = variables.footprints.buffers.get(symbol) or variables.bits(declarator)
        if declarator not in liveness.needed or bits & total.escapes:
            continue
        is_given = (
            declarator in variables.function.parameters and not bits & variables.in_local_memory
        )
        if not bits & total.reads:
            yield Flaw("unused", start, f"'{symbol.name}' is never read")
        elif value and value in liveness.needed:
            is_meant_to_vary = Qualifier.CONST not in symbol.type.qualifiers
            if is_meant_to_vary and not bits & total.writes and folded(value) == 0:
                yield Flaw("suspicious", start, f"'{symbol.name}' is always zero")
        elif not is_given and (read := _early_read(bits, evaluated, variables)):
            message = f"'{symbol.name}' is read before anything writes it"
            yield Flaw("suspicious", read.span.start, message)


def _early_read(
    bits: int, evaluated: Sequence[Expression], variables: Variables
) -> Expression | None:
    """Clang misses such a read of an array, of a lane, or in the first round of a loop."""
    written = 0
    for expression in evaluated:
        footprint = variables.footprint(expression)
        if not isinstance(expression, nodes.Increment):
            inner = expression.value if isinstance(expression, nodes.Assignment) else expression
            written |= variables.footprint(inner).writes  # as in `(a = f()) && a > 1`
        if (read := footprint.reads & bits) and not read & written:
            return expression
        written |= footprint.writes
    return None


def repeated_stores(liveness: Liveness) -> Iterator[Flaw]:
    """Find a store that its block overwrites, unless another pointer happens to read it first."""
    variables, source = liveness.variables, liveness.variables.source
    for block in nested(variables.body):
        unread: dict[tuple[str, ...], tuple[str, int]] = {}  # each one's pointer, and its address
        for statement in block.statements if isinstance(block, nodes.Compound) else ():
            if statement not in liveness.needed:
                continue
            footprint, target, read = liveness.footprint_of(statement), None, statement
            if (
                isinstance(statement, nodes.Assignment)
                and footprint.stores
                and not statement.operator
            ):
                target, read = statement.target, statement.value
            named = source.names_in(source.extent(read))
            unread = {
                spelling: (pointer, address)
                for spelling, (pointer, address) in unread.items()
                if not (footprint.acts or pointer in named or address & footprint.writes)
            }
            if target and variables.address(target).is_pure:
                if (spelling := source.spelling(target)) in unread:
                    message = "a store overwrites one that nothing has read"
                    yield Flaw("suspicious", statement.span.start, message)
                pointer = next(filter(None, source.names_in(source.extent(target))), "")
                unread[spelling] = pointer, variables.address(target).reads & ~MEMORY
