"""The static features of Grewe, Wang and O'Boyle, counted as CLgen's published tables count them.

The rules have quirks, such as `a[i]` being coalesced and `a[i + 2]` not. They are kept, because
the counts are only of use if they compare with those tables.
"""

import re
from collections import Counter
from collections.abc import Callable
from ctypes import CFUNCTYPE, c_longlong, c_void_p
from dataclasses import dataclass
from functools import cache
from typing import Any

from progsmith.analysis.features.vectors import COST_OF_A_CALL, COSTLY_CALLS, GreweCounts
from progsmith.toolchain.libclang import SKIP_CHILDREN, VISIT_CHILDREN, ParsedText, cindex

_Kind, _Operator = cindex.CursorKind, cindex.BinaryOperator

_ATOMIC = re.compile(
    r"atomic_(?:add|sub|xchg|inc|dec|cmpxchg|min|max|and|or|xor|init|work_item_fence"
    r"|(?:store|load|exchange|compare_exchange_(?:strong|weak)|flag_test_and_set|flag_clear"
    r"|fetch_(?:add|sub|or|xor|and|min|max))(?:_explicit)?)"
)
_ARITHMETIC = {_Operator.Mul, _Operator.Div, _Operator.Rem, _Operator.Add, _Operator.Sub}
_BITWISE = {_Operator.Shl, _Operator.Shr, _Operator.And, _Operator.Xor, _Operator.Or}
_COMPUTING = _ARITHMETIC | _BITWISE | {_Operator.ShlAssign, _Operator.ShrAssign}
_COMPARING = {_Operator.LT, _Operator.GT, _Operator.LE, _Operator.GE, _Operator.EQ, _Operator.NE}
_BINARY = (_Kind.BINARY_OPERATOR, _Kind.COMPOUND_ASSIGNMENT_OPERATOR)
_MOST_THROUGH_CALLS = 10**15  # Each level of helpers can double a count.
_KERNEL_KEYWORD = re.compile(r"\b(?:__)?kernel\b|\bdevice_kernel\b")


@dataclass(frozen=True)
class CountedFunction:
    name: str
    is_kernel: bool
    counts: GreweCounts


def count_functions(parsed: ParsedText) -> list[CountedFunction]:
    """Every function that the text defines, in order."""
    counter = _Counter()
    parsed.visit(counter.visit)
    return [
        CountedFunction(name, name in counter.kernels, GreweCounts(**counts))
        for name, counts in counter.functions.items()
    ]


class _Counter:
    def __init__(self) -> None:
        self.functions: dict[str, Counter[str]] = {}
        self.kernels: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._handlers = {
            _Kind.DECL_REF_EXPR.value: self._mention,
            _Kind.ARRAY_SUBSCRIPT_EXPR.value: self._subscript,
            _Kind.CALL_EXPR.value: self._call,
            **{kind.value: self._operator for kind in _BINARY},
        }

    def visit(self, cursor: cindex.Cursor, parent: cindex.Cursor) -> int:
        if parent._kind_id == _Kind.TRANSLATION_UNIT.value:
            return self._top_level(cursor)
        if handler := self._handlers.get(cursor._kind_id):
            handler(cursor)
        return VISIT_CHILDREN

    def _top_level(self, cursor: cindex.Cursor) -> int:
        if cursor.kind != _Kind.FUNCTION_DECL or not cursor.is_definition():
            return SKIP_CHILDREN
        self._counts = self.functions[cursor.spelling] = Counter()
        if _is_kernel(cursor):
            self.kernels.add(cursor.spelling)
        return VISIT_CHILDREN

    def _operator(self, cursor: cindex.Cursor) -> None:
        operator = cursor.binary_operator
        self._counts["comp"] += operator in _COMPUTING
        self._counts["rational"] += operator in _COMPARING

    def _call(self, cursor: cindex.Cursor) -> None:
        name = cursor.spelling
        if name in COSTLY_CALLS:
            self._counts["comp"] += COST_OF_A_CALL
        self._counts["atomic"] += bool(_ATOMIC.fullmatch(name))
        if (callee := self.functions.get(name)) is not None and callee is not self._counts:
            for feature, count in callee.items():
                self._counts[feature] = min(self._counts[feature] + count, _MOST_THROUGH_CALLS)

    def _mention(self, cursor: cindex.Cursor) -> None:
        variable = cursor.referenced
        if variable is None or variable.kind not in (_Kind.PARM_DECL, _Kind.VAR_DECL):
            return
        written = variable.type.spelling
        is_global_parameter = variable.kind == _Kind.PARM_DECL and "__global" in written
        self._counts["mem"] += is_global_parameter or "__local" in written

    def _subscript(self, cursor: cindex.Cursor) -> None:
        operands = list(cursor.get_children())
        if len(operands) != 2:  # a text with errors may have lost one
            return
        base = _without_conversions(operands[0])
        if base.kind == _Kind.DECL_REF_EXPR and (variable := base.referenced) is not None:
            written = variable.type.spelling
            self._counts["localmem"] += "__local" in written
            self._counts["coalesced"] += "__global" in written and _is_coalesced(operands[1])


def _is_kernel(function: cindex.Cursor) -> bool:
    """libclang has no query for it, and a macro may hide the keyword, but it prints it."""
    policy = cindex.PrintingPolicy.create(function)
    policy.set_property(cindex.PrintingPolicyProperty.TerseOutput, True)
    return bool(_KERNEL_KEYWORD.search(function.pretty_printed(policy)))


def _without_conversions(cursor: cindex.Cursor) -> cindex.Cursor:
    while cursor.kind == _Kind.UNEXPOSED_EXPR:
        children = list(cursor.get_children())
        if len(children) != 1 or children[0].extent != cursor.extent:
            break
        cursor = children[0]
    return cursor


def _is_coalesced(index: cindex.Cursor) -> bool:
    if index.kind not in _BINARY:
        return index.kind != _Kind.CALL_EXPR
    literals = [side for side in index.get_children() if side.kind == _Kind.INTEGER_LITERAL]
    is_simple = len(literals) == 2 or any(_value(literal) in (0, 1) for literal in literals)
    return index.binary_operator in _ARITHMETIC and is_simple


def _value(literal: cindex.Cursor) -> int:
    """Evaluated, because a literal that came from a macro has no token of its own."""
    evaluate, as_integer, dispose = _evaluator()
    result = evaluate(literal)
    try:
        return int(as_integer(result))
    finally:
        dispose(result)


@cache
def _evaluator() -> tuple[Callable[..., Any], ...]:
    """The Python bindings leave these undeclared."""
    library = cindex.conf.lib
    return (
        CFUNCTYPE(c_void_p, cindex.Cursor)(("clang_Cursor_Evaluate", library)),
        CFUNCTYPE(c_longlong, c_void_p)(("clang_EvalResult_getAsLongLong", library)),
        CFUNCTYPE(None, c_void_p)(("clang_EvalResult_dispose", library)),
    )
