"""Rewrites the expressions of OpenCL C that mean something else in C and CUDA, or nothing."""

from collections.abc import Container, Sequence
from dataclasses import replace

from progsmith.export.translation.helpers import (
    LANES,
    PARAMETERS,
    Helpers,
    Untranslatable,
    call,
    made,
    named,
    spelled,
    width_of,
)
from progsmith.export.translation.library import Library, selection
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, Node, Operator, UnaryOperator
from progsmith.syntax.operations import lanes_of
from progsmith.syntax.traversal import rewrite, walk
from progsmith.syntax.types import Qualifier, Symbol, Type

_SHIFTS = (Operator.SHIFT_LEFT, Operator.SHIFT_RIGHT)
_CUDA_IDS = {
    "get_local_id": "threadIdx.{0}",
    "get_local_size": "blockDim.{0}",
    "get_group_id": "blockIdx.{0}",
    "get_num_groups": "gridDim.{0}",
    "get_global_size": "gridDim.{0} blockDim.{0}",
    "get_global_id": "blockIdx.{0} blockDim.{0} threadIdx.{0}",
}


class ExpressionRule:
    """A rule for `rewrite`, so each node comes with its children already translated."""

    def __init__(self, helpers: Helpers, own_functions: Container[Symbol]) -> None:
        self._helpers, self._library, self._own = helpers, Library(helpers), own_functions
        self._swizzles: dict[Node, tuple[Expression, Sequence[int]]] = {}
        """The calls that read several lanes, any of which may turn out to be assigned to."""
        self._lists: dict[Node, nodes.InitialiserList] = {}
        """The calls that make vectors, as a constant's initialiser has to spell them."""
        self._effectful: set[Symbol] = set()

    def __call__(self, node: Node) -> Node:
        if not isinstance(node, Expression):
            return self._declarator(node) if isinstance(node, nodes.Declarator) else node
        if isinstance(node.type.scalar, types.Floating) and node.type.scalar.size == 2:
            raise Untranslatable("the type half", node)
        new = self._expression(node)
        new.span = node.span
        return new

    def _expression(self, node: Expression) -> Expression:
        is_vector = bool(width_of(node.type))
        match node:
            case nodes.Call(nodes.Reference(callee)) if callee not in self._own:
                return self._builtin(callee.name, node)
            case nodes.Cast():
                return self._cast(node)
            case nodes.Reinterpret(operand):
                union = f"union {{ {spelled(operand.type)} from; {spelled(node.type)} to; }}"
                lines = (f"{union} both = {{a}};", "return both.to;")
                return self._helpers.function(
                    f"as_{spelled(node.type)}", node.type, [operand], *lines
                )
            case nodes.Swizzle():
                return self._swizzle(node)
            case nodes.Assignment():
                return self._assignment(node)
            case nodes.Arithmetic() | nodes.Comparison() | nodes.Logical():
                return self._binary(node)
            case nodes.Unary(operator, operand) if is_vector and operator.value != "*":
                formula = "-!a" if operator is UnaryOperator.NOT else f"{operator.value}a"
                return self._operator(node, operator, formula, [operand])
            case nodes.Conditional(test, then, otherwise) if width_of(test.type):
                chosen = call("select", [otherwise, then, test], node.type)
                return self._library.lanewise("select", selection(test.type), chosen)
            case nodes.InitialiserList(elements):
                if is_vector and any(width_of(each.type) for each in elements):
                    return self._vector(node.type, elements)
                return replace(node, elements=tuple(map(self._unnarrowed, elements)))
            case nodes.CompoundLiteral(nodes.InitialiserList(elements)) if is_vector:
                return self._vector(node.type, elements)
            case nodes.CompoundLiteral(already) if is_vector:
                return already
            case nodes.SizeOf(keyword, _, value) if keyword != "sizeof" and value:
                return nodes.Literal(value, type=node.type)
        return node

    def _builtin(self, name: str, node: nodes.Call) -> Expression:
        new = self._library.translate(name, node)
        takes_pointer = any(isinstance(each.type.plain, types.Pointer) for each in node.arguments)
        if (
            takes_pointer
            and isinstance(new, nodes.Call)
            and isinstance(new.callee, nodes.Reference)
        ):
            self._effectful.add(new.callee.symbol)
        return new

    def _cast(self, node: nodes.Cast) -> Expression:
        operand, source, target = node.operand, node.operand.type.plain, node.type.plain
        if width_of(target) and width_of(source):
            return operand
        if width := width_of(target):
            lane = replace(node, is_implicit=True, type=target.scalar)
            is_truth = isinstance(source, types.Bool) and isinstance(target.scalar, types.Integer)
            formula = "-a" if is_truth else "a"
            name = self._helpers.lanewise(f"{spelled(target)}_of", formula, target, [lane.type])
            splat = call(name, [operand], node.type)
            lanes = (self._unnarrowed(lane),) * width
            self._lists[splat] = nodes.InitialiserList(lanes, type=node.type)
            return splat
        if (
            self._helpers.target == "cuda"
            and isinstance(target, types.Integer)
            and target.size <= 4
        ):
            return replace(node, operand=_with_cuda_ids(operand))
        if isinstance(source, types.Pointer) and isinstance(target, types.Pointer):
            # C++ converts no pointer to one of another type unasked.
            return replace(node, is_implicit=node.is_implicit and _is_same(source, target))
        if isinstance(target, types.Enumeration) and self._helpers.target == "cuda":
            return replace(node, is_implicit=False)  # C++ makes no enum of an integer unasked.
        return node

    def _unnarrowed(self, element: Expression) -> Expression:
        """In braces, C++ makes no conversion that may lose something."""
        if not isinstance(element, nodes.Cast) or self._helpers.target != "cuda":
            return element
        of, value = element.type.plain, nodes.written(element)
        is_exact = isinstance(value, nodes.Literal) and abs(value.value) < 2**24
        if isinstance(of, types.Integer) or (isinstance(of, types.Floating) and not is_exact):
            return replace(element, is_implicit=False, type=of)
        return element

    def _vector(self, of: Type, parts: Sequence[Expression]) -> Expression:
        if not any(width_of(each.type) for each in parts):
            plain = [nodes.written(each) for each in parts]
            vector = call(f"make_{spelled(of)}", plain, of)
            self._lists[vector] = nodes.InitialiserList(tuple(parts), type=of)
            return vector
        lanes = [
            f"{name}.{lane}" if lane else name
            for part, name in zip(parts, PARAMETERS, strict=False)
            for lane in LANES[: width_of(part.type)] or [""]
        ]
        return self._helpers.function(f"{spelled(of)}_of", of, parts, f"return {made(of, lanes)};")

    def _swizzle(self, node: nodes.Swizzle) -> Expression:
        base = node.base
        if isinstance(pointer := base.type.plain, types.Pointer):
            base = nodes.Unary(UnaryOperator.DEREFERENCE, base, type=pointer.element)
        width = width_of(base.type)
        # The upper half of three lanes has an undefined fourth.
        lanes = [min(lane, width - 1) for lane in lanes_of(node.accessor, width)]
        if base in self._swizzles:
            base, outer = self._swizzles[base]
            lanes = [outer[lane] for lane in lanes]
        if len(lanes) == 1:
            return nodes.Swizzle(base, LANES[lanes[0]], type=node.type)
        value = made(node.type, [f"a.{LANES[lane]}" for lane in lanes])
        read = self._helpers.function(_named_lanes(lanes), node.type, [base], f"return {value};")
        self._swizzles[read] = base, lanes
        return read

    def _assignment(self, node: nodes.Assignment) -> Expression:
        target, value, operator = node.target, node.value, node.operator
        if not width_of(target.type):
            return replace(node, value=_masked(value, node.type)) if operator in _SHIFTS else node
        if operator:
            if self._has_effects(target):
                raise Untranslatable(
                    f"`{operator.value}=` on a vector whose place has effects", node
                )
            value = self._binary(nodes.Arithmetic(operator, target, value, type=node.type))
        if target not in self._swizzles:
            return nodes.Assignment(target, value, type=node.type)
        base, lanes = self._swizzles[target]
        address = nodes.Unary(UnaryOperator.ADDRESS, base, type=types.Pointer(base.type.plain))
        lines = [f"a->{LANES[lane]} = b.{LANES[n]};" for n, lane in enumerate(lanes)]
        name = f"set_{_named_lanes(lanes)}"
        return self._helpers.function(name, node.type, [address, value], *lines, "return b;")

    def _binary(self, node: nodes.Binary) -> Expression:
        operator = node.operator
        if not width_of(node.type):
            is_shift = operator in _SHIFTS
            return replace(node, right=_masked(node.right, node.type)) if is_shift else node
        right = f"(b & {8 * node.type.scalar.size - 1})" if operator in _SHIFTS else "b"
        formula = f"a {operator.value} {right}"
        if not isinstance(node, nodes.Arithmetic):
            formula = f"-({formula})"  # In a vector, truth has all its bits set.
        return self._operator(node, operator, formula, [node.left, node.right])

    def _operator(
        self,
        node: Expression,
        operator: Operator | UnaryOperator,
        formula: str,
        operands: Sequence[Expression],
    ) -> Expression:
        """CUDA overloads the operator, and C calls a function."""
        is_cuda, parameters = self._helpers.target == "cuda", [each.type for each in operands]
        wish = f"operator{operator.value}" if is_cuda else operator.name.lower()
        name = self._helpers.lanewise(wish, formula, node.type, parameters)
        return node if is_cuda else call(name, operands, node.type)

    def _declarator(self, node: nodes.Declarator) -> Node:
        if not (node.initialiser and Qualifier.CONSTANT in node.symbol.type.qualifiers):
            return node
        return rewrite(node, lambda part: self._lists.get(part, part))

    def _has_effects(self, node: Expression) -> bool:
        return any(
            isinstance(part, nodes.Assignment | nodes.Increment)
            or (
                isinstance(part, nodes.Reference)
                and (part.symbol in self._own or part.symbol in self._effectful)
            )
            for part in walk(node)
        )


