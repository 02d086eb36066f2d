"""Finds and lowers a program's kernels. The parser may crash, so call this in a worker."""

from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from progsmith.contracts.builtins import Effect
from progsmith.contracts.forms import BuiltinCall, Kernel, LoweredFunction, LoweredProgram
from progsmith.contracts.lowering import Lowering
from progsmith.contracts.signature import PIXELS, Unsupported, argument_for
from progsmith.syntax import nodes, types
from progsmith.syntax.builder import DoesNotCompile, parse
from progsmith.syntax.nodes import Declarator, FunctionDeclaration, Specifier, TranslationUnit
from progsmith.syntax.traversal import MAX_DEPTH, TooDeep, deep_recursion, walk
from progsmith.syntax.types import Symbol
from progsmith.toolchain import opencl

Functions = Mapping[Symbol, LoweredFunction]


def read_program(text: str, options: Sequence[str] = ()) -> LoweredProgram:
    """`options` are further arguments for clang. Without a `-cl-std=`, each version is tried."""
    errors = []
    for arguments in opencl.analysis_attempts(options):
        try:
            return lower_program(parse(text, arguments))
        except DoesNotCompile as error:
            errors.append(str(error))
        except TooDeep as error:
            return LoweredProgram(error=str(error), is_too_deep=True)
    return LoweredProgram(error=errors[0])


@deep_recursion()
def lower_program(unit: TranslationUnit) -> LoweredProgram:
    """Raise TooDeep if the levels of a chain of calls add up to more than a tree may have."""
    defined = [d for d in unit.declarations if isinstance(d, FunctionDeclaration) and d.body]
    lowering = Lowering({function.symbol for function in defined})
    declarations = (d for d in unit.declarations if isinstance(d, nodes.Declaration))
    declarators = (each for declaration in declarations for each in declaration.declarators)
    variables = lowering.function([], [d for d in declarators if type(d.symbol) is types.Variable])
    functions: Functions = {
        function.symbol: lowering.function((p.symbol for p in function.parameters), [function.body])
        for function in defined
        if function.body
    }
    kernels = [
        _kernel(function, _reachable(function.symbol, functions), variables, lowering)
        for function in defined
        if Specifier.KERNEL in function.specifiers
    ]
    return LoweredProgram(tuple(kernels), tuple(sorted({*_names(unit)} - {""})))


def _names(unit: TranslationUnit) -> Iterator[str]:
    for declaration in unit.declarations:
        for node in (
            walk(declaration) if isinstance(declaration, nodes.Declaration) else [declaration]
        ):
            match node:
                case nodes.TagDeclaration(tag):
                    yield tag.name
                case Declarator(symbol) | FunctionDeclaration(symbol):
                    yield "" if isinstance(symbol, types.Field) else symbol.name


def _reachable(kernel: Symbol, functions: Functions) -> Functions:
    callees: dict[Symbol, list[Symbol]] = {}
    pending = [kernel]
    while pending:
        if (caller := pending.pop()) not in callees:
            used = (
                n.symbol for n in walk(functions[caller].body) if isinstance(n, nodes.Reference)
            )
            callees[caller] = [symbol for symbol in used if symbol in functions]
            pending += reversed(callees[caller])
    if _depth(callees, functions) > MAX_DEPTH:
        raise TooDeep
    return {symbol: functions[symbol] for symbol in callees}


def _depth(callees: Mapping[Symbol, list[Symbol]], functions: Functions) -> int:
    """Return the levels of the deepest chain of calls. No interpreter follows a recursive call."""
    depths: dict[Symbol, int] = {}
    try:
        for caller in TopologicalSorter(callees).static_order():
            below = max((depths[callee] for callee in callees[caller]), default=0)
            depths[caller] = functions[caller].depth + below
    except CycleError:
        return sum(functions[caller].depth for caller in callees)
    return max(depths.values())


def _kernel(
    kernel: FunctionDeclaration,
    functions: Functions,
    variables: LoweredFunction,
    lowering: Lowering,
) -> Kernel:
    try:
        parameters = functions[kernel.symbol].parameters
        arguments, unsupported = (
            tuple(argument_for(p, _pixel(p, functions)) for p in parameters),
            "",
        )
    except Unsupported as reason:
        arguments, unsupported = (), str(reason)
    sides = [side.rstrip("U") for side in dict(kernel.attributes).get("reqd_work_group_size", ())]
    return Kernel(
        kernel.symbol,
        arguments,
        unsupported,
        tuple(map(int, sides)) if all(map(str.isdigit, sides)) else (),
        functions,
        variables,
        lowering.array_bytes,
        lowering.local_shapes,
    )


def _pixel(parameter: Symbol, functions: Functions) -> str:
    """Return the type of channel that suits the calls on an image, or else those on any image."""
    if not isinstance(parameter.type.plain, types.Image):
        return ""
    calls = [
        node
        for function in functions.values()
        for node in reversed([*walk(function.body)])
        if isinstance(node, BuiltinCall)
        and node.builtin.effect in (Effect.READ_IMAGE, Effect.WRITE_IMAGE)
    ]
    own = [
        call
        for call in calls
        if isinstance(image := call.arguments[0], nodes.Reference) and image.symbol is parameter
    ]
    suffixes = (call.builtin.name.partition("_image")[2] for call in own or calls)
    return PIXELS.get(next(suffixes, ""), "float32")
