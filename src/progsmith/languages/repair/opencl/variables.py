"""Moves the static and program-scope variables that OpenCL 1.2 does not allow into the kernels.

One in global or constant memory becomes a parameter, so its content is the host's to give. One in
local memory is declared in the kernel. Either is handed on to the functions that use it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from progsmith.languages.opencl.words import ADDRESS_SPACES, is_kernel
from progsmith.languages.repair.code import SPECIFIERS, Code, Piece
from progsmith.languages.repair.edits import Edit, insert
from progsmith.languages.repair.shapes import is_address, is_assigned
from progsmith.languages.repair.trials import DEFINITIONS, Trial

_MAX_VARIABLES = 32
_OUT_OF_PLACE = ("variable must reside in constant", "constant address space must be initialized")
_STATIC = "in function scope cannot be declared static"
_DROPPED = ADDRESS_SPACES | {"static", "extern"}


class _Variable(NamedTuple):
    at: int
    """Where its name is declared."""
    space: str
    element: str
    dimensions: list[str]
    uses: list[int]


def moved_variables(trial: Trial) -> tuple[list[str], list[Edit]]:
    """Their names, and the edits."""
    if not (pieces := _misplaced(trial)):
        return [], []
    code = trial.code
    variables: list[_Variable] = []
    edits = []
    for piece in pieces:
        is_inferred = trial.origin(code.offsets[piece.start])[0] == DEFINITIONS
        found = _variables_of(code, piece, is_inferred)
        if found and len(variables) + len(found) <= _MAX_VARIABLES:
            variables += found
            edits.append(Edit(piece.start, piece.end, ""))
    wanted: dict[str, list[_Variable]] = {}
    for variable in variables:
        edits += (_through_pointer(code, variable, use) for use in variable.uses)
        for function in _users(code, variable):
            wanted.setdefault(function, []).append(variable)
    for function, its in wanted.items():
        edits += _handed_to(code, function, its)
    return [code[variable.at] for variable in variables], edits


def _misplaced(trial: Trial) -> list[Piece]:
    faults = (f for f in trial.errors if any(words in f.message for words in _OUT_OF_PLACE))
    pieces = {trial.piece_of(fault) for fault in faults}
    for fault in (fault for fault in trial.errors if _STATIC in fault.message):
        at = trial.code.index_at(fault.offset)
        start = trial.code.statement_start(at)
        while trial.code[end := trial.code.expression_end(at)] == ",":
            at = end + 1
        pieces.add(Piece(start, end + 1, None))
    if any(path == DEFINITIONS for path, _ in trial.expanded.origins):
        code = trial.code
        declared = (piece for piece in code.pieces if code[piece.start] == "extern")
        pieces |= {p for p in declared if trial.origin(code.offsets[p.start])[0] == DEFINITIONS}
    return sorted((piece for piece in pieces if piece.body is None), key=lambda piece: piece.start)


def _variables_of(code: Code, piece: Piece, is_inferred: bool) -> list[_Variable]:
    """None if they are constants, which can stay, or if they are too unusual to move."""
    names = [
        at
        for at in piece.span
        if code.is_identifier(at) and code.enclosing[at] < piece.start and code[at + 1] in ";,=["
        if code[at - 1] == "," or "=" not in code.lexemes[piece.start : at]
    ]
    words = code.lexemes[piece.start : names[0]] if names else ["*"]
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
        _Variable(at, space, element, _dimensions(code, at + 1), _uses(code, at)) for at in names
    ]
    uses = [use for variable in variables for use in variable.uses]
    is_changed = any(_may_change(code, use) for use in uses)
    is_constant = "=" in code.head(piece) and (space == "constant" or not is_changed)
    is_measured = any(
        "sizeof" in code.lexemes[use - 2 : use] and code[use + 1] != "[" for use in uses
    )
    return [] if is_constant or is_measured else variables


def _may_change(code: Code, use: int) -> bool:
    """A pointer into a table is taken to be for reading, unless an atomic function gets it."""
    is_table = code[use + 1] == "[" and not code.call_around(use)[0].startswith("atom")
    return is_assigned(code, use) or (is_address(code, use) and not is_table)


def _dimensions(code: Code, at: int) -> list[str]:
    found = []
    while code[at] == "[" and at in code.partners:
        found.append(" ".join(code.lexemes[at : code.partners[at] + 1]))
        at = code.partners[at] + 1
    return found


def _uses(code: Code, at: int) -> list[int]:
    """In functions, and not of another variable by that name."""
    if (block := code.enclosing[at]) >= 0:
        inside = code.uses(code[at], range(at + 1, code.partners.get(block, at)))
        return [use for use in inside if code.declaration(code[at], use) == at]
    return [
        use
        for use in code.uses(code[at], range(at + 1, len(code.lexemes)))
        if (piece := code.piece_at(use)).body is not None
        if (code.declaration(code[at], use) or 0) < piece.start
    ]


def _through_pointer(code: Code, variable: _Variable, use: int) -> Edit:
    pointer = _name(code, variable)
    if variable.dimensions:
        return Edit(use, use + 1, pointer)
    if is_address(code, use) and code[use + 1] != ".":
        return Edit(use - 1, use + 1, pointer)
    return Edit(use, use + 1, f"(*{pointer})")


def _users(code: Code, variable: _Variable) -> list[str]:
    """The functions that use it, and their callers."""
    users: dict[str, None] = {}
    places = list(variable.uses)
    for place in places:
        name = code.function_name(code.piece_at(place))
        if name is not None and code[name] not in users:
            users[code[name]] = None
            places += (use for use in code.uses(code[name]) if code.enclosing[use] >= 0)
    return list(users)


def _handed_to(code: Code, function: str, variables: Sequence[_Variable]) -> Iterator[Edit]:
    for use in code.uses(function):
        if code[use + 1] != "(" or (end := code.partners.get(use + 1)) is None:
            continue
        piece = code.piece_at(use)
        own = [v for v in variables if v.space == "local" and is_kernel(code.head(piece))]
        if code.enclosing[use] >= 0:
            added = [_name(code, variable) for variable in variables]
        else:
            added = [_parameter(code, variable) for variable in variables if variable not in own]
            if own and piece.body is not None:
                yield insert(piece.body + 1, " ".join(_array(code, variable) for variable in own))
        if code.lexemes[use + 2 : end] in ([], ["void"]):
            yield Edit(use + 1, end + 1, f"({', '.join(added)})")
        elif added:
            yield Edit(end, end + 1, f", {', '.join(added)})")


def _name(code: Code, variable: _Variable) -> str:
    """No function on the way has a variable by this name."""
    return f"{code[variable.at]}_{variable.at}_"


def _parameter(code: Code, variable: _Variable) -> str:
    pointer, inner = f"*{_name(code, variable)}", "".join(variable.dimensions[1:])
    return f"{variable.space} {variable.element} {f'({pointer}){inner}' if inner else pointer}"


def _array(code: Code, variable: _Variable) -> str:
    dimensions = "".join(variable.dimensions) or "[1]"
    return f"local {variable.element} {_name(code, variable)}{dimensions};"
