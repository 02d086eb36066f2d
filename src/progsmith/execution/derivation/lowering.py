"""Lowers clang's statements and expressions to `tree`. A vector is one value for all its lanes."""

import ctypes
from collections.abc import Hashable
from dataclasses import replace
from functools import cache
from typing import Any

from clang import cindex
from clang.cindex import Cursor, Type, TypeKind

from progsmith.execution.derivation.signature import VECTORS, number_family
from progsmith.execution.derivation.tree import ID_FUNCTIONS, NOTHING, UNKNOWN, Node, number
from progsmith.toolchain.libclang import ParsedText

# By their numbers in CXBinaryOperatorKind and CXUnaryOperatorKind.
_BINARY = "? .* ->* * / % + - << >> <=> < > <= >= == != & ^ | && || =".split()
_BINARY += "*= /= %= += -= <<= >>= &= ^= |= ,".split()
_UNARY = "? x++ x-- ++x --x & * + - ~ !".split()
_ARRAYS = (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY)
_INTEGER_RESULT, _FLOAT_RESULT = 1, 2  # CXEvalResultKind
_JUMPS = {"BREAK_STMT": "break", "CONTINUE_STMT": "continue", "RETURN_STMT": "return"}
_CONSTANTS = {"INTEGER_LITERAL", "FLOATING_LITERAL", "CHARACTER_LITERAL", "CXX_UNARY_EXPR"}
_CONSTANTS |= {"CXX_BOOL_LITERAL_EXPR"}


@cache
def _native(name: str, result: Any, parameter: Any) -> Any:
    """A function of libclang that its bindings leave out."""
    return ctypes.CFUNCTYPE(result, parameter)((name, cindex.conf.lib))


def _constant(cursor: Cursor) -> Node:
    if not (found := _native("clang_Cursor_Evaluate", ctypes.c_void_p, Cursor)(cursor)):
        return UNKNOWN

    def ask(name: str, result: Any) -> Any:
        return _native(f"clang_EvalResult_{name}", result, ctypes.c_void_p)(found)

    kind, node = ask("getKind", ctypes.c_int), UNKNOWN
    if kind == _INTEGER_RESULT:
        node = number(ask("getAsLongLong", ctypes.c_longlong))
    elif kind == _FLOAT_RESULT:
        node = number(ask("getAsDouble", ctypes.c_double))
    ask("dispose", None)
    return node


def _type(cursor: Cursor) -> Type:
    return cursor.type.get_canonical()


def _is_address(of: Type) -> bool:
    return of.kind == TypeKind.POINTER or of.kind in _ARRAYS


def _element_bytes(of: Type) -> int:
    element = of.element_type if of.kind in _ARRAYS else of.get_pointee()
    return max(int(element.get_size()), 1)


def _typed(op: str, args: tuple[Node, ...], of: Type, value: Any = None) -> Node:
    family = number_family(of)
    return Node(op, args, value, family != "float", family == "uint")


def _moved(address: Node, op: str, index: Node, of: Type) -> Node:
    return Node(op, (address, Node("*", (index, number(_element_bytes(of))))))


