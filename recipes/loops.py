"""A pass that makes kernels of the loops in C whose iterations look independent.

The test is on the text alone and assumes that pointers do not overlap. That is enough for code
to learn from, and not for code to rely on.
"""

import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from progsmith.corpus.cuda import to_opencl
from progsmith.corpus.cuda.definitions import declared_name, definitions
from progsmith.corpus.cuda.spelling import BUILT_INS, TYPE, respelled
from progsmith.languages.clike.brackets import closing, opening, split_at
from progsmith.languages.clike.outline import statement_end
from progsmith.languages.protocol import Unit
from progsmith.syntax.lexer import is_name, lex

Lexemes = list[str]
LEAST_LEXEMES = 14
MOST_LEXEMES = 500
_HEADER = re.compile(
    r"for \( (?:\w+ )*?(\w+) = ([^;,]+) ; \1 (<=?) ([^;,&|]+) ; (?:\1 \+\+|\+\+ \1) \)"
)
_TYPEDEF = re.compile(r"typedef\s+((?:unsigned |signed )?\w+)\s+(\w+);")
_STRUCT = re.compile(r"\bstruct\b[\w\s]*(\{[^{}]*\})")
_MEMBER = re.compile(r"\b(\w+) (?:\.|->) (\w+)")
_ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"}
_KEYWORDS = {"for", "if", "else", "while", "const"}
_RESPELLED = {"double": "float", "MIN": "min", "MAX": "max", "FMIN": "fmin", "FMAX": "fmax"}
_NOT_ONE_TO_ONE = {"/", "%", ">>", "&", "?"}


class _Loop(NamedTuple):
    counter: str
    first: str
    comparison: str
    limit: str
    body: Lexemes


def as_kernels(text: str, *, unit: Unit) -> str:
    """Return the kernels that a C file's loops make, in single precision. Other files pass by."""
    if not unit.path.endswith(".c") or "get_global_id" in text:
        return text
    aliases: dict[str, Lexemes] = {}
    with_headers = "\n".join([*unit.headers.values(), text])
    for kind, name in _TYPEDEF.findall(with_headers):
        words = aliases.get(kind) or respelled(lex(kind), ())
        if all(map(TYPE.fullmatch, words)):
            aliases.setdefault(name, words)

    def plain(lexemes: Sequence[str]) -> Lexemes:
        words = [w for word in lexemes for w in aliases.get(word, [word])]
        return list(map(single, respelled(words, ())))

    members = _declared(plain(lex(" ".join(_STRUCT.findall(with_headers)))))
    kernels: list[str] = []
    for function in definitions(lex(text)):
        if function.is_function and "for" in function.lexemes:
            code = " ".join(plain(function.lexemes))
            # A member of a struct becomes a parameter of its own.
            found = {f"{a}_{b}": members[b] for a, b in _MEMBER.findall(code) if b in members}
            words = lex(_MEMBER.sub(r"\1_\2", code))
            kernels += _kernels(words, _declared(words) | found, f"loop{len(kernels)}")
    if not kernels:
        raise ValueError("has no loop that could be a kernel")
    return to_opencl("\n".join(kernels))


as_kernels.marker = r"(?s)\A(?=.*# ?include).*?\bfor ?\("  # type: ignore[attr-defined]


def single(word: str) -> str:
    is_double = re.fullmatch(r"(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+", word)
    return f"{word}f" if is_double else _RESPELLED.get(word, word)


def _kernels(function: Lexemes, types: dict[str, Lexemes], name: str) -> Iterator[str]:
    """Yield a kernel for each outermost loop that can be one."""
    index = 0
    while index < len(function):
        end = statement_end(function, index) if function[index] == "for" else index
        if kernel := _kernel(function[index:end], types):
            yield f"__global__ void {name}_{index}{kernel}"
        index = end if kernel else index + 1


def _kernel(statement: Lexemes, types: dict[str, Lexemes]) -> str | None:
    loop = _loop(statement)
    if not loop or not LEAST_LEXEMES <= len(loop.body) <= MOST_LEXEMES:
        return None
    own = _declared(statement)
    calls = {a for a, b in pairwise(statement) if b == "("} & BUILT_INS
    names = dict.fromkeys(w for w in statement if is_name(w) and not TYPE.fullmatch(w))
    used = names.keys() - calls - _KEYWORDS - own.keys()
    if not used <= types.keys() or {".", "->"} & set(statement) or not _is_independent(loop, types):
        return None
    loops = [loop]
    while len(loops) < 3 and (inner := _loop(loops[-1].body)) and _is_independent(inner, types):
        if any(outer.counter in lex(f"{inner.first} {inner.limit}") for outer in loops):
            break
        loops.append(inner)
    body = loops[-1].body
    private = [n for n in types if n in used and n in _assigned(body)]
    counters = [each.counter for each in loops]
    given = [n for n in types if n in used and n not in (*private, *counters)]
    for name in private:
        body = _with_declaration(body, name, types[name])
    parameters = ", ".join(" ".join([*types[name], name]) for name in given)
    return f"({parameters}) {{ {_guarded(loops, ' '.join(body))} }}"


