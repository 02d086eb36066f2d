"""Edits to declarations that OpenCL 2.0 and lenient drivers allow, but OpenCL 1.2 does not."""

import re
from collections.abc import Iterator

from progsmith.languages.opencl.words import ACCESS_QUALIFIERS, ADDRESS_SPACES, is_kernel
from progsmith.languages.repair.code import SPECIFIERS, Code
from progsmith.languages.repair.edits import Edit, Fix, Rule, insert
from progsmith.languages.repair.trials import Trial

_SPACE = r"'[\w ]*?__(global|local|constant) [^']*\*"
_ANY_SPACE = _SPACE.replace("constant", "constant|private")
_SPACE_WORDS = ADDRESS_SPACES | {f"__{space}" for space in ADDRESS_SPACES}


def _specifiers(code: Code, at: int) -> range:
    """From the start of the declaration or parameter at `at` to its name."""
    start = end = at
    while code[start - 1] not in ("", ";", "{", "}", "(", ","):
        start -= 1
    while code[end] in SPECIFIERS or (code[end + 1] not in ";,()[={" and code[end]):
        end += 1
    return range(start, end + 1)


def _removing(words: frozenset[str]) -> Fix:
    def fix(trial: Trial, at: int, found: re.Match[str]) -> Iterator[Edit]:
        code = trial.code
        places = [i for i in _specifiers(code, at) if code[i].strip("_") in words]
        yield from (Edit(index, index + 1, "") for index in places[-1:])

    return fix


def _unless_variable(trial: Trial, at: int, found: re.Match[str]) -> Iterator[Edit]:
    """A static that never changes need not be static."""
    if any("const" in trial.code[index] for index in _specifiers(trial.code, at)):
        yield from _removing(frozenset({"static"}))(trial, at, found)


def _make_constant(trial: Trial, at: int, found: re.Match[str]) -> Iterator[Edit]:
    """If the code writes to the variable, that is the next error."""
    code = trial.code
    piece = code.piece_at(at)
    if "=" not in code.head(piece):
        return
    if "*" in code.lexemes[piece.start : at]:
        yield insert(at, "constant")
    else:
        yield from _removing(ADDRESS_SPACES)(trial, at, found)
        yield insert(piece.start, "constant")


def _in_space(code: Code, at: int, space: str) -> Iterator[Edit]:
    """Give the declaration at `at` an address space, unless it names one."""
    start = (
        code.statement_start(at) if code[code.enclosing[at]] == "{" else _specifiers(code, at).start
    )
    if not any(code[index].strip("_") in ADDRESS_SPACES for index in range(start, at + 1)):
        yield insert(start, space)


def _point_to_global(trial: Trial, at: int, found: re.Match[str]) -> Iterator[Edit]:
    yield from _in_space(trial.code, at, "global")


def _follow_argument(trial: Trial, at: int, found: re.Match[str]) -> Iterator[Edit]:
    code = trial.code
    callee, number = code.call_around(at)
    edits = [
        edit
        for use in code.uses(callee)
        if code.enclosing[use] < 0 and code[use + 1] == "(" and found[1] != "private"
        for parameter in code.arguments(use + 1)[number : number + 1]
        for edit in _in_space(code, parameter.start + 1, found[1])
    ]
    yield from edits or _call_copy(code, at, found[1])


def _call_copy(code: Code, at: int, space: str) -> Iterator[Edit]:
    """A function that takes pointers into several address spaces needs a copy for each."""
    callee, number = code.call_around(at)
    piece, copy = code.definition(callee), f"{callee}_{number}_{space}_"
    name = piece and code.function_name(piece)
    if not piece or not name or is_kernel(code.head(piece)) or piece.start > at:
        return
    for parameter in code.arguments(name + 1)[number : number + 1]:
        yield Edit(code.enclosing[at] - 1, code.enclosing[at], copy)
        if copy not in code.places:
            changed = {i: "" for i in parameter if code[i] in _SPACE_WORDS} | {name: copy}
            changed[parameter.start] = (
                f"{space} {changed.get(parameter.start, code[parameter.start])}"
            )
            yield insert(piece.end, " ".join(changed.get(i, code[i]) for i in piece.span))


def _widen_atomic(trial: Trial, at: int, found: re.Match[str]) -> Iterator[Edit]:
    """The functions for 64 bits have other names."""
    code = trial.code
    if (callee := code.call_around(at)[0]).startswith("atomic_"):
        yield Edit(code.enclosing[at] - 1, code.enclosing[at], callee.replace("atomic", "atom"))


