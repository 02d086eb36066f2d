"""Gives a kernel what OpenCL C asks for and CUDA does not: address spaces, and no templates."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from progsmith.corpus.cuda.definitions import Definition, closing_angle, declared_name
from progsmith.corpus.cuda.inference import Lexemes, space_of, with_spaces, with_types
from progsmith.corpus.cuda.spelling import BUILT_INS, TYPE, respelled
from progsmith.languages.clike.brackets import closing, split_at
from progsmith.languages.opencl.words import ADDRESS_SPACES, RESERVED

_INDEX_TYPE = re.compile(r"(?i)index|idx|int(?!er)|size|offset|^i$")
_TYPE_KEYWORDS = {"typedef", "using", "struct", "union", "enum", "class"}
_NOT_FOR_KERNELS = {"size_t": "uint", "bool": "int"}
_TEMPLATE_SIZE = "32"
"""The value of a template's parameter that sizes an array and has no default."""


class Translator:
    """Translates the kernels of one file. A helper is written once for each way it is called."""

    def __init__(self, definitions: Iterable[Definition]) -> None:
        self._defined: dict[str, list[Definition]] = defaultdict(list)
        self._types: set[str] = set()
        for definition in definitions:
            is_plain_data = not definition.is_function and not definition.template
            if is_plain_data or "__device__" in definition.lexemes:
                for name in set(definition.names) - RESERVED - BUILT_INS:
                    self._defined[name].append(definition)
            if is_plain_data and definition.lexemes[0] in _TYPE_KEYWORDS:
                self._types.update(definition.names)
        self._parts: dict[str, str] = {}

    def kernel(self, definition: Definition, name: str) -> list[str]:
        """Return the text of each definition that the kernel needs, and last of the kernel."""
        self._parts = {}
        lexemes, values = self._instance(definition)
        _, parameters, body = _parts_of(lexemes)
        parameters = [_kernel_parameter(parameter) for parameter in [*parameters, *values.values()]]
        body = _without_dynamic_memory(body, parameters)
        for word in dict.fromkeys(body):
            if (variable := self._definition(word)) and _is_set_by_host(variable):
                words = [w for w in respelled(variable.lexemes[:-1], ()) if w != "constant"]
                parameters.append(_kernel_parameter(words, "constant"))
        text = self._function(["kernel", "void", name], parameters, body)
        return [*filter(None, self._parts.values()), text]

    def _definition(self, name: str) -> Definition | None:
        """Of overloads, take one for floats, as those are what templates are given."""
        found = self._defined.get(name, [])
        return min(found, key=lambda d: not d.template and "float" not in d.lexemes, default=None)

    def _instance(self, definition: Definition) -> tuple[Lexemes, dict[int, Lexemes]]:
        """Fill in a template, but for the values that can be parameters: those go by position."""
        lexemes = list(definition.lexemes)
        values, parameters = {}, {}
        for number, parameter in enumerate(definition.template):
            name = declared_name(parameter)
            default = respelled(_cut_at_default(parameter)[1], ())
            if parameter[0] in ("typename", "class"):
                values[name] = ["int" if _INDEX_TYPE.search(name) else "float"]
            elif _sizes_array(name, lexemes):
                values[name] = default or [_TEMPLATE_SIZE]
            elif name in lexemes:
                parameters[number] = ["const", "int", name, "=", *default]
        # A name that is declared here hides the file's constant.
        pairs = pairwise(lexemes)
        own = {b: [b] for a, b in pairs if a == "auto" or a in values or TYPE.fullmatch(a)}
        return respelled(self._with_values(lexemes, own | values), self._types), parameters

    def _with_values(self, lexemes: Sequence[str], values: Mapping[str, Lexemes]) -> Lexemes:
        """Put in these values, and those of the file's constants, as if they were macros."""
        result: Lexemes = []
        for before, word in zip(["", *lexemes], lexemes, strict=False):
            constant = self._definition(word)
            if word in values:
                result += values[word]
            elif constant and _is_scalar_constant(constant) and before not in (".", "->"):
                value = constant.lexemes[constant.lexemes.index("=") + 1 : -1]
                result += ["(", *self._with_values(value, {**values, word: [word]}), ")"]
            else:
                result.append(word)
        return result

    def _function(self, head: Lexemes, parameters: Sequence[Lexemes], body: Lexemes) -> str:
        spaces = {declared_name(p): p[0] for p in parameters if p and p[0] in ADDRESS_SPACES}
        body = with_spaces(with_types(parameters, body), spaces, self._types)
        body = self._with_calls(body, spaces)
        lexemes = [*head, "(", *_joined(parameters), ")", *body]
        self._add_declarations(lexemes)
        return " ".join(lexemes)

    def _add_declarations(self, lexemes: Lexemes) -> None:
        for word in dict.fromkeys(lexemes):
            found = self._definition(word)
            if not found or found.is_function or _is_set_by_host(found):
                continue
            if (key := found.names[0]) not in self._parts and not _is_scalar_constant(found):
                self._parts[key] = ""
                words = _declaration(self._instance(found)[0], key)
                self._add_declarations(words)
                del self._parts[key]  # It must follow what it needs.
                self._parts[key] = " ".join(words)

    def _with_calls(self, body: Lexemes, spaces: Mapping[str, str]) -> Lexemes:
        """Make each call name the helper that suits its arguments."""
        result, index = [], 0
        while index < len(body):
            word, start = body[index], index + 1
            helper = self._definition(word)
            if helper and helper.template and body[start : start + 1] == ["<"]:
                start = closing_angle(body, start) + 1
            in_angles = list(split_at(",", body[index + 2 : start - 1]))
            if helper and helper.is_function and body[start : start + 1] == ["("]:
                index = closing(body, start)
                arguments = list(split_at(",", self._with_calls(body[start + 1 : index], spaces)))
                result += self._call(helper, in_angles, arguments, spaces)
            else:
                result.append(word)
            index += 1
        return result

    def _call(
        self,
        helper: Definition,
        in_angles: Sequence[Lexemes],
        given: Sequence[Lexemes],
        spaces: Mapping[str, str],
    ) -> Lexemes:
        lexemes, values = self._instance(helper)
        head, declared, body = _parts_of(lexemes)
        pairs = [(declaration, given[n : n + 1]) for n, declaration in enumerate(declared)]
        pairs += [(declaration, in_angles[n : n + 1]) for n, declaration in values.items()]
        parameters, arguments = [], []
        for number, (declaration, passed) in enumerate(pairs):
            parameter, default = _cut_at_default(declaration)
            argument = _joined(passed) or default
            if "&" in parameter:
                parameter = ["*" if word == "&" else word for word in parameter]
                body, argument = _dereferenced(body, declared_name(parameter)), ["&", *argument]
            if space := ("*" in parameter or "[" in parameter) and space_of(argument, spaces):
                parameter = [space, *parameter]
                head[-1] += f"_{space}{number}"
            parameters.append(parameter)
            arguments.append(argument)
        if (name := head[-1]) not in self._parts:
            self._parts[name] = ""
            text = self._function(head, parameters, body)
            del self._parts[name]
            self._parts[name] = text
        return [name, "(", *_joined([*arguments, *given[len(declared) :]]), ")"]