class Lowering:
    def __init__(self, parsed: ParsedText) -> None:
        self._parsed = parsed
        self.array_bytes: dict[Hashable, int] = {}

    def lower(self, cursor: Cursor) -> Node:
        kind = cursor.kind.name
        if kind in _CONSTANTS:
            return _constant(cursor)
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
        return tuple(map(self.lower, cursors))

    def _var_decl(self, cursor: Cursor, children: list[Cursor]) -> Node:
        of = _type(cursor)
        if of.kind == TypeKind.CONSTANTARRAY:
            self.array_bytes[cursor.hash] = of.get_size()
        initialiser = cindex.conf.lib.clang_Cursor_getVarDeclInitializer
        initialiser.argtypes, initialiser.restype = [Cursor], Cursor
        if not children or initialiser(cursor) != children[-1]:
            return NOTHING
        return Node("set", (self.lower(children[-1]),), cursor.hash)

    def _if_stmt(self, cursor: Cursor, children: list[Cursor]) -> Node:
        return Node("if", (*self._all(children), NOTHING)[:3])

    _conditional_operator = _if_stmt

    def _switch_stmt(self, cursor: Cursor, children: list[Cursor]) -> Node:
        return Node("switch", self._all(children))

    def _case_stmt(self, cursor: Cursor, children: list[Cursor]) -> Node:
        return Node("case", self._all(children[-1:]))

    _default_stmt = _case_stmt

    def _while_stmt(self, cursor: Cursor, children: list[Cursor]) -> Node:
        test, body = self._all(children)
        return self._loop(cursor, test, body, NOTHING)

    def _do_stmt(self, cursor: Cursor, children: list[Cursor]) -> Node:
        body, test = self._all(children)
        first = Node("switch", (number(0), Node("case", (body,))))
        return Node("sequence", (first, self._loop(cursor, test, body, NOTHING)))

    def _for_stmt(self, cursor: Cursor, children: list[Cursor]) -> Node:
        *head, body = self._all(children)
        if len(head) < 3:  # libclang does not say which parts are missing.
            tests = [n for n, part in enumerate(head) if not _assigns(part)]
            if not tests:
                tests = [int(bool(head) and (len(head) == 2 or not _steps(head[0])))]
                head.insert(tests[0], number(1))
            head = [NOTHING, *head, NOTHING][tests[0] : tests[0] + 3]
        start, test, step = head
        return Node("sequence", (start, self._loop(cursor, test, body, step)))

    def _loop(self, cursor: Cursor, test: Node, body: Node, step: Node) -> Node:
        """Its value: the variables that build on themselves, and whether its counter is scaled."""
        updates = [node for part in (body, step) for node in part.walk() if _steps(node)]
        tested = {node.value for node in test.walk() if node.op == "variable"}
        geometric = any(
            update.value in tested and _uncast(update.args[0]).op in ("*", "/", "<<", ">>")
            for update in updates
        )
        value = (frozenset(update.value for update in updates), geometric)
        return Node("loop", (test, body, step), value, offset=self._parsed.position(cursor))

    def _decl_ref_expr(self, cursor: Cursor, children: list[Cursor]) -> Node:
        target = cursor.referenced
        if target.kind.name == "ENUM_CONSTANT_DECL":
            return number(target.enum_value)
        if target.kind.name == "VAR_DECL" and _type(cursor).kind in _ARRAYS:
            return Node("address", value=target.hash)
        return _typed("variable", (), _type(cursor), target.hash)

    def _unexposed_expr(self, cursor: Cursor, children: list[Cursor]) -> Node:
        """An implicit conversion, a choice of lanes, or `as_type`."""
        if not (operands := [child for child in children if child.kind.is_expression()]):
            return number(0)
        inner, source, target = self.lower(operands[-1]), _type(operands[-1]), _type(cursor)
        family = number_family(target)
        if source.kind == TypeKind.POINTER and family and source.get_pointee().kind in VECTORS:
            return self._at(inner, cursor, source.get_pointee())
        if source.kind in VECTORS and target.get_size() < source.get_size():
            return Node("lanes", (inner,), integer=inner.integer)
        narrow = target.kind not in VECTORS and target.get_size() < min(source.get_size(), 4)
        if family.endswith("int") and (narrow or number_family(source) == "float"):
            return _typed("cast", (inner,), target, target.get_size())
        return inner

    _cstyle_cast_expr = _unexposed_expr

    def _array_subscript_expr(self, cursor: Cursor, children: list[Cursor]) -> Node:
        base, index = children[::-1] if _is_address(_type(children[1])) else children
        if not _is_address(of := _type(base)):
            return Node("lanes", (self.lower(base),))
        return self._at(_moved(self.lower(base), "+", self.lower(index), of), cursor)

    def _member_ref_expr(self, cursor: Cursor, children: list[Cursor]) -> Node:
        if not children:
            return UNKNOWN
        base = self.lower(children[0])
        if not _is_address(_type(children[0])):
            base = _address_of(base)
        offset = max(cursor.referenced.get_field_offsetof(), 0) // 8
        return self._at(Node("+", (base, number(offset))), cursor)

    def _at(self, address: Node, cursor: Cursor, of: Type | None = None) -> Node:
        of = of or _type(cursor)
        if of.kind in _ARRAYS:
            return address
        node = _typed("load", (address,), of, max(of.get_size(), 1))
        return replace(node, offset=self._parsed.offset(cursor.extent.start))

    def _unary_operator(self, cursor: Cursor, children: list[Cursor]) -> Node:
        code = _native("clang_getCursorUnaryOperatorKind", ctypes.c_int, Cursor)(cursor)
        op, inner, of = "".join(_UNARY[code : code + 1]), self.lower(children[0]), _type(cursor)
        if op == "*":
            return self._at(inner, cursor)
        if op == "&":
            return inner if _type(children[0]).kind in _ARRAYS else _address_of(inner)
        if op in ("-", "~"):
            return _typed("-", (number(-(op == "~")), inner), of)
        if "x" not in op:
            return Node("!", (inner,)) if op == "!" else inner
        step = (1 if "+" in op else -1) * (_element_bytes(of) if _is_address(of) else 1)
        changed = _assigned(inner, _typed("+", (inner, number(step)), of))
        return Node("-", (changed, number(step))) if op[0] == "x" else changed

    def _binary_operator(self, cursor: Cursor, children: list[Cursor]) -> Node:
        op = _BINARY[_native("clang_getCursorBinaryOperatorKind", ctypes.c_int, Cursor)(cursor)]
        left, right = self._all(children)
        if op == ",":
            return Node("sequence", (left, right))
        if op == "=":
            return _assigned(left, right)
        if cursor.kind.name == "COMPOUND_ASSIGNMENT_OPERATOR":
            return _assigned(left, _combined(op[:-1], left, right, children))
        return _combined(op, left, right, children)

    _compound_assignment_operator = _binary_operator

    def _call_expr(self, cursor: Cursor, children: list[Cursor]) -> Node:
        name, args = cursor.spelling, self._all(children[1:])
        if name in ID_FUNCTIONS and len(args) == 1 and args[0].op == "number":
            return Node("variable", value=(name, args[0].value))
        pointees = [_element_bytes(of) for of in map(_type, children[1:]) if _is_address(of)]
        node = _typed("call", args, _type(cursor), (name, max(pointees, default=1)))
        return replace(node, offset=self._parsed.position(cursor))


