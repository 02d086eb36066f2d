"""Infers what a missing name stands for, from how it is used."""

import re
from collections.abc import Iterator, Sequence

from progsmith.languages.clike.keywords import ASSIGNMENTS, TAG_KEYWORDS
from progsmith.languages.repair import infer_types
from progsmith.languages.repair.code import BOUNDARIES, BUILT_IN_TYPES, KEYWORDS, SPECIFIERS, Code
from progsmith.languages.repair.infer_values import plausible_values
from progsmith.languages.repair.preamble import CONSTANT, MACRO, TYPE, Resolution, macro
from progsmith.languages.repair.rules import LanguageRules
from progsmith.languages.repair.scanning import words_of

_COMPARISONS = frozenset({"==", "!=", "<", ">", "<=", ">=", "&&", "||", "!"})
_BEFORE_TYPE = SPECIFIERS | BUILT_IN_TYPES | TAG_KEYWORDS
_LOOPS = ("for", "while", "do")
_OPERATIONS = ("op", "operation", "operator", "func", "function", "activation")
_MAX_USES = 100


def infer(
    code: Code, name: str, rules: LanguageRules, serial: int, expected: Sequence[str]
) -> list[Resolution]:
    """Return the candidates, likeliest first.

    `serial` differs between names; `expected` are values that some `#if` compares it with.
    """
    uses = code.uses(name)[:_MAX_USES]
    if not uses:
        return []
    if all(code[use - 1] in ("struct", "union") for use in uses):
        return list(_structs(code, name, rules, code[uses[0] - 1]))
    if special := list(rules.from_built_ins(code, name, uses)):
        return special
    if any(_is_qualifier(code, use) for use in uses):
        return [macro(MACRO, name, body) for body in rules.qualifiers(code, name)]
    if any(_is_type(code, use) for use in uses):
        return list(_types(code, name, rules))
    if all(code[use + 1] == "(" for use in uses):
        return list(_calls(code, name, uses))
    if all(_ends_operand(code, use - 1) and _starts_operand(code, use + 1) for use in uses):
        return [macro(MACRO, name, operator) for operator in "+<"]
    if all(_may_be_constant(code, use) for use in uses):
        likely = dict.fromkeys([*expected, *plausible_values(code, name, uses, serial)])
        return [macro(CONSTANT, name, value) for value in likely]
    return []


def _is_qualifier(code: Code, use: int) -> bool:
    after = code[use + 1]
    if after in BUILT_IN_TYPES or after in (*TAG_KEYWORDS, *_LOOPS):
        return True
    if after in SPECIFIERS or code.is_identifier(use + 1):
        later = next(
            i for i in range(use + 1, use + 9) if code[i] not in SPECIFIERS or i == use + 8
        )
        if code[later] in _BEFORE_TYPE or code[use - 1] in BUILT_IN_TYPES:
            return code[use - 1] != "typedef" or code[later] in _BEFORE_TYPE
        is_before_type = code.is_identifier(later) and (
            code[later + 1] == "*" or code.is_identifier(later + 1) or code[later + 1] in SPECIFIERS
        )
        is_after_star = code[use - 1] == "*" and code.is_identifier(later)
        is_declaration = code[use - 1] in (*BOUNDARIES, "(", ",") or code[use - 1] in SPECIFIERS
        return is_after_star or (is_before_type and is_declaration)
    return False


def _is_type(code: Code, use: int) -> bool:
    before, index = code[use - 1], code.skip_specifiers(use + 1)
    if code.is_identifier(index):
        return code.declared_type(index) == code[use] and not _ends_operand(code, use - 1)
    if code[index] != ")" or (before != "(" and before not in SPECIFIERS):
        return False
    if index > use + 1 or code[use - 2] in ("sizeof", "vec_step"):
        return True
    is_call = code.is_identifier(use - 2) or code[use - 2] in ("if", "switch", *_LOOPS)
    return not is_call and _starts_operand(code, index + 1)


def _ends_operand(code: Code, index: int) -> bool:
    if code[index] == ")":
        return code[code.matching.get(index, 0) - 1] not in ("(", "__attribute__") and (
            code.enclosing[index] >= 0 and code[index + 3] not in ("=", ";")
        )
    is_declared = code[index - 1] in _BEFORE_TYPE | BOUNDARIES | {"(", ","}
    is_variable = code.is_identifier(index) and not is_declared
    return code[index] == "]" or code[index][:1].isdigit() or is_variable


def _starts_operand(code: Code, index: int) -> bool:
    return code.is_identifier(index) or bool(re.match(r"\(|\.?\d", code[index]))