def _follow_value(trial: Trial, at: int, found: re.Match[str]) -> Iterator[Edit]:
    code = trial.code
    name = at - 1 if code[at] == "=" else at
    if (declared := code.declaration(code[name], name)) is not None:
        yield from _in_space(code, declared, found[1])


def _follow_cast(trial: Trial, at: int, found: re.Match[str]) -> Iterator[Edit]:
    if trial.code[at] == "(":
        yield from _in_space(trial.code, at + 2, found[1])


def _follow_result(trial: Trial, at: int, found: re.Match[str]) -> Iterator[Edit]:
    if (name := trial.code.function_name(trial.code.piece_at(at))) is not None:
        yield from _in_space(trial.code, name, found[1])


def _size_parameter(trial: Trial, at: int, found: re.Match[str]) -> Iterator[Edit]:
    sized = {"size_t": "ulong", "uintptr_t": "ulong", "ptrdiff_t": "long", "intptr_t": "long"}
    for index in _specifiers(trial.code, at):
        if word := (sized | {"bool": "int"}).get(trial.code[index]):
            yield Edit(index, index + 1, word)


def _hoist(trial: Trial, at: int, found: re.Match[str]) -> Iterator[Edit]:
    code = trial.code
    start, end, body = code.statement_start(at), at, code.piece_at(at).body
    while code[end] not in ("", ";"):
        end += 1
    outer = code.enclosing[at]
    while body is not None and outer > body and code.enclosing[outer] != body:
        outer = code.enclosing[outer]
    if body is not None and outer > body:
        while code[outer - 1] not in (";", "{") or code.enclosing[outer - 1] not in (body, -1):
            outer -= 1
        yield insert(outer, " ".join(code.lexemes[start : end + 1]))
        yield Edit(start, end + 1, "")


def _rename(trial: Trial, at: int, found: re.Match[str]) -> Iterator[Edit]:
    yield from (Edit(use, use + 1, f"{found[1]}_") for use in trial.code.uses(found[1]))


def _limit_access(trial: Trial, at: int, found: re.Match[str]) -> Iterator[Edit]:
    """An image that is both read and written is the next error."""
    code = trial.code
    span = _specifiers(code, at)
    uses = code.uses(code[span[-1]], code.piece_at(at).span)
    is_written = any(code.call_around(use)[0].startswith("write_") for use in uses)
    for index in span:
        if code[index].endswith("read_write"):
            yield Edit(index, index + 1, "write_only" if is_written else "read_only")


_DROPPED, _PLACED = "dropped an idle qualifier", "inferred an address space"
DECLARATION_RULES = (
    Rule(_DROPPED, r"in function scope cannot be declared static", _unless_variable),
    Rule(_DROPPED, r"kernel functions cannot be declared static", _removing(frozenset({"static"}))),
    Rule(
        _DROPPED,
        r"does not support the '(?:register|auto|(?:__)?generic)'",
        _removing(frozenset({"register", "auto", "generic"})),
    ),
    Rule(_DROPPED, r"access qualifier can only be used for", _removing(ACCESS_QUALIFIERS)),
    Rule(
        _DROPPED,
        r"(?:may not|cannot) be qualified with (?:an )?address space"
        r"|function scope variable cannot be declared in global"
        r"|non-kernel function variable cannot be declared in constant",
        _removing(ADDRESS_SPACES),
    ),
    Rule(
        _PLACED, r"scope variable must reside in constant|global sampler requires", _make_constant
    ),
    Rule(_PLACED, r"pointer arguments to kernel functions must reside", _point_to_global),
    Rule(_PLACED, rf"^passing {_ANY_SPACE}.* changes address space", _follow_argument),
    Rule(_PLACED, rf"^initializing .* of type {_SPACE}.* changes address space", _follow_value),
    Rule(_PLACED, rf"^assigning {_SPACE}.* changes address space", _follow_value),
    Rule(_PLACED, rf"^casting {_SPACE}.* changes address space", _follow_cast),
    Rule(_PLACED, rf"^returning {_SPACE}.* changes address space", _follow_result),
    Rule("sized a kernel's parameter", r"as the type of a kernel parameter", _size_parameter),
    Rule(
        "moved a declaration to a kernel's scope",
        r"only be declared in the outermost scope",
        _hoist,
    ),
    Rule("renamed a function", r"incompatible pointer types passing '[^']*long \*", _widen_atomic),
    Rule("renamed a function", r"cannot be called '(main)'", _rename),
    Rule("limited access to an image", r"read_write' cannot be used for", _limit_access),
)
