"""The fix-its for declarations that OpenCL 2.0 and lenient drivers allow, but 1.2 does not."""

import re
from collections.abc import Iterator

from progsmith.languages.opencl.words import ACCESS_QUALIFIERS, ADDRESS_SPACES, is_kernel
from progsmith.languages.repair.code import BOUNDARIES, SPECIFIERS, Code
from progsmith.languages.repair.compilation import Compilation
from progsmith.languages.repair.edits import Edit, insert
from progsmith.languages.repair.fixits import Fix, FixIt

_SPACE = r"'[\w ]*?__(global|local|constant) [^']*\*"
_ANY_SPACE = _SPACE.replace("constant", "constant|private")
_MISMATCH = ".* changes address space"
_SPACE_WORDS = ADDRESS_SPACES | {f"__{space}" for space in ADDRESS_SPACES}


def _specifiers(code: Code, at: int) -> range:
    """Return the lexemes from the start of the declaration or parameter at `at` to its name."""
    start, end = code.statement_start(at, BOUNDARIES | {"(", ","}), at
    while code[end] in SPECIFIERS or (code[end + 1] not in ";,()[={" and code[end]):
        end += 1
    return range(start, end + 1)


def _removing(*words: str) -> Fix:
    def fix(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
        code = compiled.code
        places = [i for i in _specifiers(code, at) if code[i].strip("_") in words]
        yield from (Edit(index, index + 1, "") for index in places[-1:])

    return fix


def _drop_static_if_const(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    """Drop `static` from a local that never changes."""
    if any("const" in compiled.code[index] for index in _specifiers(compiled.code, at)):
        yield from _removing("static")(compiled, at, found)


def _make_constant(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    """Put a variable in constant memory. If the code writes to it, that is the next error."""
    code = compiled.code
    item = code.item_at(at)
    if "=" not in code.head(item):
        return
    if "*" in code.lexemes[item.start : at]:
        yield insert(at, "constant")
    else:
        yield from _removing(*ADDRESS_SPACES)(compiled, at, found)
        yield insert(item.start, "constant")


def _add_space(code: Code, at: int, space: str) -> Iterator[Edit]:
    """Give the declaration at `at` an address space, unless it names one."""
    is_local = code[code.enclosing[at]] == "{"
    start = code.statement_start(at) if is_local else _specifiers(code, at).start
    if not any(code[index].strip("_") in ADDRESS_SPACES for index in range(start, at + 1)):
        yield insert(start, space)


def _point_to_global(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    yield from _add_space(compiled.code, at, "global")


def _space_from_argument(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    code = compiled.code
    callee, number = code.call_around(at)
    edits = [
        edit
        for use in code.uses(callee)
        if code.enclosing[use] < 0 and code[use + 1] == "(" and found[1] != "private"
        for parameter in code.arguments(use + 1)[number : number + 1]
        for edit in _add_space(code, parameter.start + 1, found[1])
    ]
    yield from edits or _specialise_callee(code, at, found[1])


def _specialise_callee(code: Code, at: int, space: str) -> Iterator[Edit]:
    """Call a copy of the function whose pointer parameter is in this address space."""
    callee, number = code.call_around(at)
    item, copy = code.definition(callee), f"{callee}_{number}_{space}_"
    name = item and code.function_name(item)
    if not item or not name or is_kernel(code.head(item)) or item.start > at:
        return
    for parameter in code.arguments(name + 1)[number : number + 1]:
        yield Edit(code.enclosing[at] - 1, code.enclosing[at], copy)
        if copy not in code.positions:
            changed = {i: "" for i in parameter if code[i] in _SPACE_WORDS} | {name: copy}
            changed[parameter.start] = (
                f"{space} {changed.get(parameter.start, code[parameter.start])}"
            )
            yield insert(item.end, " ".join(changed.get(i, code[i]) for i in item.span))


def _widen_atomic(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    """Call the 64-bit form of an atomic function, which has another name."""
    code = compiled.code
    if (callee := code.call_around(at)[0]).startswith("atomic_"):
        yield Edit(code.enclosing[at] - 1, code.enclosing[at], callee.replace("atomic", "atom"))


def _space_from_value(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    code = compiled.code
    name = at - 1 if code[at] == "=" else at
    if (declared := code.declaration(code[name], name)) is not None:
        yield from _add_space(code, declared, found[1])


def _space_from_cast(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    if compiled.code[at] == "(":
        yield from _add_space(compiled.code, at + 2, found[1])


def _space_from_result(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    if (name := compiled.code.function_name(compiled.code.item_at(at))) is not None:
        yield from _add_space(compiled.code, name, found[1])


def _size_parameter(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    sized = {"size_t": "ulong", "uintptr_t": "ulong", "ptrdiff_t": "long", "intptr_t": "long"}
    for index in _specifiers(compiled.code, at):
        if word := (sized | {"bool": "int"}).get(compiled.code[index]):
            yield Edit(index, index + 1, word)


def _hoist(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    code = compiled.code
    start, end, body = code.statement_start(at), code.next_of({";"}, at), code.item_at(at).body
    outer = code.enclosing[at]
    while body is not None and outer > body and code.enclosing[outer] != body:
        outer = code.enclosing[outer]
    if body is not None and outer > body:
        while code[outer - 1] not in (";", "{") or code.enclosing[outer - 1] not in (body, -1):
            outer -= 1
        yield insert(outer, " ".join(code.lexemes[start : end + 1]))
        yield Edit(start, end + 1, "")


def _rename(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    yield from (Edit(use, use + 1, f"{found[1]}_") for use in compiled.code.uses(found[1]))


def _limit_access(compiled: Compilation, at: int, found: re.Match[str]) -> Iterator[Edit]:
    """Make an image read-only or write-only. If it is used both ways, that is the next error."""
    code = compiled.code
    span = _specifiers(code, at)
    uses = code.uses(code[span[-1]], code.item_at(at).span)
    is_written = any(code.call_around(use)[0].startswith("write_") for use in uses)
    for index in span:
        if code[index].endswith("read_write"):
            yield Edit(index, index + 1, "write_only" if is_written else "read_only")


_DROPPED, _PLACED = "dropped an idle qualifier", "inferred an address space"
DECLARATION_FIXITS = (
    FixIt(_DROPPED, r"in function scope cannot be declared static", _drop_static_if_const),
    FixIt(_DROPPED, r"kernel functions cannot be declared static", _removing("static")),
    FixIt(
        _DROPPED,
        r"does not support the '(?:register|auto|(?:__)?generic)'",
        _removing("register", "auto", "generic"),
    ),
    FixIt(_DROPPED, r"access qualifier can only be used for", _removing(*ACCESS_QUALIFIERS)),
    FixIt(
        _DROPPED,
        r"(?:may not|cannot) be qualified with (?:an )?address space"
        r"|function scope variable cannot be declared in global"
        r"|non-kernel function variable cannot be declared in constant",
        _removing(*ADDRESS_SPACES),
    ),
    FixIt(
        _PLACED, r"scope variable must reside in constant|global sampler requires", _make_constant
    ),
    FixIt(_PLACED, r"pointer arguments to kernel functions must reside", _point_to_global),
    FixIt(_PLACED, rf"^passing {_ANY_SPACE}{_MISMATCH}", _space_from_argument),
    FixIt(_PLACED, rf"^initializing .* of type {_SPACE}{_MISMATCH}", _space_from_value),
    FixIt(_PLACED, rf"^assigning {_SPACE}{_MISMATCH}", _space_from_value),
    FixIt(_PLACED, rf"^casting {_SPACE}{_MISMATCH}", _space_from_cast),
    FixIt(_PLACED, rf"^returning {_SPACE}{_MISMATCH}", _space_from_result),
    FixIt("sized a kernel's parameter", r"as the type of a kernel parameter", _size_parameter),
    FixIt(
        "moved a declaration to a kernel's scope",
        r"only be declared in the outermost scope",
        _hoist,
    ),
    FixIt("renamed a function", r"incompatible pointer types passing '[^']*long \*", _widen_atomic),
    FixIt("renamed a function", r"cannot be called '(main)'", _rename),
    FixIt("limited access to an image", r"read_write' cannot be used for", _limit_access),
)
