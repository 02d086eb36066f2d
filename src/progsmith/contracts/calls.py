"""Lowers the built-in functions that are other operations in disguise."""

import re
from dataclasses import replace

from progsmith.contracts.tree import ID_FUNCTIONS, Node, number

_VECTOR_ACCESS = re.compile(r"v(load|store)a?(?:_half)?(\d*)(?:_rt.)?")
_LINEAR_ID = re.compile(r"get_(global|local)_linear_id")
_ATOMIC = re.compile(r"atom(?:ic)?_(?:fetch_)?(?!work_item_fence)(\w+?)(?:_explicit)?")
_ATOMIC_STEPS = {"add": "+", "inc": "+", "sub": "-", "dec": "-"}


def lowered_call(call: Node) -> Node:
    """A call's value is its name and the size of what its pointers point to."""
    (name, size), args = call.value, call.args
    if name in ID_FUNCTIONS and len(args) == 1 and args[0].op == "number":
        return Node("variable", value=(name, args[0].value))
    if linear := _LINEAR_ID.fullmatch(name):
        return _linear_id(linear[1])
    if name == "get_enqueued_local_size":
        return replace(call, value=("get_local_size", size))
    if (access := _VECTOR_ACCESS.fullmatch(name)) and len(args) > 1:
        lanes = int(access[2] or 1)
        size *= 4 if lanes == 3 and "a_half" in name else lanes
        address = Node("+", (args[-1], Node("*", (args[-2], number(size)))))
        return replace(call, op=access[1], args=(address, *args[:-2]), value=size)
    if (atomic := _ATOMIC.fullmatch(name)) and args:
        return _atomic(call, atomic[1])
    return call


def _linear_id(scope: str) -> Node:
    result = Node("variable", value=(f"get_{scope}_id", 2))
    for axis in (1, 0):
        size = Node("call", (number(axis),), (f"get_{scope}_size", 1))
        own = Node("variable", value=(f"get_{scope}_id", axis))
        result = Node("+", (Node("*", (result, size)), own))
    return result


def _atomic(call: Node, action: str) -> Node:
    """Its operands are an address and a number. Its value is a size, and `+`, `-`, `=` or ``."""
    (_, size), (address, *rest) = call.value, call.args
    if action.startswith(("cmpxchg", "compare_exchange")):
        rest = rest[1:]
    elif action.startswith(("flag", "load")):
        rest = [number(action == "flag_test_and_set")]
    effect = "" if action == "load" else _ATOMIC_STEPS.get(action, "=")
    return replace(call, op="atomic", args=(address, (*rest, number(1))[0]), value=(size, effect))
