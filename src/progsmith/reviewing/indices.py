"""Tells whether a kernel's indices hang together, as those of arrays with rows and columns do.

An index is expanded into a polynomial in coordinates, such as ids and counters, and in sizes,
which all work-items share. `(y * w + x) * 3` is coherent, and `(y * w + y) * x` is not. This is a
matter of style: an index that fails may well be sound.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import combinations

from progsmith.analysis.traits import mentions, name_of
from progsmith.contracts.prover.polynomials import SEED, Atom, Monomial, Polynomial
from progsmith.languages.protocol import Problem
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, Operator, written
from progsmith.syntax.traversal import children, walk
from progsmith.syntax.types import Symbol
from progsmith.tidying.footprints import pointee

_VECTOR_ACCESS = re.compile("vload|vstore")


class Indices:
    def __init__(self, tree: nodes.TranslationUnit) -> None:
        self._nodes = list(walk(tree))
        self._atoms: dict[Hashable, Atom] = {}
        self._coordinates: set[Atom] = set()
        self._ids: set[Atom] = set()
        self._definitions: dict[Symbol, list[Expression | None]] = defaultdict(list)
        for node in self._nodes:
            match node:
                case nodes.Declarator(symbol, Expression() as value):
                    self._definitions[symbol].append(value)
                case nodes.Assignment(nodes.Reference(symbol), value, operator):
                    self._definitions[symbol].append(None if operator else value)
                case nodes.Increment(nodes.Reference(symbol)):
                    self._definitions[symbol].append(None)
                case nodes.FunctionDeclaration(_, parameters, _, specifiers):
                    if nodes.Specifier.KERNEL not in specifiers:  # It may be given anything.
                        self._definitions |= {each.symbol: [None] for each in parameters}
        self._values: dict[Symbol, Polynomial] = {}
        self._extents: dict[Atom, set[Atom]] = defaultdict(set)
        for node in self._nodes:
            match node:
                case nodes.Comparison(Operator.LESS | Operator.GREATER_EQUAL, left, right):
                    self._bound(self._value(left), self._value(right))
                case nodes.Arithmetic(Operator.REMAINDER, _, right):
                    self._bound(self._value(node), self._value(right))

    def faults(self) -> Iterator[Problem]:
        for node in self._nodes:
            match node:
                case nodes.Subscript(_, index):
                    pass
                case nodes.Arithmetic(Operator.ADD, _, index) if pointee(node.type):
                    pass
                case nodes.Call(_, (*_, index, _)) if _VECTOR_ACCESS.match(name_of(node)):
                    pass
                case _:
                    continue
            for fault in self._faults_of(self._value(index)):
                yield Problem(node.span.start, fault)

    def evasions(self) -> Iterator[Problem]:
        """People write these now and then, but a model writes them to spare itself an index."""
        bounds = [extent for each in self._ids for extent in self._extents[each]]
        if len(set(bounds)) < len(bounds):
            yield Problem(0, "gives two ids one bound")
        for node in self._nodes:
            match node:
                case nodes.For(step=nodes.Increment(nodes.Reference(counter)), body=body):
                    if counter not in mentions(body):
                        yield Problem(node.span.start, "has a loop that ignores its counter")

    def _faults_of(self, index: Polynomial) -> Iterator[str]:
        strides: dict[Atom, Monomial] = {}
        offsets = 0
        for monomial in filter(None, index.terms):
            coordinates = [atom for atom in monomial if atom in self._coordinates]
            stride = tuple(atom for atom in monomial if atom not in self._coordinates)
            offsets += not coordinates
            if len(coordinates) > 1:
                yield "multiplies two coordinates"
            elif coordinates and strides.setdefault(coordinates[0], stride) != stride:
                yield "gives a coordinate two strides"
            if len(set(stride)) < len(stride):
                yield "multiplies a size by itself"
        if offsets > 2:
            yield "adds up many sizes"
        extents = set().union(*self._extents.values())
        by_stride = sorted(strides, key=lambda coordinate: len(strides[coordinate]))
        for inner, outer in combinations(by_stride, 2):
            if strides[inner] != strides[outer] and self._extents[inner]:
                step = set(strides[outer]) - set(strides[inner])
                fitting = set().union(*(self._extents[c] for c in strides if c != outer))
                if step and step <= extents and step.isdisjoint(fitting):
                    yield "steps over a row of another length"
        if len({strides[each] for each in self._ids & {*strides}}) < len(self._ids & {*strides}):
            yield "gives two ids one stride"

    def _bound(self, coordinate: Polynomial, extent: Polynomial) -> None:
        """Note `coordinate < extent`, if each is a single atom."""
        if len(coordinate.terms) == len(extent.terms) == 1:
            [low], [high] = coordinate.terms, extent.terms
            if len(low) == len(high) == 1 and self._coordinates & {*low, *high} == {*low}:
                self._extents[low[0]].add(high[0])

    def _value(self, node: Expression) -> Polynomial:
        match node := written(node):
            case nodes.Literal(value) if isinstance(node.type.plain, types.Integer):
                return Polynomial.of(int(value))
            case nodes.Cast(operand):
                return self._value(operand)
            case nodes.Reference(symbol):
                return self._variable(symbol)
            case nodes.Arithmetic(Operator.ADD, left, right):
                return self._value(left) + self._value(right)
            case nodes.Arithmetic(Operator.SUBTRACT, left, right):
                return self._value(left) - self._value(right)
            case nodes.Arithmetic(Operator.MULTIPLY, left, right):
                return self._value(left) * self._value(right)
            case nodes.Call(_, arguments):
                name, values = name_of(node), tuple(map(self._value, arguments))
                if name in ("mul24", "mad24"):
                    return sum(values[2:], values[0] * values[1])
                result = self._opaque((name, values), values, name.endswith("_id"))
                self._ids.update(result.atoms if name == "get_global_id" else ())
                return result
        values = tuple(self._value(each) for each in children(node) if isinstance(each, Expression))
        detail = [getattr(node, name, None) for name in ("operator", "accessor", "field")]
        return self._opaque((type(node).__name__, *detail, values), values)

    def _variable(self, symbol: Symbol) -> Polynomial:
        """One that is set once stands for its value, and one that is set again is a coordinate."""
        if symbol not in self._values:
            definitions = self._definitions.get(symbol, [])
            self._values[symbol] = self._opaque(symbol, (), bool(definitions))
            if len(definitions) == 1 and definitions[0]:
                self._values[symbol] = self._value(definitions[0])
        return self._values[symbol]

    def _opaque(
        self, key: Hashable, parts: tuple[Polynomial, ...], varies: bool = False
    ) -> Polynomial:
        atom = self._atoms.setdefault(key, Atom(SEED + 1 + len(self._atoms)))
        if varies or any(self._coordinates.intersection(part.atoms) for part in parts):
            self._coordinates.add(atom)
        return Polynomial.of(atom)
