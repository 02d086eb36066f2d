"""Infers what a missing type must be like, from what is done with its variables."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from progsmith.languages.clike.keywords import ASSIGNMENTS
from progsmith.languages.repair.code import BUILT_IN_TYPES, Code
from progsmith.languages.repair.rules import LanguageRules

_INTEGER_OPERATORS = frozenset({"%", "<<", ">>", "|", "^", "%=", "<<=", ">>=", "&=", "|=", "^="})
_ARITHMETIC = frozenset({"+", "-", "*", "/", "<", ">", "<=", ">=", "==", "!="}) | ASSIGNMENTS
_REAL_LITERAL = re.compile(r"\d*\.\d*(?:[eE][-+]?\d+)?[fF]?(?<!^\.)|\d+[eE][-+]?\d+[fF]?")
_MAX_NESTING = 4
_SHORTEST_ARRAY = 16
_MAX_USES = 200


class Use(NamedTuple):
    """An expression: lexemes `start` up to `end`."""

    start: int
    end: int


def variables_of(code: Code, type_name: str) -> list[Use]:
    """Return the uses of all that is declared with the type, as far as their last subscript."""
    uses: list[Use] = []
    for declared in _declarators(code, type_name):
        item, name = code.item_at(declared), code[declared]
        is_local = item.body is not None and code[declared + 1] != "("
        for index in (code.uses(name, item.span) if is_local else code.positions[name])[:_MAX_USES]:
            if not is_local or code.declaration(name, index) == declared:
                uses.append(Use(_chain_start(code, index), _after_subscripts(code, index + 1)))
        if len(uses) > _MAX_USES:
            break
    return uses


def members_of(code: Code, uses: Sequence[Use]) -> dict[str, list[Use]]:
    members: dict[str, list[Use]] = {}
    for use in sorted(uses):
        start, end = _widened(code, use)
        if code[end] in (".", "->") and code.is_identifier(end + 1):
            members.setdefault(code[end + 1], []).append(_in_parens(code, Use(start, end + 2)))
    return members


def scalar_of(code: Code, uses: Sequence[Use]) -> str | None:
    """Return an integer type if one is needed, or else the type that the uses most often meet."""
    met = Counter(filter(None, (operand for use in uses for operand in _operand_types(code, use))))
    if any(needs_integer(code, use) for use in uses):
        return next((name for name, _ in met.most_common() if "int" in name), "int")
    # Integers turn up beside reals all the time, but seldom the reverse.
    ranked = sorted(met, key=lambda name: (not name.startswith(("float", "double")), -met[name]))
    return next(iter(ranked), None)


def needs_integer(code: Code, use: Use) -> bool:
    before, after = code[use.start - 1], code[use.end]
    is_operand = {before, after} & _INTEGER_OPERATORS or after == "&"
    opening = code.enclosing[use.start]
    is_subscript = code[opening] == "[" and before != ")"
    is_counter = after in ("++", "--") and not _is_pointer(code, use.start)
    return bool(is_operand or is_subscript or is_counter or before in ("~", "case"))


def is_assigned(code: Code, use: int) -> bool:
    """Say whether the variable or a part of it is assigned to."""
    start, end = _widened(code, Use(use, _after_subscripts(code, use + 1)))
    while code[end] == ".":
        end = _after_subscripts(code, end + 2)
    return code[end] in ASSIGNMENTS or bool({code[start - 1], code[end]} & {"++", "--"})


def is_address(code: Code, start: int) -> bool:
    """Say whether the `&` before an operand is surely the unary one."""
    is_after_cast = (code[start - 3], code[start - 2]) == ("*", ")")
    return code[start - 1] == "&" and (
        is_after_cast or code[start - 2] in ("(", ",", "=", "return")
    )


def table_types(code: Code, uses: Sequence[int], rules: LanguageRules) -> Iterator[tuple[str, str]]:
    """Yield the element type, or a struct's body, and the dimensions that fit these uses."""
    elements = [Use(use, _after_subscripts(code, use + 1)) for use in uses]
    dimensions = re.sub(r"^\[\d+", "[", _dimensions(code, [Use(use, use + 1) for use in uses]))
    if members := members_of(code, elements):
        types = [
            rules.vector_for(members, scalar) or struct_body(code, elements, rules, scalar)
            for scalar in rules.scalars
        ]
    else:
        types = list(filter(None, [scalar_of(code, elements), *rules.scalars]))
    yield from ((element, dimensions) for element in dict.fromkeys(types))


def struct_body(
    code: Code, uses: Sequence[Use], rules: LanguageRules, scalar: str, depth: int = 0
) -> str:
    """Write a struct with the members that are used. Those of unknown type get `scalar`."""
    fields = []
    for name, found in members_of(code, uses).items():
        elements = [Use(start, _after_subscripts(code, end)) for start, end in found]
        inner = members_of(code, elements)
        met = scalar_of(code, elements)
        if named := _copied_type(code, elements):
            field_type = named
        elif vector := rules.vector_for(inner, scalar):
            field_type = met if met and met[-1].isdigit() else vector
        elif inner and depth < _MAX_NESTING:
            field_type = f"struct {struct_body(code, elements, rules, scalar, depth + 1)}"
        else:
            field_type = met or scalar
        pointer = "*" if any(code[end] == "->" for _, end in elements) else ""
        fields.append(f"{field_type} {pointer}{name}{_dimensions(code, found)};")
    return f"{{ {' '.join(fields)} }}"


