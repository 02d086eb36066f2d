"""Looks for a family of launches under which a kernel is both defined and does real work."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from progsmith.contracts.contract import Contract
from progsmith.contracts.prover.effects import Program
from progsmith.contracts.prover.families import Choices, family_for
from progsmith.contracts.prover.inequalities import MOST_EFFORT
from progsmith.contracts.prover.proof import Family, prove
from progsmith.contracts.prover.trace import Fault, Unproved
from progsmith.contracts.prover.usefulness import check_cost, working_floats
from progsmith.contracts.prover.uses import Uses
from progsmith.syntax import nodes, types
from progsmith.syntax.traversal import deep_recursion
from progsmith.syntax.types import Qualifier

_MOST_ATTEMPTS, _LARGEST_GROUP = 4, 256
_USUAL_SIDES = {1: 64, 2: 8, 3: 4}  # of a work-group, by its axes


@deep_recursion()
def find_contract(unit: nodes.TranslationUnit, effort: int = MOST_EFFORT) -> Contract:
    """Raise Unproved if there is none, with the fault of the attempt that got farthest."""
    program = Program(unit)
    local_sizes = _local_sizes(program, kernel := program.only_kernel())
    uses = cache(partial(Uses, program, kernel))
    pending = deque([Choices(local_sizes[0])])
    faults: list[Unproved] = []
    tried: list[Family] = []
    while pending and len(tried) < _MOST_ATTEMPTS:
        choices = pending.popleft()
        if (family := family_for(uses(choices.geometry), choices)) in tried:
            continue
        tried.append(family)
        try:
            proof = prove(program, kernel, family, effort)
            check_cost(program, proof)
            return proof.contract(working_floats(program, proof))
        except Unproved as unproved:
            if not faults or unproved.args != faults[-1].args:
                pending.extendleft(reversed([*_remedies(unproved.fault, choices, local_sizes)]))
            faults.append(unproved)
    raise max(faults, key=lambda fault: fault.offset)


def _remedies(
    fault: Fault, choices: Choices, local_sizes: list[tuple[int, ...]]
) -> Iterator[Choices]:
    axes = len(choices.local_size)
    match fault:
        case Fault.NEGATIVE_INDEX | Fault.OUT_OF_BOUNDS:
            yield replace(choices, default=0)
            yield replace(choices, default=1, trips=4)
        case Fault.ZERO_DIVISOR | Fault.ENDLESS:
            yield replace(choices, integers=(1, 16))
            yield replace(choices, default=16)
        case Fault.TOO_SLOW:
            yield replace(choices, is_half_used=axes == 1, trips=4)
        case Fault.TOO_LARGE | Fault.OVERFLOW:
            yield replace(choices, has_dense_loads=False)
        case Fault.RACE if axes > 1:
            yield replace(choices, fixed_axes=tuple(range(axes - 1)))
        case Fault.NOT_REACHED | Fault.IDLE | Fault.INSENSITIVE | Fault.NOT_FINITE:
            yield replace(choices, default=16)
            yield replace(choices, default=0)
            yield replace(choices, integers=(0, 2))
    yield from (replace(choices, local_size=each) for each in local_sizes[1:])


def _local_sizes(program: Program, kernel: nodes.FunctionDeclaration) -> list[tuple[int, ...]]:
    """List the likely sizes of a work-group. People size their local arrays to match it."""
    axes = 1 + max(_axes(program, "get_global_id", "get_local_id", "get_group_id"), default=0)
    if written := dict(kernel.attributes).get("reqd_work_group_size"):
        sides = [int(side) if (side := each.rstrip("U")).isdigit() else 0 for each in written]
        if not 0 < math.prod(sides) <= _LARGEST_GROUP:
            raise Unproved(Fault.NOT_MODELLED, kernel.span.start)
        return [tuple(s for axis, s in enumerate(sides) if axis < axes or max(sides[axis:]) > 1)]
    # Work-items that share local memory must differ in an id that the kernel asks for.
    spread = sorted(_axes(program, "get_local_id")) or list(range(axes))
    shapes = [[_USUAL_SIDES[len(spread)]] * len(spread)]
    if shared := [v.type for v in program.variables if _is_local_array(v.type)]:
        lengths = [t.length or 1 for t in types.layers(shared[0]) if isinstance(t, types.Array)]
        if len(lengths) != len(spread):
            lengths = [int(min(math.prod(lengths), _LARGEST_GROUP) ** (1 / len(spread)))] * len(
                spread
            )
        fitting = [1 << (length.bit_length() - 1) for length in reversed(lengths)]
        shapes[:0] = [fitting] if min(fitting) > 1 and math.prod(fitting) <= _LARGEST_GROUP else []
    by_axis = (dict(zip(spread, shape, strict=True)) for shape in shapes)
    return [tuple(each.get(axis, 1) for axis in range(axes)) for each in by_axis]


def _is_local_array(of: types.Type) -> bool:
    return isinstance(of, types.Array) and Qualifier.LOCAL in of.qualifiers


def _axes(program: Program, *functions: str) -> set[int]:
    """Give the axes for which these work-item functions are called."""
    found = set()
    for call in program.calls:
        match call:
            case nodes.Call(nodes.Reference(callee), (axis,)) if callee.name in functions:
                if isinstance(axis := nodes.written(axis), nodes.Literal):
                    found.add(axis.value % 3 if isinstance(axis.value, int) else 0)
    return found
