"""Writes built-ins of later versions and of extensions in OpenCL 1.2.

They mean the same on a uniform grid, except that atomics give no order to other accesses.
"""

import re
from collections.abc import Iterable

from progsmith.languages.opencl.words import VECTOR_WIDTHS
from progsmith.languages.repair.preamble import LOWERED, Resolution, macro

_LOCAL_ID = (
    "((get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0)"
    " + get_local_id(0))"
)
# Each with its parameters. Memory orders and scopes fall among the `...`.
_MACROS = {
    "work_group_barrier": ("(flags, ...)", "barrier(flags)"),
    "get_enqueued_local_size": ("", "get_local_size"),
    "get_local_linear_id": ("()", _LOCAL_ID),
    "get_global_linear_id": (
        "()",
        "(((get_global_id(2) - get_global_offset(2)) * get_global_size(1) + get_global_id(1)"
        " - get_global_offset(1)) * get_global_size(0) + get_global_id(0) - get_global_offset(0))",
    ),
    "work_group_all": ("(x)", "work_group_reduce_min((int)((x) != 0))"),
    "work_group_any": ("(x)", "work_group_reduce_max((int)((x) != 0))"),
    **{
        f"atomic_{name}": ("", f"volatile {name}")
        for name in ("int", "uint", "long", "ulong", "float", "double", "size_t")
    },
    "atomic_flag": ("", "volatile int"),
    "ATOMIC_VAR_INIT": ("(value)", "(value)"),
    "ATOMIC_FLAG_INIT": ("", "0"),
    "atomic_init": ("(at, value)", "(*(at) = (value))"),
    "atomic_load": ("(at, ...)", "atomic_or(at, 0)"),
    "atomic_store": ("(at, value, ...)", "atomic_xchg(at, value)"),
    "atomic_exchange": ("(at, value, ...)", "atomic_xchg(at, value)"),
    "atomic_flag_test_and_set": ("(at, ...)", "(atomic_xchg(at, 1) != 0)"),
    "atomic_flag_clear": ("(at, ...)", "atomic_xchg(at, 0)"),
    "atomic_work_item_fence": ("(flags, ...)", "mem_fence(flags)"),
    **{
        f"atomic_fetch_{operation}": ("(at, value, ...)", f"atomic_{operation}(at, value)")
        for operation in ("add", "sub", "min", "max", "and", "or", "xor")
    },
    **dict.fromkeys(
        ("atomic_compare_exchange_strong", "atomic_compare_exchange_weak"),
        ("(at, expected, value, ...)", "__compare_exchange(at, expected, value)"),
    ),
}
_LOCAL_SIZE = "(get_local_size(0) * get_local_size(1) * get_local_size(2))"
# A device chooses how to divide a work-group, and may leave it whole.
_SUB_GROUP_QUERIES = {
    **dict.fromkeys(("get_sub_group_size", "get_max_sub_group_size"), f"(uint){_LOCAL_SIZE}"),
    **dict.fromkeys(("get_num_sub_groups", "get_enqueued_num_sub_groups"), "1u"),
    "get_sub_group_id": "0u",
    "get_sub_group_local_id": f"(uint){_LOCAL_ID}",
}
# OpenCL takes a shift's count modulo the width.
_BIT_ALIGN = "{0} amd_bitalign({0} a, {0} b, {0} c) {{ return (b >> c) | (a << 1 << ~c); }}"
_COLLECTIVE = re.compile(r"work_group_(reduce|scan_inclusive|scan_exclusive)_(add|min|max)")
# The least and the greatest value of each type.
_RANGES = {
    "int": ("INT_MIN", "INT_MAX"),
    "uint": ("0", "UINT_MAX"),
    "long": ("LONG_MIN", "LONG_MAX"),
    "ulong": ("0", "ULONG_MAX"),
    "float": ("-INFINITY", "INFINITY"),
    "double": ("-INFINITY", "INFINITY"),
}
_BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"


def lowered(name: str) -> Resolution | None:
    if known := _MACROS.get(name.removesuffix("_explicit")):
        return macro(LOWERED, name, known[1], known[0])
    if collective := _COLLECTIVE.fullmatch(name):
        return _with_shared_value(name, (_in_turn(collective, scalar) for scalar in _RANGES))
    if name == "work_group_broadcast":
        return _with_shared_value(name, map(_broadcast, _RANGES))
    if name == "__compare_exchange":
        kinds = ((space, scalar) for space in ("global", "local") for scalar in ("int", "uint"))
        return Resolution(LOWERED, {name: _overloaded(_compare_exchange(*kind) for kind in kinds)})
    if name == "amd_bitalign":
        types = (f"uint{width}" for width in ("", *VECTOR_WIDTHS))
        return Resolution(LOWERED, {name: _overloaded(map(_BIT_ALIGN.format, types))})
    if name == "ctz":
        integers = (
            f"{sign}{size}" for sign in ("", "u") for size in ("char", "short", "int", "long")
        )
        bodies = (f"{t} ctz({t} x) {{ return popcount(({t})(~x & (x - 1ul))); }}" for t in integers)
        return Resolution(LOWERED, {name: _overloaded(bodies)})
    return None


def with_one_sub_group(name: str) -> Resolution | None:
    if name in _SUB_GROUP_QUERIES:
        return macro(LOWERED, name, f"({_SUB_GROUP_QUERIES[name]})", "()")
    whole = name.replace("sub_group_", "work_group_")
    return macro(LOWERED, name, whole) if whole != name and lowered(whole) else None


def _overloaded(functions: Iterable[str]) -> str:
    return " ".join(f"__attribute__((overloadable)) {function}" for function in functions)


def _with_shared_value(name: str, functions: Iterable[str]) -> Resolution:
    """Define functions with a local variable, which will move into each kernel that needs it."""
    return Resolution(LOWERED, {name: _overloaded(functions), "__shared": "local ulong __shared;"})


def _in_turn(collective: re.Match[str], scalar: str) -> str:
    """Work-items take turns, so that one variable is enough for a group of any size."""
    name, kind, operation = collective[0], collective[1], collective[2]
    identity = {"add": "0", "max": _RANGES[scalar][0], "min": _RANGES[scalar][1]}[operation]
    combined = "before + x" if operation == "add" else f"{operation}(before, x)"
    result = {"reduce": "*total", "scan_inclusive": combined, "scan_exclusive": "before"}[kind]
    return (
        f"{scalar} {name}({scalar} x) {{ local {scalar}* total = (local {scalar}*)&__shared;"
        f" {scalar} before = {identity};"
        f" for (size_t turn = 0; turn < {_LOCAL_SIZE};"
        f" turn++) {{ {_BARRIER} if (turn == {_LOCAL_ID})"
        f" {{ if (turn) before = *total; *total = {combined}; }} }} {_BARRIER} return {result}; }}"
    )


def _broadcast(scalar: str) -> str:
    return (
        f"{scalar} work_group_broadcast({scalar} x, size_t id) {{"
        f" local {scalar}* value = (local {scalar}*)&__shared;"
        f" {_BARRIER} if (id == {_LOCAL_ID}) *value = x; {_BARRIER} return *value; }}"
    )


def _compare_exchange(space: str, scalar: str) -> str:
    return (
        f"bool __compare_exchange(volatile {space} {scalar}* at, {scalar}* expected,"
        f" {scalar} value) {{ {scalar} wanted = *expected;"
        " *expected = atomic_cmpxchg(at, wanted, value); return *expected == wanted; }"
    )
