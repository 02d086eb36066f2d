"""Counts the static features of Grewe, Wang and O'Boyle as CLgen's published tables count them.

The rules have quirks, such as `a[i]` being coalesced and `a[i + 2]` not. They are kept, because
the counts are only of use if they compare with those tables.
"""

import re
from collections import Counter

from progsmith.analysis.features import vectors
from progsmith.analysis.features.vectors import FunctionFeatures, GreweCounts
from progsmith.toolchain import libclang
from progsmith.toolchain.libclang import Cursor, CursorKind, ParsedText, binary_operator

_ATOMIC = re.compile(
    r"atomic_(?:add|sub|xchg|inc|dec|cmpxchg|min|max|and|or|xor|init|work_item_fence"
    r"|(?:store|load|exchange|compare_exchange_(?:strong|weak)|flag_test_and_set|flag_clear"
    r"|fetch_(?:add|sub|or|xor|and|min|max))(?:_explicit)?)"
)
_ARITHMETIC = {"*", "/", "%", "+", "-"}
_COMPUTING = _ARITHMETIC | {"<<", ">>", "&", "^", "|", "<<=", ">>="}
_COMPARING = {"<", ">", "<=", ">=", "==", "!="}
_BINARY = libclang.cursor_kinds("BINARY_OPERATOR COMPOUND_ASSIGNMENT_OPERATOR")
_COUNTED = _BINARY | libclang.cursor_kinds("CALL_EXPR DECL_REF_EXPR ARRAY_SUBSCRIPT_EXPR")
_MOST_THROUGH_CALLS = 10**15  # Each level of helpers can double a count.


def count_functions(parsed: ParsedText, file: str = "") -> list[FunctionFeatures]:
    """Count the features of each function that the text defines, in order."""
    counts: dict[str, Counter[str]] = {}
    kernels = set()
    for cursor in parsed.declarations():
        if cursor.kind == CursorKind.FUNCTION_DECL and cursor.is_definition():
            own = counts[cursor.spelling] = Counter()
            for inner in parsed.find(cursor, _COUNTED):
                _count(inner, own, counts)
            if libclang.is_kernel(cursor):
                kernels.add(cursor.spelling)
    return [FunctionFeatures(file, f, f in kernels, GreweCounts(**counts[f]), {}) for f in counts]


def _count(cursor: Cursor, counts: Counter[str], functions: dict[str, Counter[str]]) -> None:
    """Add one node to its function's counts. A call adds those of an earlier function."""
    kind = cursor.kind
    if kind in _BINARY:
        counts["comp"] += binary_operator(cursor) in _COMPUTING
        counts["rational"] += binary_operator(cursor) in _COMPARING
    elif kind == CursorKind.CALL_EXPR:
        counts["comp"] += vectors.COST_OF_A_CALL * (cursor.spelling in vectors.COSTLY_CALLS)
        counts["atomic"] += bool(_ATOMIC.fullmatch(cursor.spelling))
        if (callee := functions.get(cursor.spelling)) is not None and callee is not counts:
            for feature, count in callee.items():
                counts[feature] = min(counts[feature] + count, _MOST_THROUGH_CALLS)
    elif kind == CursorKind.DECL_REF_EXPR:
        counts["mem"] += _is_memory(cursor.referenced)
    # In a text with errors, a subscript may have lost an operand.
    elif kind == CursorKind.ARRAY_SUBSCRIPT_EXPR and len(parts := [*cursor.get_children()]) == 2:
        base = _without_conversions(parts[0])
        if base.kind == CursorKind.DECL_REF_EXPR and (variable := base.referenced) is not None:
            counts["localmem"] += "__local" in variable.type.spelling
            counts["coalesced"] += "__global" in variable.type.spelling and _is_coalesced(parts[1])


def _is_memory(variable: Cursor | None) -> bool:
    """Tell whether a variable is local memory, or a parameter in global memory."""
    if variable is None or variable.kind not in (CursorKind.PARM_DECL, CursorKind.VAR_DECL):
        return False
    written = variable.type.spelling
    return "__local" in written or (variable.kind == CursorKind.PARM_DECL and "__global" in written)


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
    is_simple = len(literals) == 2 or any(
        libclang.evaluate(literal) in (0, 1) for literal in literals
    )
    return binary_operator(index) in _ARITHMETIC and is_simple
