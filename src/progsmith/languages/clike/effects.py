"""Tells from its lexemes whether a C or C++ function leaves a result behind."""

from collections.abc import Container, Sequence

from progsmith.languages.clike.brackets import closing, opening
from progsmith.languages.clike.keywords import ASSIGNMENTS, BEFORE_EXPRESSION, CONTROL_KEYWORDS
from progsmith.languages.clike.outline import FunctionSpan, live_functions
from progsmith.syntax.lexer import is_name

_WRITES = ASSIGNMENTS | {"++", "--"}
_BEFORE_EXPRESSION = BEFORE_EXPRESSION | {"sizeof", "delete"}
# Each writes through its first argument.
_WRITERS = frozenset(
    """memcpy memmove memset strcpy strncpy strcat strncat sprintf snprintf vsprintf vsnprintf
    fgets fread qsort fprintf vfprintf""".split()
)


def has_effect(
    lexemes: Sequence[str], functions: Sequence[FunctionSpan], type_words: Container[str]
) -> bool:
    """Tell whether the last function returns a value, or it or a callee writes outside itself."""
    if not functions:
        return False
    live = live_functions(lexemes, functions, {functions[-1].name})
    return _returns_value(lexemes, functions[-1]) or any(
        _writes_outside(lexemes, function, type_words) for function in live
    )


def _returns_value(lexemes: Sequence[str], function: FunctionSpan) -> bool:
    body = range(function.body, function.end - 1)
    return any(lexemes[at] == "return" and lexemes[at + 1] != ";" for at in body)


def _writes_outside(
    lexemes: Sequence[str], function: FunctionSpan, type_words: Container[str]
) -> bool:
    """Tell whether a function writes through a pointer or reference, or to an outer variable."""
    words = [*lexemes[function.start : function.end], ";"]
    body = function.body - function.start
    declarations = _declarations(words, type_words)
    own = {words[at] for at in declarations if words[at - 1] != "&"}
    arrays = {words[at] for at in declarations if at > body and words[at + 1] == "["}
    for at in range(body, len(words) - 2):
        if words[at] in _WRITERS and words[at + 1] == "(":
            if words[at + 2] not in ("&", *arrays) or words[at + 3] not in (*own, ","):
                return True
        elif words[at] in _WRITES:
            start, end = _target(words, at)
            base = next((n for n in range(start, end) if is_name(words[n])), None)
            is_declared = not declarations.isdisjoint(range(start, end))
            if base is None or is_declared or words[start] in (".", "["):
                continue
            is_indirect = not {"*", "->", "["}.isdisjoint(words[start:end])
            if words[base] not in (arrays if is_indirect else own):
                return True
    return False


def _declarations(words: Sequence[str], type_words: Container[str]) -> set[int]:
    """Return the indices at which parameters and locals are declared."""
    found = set()
    depth, declaring = 0, -1  # the depth at which a comma starts another declarator
    expected = False
    for at, word in enumerate(words):
        if word in type_words:
            expected = True
        elif expected and is_name(word):
            found.add(at)
            expected, declaring = False, depth
        elif word not in ("*", "&", "&&", ">"):
            depth += (word in ("(", "[", "{")) - (word in (")", "]", "}"))
            if word == ";" or depth < declaring:
                declaring = -1
            expected = word == "," and depth == declaring
    return found


def _target(words: Sequence[str], operator: int) -> tuple[int, int]:
    """Return the extent of what an assignment or an increment writes to."""
    before = words[operator - 1]
    if before == ")":
        follows_operand = words[opening(words, operator - 1) - 1] not in CONTROL_KEYWORDS
    else:
        follows_operand = before == "]" or (is_name(before) and before not in _BEFORE_EXPRESSION)
    is_step = words[operator] in ("++", "--")
    if is_step and not follows_operand:
        end = operator + 1
        while words[end] in ("*", ".", "->", "(", "[") or is_name(words[end]):
            end = closing(words, end) + 1 if words[end] in ("(", "[") else end + 1
            if end >= len(words):
                break
        return operator + 1, end
    start = operator
    while start > 1:
        word = words[start - 1]
        if word in (")", "]"):
            if words[opening(words, start - 1) - 1] in CONTROL_KEYWORDS:
                break
            start = opening(words, start - 1)
        elif (
            word in (".", "->", "++", "--")
            or (word == "*" and not is_step)
            or (is_name(word) and word not in _BEFORE_EXPRESSION and not is_name(words[start]))
        ):
            start -= 1
        else:
            break
    return start, operator