def _masked(count: Expression, shifted: Type) -> Expression:
    """OpenCL C shifts by the low bits of the count, where C leaves the result undefined."""
    bits = 8 * max(shifted.size, 4)
    if isinstance(plain := nodes.written(count), nodes.Literal) and 0 <= plain.value < bits:
        return count
    mask = nodes.Literal(bits - 1, type=types.INT)
    return nodes.Arithmetic(Operator.BIT_AND, count, mask, type=count.type)


def _with_cuda_ids(node: Expression) -> Expression:
    """CUDA's own variables have only 32 bits, which do for an id that is narrowed at once."""
    match node:
        case nodes.Call(nodes.Reference(callee), (axis,)) if callee.name in _CUDA_IDS:
            if isinstance(axis := nodes.written(axis), nodes.Literal) and axis.value in (0, 1, 2):
                names = _CUDA_IDS[callee.name].format(LANES[int(axis.value)]).split()
                node, *others = (named(name, node.type) for name in names)
                for operator, other in zip((Operator.MULTIPLY, Operator.ADD), others, strict=False):
                    node = nodes.Arithmetic(operator, node, other, type=node.type)
    return node


def _is_same(one: types.Pointer, other: types.Pointer) -> bool:
    loses_const = Qualifier.CONST in one.element.qualifiers & ~other.element.qualifiers
    return one.element.plain == other.element.plain and not loses_const


def _named_lanes(lanes: Sequence[int]) -> str:
    if max(lanes) < 4:
        return "".join(LANES[lane] for lane in lanes)
    return "s" + "".join(f"{lane:x}" for lane in lanes)
