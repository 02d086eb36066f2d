"""Moves the static and program-scope variables that OpenCL 1.2 does not allow into the kernels.

One in global or constant memory becomes a parameter, so its content is the host's to give. One in
local memory is declared in the kernel. Either is handed on to the functions that use it.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from progsmith.languages.opencl.words import ADDRESS_SPACES, is_kernel
from progsmith.languages.repair.code import SPECIFIERS, Code, TopLevelItem
from progsmith.languages.repair.compilation import DEFINITIONS, Compilation
from progsmith.languages.repair.edits import Edit, insert
from progsmith.languages.repair.infer_types import is_address, is_assigned
from progsmith.syntax.graphs import reachable

_MAX_VARIABLES = 32
_OUT_OF_PLACE = ("variable must reside in constant", "constant address space must be initialized")
_STATIC = "in function scope cannot be declared static"
_DROPPED = ADDRESS_SPACES | {"static", "extern"}


class _Global(NamedTuple):
    at: int
    """Where its name is declared."""
    space: str
    element: str
    dimensions: list[str]
    uses: list[int]


def moved_variables(compiled: Compilation) -> tuple[list[str], list[Edit]]:
    """Return the names of the variables that move, and the edits."""
    if not (items := _misplaced(compiled)):
        return [], []
    code = compiled.code
    variables: list[_Global] = []
    edits = []
    for item in items:
        is_inferred = compiled.origin(code.offsets[item.start])[0] == DEFINITIONS
        found = _variables_of(code, item, is_inferred)
        if found and len(variables) + len(found) <= _MAX_VARIABLES:
            variables += found
            edits.append(Edit(item.start, item.end, ""))
    wanted: dict[str, list[_Global]] = {}
    for variable in variables:
        edits += (_through_pointer(code, variable, use) for use in variable.uses)
        for function in _users(code, variable):
            wanted.setdefault(function, []).append(variable)
    for function, its in wanted.items():
        edits += _pass_to(code, function, its)
    return [code[variable.at] for variable in variables], edits


def _misplaced(compiled: Compilation) -> list[TopLevelItem]:
    faults = (f for f in compiled.errors if any(words in f.message for words in _OUT_OF_PLACE))
    items = {compiled.item_of(fault) for fault in faults}
    for fault in (fault for fault in compiled.errors if _STATIC in fault.message):
        at = compiled.index_of(fault)
        start = compiled.code.statement_start(at)
        while compiled.code[end := compiled.code.expression_end(at)] == ",":
            at = end + 1
        items.add(TopLevelItem(start, end + 1, None))
    if any(path == DEFINITIONS for path, _ in compiled.expanded.origins):
        code = compiled.code
        declared = (item for item in code.items if code[item.start] == "extern")
        items |= {p for p in declared if compiled.origin(code.offsets[p.start])[0] == DEFINITIONS}
    return sorted((item for item in items if item.body is None), key=lambda item: item.start)


def _variables_of(code: Code, item: TopLevelItem, is_inferred: bool) -> list[_Global]:
    """Return what an item declares, unless it is constant and can stay, or is too unusual."""
    names = [
        at
        for at in item.span
        if code.is_identifier(at) and code.enclosing[at] < item.start and code[at + 1] in ";,=["
        if code[at - 1] == "," or "=" not in code.lexemes[item.start : at]
    ]
    words = code.lexemes[item.start : names[0]] if names else ["*"]
    if {"*", "{", "(", "sampler_t"} & {*words} or any(code[at - 1] == "*" for at in names):
        return []
    spaces = [
        word.strip("_")
        for word in words
        if word in SPECIFIERS and word.strip("_") in ADDRESS_SPACES
    ]
    element = " ".join(word for word in words if word.strip("_") not in _DROPPED)
    space = spaces[0] if spaces and spaces[0] != "private" else "global"
    is_whole = any(
        code[use + 1] not in "[." or is_address(code, use) for use in _uses(code, names[0])
    )
    if is_inferred and space == "constant" and not is_whole:
        space, element = "global", f"const {element}"  # A device has little constant memory.
    variables = [
        _Global(at, space, element, _dimensions(code, at + 1), _uses(code, at)) for at in names
    ]
    uses = [use for variable in variables for use in variable.uses]
    is_changed = any(_may_change(code, use) for use in uses)
    is_constant = "=" in code.head(item) and (space == "constant" or not is_changed)
    is_measured = any(
        "sizeof" in code.lexemes[use - 2 : use] and code[use + 1] != "[" for use in uses
    )
    return [] if is_constant or is_measured else variables


def _may_change(code: Code, use: int) -> bool:
    """Say whether a use may write. A pointer into a table does so only in an atomic call."""
    is_table = code[use + 1] == "[" and not code.call_around(use)[0].startswith("atom")
    return is_assigned(code, use) or (is_address(code, use) and not is_table)


def _dimensions(code: Code, at: int) -> list[str]:
    found = []
    while code[at] == "[" and at in code.matching:
        found.append(" ".join(code.lexemes[at : code.matching[at] + 1]))
        at = code.matching[at] + 1
    return found


def _uses(code: Code, at: int) -> list[int]:
    """Return a variable's uses in functions, without those of another by that name."""
    if (block := code.enclosing[at]) >= 0:
        inside = code.uses(code[at], range(at + 1, code.matching.get(block, at)))
        return [use for use in inside if code.declaration(code[at], use) == at]
    return [
        use
        for use in code.uses(code[at], range(at + 1, len(code.lexemes)))
        if (item := code.item_at(use)).body is not None
        if (code.declaration(code[at], use) or 0) < item.start
    ]


