"""Each part of a prompt is honoured, or else named before sampling begins."""

import pytest

from progsmith.config import CorpusSettings
from progsmith.errors import SamplingError
from progsmith.languages import get_language
from progsmith.languages.prompts import expand_prompt, lost_from_prompt
from progsmith.syntax.lexer import lex

HEAD = "kernel void f(global float* a) {"


def test_macros_give_the_programs_of_the_text_that_they_stand_for(sample, caplog):
    macros = (
        "\ufeff#define ROWS 4\r\n#define TWICE(x) \\\n  (x + x)\n#if ROWS > 8\n#error\n#endif\n"
    )
    _, expanded, _ = sample(2, prompt=f"{macros}{HEAD} float s = TWICE(a[ROWS]);")
    assert expanded == sample(2, "plain", prompt=f"{HEAD} float s = (a[4] + a[4]);")[1]
    assert caplog.messages == []


def test_declarations_stay_and_the_rest_is_named(sample, caplog):
    declarations = "typedef float real; constant real G = 9.81f; real id(real x) { return x; }"
    loop = "for (int i = 0; i < 4; i++) {"
    prompt = f'#include "mine.h"\n{declarations} // helpers\n{HEAD}\n#pragma unroll\n{loop}'
    start = lex(declarations + HEAD + loop)
    assert [lex(text)[: len(start)] for text in sample(2, prompt=prompt)[1]] == [start] * 2
    assert [message.partition(", is left out: ")[0] for message in caplog.messages] == [
        'line 1 of the prompt, `#include "mine.h"`',
        "line 2 of the prompt, `// helpers`",
        "line 4 of the prompt, `#pragma unroll`",
    ]


@pytest.mark.parametrize(
    ("language", "prompt", "expanded", "lost_lines"),
    [
        ("opencl", "#define N 2\n#define M 3\nint t[N] = ", "int t[2] = ", [2]),
        ("opencl", "#ifdef cl_khr_fp64\ndouble\n#endif\nf(", "double\n\nf(", []),
        ("opencl", "printf(\"// # /*\", '#'", "printf(\"// # /*\", '#'", []),
        ("c", "#include <string.h>\n#include <math.h>\nx = strlen(", "x = strlen(", [2]),
        ("c", "#define BIG INT_MAX\nint f(void) { return BIG", "int f(void) { return INT_MAX", []),
        ("c++", "#define T long\n/* two\nlines */T f(", "long f(", [2]),
        ("java", "/** Doc. */\nclass A {", "class A {", [1]),
        ("text.py", "# define x\ny = a // b", "# define x\ny = a // b", []),
    ],
)
def test_each_language(language, prompt, expanded, lost_lines):
    language = get_language(language)
    assert expand_prompt(language, prompt, CorpusSettings()) == expanded
    assert [int(remark.split()[1]) for remark in lost_from_prompt(language, prompt)] == lost_lines


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        (f"{HEAD} a[0] = 1; }}", "is a whole kernel, which leaves nothing to write"),
        (f"#define V 1\n{HEAD} a[0] = V; }} // end", "leaves nothing to write"),
        (f"\n#if 1\n{HEAD}", "cannot be preprocessed: line 2: unterminated conditional"),
        (f'#include "n.h"\n{HEAD} a[0] = N +', "never compile: use of undeclared identifier 'N'"),
    ],
)
def test_refusals(sample, prompt, cause):
    with pytest.raises(SamplingError, match=cause):
        sample(1, prompt=prompt)
