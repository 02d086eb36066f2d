"""The static features of Grewe, Wang and O'Boyle, counted as CLgen's published tables count them.

The rules have quirks, such as `a[i]` being coalesced and `a[i + 2]` not. They are kept, because
the counts are only of use if they compare with those tables.
"""

import re
from collections import Counter
from dataclasses import dataclass

from progsmith.analysis.features.vectors import COST_OF_A_CALL, COSTLY_CALLS, GreweCounts
from progsmith.toolchain.libclang import (
    VISIT_CHILDREN,
    Cursor,
    CursorKind,
    ParsedText,
    binary_operator,
    evaluate,
    is_kernel,
)

_ATOMIC = re.compile(
    r"atomic_(?:add|sub|xchg|inc|dec|cmpxchg|min|max|and|or|xor|init|work_item_fence"
    r"|(?:store|load|exchange|compare_exchange_(?:strong|weak)|flag_test_and_set|flag_clear"
    r"|fetch_(?:add|sub|or|xor|and|min|max))(?:_explicit)?)"
)
_ARITHMETIC = {"*", "/", "%", "+", "-"}
_COMPUTING = _ARITHMETIC | {"<<", ">>", "&", "^", "|", "<<=", ">>="}
_COMPARING = {"<", ">", "<=", ">=", "==", "!="}
_BINARY = (CursorKind.BINARY_OPERATOR, CursorKind.COMPOUND_ASSIGNMENT_OPERATOR)
_MOST_THROUGH_CALLS = 10**15  # Each level of helpers can double a count.


@dataclass(frozen=True)
class CountedFunction:
    name: str
    is_kernel: bool
    counts: GreweCounts


def count_functions(parsed: ParsedText) -> list[CountedFunction]:
    """Count the features of each function that the text defines, in order."""
    counts: dict[str, Counter[str]] = {}
    kernels = set()
    for cursor in parsed.declarations():
        if cursor.kind == CursorKind.FUNCTION_DECL and cursor.is_definition():
            counts[cursor.spelling] = Counter()
            parsed.visit(_FeatureCounter(counts[cursor.spelling], counts).visit, cursor)
            if is_kernel(cursor):
                kernels.add(cursor.spelling)
    return [CountedFunction(name, name in kernels, GreweCounts(**counts[name])) for name in counts]


@dataclass
class _FeatureCounter:
    """Counts the features of one function. A call adds those of an earlier function."""

    counts: Counter[str]
    functions: dict[str, Counter[str]]

    def visit(self, cursor: Cursor, _: Cursor) -> int:
        kind = cursor.kind
        if kind == CursorKind.DECL_REF_EXPR:
            self._mention(cursor)
        elif kind == CursorKind.ARRAY_SUBSCRIPT_EXPR:
            self._subscript(cursor)
        elif kind == CursorKind.CALL_EXPR:
            self._call(cursor)
        elif kind in _BINARY:
            self._operator(cursor)
        return VISIT_CHILDREN

    def _operator(self, cursor: Cursor) -> None:
        operator = binary_operator(cursor)
        self.counts["comp"] += operator in _COMPUTING
        self.counts["rational"] += operator in _COMPARING

    def _call(self, cursor: Cursor) -> None:
        name = cursor.spelling
        if name in COSTLY_CALLS:
            self.counts["comp"] += COST_OF_A_CALL
        self.counts["atomic"] += bool(_ATOMIC.fullmatch(name))
        if (callee := self.functions.get(name)) is not None and callee is not self.counts:
            for feature, count in callee.items():
                self.counts[feature] = min(self.counts[feature] + count, _MOST_THROUGH_CALLS)

    def _mention(self, cursor: Cursor) -> None:
        variable = cursor.referenced
        if variable is None or variable.kind not in (CursorKind.PARM_DECL, CursorKind.VAR_DECL):
            return
        written = variable.type.spelling
        is_global_parameter = variable.kind == CursorKind.PARM_DECL and "__global" in written
        self.counts["mem"] += is_global_parameter or "__local" in written

    def _subscript(self, cursor: Cursor) -> None:
        operands = list(cursor.get_children())
        if len(operands) != 2:  # a text with errors may have lost one
            return
        base = _without_conversions(operands[0])
        if base.kind == CursorKind.DECL_REF_EXPR and (variable := base.referenced) is not None:
            written = variable.type.spelling
            self.counts["localmem"] += "__local" in written
            self.counts["coalesced"] += "__global" in written and _is_coalesced(operands[1])


def _without_conversions(cursor: Cursor) -> Cursor:
    while cursor.kind == CursorKind.UNEXPOSED_EXPR:
        children = list(cursor.get_children())
        if len(children) != 1 or children[0].extent != cursor.extent:
            break
        cursor = children[0]
    return cursor


def _is_coalesced(index: Cursor) -> bool:
    if index.kind not in _BINARY:
        return index.kind != CursorKind.CALL_EXPR
    literals = [side for side in index.get_children() if side.kind == CursorKind.INTEGER_LITERAL]
    is_simple = len(literals) == 2 or any(evaluate(literal) in (0, 1) for literal in literals)
    return binary_operator(index) in _ARITHMETIC and is_simple
