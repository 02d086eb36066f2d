import re

import pytest

from progsmith.errors import SamplingError
from progsmith.languages import get_language
from progsmith.models.ready_made import ready_made_model
from progsmith.sampling.infilling.prompts import read_holes
from progsmith.syntax.lexer import lex
from progsmith.tidying import find_flaws

HEAD = "__kernel void axpy(__global const float* x, __global float* y, float alpha, int n) {\n"
ID = "int i = get_global_id(0);\n"


def fills(prompt, text):
    """What stands in each hole. The rest must be the prompt's own."""
    parts = (re.escape(" ".join(lex(part))) for part in prompt.split("<hole>"))
    return re.fullmatch("(.+)".join(parts), " ".join(lex(text))).groups()


@pytest.mark.parametrize(
    "prompt",
    [
        f"{HEAD}{ID}if (<hole>) y[i] = <hole> * x[i]; }}",
        f"{HEAD}<hole>\nif (step < n) y[step] += alpha * x[step]; }}",
        f"{HEAD}{ID}float s = 0; for (<hole>; k < n; k++) {{ <hole> }} y[i] = s * alpha; }}",
        f"{HEAD}<hole> }}",
    ],
)
def test_holes_are_filled_so_that_the_whole_is_proved_and_flawless(ask, prompt):
    samples = ask(3, prompt=prompt)
    texts = [sample.text for sample in samples]
    assert len(set(texts)) == 3
    assert all(sample.facts["contract"] for sample in samples)
    for text, report in zip(texts, find_flaws(get_language("opencl"), texts), strict=True):
        assert all(fill.strip(" ;") for fill in fills(prompt, text))
        assert not [flaw for flaw in report.flaws if flaw.kind == "dead"]


def test_the_model_goes_on_after_the_last_hole_whatever_the_batch(ask):
    prompt = f"{HEAD}{ID}float v = <hole>;\nif (i >= n) return;"
    texts = [sample.text for sample in ask(3, prompt=prompt)]
    assert all("y [" in fills(prompt + "<hole>", text)[1] for text in texts)
    assert [sample.text for sample in ask(2, prompt=prompt, batch_size=1)] == texts[:2]


def test_the_code_after_a_hole_chooses_among_the_fills(ask):
    """Only the later code says that the second dimension is wanted."""
    prompt = "kernel void f(global const float* x, global float* y, int w, int h) { int u = <hole>;"
    prompt += "int v = get_global_id(0); if (v < w && u < h) y[u * w + v] = x[u * w + v]; }"
    unchecked = {"sound": False, "require_flawless": False, "require_distinct": False}

    def fitting(count):
        samples = ask(16, prompt=prompt, fills=count, **unchecked)
        return sum("u = get_global_id(1);" in sample.text for sample in samples)

    assert fitting(16) > 2 * fitting(1)


def test_a_hole_in_c(ask):
    prompt = "double total(const double* v, int n) { double s = 0;"
    prompt += "for (int i = 0; i < n; i++) { <hole> } return s; }"
    [sample] = ask(1, model=ready_made_model("c"), prompt=prompt)
    assert sample.facts["inputs"] and "v [" in fills(prompt, sample.text)[0]


def test_a_name_goes_to_the_last_hole_whose_scope_holds_its_uses(ready_made):
    prompt = (
        f"<hole>\n{HEAD}<HOLE> if (n) {{ <hole> y[j] = t; }} <hole><hole> y[j] <hole>= f(u); }}"
    )
    holes = read_holes(ready_made.vocabulary, prompt, prompt).template.holes
    assert [list(hole.declares) for hole in holes] == [["f"], ["j"], ["t"], ["u"], []]
    assert [hole.is_statement for hole in holes] == [True] * 4 + [False]


@pytest.mark.parametrize(
    ("prompt", "said"),
    [
        (f"// mine\n\n\n{HEAD}{ID}y[i] = <hole>;\ny[i] += z; }}", "line 7 .*nothing declares `z`"),
        (f"{HEAD}<hole>\ny[0] = x[1.0f]; }}", "line 3 .*is invalid .*, whatever fills the hole"),
        (f"{HEAD}y[0] = = 1;\n<hole> }}", "line 2 .*is invalid .*, as it stands"),
        (f"#define A 1\n{HEAD}<hole>\n\ny[0] = foo(A); }}", "line 5 .*undeclared identifier 'foo'"),
        (f"{HEAD}y[0] = 1; }}\n<hole>", "line 2 .*a hole cannot come after it"),
        (f"{HEAD}<hole>\n) }}", r"line 3 .*`\)` closes nothing"),
        (HEAD + "<hole> n++;" * 65, "at most 4,000 tokens and 64 holes"),
    ],
)
def test_a_prompt_that_no_fill_can_mend_is_refused_with_its_line(ask, prompt, said):
    with pytest.raises(SamplingError, match=said):
        ask(1, prompt=prompt)


def test_holes_need_guidance(ask):
    with pytest.raises(SamplingError, match="cannot be filled in unguided"):
        ask(1, prompt=f"{HEAD}<hole> }}", guided=False)
