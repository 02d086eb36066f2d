"""Composes kernels into one, since a device compiles each kernel apart.

Each becomes a function, and one kernel calls them in turn, with its own buffers for each. A
work-item carries a float from one to the next, which takes in what they store and goes into that.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random

from progsmith.contracts.contract import Contract
from progsmith.contracts.proving import prove_kernel
from progsmith.export.functions import Source
from progsmith.formats.campaign import Case
from progsmith.fuzz.languages import MOST_STEPS, Composed, Undefined
from progsmith.fuzz.mutation.known import INTEGERS, Known, KnownValues, cast, literal, operate
from progsmith.fuzz.mutation.rewrites import Mutator
from progsmith.fuzz.opencl.checking import check, launched, parsed
from progsmith.fuzz.opencl.reconditioning import call_of
from progsmith.fuzz.renaming import add_suffix
from progsmith.syntax import nodes, types
from progsmith.syntax.effects import unchanged_parameters
from progsmith.syntax.nodes import Declarator, Node, Operator, Statement, TranslationUnit
from progsmith.syntax.printer import Unprintable, to_source
from progsmith.syntax.traversal import deep_recursion, rewrite, walk
from progsmith.syntax.types import INT, NUMBERS, Qualifier

_FLOAT, _SIZE = NUMBERS["float"], NUMBERS["unsigned long"]
_CARRY = nodes.Reference(types.Variable("carry", _FLOAT), type=_FLOAT)
_LOCAL_SIZES: dict[int, list[tuple[int, ...]]] = {
    1: [(2,), (4,), (8,), (16,), (32,)],
    2: [(2, 2), (4, 2), (4, 4), (16, 2)],
    3: [(2, 2, 2), (4, 2, 2)],
}
_REWRITES = (0, 2, 4, 8)
# The least that OpenCL 1.2 lets a device offer is 1,024 bytes of arguments, 8 constant buffers and
# 32 KiB of local memory.
_MOST_STAGES, _MOST_PARAMETER_BYTES, _MOST_LOCAL_BYTES = 8, 128, 4096
_DOUBLE = re.compile(
    r"\bdouble(?=\d*\b)|(?<![\w.])(?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[-+]?\d+)?(?![\w.])"
)


@dataclass
class _Stage:
    position: int
    declarations: TranslationUnit
    """The last is the function that was a kernel."""
    shared: list[Statement]
    """Its local arrays, which only a kernel may declare."""
    scalars: dict[str, int]

    @property
    def function(self) -> nodes.FunctionDeclaration:
        function = self.declarations.declarations[-1]
        assert isinstance(function, nodes.FunctionDeclaration)
        return function


@deep_recursion()
def compose(sources: Sequence[Source], random: Random) -> Composed:
    """It takes those kernels that have as many dimensions as the first."""
    stages: list[_Stage] = []
    local_size: tuple[int, ...] = ()
    for position, tree, contract in _kernels(sources):
        if not stages:
            local_size = random.choice(_LOCAL_SIZES[len(contract.local_size)])
            global_size = tuple(side * random.choice((1, 2, 3)) for side in local_size)
        if len(contract.local_size) == len(local_size):
            with suppress(Undefined, Unprintable):
                stages.append(_fitted(position, tree, contract, global_size, local_size, random))
        if len(stages) == _MOST_STAGES:
            break
    reason = "no kernel can be proved and made exact"
    while stages:
        try:
            return Composed(_case(stages, global_size, local_size), [s.position for s in stages])
        except Undefined as error:
            reason = str(error)
            stages.pop()
    raise Undefined(reason)


def _kernels(sources: Sequence[Source]) -> Iterator[tuple[int, TranslationUnit, Contract]]:
    for position, (text, _) in enumerate(sources):
        with suppress(Undefined):  # Not every device has `double`.
            tree = parsed(_DOUBLE.sub(lambda m: "float" if m[0] == "double" else f"{m[0]}f", text))
            if isinstance(contract := prove_kernel(tree), Contract):
                yield position, tree, contract


def _fitted(
    position: int,
    tree: TranslationUnit,
    contract: Contract,
    global_size: tuple[int, ...],
    local_size: tuple[int, ...],
    random: Random,
) -> _Stage:
    """Find scalars under which it is defined in this small range, and then mutate it."""
    stage = _as_a_stage(position, tree)
    values = [each.integers[0] for each in contract.launch(contract.least_n).arguments]
    # A bound just below the range makes the last work-items take another path.
    for most in (max(min(global_size) - 1, 1), max(global_size), max(values, default=0)):
        pairs = zip(stage.function.parameters, values, strict=False)
        stage.scalars = {parameter.symbol.name: min(value, most) for parameter, value in pairs}
        with suppress(Undefined):
            _case([stage], global_size, local_size)
            break
    else:
        raise Undefined("it is not defined in so small a range")
    for rewrites in [random.choice(_REWRITES)] * 2 + [1]:
        mutant = replace(stage, declarations=_mutated(stage, local_size, rewrites, random))
        with suppress(Undefined):
            _case([mutant], global_size, local_size)
            return mutant
    return stage


def _as_a_stage(position: int, tree: TranslationUnit) -> _Stage:
    *others, kernel = tree.declarations
    if not (isinstance(kernel, nodes.FunctionDeclaration) and kernel.body) or kernel.attributes:
        raise Undefined("it does not end with a plain kernel")
    shared = [each for each in kernel.body.statements if _is_shared(each)]
    arrays = [node for each in shared for node in walk(each) if isinstance(node, Declarator)]
    spaces = [layer.qualifiers for p in kernel.parameters for layer in types.layers(p.symbol.type)]
    if (
        sum(max(p.symbol.type.size, 8) for p in kernel.parameters) > _MOST_PARAMETER_BYTES
        or sum(each.symbol.type.size for each in arrays) > _MOST_LOCAL_BYTES
        or sum(Qualifier.CONSTANT in each for each in spaces) > 1
    ):
        raise Undefined("it takes more than its share of a device")
    add_suffix(tree, f"_{position}")
    for declarator in (*kernel.parameters, *arrays):
        declarator.symbol.name += f"_{position}"

    def carrying(node: Node) -> Node | tuple[Node, ...]:
        match node:
            case nodes.Return():
                return nodes.Return(_CARRY)
            case nodes.Assignment(nodes.Subscript() as target, value) if _takes_a_float(target):
                total = nodes.Assignment(_CARRY, value, Operator.ADD, type=_FLOAT)
                return replace(node, value=total)
        return node

    statements = [each for each in kernel.body.statements if each not in shared]
    body = rewrite(nodes.Compound((*statements, nodes.Return())), carrying)
    parameters = (*kernel.parameters, *arrays, Declarator(_CARRY.symbol))
    signature = types.FunctionType(_FLOAT, tuple(each.symbol.type for each in parameters))
    function = nodes.FunctionDeclaration(
        types.Function(kernel.symbol.name, signature), parameters, body
    )
    return _Stage(position, TranslationUnit((*others, function)), shared, {})


def _is_shared(node: Statement) -> bool:
    declarators = node.declarators if isinstance(node, nodes.Declaration) else ()
    if not any(Qualifier.LOCAL in each.symbol.type.qualifiers for each in declarators):
        return False
    if not all(isinstance(each.symbol.type.plain, types.Array) for each in declarators):
        raise Undefined("it has a local variable that is no array")
    return True


def _takes_a_float(target: nodes.Subscript) -> bool:
    return target.type.plain == _FLOAT and Qualifier.GLOBAL in target.type.qualifiers


def _mutated(
    stage: _Stage, local_size: tuple[int, ...], rewrites: int, random: Random
) -> TranslationUnit:
    """Without an interpreter, only constants and scalar arguments have known values."""
    given = {
        parameter: stage.scalars[parameter.symbol.name]
        for parameter in unchanged_parameters(stage.function)
        if isinstance(parameter.symbol.type.plain, types.Integer)
    }
    by_symbol = {parameter.symbol: value for parameter, value in given.items()}
    values: dict[Node, list[float]] = {parameter: [value] for parameter, value in given.items()}
    for node in walk(stage.function):
        if isinstance(node, nodes.Reference) and node.symbol in by_symbol:
            values[node] = [by_symbol[node.symbol]]
    known = KnownValues(random, INTEGERS).with_leaves(_known_of_the_range(local_size))
    fence = nodes.Macro("CLK_LOCAL_MEM_FENCE", literal(1, INT).node, type=INT)
    return Mutator(known, [call_of("barrier", fence)]).mutate(stage.declarations, values, rewrites)


def _known_of_the_range(local_size: tuple[int, ...]) -> list[Known]:
    """A compiler must take the last two to differ between work-items."""
    axis = literal(0, INT).node
    side = Known(call_of("get_local_size", axis, of=_SIZE), local_size[0])
    last = Known(call_of("get_local_id", axis, of=_SIZE), local_size[0] - 1)
    beyond = literal(math.prod(local_size), INT)
    return [
        cast(side, INT),
        operate(Operator.LESS, last, beyond),
        operate(Operator.DIVIDE, cast(last, INT), beyond),
    ]


def _case(
    stages: Sequence[_Stage], global_size: tuple[int, ...], local_size: tuple[int, ...]
) -> Case:
    body: list[Statement] = [each for stage in stages for each in stage.shared]
    body.append(nodes.Declaration(None, (Declarator(_CARRY.symbol, literal(0, _FLOAT).node),)))
    parameters: list[Declarator] = []
    for stage in stages:
        own = stage.function.parameters
        parameters += [each for each in own if each.symbol.name in stage.scalars]
        arguments = [nodes.Reference(each.symbol, type=each.symbol.type) for each in own]
        body.append(
            nodes.Assignment(_CARRY, call_of(stage.function.symbol.name, *arguments), type=_FLOAT)
        )
    signature = types.FunctionType(types.VOID, tuple(each.symbol.type for each in parameters))
    kernel = nodes.FunctionDeclaration(
        types.Function("test", signature),
        tuple(parameters),
        nodes.Compound(tuple(body)),
        (nodes.Specifier.KERNEL,),
    )
    declarations = [each for stage in stages for each in stage.declarations.declarations]
    scalars = {name: value for stage in stages for name, value in stage.scalars.items()}
    text = to_source(TranslationUnit((*declarations, kernel)))
    steps = MOST_STEPS * len(stages) // _MOST_STAGES
    return check(text, launched(global_size, local_size, scalars), steps).case
