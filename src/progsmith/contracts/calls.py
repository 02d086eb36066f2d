"""Lowers the calls of built-in functions, some of which are loads, stores or ids in disguise."""

import re

from progsmith.contracts import forms
from progsmith.contracts.builtins import find_builtin
from progsmith.contracts.forms import IDS, RANGE_VARIABLES, Query, number
from progsmith.syntax.nodes import Arithmetic, Expression, Literal, Operator, Reference
from progsmith.syntax.types import INT, Type

_QUERIES = {f"get_{query.name.lower()}": query for query in Query}
_QUERIES["get_enqueued_local_size"] = Query.LOCAL_SIZE
_LINEAR_IDS = {
    "get_global_linear_id": (Query.GLOBAL_ID, Query.GLOBAL_SIZE),
    "get_local_linear_id": (Query.LOCAL_ID, Query.LOCAL_SIZE),
}
_VECTOR_ACCESS = re.compile(r"v(load|store)a?(?:_half)?(\d*)(?:_rt.)?")
_ATOMIC = re.compile(r"atom(?:ic)?_(?:fetch_)?(?!work_item_fence)(\w+?)(?:_explicit)?")
_COUNTING = dict.fromkeys(("add", "inc"), Operator.ADD)
_COUNTING |= dict.fromkeys(("sub", "dec"), Operator.SUBTRACT)


def lower_builtin(name: str, args: tuple[Expression, ...], size: int, of: Type) -> Expression:
    """The arguments are lowered already, and their pointers point to `size` bytes."""
    if query := _QUERIES.get(name):
        match args:
            case [Literal(0 | 1 | 2 as axis)] if query in IDS:
                return Reference(RANGE_VARIABLES[query, int(axis)], type=INT)
        return forms.RangeQuery(query, args, type=of)
    if name in _LINEAR_IDS:
        return _linear_id(*_LINEAR_IDS[name])
    if (access := _VECTOR_ACCESS.fullmatch(name)) and len(args) > 1:
        lanes = int(access[2] or 1)
        size *= 4 if lanes == 3 and "a_half" in name else lanes
        *data, index, base = args
        address = _sum(base, Arithmetic(Operator.MULTIPLY, index, number(size), type=INT))
        if data:
            return forms.Store(address, size, data[0], type=of)
        return forms.Load(address, size, type=of)
    if (atomic := _ATOMIC.fullmatch(name)) and args:
        return _atomic(atomic[1], args, size, of)
    return forms.BuiltinCall(find_builtin(name, len(args)), args, size, type=of)


def _sum(left: Expression, right: Expression) -> Expression:
    return Arithmetic(Operator.ADD, left, right, type=INT)


def _linear_id(own: Query, size: Query) -> Expression:
    result: Expression = Reference(RANGE_VARIABLES[own, 2], type=INT)
    for axis in (1, 0):
        width = forms.RangeQuery(size, (number(axis),), type=INT)
        row = Arithmetic(Operator.MULTIPLY, result, width, type=INT)
        result = _sum(row, Reference(RANGE_VARIABLES[own, axis], type=INT))
    return result


def _atomic(action: str, args: tuple[Expression, ...], size: int, of: Type) -> Expression:
    address, *rest = args
    if action.startswith(("cmpxchg", "compare_exchange")):
        rest = rest[1:]
    elif action.startswith(("flag", "load")):
        rest = [number(action == "flag_test_and_set")]
    value = rest[0] if rest else number(1)
    return forms.AtomicAccess(
        address, size, value, action != "load", _COUNTING.get(action), type=of
    )
