"""A pass that makes types and operators plain, so that those which stay are those that matter."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from progsmith.syntax.edits import replace_spans
from progsmith.syntax.lexer import STRING

_TYPE = r"(?:un)?signed|u?(?:char|short|long|int|float|double)\d*|_Bool|u?int\d+_t|size_t"
_PLAINER = (
    (r"\b(?:static|const|volatile|inline|restrict) ", ""),
    (rf"\b(?:{_TYPE})(?: (?:{_TYPE}))*\b", "int"),
    (r"\b(?:un)?signed (?=char|short|long)|(?<=long) long\b", ""),
    (r"(?<=[a-z])(?:[2348]|16)(?=[*) ])", ""),  # a vector's lanes
    (r"(?<= )(?:[-*/%&|^<>]|<<|>>|[<>=!]=|&&|\|\|)(?=\s)", "+"),
    (r"\bNULL\b", "0"),
    (r"(?<=\[)\d+(?=\])", "1"),
    (r"(?<= )(?:[-*/%&|^]|<<|>>)=", "+="),
)


def plainer(text: str) -> Iterator[Callable[[], str]]:
    for pattern, new in _PLAINER:
        matches = re.finditer(rf"{STRING}|#.*|(?P<wanted>{pattern})", text)
        spans = [match.span() for match in matches if match["wanted"]]
        # Types must often change together, as those of an argument and its parameter.
        words = dict.fromkeys(text[start:end] for start, end in spans)
        alike = [[span for span in spans if text[slice(*span)] == word] for word in words]
        for group in (spans, *alike, *([span] for span in spans)):
            yield partial(replace_spans, text, [(*span, new) for span in group])
