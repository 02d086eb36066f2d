"""Runs a kernel of integers on one launch, and raises Undefined at the first fault.

It shares no code with the prover, and knows only what `random_kernels` writes. Unlike Oclgrind, it
sees signed overflow and zero divisors, and it counts statements.
"""

import operator
from collections import defaultdict
from itertools import product
from typing import NamedTuple

from progsmith.syntax import nodes, types

_OPERATIONS = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"==": operator.eq, "!=": operator.ne},
}
_FENCES = {"local": 1, "global": 2}


class Undefined(Exception):
    pass


def require(condition, fault):
    if not condition:
        raise Undefined(fault)


class Block:
    def __init__(self, values, space=None, length=None):
        """Only memory that work-items share has a space."""
        self.values, self.space, self.touches = values, space, defaultdict(set)
        self.length = length or len(values)


class Pointer(NamedTuple):
    block: Block
    index: int = 0

    def plus(self, count):
        return Pointer(self.block, self.index + count)


def wrapped(value, of):
    period = 1 << 8 * of.size
    return value % period if of.plain.is_unsigned else (value + period // 2) % period - period // 2


def calculate(op, a, b, of):
    if isinstance(a, Pointer):
        return a.plus(b if op == "+" else -b)
    if op in ("/", "%"):
        require(b, "zero divisor")
        quotient = calculate("*", abs(a) // abs(b), 1 if (a < 0) == (b < 0) else -1, of)
        return quotient if op == "/" else a - quotient * b
    if op in ("<<", ">>"):
        count = b % (8 * of.size)
        return a >> count if op == ">>" else calculate("*", a, 1 << count, of)
    exact = int(_OPERATIONS[op](a, b))
    require(of.plain.is_unsigned or wrapped(exact, of) == exact, "overflow")
    return wrapped(exact, of)


class WorkItem:
    def __init__(self, functions, ids, shared, steps):
        self.functions, self.ids, self.shared, self.steps = functions, ids, shared, steps
        self.variables, self.trips, self.result = {}, [], None
        self.barriers = {"local": 0, "global": 0}

    def touch(self, pointer, kind):
        block, index = pointer
        require(0 <= index < block.length, "out of bounds")
        require(kind == "write" or block.values[index] is not None, "uninitialised")
        if block.space:
            item, group = self.ids["get_global_id"], self.ids["get_group_id"]
            epoch = self.barriers[block.space]
            for other, their_group, their_epoch, their_kind in block.touches[index]:
                is_ordered = other == item or (their_group == group and their_epoch != epoch)
                require(is_ordered or kind == their_kind != "write", "race")
            block.touches[index].add((item, group, epoch, kind))
        return block.values[index]

    def store(self, pointer, value, kind="write"):
        self.touch(pointer, kind)
        pointer.block.values[pointer.index] = value
        return value

    def place(self, node):
        match node:
            case nodes.Reference(symbol):
                return self.variables[symbol]
            case nodes.Subscript(base, index):
                return self.value(base).plus(self.value(index))
        return self.value(node.operand)

    def update(self, target, op, value, within):
        old = self.touch(place := self.place(target), "read")
        if isinstance(old, Pointer):
            return old, self.store(place, calculate(op, old, value, within))
        new = calculate(op, wrapped(old, within), value, within)
        return old, self.store(place, wrapped(new, target.type))

    def value(self, node):
        match node:
            case nodes.Literal(value):
                return value
            case nodes.Macro(expansion=inner):
                return self.value(inner)
            case nodes.Reference() if isinstance(node.type.plain, types.Array):
                return self.place(node)
            case (
                nodes.Reference() | nodes.Subscript() | nodes.Unary(nodes.UnaryOperator.DEREFERENCE)
            ):
                return self.touch(self.place(node), "read")
            case nodes.Cast(operand):
                value = self.value(operand)
                return value if isinstance(value, Pointer) else wrapped(value, node.type.scalar)
            case nodes.Unary(nodes.UnaryOperator.NOT, operand):
                return int(not self.value(operand))
            case nodes.Unary(nodes.UnaryOperator.COMPLEMENT, operand):
                return wrapped(~self.value(operand), node.type)
            case nodes.Unary(op, operand):
                return calculate(op.value, 0, self.value(operand), node.type)
            case nodes.Logical(op, left, right):
                return int((all if op.value == "&&" else any)(map(self.value, (left, right))))
            case nodes.Comma(_, left, right):
                return [self.value(left), self.value(right)][1]
            case nodes.Binary(op, left, right):
                return calculate(op.value, self.value(left), self.value(right), node.type)
            case nodes.Conditional(test, then, otherwise):
                return self.value(then if self.value(test) else otherwise)
            case nodes.Assignment(target, value, None):
                return self.store(self.place(target), self.value(value))
            case nodes.Assignment(target, value, op):
                return self.update(target, op.value, self.value(value), value.type)[1]
            case nodes.Increment(target, step):
                within = node.type if node.type.size >= 4 else types.INT
                return self.update(target, "+", step, within)[not node.is_postfix]
        return self.call(node.callee.symbol, [self.value(each) for each in node.arguments])

    def call(self, callee, values):
        match callee.name, values:
            case "min" | "max", _:
                return (min if callee.name == "min" else max)(values)
            case "abs", [value]:
                return abs(value)
            case "clamp", [value, low, high]:
                require(low <= high, "bad argument")
                return min(max(value, low), high)
            case "vstore2", [value, index, pointer]:
                return [self.store(pointer.plus(2 * index + lane), value) for lane in range(2)]
            case "atomic_inc", [pointer]:
                return self.store(pointer, self.touch(pointer, "atomic") + 1, "atomic")
            case name, [axis] if name in self.ids:
                return self.ids[name][axis]
        assert not list(self.enter(self.functions[callee], values))
        return self.result

    def enter(self, function, values):
        for parameter, value in zip(function.parameters, values, strict=True):
            self.variables[parameter.symbol] = Pointer(Block([value]))
        yield from self.run(function.body)

    def declare(self, variable, initialiser):
        if isinstance(initialiser, nodes.InitialiserList):
            block = Block([self.value(each) for each in initialiser.elements])
        elif types.Qualifier.LOCAL in variable.type.qualifiers:
            block = self.shared.setdefault(variable, Block([None] * variable.type.length, "local"))
        else:
            value = initialiser and self.value(initialiser)
            block = Block([value] * getattr(variable.type, "length", 1))
        self.variables[variable] = Pointer(block)

    def run(self, node):
        """Yield at each barrier, and return the class of the jump that ends the statement."""
        self.steps -= not isinstance(node, nodes.Compound | nodes.Case | None)
        require(self.steps >= 0, "too many steps")
        match node:
            case None:
                pass
            case nodes.Compound(statements):
                for statement in statements:
                    if jump := (yield from self.run(statement)):
                        return jump
            case nodes.Declaration(_, declarators):
                for each in declarators:
                    self.declare(each.symbol, each.initialiser)
            case nodes.If(test, then, otherwise):
                return (yield from self.run(then if self.value(test) else otherwise))
            case nodes.For() | nodes.While() | nodes.DoWhile():
                return (yield from self.loop(node))
            case nodes.Switch(selector, nodes.Compound(statements)):
                starts = {s.value: n for n, s in enumerate(statements) if isinstance(s, nodes.Case)}
                start = starts.get(self.value(selector), starts[None])
                jump = yield from self.run(nodes.Compound(statements[start:]))
                return None if jump is nodes.Break else jump
            case nodes.Case(body=body):
                return (yield from self.run(body))
            case nodes.Break() | nodes.Continue():
                return type(node)
            case nodes.Return(value):
                self.result = value and self.value(value)
                return nodes.Return
            case nodes.Call(nodes.Reference(types.Symbol("barrier")), [flags]):
                for space, bit in _FENCES.items():
                    self.barriers[space] += bool(self.value(flags) & bit)
                yield node, tuple(self.trips)
            case _:
                self.value(node)
        return None

    def loop(self, node):
        yield from self.run(getattr(node, "start", None))
        jump, is_first = None, isinstance(node, nodes.DoWhile)
        self.trips.append(0)
        while is_first or self.value(node.condition):
            if (jump := (yield from self.run(node.body))) in (nodes.Break, nodes.Return):
                break
            if step := getattr(node, "step", None):
                self.value(step)
            self.trips[-1], is_first = self.trips[-1] + 1, False
        self.trips.pop()
        return jump if jump is nodes.Return else None


def run_launch(tree, launch, steps, random):
    """With no race, any order of the work-items will do, so they take turns between barriers."""
    functions = {each.symbol: each for each in tree.declarations}
    arguments = [_value(argument, random) for argument in launch.arguments]
    sides = launch.local_size
    for group in product(*map(range, map(operator.floordiv, launch.global_size, sides))):
        shared, runs = {}, []
        for at in product(*map(range, sides)):
            whole = tuple(g * side + a for g, side, a in zip(group, sides, at, strict=True))
            ids = {"get_global_id": whole, "get_local_id": at, "get_group_id": group}
            item = WorkItem(functions, ids, shared, steps)
            runs.append(item.enter(tree.declarations[-1], arguments))
        while (stops := {next(run, None) for run in runs}) != {None}:
            require(len(stops) == 1, "divergent barrier")


def _value(argument, random):
    if argument.kind == "value":
        return argument.integers[0]
    values = defaultdict(lambda: random.randint(*argument.integers))
    return Pointer(Block(values, "global", argument.shape[0]))