def _may_be_constant(code: Code, use: int) -> bool:
    """FixIt out a variable, a table, a statement, and a name that some other scope declares."""
    before, after = code[use - 1], code[use + 1]
    is_changed = after in ASSIGNMENTS or {before, after} & {"++", "--"}
    is_statement = before in (";", "}") or (before == "{" and after == ";")
    is_declared = code.declared_type(use) in BUILT_IN_TYPES
    is_member = len(code.uses(code[use])) < len(code.positions[code[use]])
    is_table = code.lexemes[use - 4 : use] == ["[", "]", "=", "{"] and after == "}"
    is_scope = after == code[use + 2] == ":"
    is_whole = after not in ("[", "(", ".", "->") and not (is_table or is_scope)
    return is_whole and not (is_changed or is_statement or is_declared or is_member)


def _types(code: Code, name: str, rules: LanguageRules) -> Iterator[Resolution]:
    uses = infer_types.variables_of(code, name)
    members = infer_types.members_of(code, uses)
    spelled = rules.spelled_type(name)
    if members:
        parts = [use for found in members.values() for use in found]
        spelled_element = re.sub(r"\d+", "", spelled or "")
        elements = (spelled_element, infer_types.scalar_of(code, parts), *rules.scalars)
        if spelled and spelled[-1].isdigit():
            yield macro(TYPE, name, spelled)
        vectors = (rules.vector_for(members, element) for element in elements if element)
        yield from (macro(TYPE, name, v) for v in dict.fromkeys(vectors) if v)
        yield from _structs(code, name, rules)
        return
    met = infer_types.scalar_of(code, uses)
    needs_integer = any(infer_types.needs_integer(code, use) for use in uses)
    scalars = [spelled, met if needs_integer or "int" not in (met or "") else None, *rules.scalars]
    if needs_integer:
        scalars.sort(key=lambda scalar: "float" in (scalar or ""))
    yield from (macro(TYPE, name, scalar) for scalar in dict.fromkeys(scalars) if scalar)


def _structs(code: Code, name: str, rules: LanguageRules, tag: str = "") -> Iterator[Resolution]:
    uses = infer_types.variables_of(code, name)
    if infer_types.members_of(code, uses):
        bodies = (infer_types.struct_body(code, uses, rules, scalar) for scalar in rules.scalars)
        for body in dict.fromkeys(bodies):
            line = f"{tag} {name} {body};" if tag else f"typedef struct {body} {name};"
            yield Resolution(TYPE, {name: line})


def _calls(code: Code, name: str, uses: Sequence[int]) -> Iterator[Resolution]:
    """Yield only macros that compute nothing. What a missing function did is not made up."""
    ends = [code.matching.get(use + 1, len(code.lexemes)) for use in uses]
    if all(code.enclosing[use] < 0 and code[use - 1] != "=" for use in uses):
        is_wrapper = "{" in code.lexemes[uses[0] : ends[0]]
        yield macro(MACRO, name, "__VA_ARGS__" if is_wrapper else "", "(...)")
    elif all(code[end + 1] in _LOOPS or code[end + 1] in KEYWORDS & _BEFORE_TYPE for end in ends):
        yield macro(MACRO, name, "", "(...)")
    elif all(_is_assertion_or_log(code, use, end) for use, end in zip(uses, ends, strict=True)):
        in_condition = any(code[end + 1] == "," for end in ends)
        yield macro(MACRO, name, "0" if in_condition else "", "(...)")
    elif all(code[use - 1] not in BOUNDARIES for use in uses):
        yield from _generic_operations(name, len(code.arguments(uses[0] + 1)))


def _generic_operations(name: str, arguments: int) -> Iterator[Resolution]:
    """Define a generic conversion as its argument, and a generic `OP` as a sum."""
    words = words_of(name)
    is_operation = name.lstrip("$").isupper() and "".join(words[-1:]) in _OPERATIONS
    if arguments == 1 and (is_operation or {"convert", "cast"} & {*words}):
        yield macro(MACRO, name, "")
    elif arguments == 2 and is_operation:
        yield macro(MACRO, name, "((a) + (b))", "(a, b)")


def _is_assertion_or_log(code: Code, use: int, end: int) -> bool:
    """Recognise an assertion or a log line: an unused call on a condition or a string."""
    opening = code.enclosing[use]
    if code[end + 1] == ",":
        is_unused = code[opening - 1] in _LOOPS and code[use - 1] in ("(", ",", ";")
    else:
        is_unused = code[end + 1] == ";" and code[use - 1] in (*BOUNDARIES, ")", "else")
    inside = code.lexemes[use + 2 : end]
    if not is_unused or any(lexeme in ASSIGNMENTS or lexeme in ("++", "--") for lexeme in inside):
        return False
    first = next(iter(code.arguments(use + 1)), range(0))
    is_condition = any(code[i] in _COMPARISONS and code[code.enclosing[i]] != "[" for i in first)
    is_message = bool(first) and code[first.start].startswith('"')
    says_so = {"assert", "assume", "invariant"} & {*words_of(code[use])}
    return bool(is_condition or is_message or says_so)
