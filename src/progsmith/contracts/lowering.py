"""Lowers clang's statements and expressions to `tree`. A vector is one value for all its lanes."""

import re
from collections.abc import Hashable
from dataclasses import replace

from clang.cindex import Cursor, Type, TypeKind

from progsmith.contracts import library
from progsmith.contracts.calls import lowered_call
from progsmith.contracts.operations import (
    ARRAYS,
    address_of,
    assignment,
    assigns,
    combined,
    element_bytes,
    folded,
    is_address,
    is_step,
    moved,
    row_length,
    shape_of,
    type_of,
    typed,
    uncast,
)
from progsmith.contracts.signature import SPACES, VECTORS, number_family
from progsmith.contracts.tree import (
    MAX_DEPTH,
    NOTHING,
    UNKNOWN,
    Function,
    Loop,
    Node,
    TooDeep,
    number,
)
from progsmith.toolchain.libclang import ParsedText

_JUMPS = {"BREAK_STMT": "break", "CONTINUE_STMT": "continue", "RETURN_STMT": "return"}
_CONSTANTS = {"INTEGER_LITERAL", "FLOATING_LITERAL", "CHARACTER_LITERAL", "CXX_UNARY_EXPR"}
_CONSTANTS |= {"CXX_BOOL_LITERAL_EXPR"}
_LANE = re.compile(r"\.(?:([xyzw])|[sS]([0-9a-fA-F]))$")