def _combined(op: str, left: Node, right: Node, operands: list[Cursor]) -> Node:
    first, second = map(_type, operands)
    if op in ("+", "-") and _is_address(first) != _is_address(second):
        if _is_address(first):
            return _moved(left, op, right, first)
        return _moved(right, op, left, second)
    if op == "-" and _is_address(first):
        return Node("/", (Node("-", (left, right)), number(_element_bytes(first))))
    return _typed(op, (left, right), first)


def _address_of(place: Node) -> Node:
    if place.op == "variable":
        return Node("address", value=place.value)
    if place.op == "lanes":
        return _address_of(place.args[0])
    return place.args[0] if place.op == "load" else UNKNOWN


def _assigned(place: Node, value: Node) -> Node:
    if place.op == "variable":
        return Node("set", (value,), place.value)
    if place.op == "lanes" and place.args[0].op != "variable":
        return _assigned(place.args[0], value)
    if place.op == "load":
        return replace(place, op="store", args=(place.args[0], value))
    return Node("store", (_address_of(place), value), 1)


def _uncast(node: Node) -> Node:
    return node.args[0] if node.op == "cast" else node


def _assigns(node: Node) -> bool:
    return node.op in ("set", "store", "sequence") or (node.op == "-" and _steps(node.args[0]))


def _steps(node: Node) -> bool:
    """Whether it sets a variable from its own value."""
    if node.op != "set":
        return False
    return any(part.op == "variable" and part.value == node.value for part in node.walk())