def _guarded(loops: Sequence[_Loop], body: str) -> str:
    """Write the ids and the test of their range, in either of the two ways that people do."""
    ids = "".join(
        f"int {loop.counter} = get_global_id({axis}){f' + {loop.first}' * (loop.first != '0')};"
        for axis, loop in enumerate(reversed(loops))
    )
    tests = [(loop.counter, loop.comparison, loop.limit) for loop in reversed(loops)]
    if zlib.crc32(body.encode()) % 2:
        return f"{ids} if ({' && '.join(map(' '.join, tests))}) {{ {body} }}"
    outside = (
        f"{i} {'>=' if comparison == '<' else '>'} {limit}" for i, comparison, limit in tests
    )
    return f"{ids} if ({' || '.join(outside)}) return; {body}"


def _loop(statement: Lexemes) -> _Loop | None:
    """Read a statement that is one loop, counting up by one."""
    if statement[:1] != ["for"] or statement_end(statement, 0) != len(statement):
        return None
    start = closing(statement, 1) + 1
    header, body = _HEADER.fullmatch(" ".join(statement[:start])), statement[start:]
    return header and _Loop(*header.groups(), body[1:-1] if body[:1] == ["{"] else body)


def _is_independent(loop: _Loop, types: dict[str, Lexemes]) -> bool:
    """Each variable must be set before it is read, and each store must have a place of its own."""
    body, assigned = loop.body, _assigned(loop.body)
    if assigned & {loop.counter, *lex(f"{loop.first} {loop.limit}")}:
        return False
    varying, places = {loop.counter}, list(_places(body))
    for name in sorted(assigned, key=body.index):
        first = body.index(name)
        value = next(split_at(",", body[first + 2 : statement_end(body, first) - 1]), [])
        is_unset = body[first + 1] != "=" and name not in _declared(body)
        if is_unset or name in value:
            return False
        if places.count([name]) == 1 and _is_own_place(value, varying, set()):
            varying.add(name)
    stores = {tuple(place) for place in places if len(place) > 1}
    shared = {place for place in stores if place[0] not in assigned | _declared(body).keys()}
    arrays = {place[0] for place in shared}
    accesses = {
        tuple(body[i : closing(body, i + 1) + 1]) for i, w in enumerate(body) if w in arrays
    }
    pointers = {place[0] for place in stores if "*" in types.get(place[0], ())} - arrays
    return (
        bool(shared or pointers)
        and accesses <= shared
        and pointers <= varying
        and all(_is_own_place(place[2:-1], varying, assigned - varying) for place in shared)
    )


def _is_own_place(index: Sequence[str], varying: set[str], others: set[str]) -> bool:
    """An index must vary, and leave a stride for whatever else changes it."""
    words = set(index)
    is_plain = not words & {*_NOT_ONE_TO_ONE, "["}
    return is_plain and bool(words & varying) and ("*" in words or words.isdisjoint(others))


def _places(body: Lexemes) -> Iterator[Lexemes]:
    """Yield what each assignment assigns to. One through `*` comes as a place that never varies."""
    for index, word in enumerate(body):
        if word in _ASSIGNMENTS:
            is_prefix = word in ("++", "--") and is_name(body[index + 1])
            end = index + 1 if is_prefix else index - 1
            start = opening(body, end) - 1 if body[end] == "]" else end
            is_indirect = body[start - 1] == "*" and not TYPE.fullmatch(body[start - 2])
            is_named = is_name(body[start]) and not is_indirect
            yield body[start : end + 1] if is_named else ["*", "[", "]"]


def _assigned(body: Lexemes) -> set[str]:
    return {place[0] for place in _places(body) if len(place) == 1}


def _declared(lexemes: Lexemes) -> dict[str, Lexemes]:
    """Return the type of each scalar, pointer and array parameter, in the order of declaration."""
    types: dict[str, Lexemes] = {}
    for start, word in enumerate(lexemes):
        if _is_type(word) and (not start or lexemes[start - 1] in ("(", ",", ";", "{", "}")):
            end = first = next(
                i for i, w in enumerate([*lexemes, ";"]) if i > start and not _is_type(w)
            )
            while end < len(lexemes) and lexemes[end] not in (";", ")", "{"):
                if lexemes[end] == "," and _is_type(lexemes[end + 1]):
                    break
                end = closing(lexemes, end) + 1
            for declarator in split_at(",", lexemes[first:end]):
                name, rest = declared_name(declarator), next(split_at("=", declarator), [])
                stars = ["*"] * (rest.count("*") + (rest[-2:] == ["[", "]"]))
                if name and len(stars) < 2 and ("[" not in rest or stars):
                    types.setdefault(name, lexemes[start:first] + stars)
    return types


def _is_type(word: str) -> bool:
    return word == "const" or bool(TYPE.fullmatch(word))


def _with_declaration(body: Lexemes, name: str, kind: Lexemes) -> Lexemes:
    """Declare a variable where it is first set, if all its uses are then in scope."""
    first = body.index(name)
    last = max(index for index, word in enumerate(body) if word == name)
    if body[first - 2 : first] == ["for", "("]:
        is_alone = "," not in body[first : body.index(";", first)]
        fits = is_alone and last < statement_end(body, first - 2)
    else:
        block = closing(["{", *body[first:]], 0) + first
        fits = (not first or body[first - 1] in (";", "{", "}")) and last < block
    return [*body[:first], *kind, *body[first:]] if fits else [*kind, name, ";", *body]