class Lowering:
    """It recurses: use it within `deep_recursion`."""

    def __init__(self, parsed: ParsedText, text: str) -> None:
        self._parsed, self._text = parsed, text
        self.array_bytes: dict[Hashable, int] = {}
        self.local_shapes: dict[Hashable, tuple[int, ...]] = {}
        self._keys: dict[Cursor, int] = {}
        self._numbers: list[int] = []
        self._updates: list[Node] = []
        self._labels: list[float] = []
        self._depth = self._deepest = 0

    def function(self, parameters: list[Cursor], statements: list[Cursor]) -> Function:
        self._numbers, self._deepest = [], 0
        body = Node("sequence", self._all(statements))
        return Function(tuple(map(self.key, parameters)), body, self._deepest, tuple(self._numbers))

    def key(self, variable: Cursor) -> int:
        return self._keys.setdefault(variable, len(self._keys))

    def lower(self, cursor: Cursor) -> Node:
        self._depth += 1
        self._deepest = max(self._deepest, self._depth)
        if self._depth > MAX_DEPTH:
            raise TooDeep
        node = self._by_kind(cursor)
        self._depth -= 1
        return node

    def _by_kind(self, cursor: Cursor) -> Node:
        kind = cursor.kind.name
        if kind in _CONSTANTS:
            value = library.evaluated(cursor)
            return UNKNOWN if value is None else self._stated(number(value))
        children = list(cursor.get_children())
        if kind in _JUMPS:
            return Node(_JUMPS[kind], self._all(children))
        if method := getattr(self, f"_{kind.lower()}", None):
            node: Node = method(cursor, children)
            return node
        if kind.endswith("_STMT"):
            return Node("sequence", self._all(children))
        if operands := [child for child in children if child.kind.is_expression()]:
            lowered = self._all(operands)
            return lowered[0] if len(lowered) == 1 else Node("any", lowered)
        return NOTHING

    def _all(self, cursors: list[Cursor]) -> tuple[Node, ...]:
        return tuple([self.lower(cursor) for cursor in cursors])

    def _stated(self, node: Node) -> Node:
        if node.op == "number" and isinstance(node.value, int):
            self._numbers.append(node.value)
        return node

    def _assigned(self, place: Node, value: Node) -> Node:
        if is_step(node := assignment(place, value)):
            self._updates.append(node)
        return node

    def _var_decl(self, cursor: Cursor, children: list[Cursor]) -> Node:
        of, key = type_of(cursor), self.key(cursor)
        if of.kind == TypeKind.CONSTANTARRAY:
            self.array_bytes[key] = of.get_size()
        if SPACES.get(of.get_address_space()) == "local":
            self.local_shapes[key] = shape_of(of)
        if not children or not library.is_initialiser(children[-1], cursor):
            return NOTHING
        return Node("set", (self.lower(children[-1]),), key)

    def _if_stmt(self, cursor: Cursor, children: list[Cursor]) -> Node:
        return Node("if", (*self._all(children), NOTHING)[:3])

    _conditional_operator = _if_stmt

    def _switch_stmt(self, cursor: Cursor, children: list[Cursor]) -> Node:
        """Its value is its labels, and that of a case is its own, or None for the default."""
        outer, self._labels = self._labels, []
        args = self._all(children)
        labels, self._labels = tuple(self._labels), outer
        return Node("switch", args, labels)

    def _case_stmt(self, cursor: Cursor, children: list[Cursor]) -> Node:
        label = library.evaluated(children[0]) if len(children) == 2 else None
        if label is not None:
            self._labels.append(self._stated(number(label)).value)
        return Node("case", self._all(children[-1:]), label)

    _default_stmt = _case_stmt

    def _while_stmt(self, cursor: Cursor, children: list[Cursor]) -> Node:
        first = len(self._updates)
        parts = self._all(children)
        test, body = parts if cursor.kind.name == "WHILE_STMT" else parts[::-1]
        return self._loop(cursor, (test, body, NOTHING), self._updates[first:])

    _do_stmt = _while_stmt

    def _for_stmt(self, cursor: Cursor, children: list[Cursor]) -> Node:
        first = len(self._updates)
        *head, body = self._all(children)
        if len(head) < 3:  # libclang does not say which parts are missing.
            tests = [n for n, part in enumerate(head) if not assigns(part)]
            if not tests:
                tests = [int(bool(head) and (len(head) == 2 or not is_step(head[0])))]
                head.insert(tests[0], number(1))
            head = [NOTHING, *head, NOTHING][tests[0] : tests[0] + 3]
        start, test, step = head
        return Node(
            "sequence", (start, self._loop(cursor, (test, body, step), self._updates[first:]))
        )

    def _loop(self, cursor: Cursor, parts: tuple[Node, ...], updates: list[Node]) -> Node:
        tested = {node.value for node in parts[0].walk() if node.op == "variable"}
        geometric = any(
            update.value in tested and uncast(update.args[0]).op in ("*", "/", "<<", ">>")
            for update in updates
        )
        counters = frozenset(update.value for update in updates)
        value = Loop(counters, geometric, cursor.kind.name != "DO_STMT")
        return Node("loop", parts, value, offset=self._parsed.position(cursor))

    def _decl_ref_expr(self, cursor: Cursor, children: list[Cursor]) -> Node:
        target = cursor.referenced
        if target.kind.name == "ENUM_CONSTANT_DECL":
            return self._stated(number(target.enum_value))
        if target.kind.name == "VAR_DECL" and type_of(cursor).kind in ARRAYS:
            return Node("address", value=self.key(target))
        return typed("variable", (), type_of(cursor), self.key(target))

    def _unexposed_expr(self, cursor: Cursor, children: list[Cursor]) -> Node:
        """An implicit conversion, a choice of lanes, or `as_type`."""
        if not (operands := [child for child in children if child.kind.is_expression()]):
            return number(0)
        inner, source, target = self.lower(operands[-1]), type_of(operands[-1]), type_of(cursor)
        family = number_family(target)
        if source.kind == TypeKind.POINTER and family and source.get_pointee().kind in VECTORS:
            return self._at(inner, cursor, source.get_pointee())
        if source.kind in VECTORS and target.get_size() < source.get_size():
            return Node("lanes", (inner,), self._lane(cursor), inner.integer)
        narrow = target.kind not in VECTORS and target.get_size() < min(source.get_size(), 4)
        if family.endswith("int") and (narrow or number_family(source) == "float"):
            return typed("cast", (inner,), target, target.get_size())
        return inner

    _cstyle_cast_expr = _unexposed_expr

    def _lane(self, cursor: Cursor) -> int | None:
        """Which one is chosen, if it is one. Only the text tells."""
        end = self._parsed.offset(cursor.extent.end)
        if not (found := _LANE.search(self._text, max(end - 3, 0), end)):
            return None
        return "xyzw".index(found[1]) if found[1] else int(found[2], 16)

    def _array_subscript_expr(self, cursor: Cursor, children: list[Cursor]) -> Node:
        base, index = children[::-1] if is_address(type_of(children[1])) else children
        if not is_address(of := type_of(base)):
            return Node("lanes", (self.lower(base),))
        start, stated, place = self.lower(base), len(self._numbers), self.lower(index)
        if place.op == "number":
            del self._numbers[stated:]  # A fixed subscript is neither a tile nor a stride.
        elif length := row_length(base):
            place = Node("column", (place,), length)
        return self._at(moved(start, "+", place, of), cursor)

    def _member_ref_expr(self, cursor: Cursor, children: list[Cursor]) -> Node:
        if not children:
            return UNKNOWN
        base = self.lower(children[0])
        if not is_address(type_of(children[0])):
            base = address_of(base)
        offset = max(cursor.referenced.get_field_offsetof(), 0) // 8
        return self._at(Node("+", (base, number(offset))), cursor)

    def _at(self, address: Node, cursor: Cursor, of: Type | None = None) -> Node:
        of = of or type_of(cursor)
        if of.kind in ARRAYS:
            return address
        node = typed("load", (address,), of, max(of.get_size(), 1))
        return replace(node, offset=self._parsed.offset(cursor.extent.start))

    def _unary_operator(self, cursor: Cursor, children: list[Cursor]) -> Node:
        op, inner, of = library.unary_operator(cursor), self.lower(children[0]), type_of(cursor)
        if op == "*":
            return self._at(inner, cursor)
        if op == "&":
            return inner if type_of(children[0]).kind in ARRAYS else address_of(inner)
        if op in ("-", "~"):
            return folded(typed("-", (number(-(op == "~")), inner), of))
        if "x" not in op:
            return Node("!", (inner,)) if op == "!" else inner
        step = (1 if "+" in op else -1) * (element_bytes(of) if is_address(of) else 1)
        changed = self._assigned(inner, typed("+", (inner, number(step)), of))
        return Node("-", (changed, number(step))) if op[0] == "x" else changed

    def _binary_operator(self, cursor: Cursor, children: list[Cursor]) -> Node:
        op = library.binary_operator(cursor)
        left, right = self._all(children)
        if op == ",":
            return Node("sequence", (left, right))
        if op == "=":
            return self._assigned(left, right)
        if cursor.kind.name == "COMPOUND_ASSIGNMENT_OPERATOR":
            return self._assigned(left, combined(op[:-1], left, right, children))
        return self._stated(folded(combined(op, left, right, children)))

    _compound_assignment_operator = _binary_operator

    def _call_expr(self, cursor: Cursor, children: list[Cursor]) -> Node:
        name, args = cursor.spelling, self._all(children[1:])
        pointees = [element_bytes(of) for of in map(type_of, children[1:]) if is_address(of)]
        node = typed("call", args, type_of(cursor), (name, max(pointees, default=1)))
        node = replace(node, offset=self._parsed.position(cursor))
        is_own = cursor.referenced is not None and cursor.referenced.get_definition() is not None
        return node if is_own else lowered_call(node)