def _copied_type(code: Code, uses: Sequence[Use]) -> str | None:
    """Return the type, itself missing, of a variable that is copied to or from one of the uses."""
    for start, end in uses:
        other = start - 2 if (code[start - 1], code[end]) == ("=", ";") else end + 1
        is_copy = other < start or (code[end], code[end + 2]) == ("=", ";")
        if is_copy and (declared := code.declaration(code[other], other)) is not None:
            name = code.declared_type(declared) or ""
            is_own = any(code.declared_type(use) for use in code.uses(name)[:1])
            if name not in BUILT_IN_TYPES and not is_own and code[declared - 1] != "*":
                return name
    return None


def _in_parens(code: Code, use: Use) -> Use:
    """Extend a use over the parentheses that merely surround it."""
    start, end = use
    while code.matching.get(end) == start - 1 and code[end] == ")":
        if code.is_identifier(start - 2) or code[start - 2] in ("if", "while", "switch"):
            break
        start, end = start - 1, end + 1
    return Use(start, end)


def _widened(code: Code, use: Use) -> Use:
    """Extend a use as far as `(*p)` and `(a.b)[i]` reach."""
    start, end = use
    start -= code[start - 1] == "*" and code.matching.get(end) == start - 2
    start, end = _in_parens(code, Use(start, end))
    return Use(start, _after_subscripts(code, end))


def _declarators(code: Code, type_name: str, aliases: int = 0) -> Iterator[int]:
    for use in code.uses(type_name):
        index = use + 1
        while code.is_identifier(index := code.skip_specifiers(index)):
            if code[code.statement_start(use)] == "typedef":
                is_new = code[index] != type_name and code.uses(code[index])[0] == index
                if is_new and aliases < _MAX_NESTING:
                    yield from _declarators(code, code[index], aliases + 1)
                break
            yield index
            index = code.expression_end(index) + 1
            if code[index - 1] != "," or code[code.enclosing[use]] == "(":
                break


def _chain_start(code: Code, index: int) -> int:
    """Find where `a[i].b` begins, given where `b` is."""
    while code[index - 1] in (".", "->"):
        index = _before_subscripts(code, index - 2)
    return max(index, 0)


def _before_subscripts(code: Code, index: int) -> int:
    while code[index] == "]":
        index = code.matching.get(index, index) - 1
    return index


def _after_subscripts(code: Code, index: int) -> int:
    while code[index] in ("[", "(") and index in code.matching:
        index = code.matching[index] + 1
    return index


def _is_pointer(code: Code, index: int) -> bool:
    declared = code.declaration(code[index], index)
    return declared is not None and "*" in code.lexemes[declared - 2 : declared]


def _operand_types(code: Code, use: Use) -> Iterator[str | None]:
    """Yield the types of the plain operands on either side."""
    if code[use.end] in _ARITHMETIC:
        operand = use.end + 1
        while code[after := _after_subscripts(code, operand + 1)] in (".", "->"):
            operand = after + 1
        yield _type_at(code, operand)
    if code[use.start - 1] in _ARITHMETIC and code[use.end] not in (".", "->"):
        yield _type_at(code, _before_subscripts(code, use.start - 2))
    # A term of a sum is most likely of the type that the sum is kept in.
    if code[use.start - 1] in ("+", "-") and code[use.end] in ("+", "-", ";"):
        statement = range(code.statement_start(use.start), use.start)
        if assigned := [index for index in statement if code[index] == "="]:
            yield _type_at(code, assigned[0] - 1)


def _type_at(code: Code, index: int) -> str | None:
    if _REAL_LITERAL.fullmatch(code[index]):
        return "float"
    if code[index] == "(" and code[index + 1] in BUILT_IN_TYPES and code[index + 2] == ")":
        found: str | None = code[index + 1]
    elif code[index - 1] in (".", "->"):
        found = next(filter(None, map(code.declared_type, code.uses(code[index])[:1])), None)
    else:
        declared = code.declaration(code[index], index) if code.is_identifier(index) else None
        found = None if declared is None else code.declared_type(declared)
    if found and found not in BUILT_IN_TYPES and (alias := code.declaration(found, index)):
        found = code.declared_type(alias)
    return found if found in BUILT_IN_TYPES and found not in ("void", "bool") else None


def _dimensions(code: Code, uses: Sequence[Use]) -> str:
    sizes: list[int] = []
    for _, index in uses:
        level = 0
        while code[index] == "[" and index in code.matching:
            is_literal = code[index + 1].isdecimal() and code[index + 2] == "]"
            needed = int(code[index + 1]) + 1 if is_literal else _highest_bound(code, index)
            sizes[level : level + 1] = [max([needed, *sizes[level : level + 1]])]
            index, level = code.matching[index] + 1, level + 1
    return "".join(f"[{size}]" for size in sizes)


def _highest_bound(code: Code, index: int) -> int:
    bounds = (code[less + 1] for less in code.uses("<", code.item_at(index).span))
    return max([_SHORTEST_ARRAY, *(int(b) for b in bounds if b.isdecimal() and len(b) < 5)])