def _through_pointer(code: Code, variable: _Global, use: int) -> Edit:
    pointer = _name(code, variable)
    if variable.dimensions:
        return Edit(use, use + 1, pointer)
    if is_address(code, use) and code[use + 1] != ".":
        return Edit(use - 1, use + 1, pointer)
    return Edit(use, use + 1, f"(*{pointer})")


def _users(code: Code, variable: _Global) -> set[str]:
    """Return the functions that use it, and their callers."""

    def around(uses: Iterable[int]) -> set[str]:
        names = (code.function_name(code.item_at(use)) for use in uses if code.enclosing[use] >= 0)
        return {code[name] for name in names if name is not None}

    return reachable(around(variable.uses), lambda function: around(code.uses(function)))


def _pass_to(code: Code, function: str, variables: Sequence[_Global]) -> Iterator[Edit]:
    for use in code.uses(function):
        if code[use + 1] != "(" or (end := code.matching.get(use + 1)) is None:
            continue
        item = code.item_at(use)
        own = [v for v in variables if v.space == "local" and is_kernel(code.head(item))]
        if code.enclosing[use] >= 0:
            added = [_name(code, variable) for variable in variables]
        else:
            added = [_parameter(code, variable) for variable in variables if variable not in own]
            if own and item.body is not None:
                yield insert(item.body + 1, " ".join(_array(code, variable) for variable in own))
        if code.lexemes[use + 2 : end] in ([], ["void"]):
            yield Edit(use + 1, end + 1, f"({', '.join(added)})")
        elif added:
            yield Edit(end, end + 1, f", {', '.join(added)})")


def _name(code: Code, variable: _Global) -> str:
    """Return a name that no function on the way gives to a variable of its own."""
    return f"{code[variable.at]}_{variable.at}_"


def _parameter(code: Code, variable: _Global) -> str:
    pointer, inner = f"*{_name(code, variable)}", "".join(variable.dimensions[1:])
    return f"{variable.space} {variable.element} {f'({pointer}){inner}' if inner else pointer}"


def _array(code: Code, variable: _Global) -> str:
    dimensions = "".join(variable.dimensions) or "[1]"
    return f"local {variable.element} {_name(code, variable)}{dimensions};"
