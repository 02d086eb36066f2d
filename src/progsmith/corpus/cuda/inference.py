"""Infers what CUDA leaves unsaid in a function's body: address spaces, and the types of `auto`."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence

from progsmith.corpus.cuda.definitions import declared_name
from progsmith.corpus.cuda.spelling import TYPE
from progsmith.languages.clike.brackets import closing, split_at
from progsmith.syntax.lexer import is_name

Lexemes = list[str]
_QUALIFIERS = {"const", "volatile", "struct"}
_DECLARATION = re.compile(rf"\b((?:const )?(?:{TYPE.pattern})(?: \*)?) (?:const |restrict )*(\w+)")
_REAL = re.compile(r"\d*\.\d.*|\d+\.f?")
_WIDEST_FIRST = ("double", "float", "ulong", "size_t", "long", "uint", "int")


def with_types(parameters: Sequence[Lexemes], body: Lexemes) -> Lexemes:
    """Replace `auto` by the type of the pointer in its value, or else by the widest operand's."""
    result = list(body)
    for index, word in enumerate(body):
        if word == "auto" and body[index + 2 : index + 3] == ["="]:
            earlier = " ".join([*(w for words in parameters for w in words), *result[:index]])
            known = {name: kind for kind, name in _DECLARATION.findall(earlier)}
            kinds = list(_operand_types(_expression(body, index + 3, until=(";", ",")), known))
            pointers = (kind for kind in kinds if kind.endswith("*"))
            numbers = (kind for kind in _WIDEST_FIRST if kind in " ".join(kinds).split())
            result[index] = next(pointers, next(numbers, word))
    return " ".join(result).split(" ") if result != body else body


def _operand_types(value: Lexemes, known: Mapping[str, str]) -> Iterator[str]:
    index = 0
    while index < len(value):
        word = value[index]
        if value[index + 1 : index + 2] == ["["]:
            yield known.get(word, "").removesuffix(" *")
            index = closing(value, index + 1)
        elif _REAL.fullmatch(word):
            yield "float" if word.endswith("f") else "double"
        else:
            yield "int" if word.isdigit() else known.get(word, word if is_name(word) else "")
        index += 1


def with_spaces(body: Lexemes, spaces: dict[str, str], types: Container[str]) -> Lexemes:
    """Give each pointer and cast the space of what it points to, and note it in `spaces`."""

    def is_type(word: str) -> bool:
        return word in types or word in _QUALIFIERS or bool(TYPE.fullmatch(word))

    result: Lexemes = []
    for index, word in enumerate(body):
        if word == "local":
            declarators = split_at(",", _expression(body, index, until=(";",)))
            spaces.update(dict.fromkeys(map(declared_name, declarators), "local"))
        elif is_type(word) and not is_type(body[index - 1]) and body[index - 1] != "local":
            end = next((i for i in range(index, len(body)) if not is_type(body[i])), index)
            if body[end : end + 2] == ["*", ")"]:
                operand = (w for w in body[end + 2 :] if is_name(w) and not is_type(w))
                result += filter(None, [spaces.get(next(operand, ""))])
            elif body[end] == "*":
                declarators = split_at(",", _expression(body, end, until=(";",)))
                names = list(map(declared_name, declarators))
                if space := names and space_of(_first_value(body, names[0], end), spaces):
                    spaces.update(dict.fromkeys(names, space))
                    result.append(space)
        result.append(word)
    return result


def _first_value(body: Lexemes, name: str, start: int) -> Lexemes:
    """Return what is first assigned to a pointer, other than null."""
    places = (i for i in range(start, len(body)) if body[i : i + 2] == [name, "="])
    values = (_expression(body, i + 2, until=(";", ",")) for i in places)
    return next((value for value in values if value != ["0"]), [])


def _expression(body: Lexemes, start: int, until: Sequence[str]) -> Lexemes:
    end = start
    while end < len(body) and body[end] not in (*until, ")", "}"):
        end = closing(body, end) + 1
    return body[start:end]


def space_of(pointer: Lexemes, spaces: Mapping[str, str]) -> str | None:
    """Return the address space of the first buffer in an expression, subscripts apart."""
    index = 0
    while index < len(pointer) and pointer[index] not in spaces:
        index = closing(pointer, index) + 1 if pointer[index] == "[" else index + 1
    return spaces[pointer[index]] if index < len(pointer) else None