def _parts_of(function: Lexemes) -> tuple[Lexemes, list[Lexemes], Lexemes]:
    """Return a function's head, parameters and body."""
    start = function.index("(")
    end = closing(function, start)
    parameters = [p for p in split_at(",", function[start + 1 : end]) if p != ["void"]]
    return function[:start], parameters, function[function.index("{", end) :]


def _sizes_array(name: str, lexemes: Lexemes) -> bool:
    in_declarator = rf"\w \w+ (?:\[[^]]*\] )*\[[^]=]* {re.escape(name)}\b"
    return re.search(in_declarator, " ".join(lexemes)) is not None


def _cut_at_default(parameter: Sequence[str]) -> tuple[Lexemes, Lexemes]:
    sign = parameter.index("=") if "=" in parameter else len(parameter)
    return list(parameter[:sign]), list(parameter[sign + 1 :])


def _joined(parts: Iterable[Lexemes]) -> Lexemes:
    return [word for part in parts for word in (",", *part)][1:]


def _kernel_parameter(parameter: Lexemes, space: str = "global") -> Lexemes:
    parameter = [_NOT_FOR_KERNELS.get(word, word) for word in _cut_at_default(parameter)[0]]
    if parameter.count("[") == 1:
        named = parameter[: parameter.index("[")]
        parameter = [*named[:-1], "*", *named[-1:]]
    return [space, *parameter] if "*" in parameter else parameter


def _without_dynamic_memory(body: Lexemes, parameters: list[Lexemes]) -> Lexemes:
    """Move each `extern __shared__` array to the parameters, where the host gives it a size."""
    while "extern" in body and ";" in body[(start := body.index("extern")) :]:
        end = body.index(";", start)
        declaration = [word for word in body[start + 1 : end] if word != "local"]
        parameters.append(_kernel_parameter(declaration, "local"))
        body = body[:start] + body[end + 1 :]
    return body


def _is_scalar_constant(definition: Definition) -> bool:
    words = definition.lexemes
    is_constant = not definition.is_function and ("const" in words or "constexpr" in words)
    return is_constant and "=" in words and "{" not in words and "using" not in words


def _is_set_by_host(definition: Definition) -> bool:
    words = definition.lexemes
    is_variable = not definition.is_function and ("__constant__" in words or "__device__" in words)
    return is_variable and "=" not in words and "{" not in words


def _declaration(words: Lexemes, name: str) -> Lexemes:
    if words[0] == "typedef":
        return words
    if words[0] in _TYPE_KEYWORDS:  # In C++, a tag is the name of a type too.
        return ["typedef", *words[:-1], name, ";"] if words[1] == name else words
    return ["constant", *(word for word in words if word not in ("const", "constant"))]


def _dereferenced(body: Lexemes, name: str) -> Lexemes:
    pairs = zip(["", *body], body, strict=False)
    spelled = (("(", "*", w, ")") if w == name and b not in (".", "->") else (w,) for b, w in pairs)
    return [word for words in spelled for word in words]
