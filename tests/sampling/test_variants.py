import json
import re
from difflib import SequenceMatcher
from statistics import mean

import pytest

import progsmith
from progsmith.dashboard import write_report
from progsmith.dashboard.differences import difference
from progsmith.errors import ProgsmithError
from progsmith.formats.samples import Change
from progsmith.languages import get_language
from progsmith.languages.inspection import describe
from progsmith.reviewing.originals import study, with_ir
from progsmith.sampling.filters import Filters
from progsmith.syntax.lexer import is_name, lex

OPENCL = get_language("opencl")
ROWS = """typedef float real;
__kernel void rows(__global const real* matrix, __global const real* in, __global real* out,
                   unsigned int width, real scale) {
  int row = get_global_id(0);
  real sum = out[row] * 0.5f;
  for (int column = 0; column < width; column++)
    sum += matrix[row * width + column] * in[column];
  out[row] = scale * sum;
}
"""
RACY = """kernel void racy(global float* a, float b) {
  int i = get_global_id(0);
  a[0] = a[i] * b;
}
"""


@pytest.fixture
def vary(ready_made):
    def vary(program, count, out=None, sampling=(), **given):
        settings = {"workers": 1, "device": "cpu", "sampling": dict(sampling)}
        return progsmith.vary(
            program, count, out, **{"model": ready_made, "settings": settings} | given
        )

    return vary


def test_variants_keep_the_signature_and_names_and_say_what_changed(vary, tmp_path):
    (path := tmp_path / "mine.cl").write_bytes(
        f"\ufeff// mine\n{ROWS}".replace("\n", "\r\n").encode()
    )
    rows, head = vary(path, 6, tmp_path / "out"), lex(ROWS[: ROWS.index("{")])
    assert len({row["ir"] for row in rows}) == 6
    for row in rows:
        assert (row["original_file"], row["name"]) == ("mine.cl", "rows") and row["contract"]
        assert lex(row["text"])[: len(head)] == head
        assert set(filter(is_name, lex(ROWS))) <= set(lex(row["text"]))
        found = difference(row["text"], [Change(**change) for change in row["changes"]])
        assert found.original == OPENCL.format(ROWS) != row["text"]
    write_report(
        progsmith.Settings().work_dir, report := tmp_path / "report.html", tmp_path / "out"
    )
    assert "rows in mine.cl" in report.read_text() and " data-changed" in report.read_text()


def test_a_run_goes_on_in_its_folder_and_no_other_file_does(vary, tmp_path):
    vary(ROWS, 1, tmp_path)
    texts = [row["text"] for row in vary(ROWS, 3, tmp_path)]
    assert texts == [row["text"] for row in vary(ROWS, 3)]
    with pytest.raises(ProgsmithError, match="holds programs from another"):
        vary(ROWS.replace("0.5f", "0.25f"), 6, tmp_path)


def test_variants_stray_as_far_as_they_may(vary):
    def likeness(stray):
        rows = vary(ROWS, 5, stray=stray, sampling={"fills": 1})
        return mean(
            SequenceMatcher(None, lex(ROWS), lex(row["text"]), False).ratio() for row in rows
        )

    assert likeness(0) > likeness(1)


def test_a_change_that_the_compiler_undoes_is_no_variant(ready_made):
    original = study(OPENCL, "", "rows", OPENCL.format(ROWS), None)
    settings = progsmith.Settings(sampling={"min_tokens": 0}).sampling
    filters = Filters(OPENCL, ready_made.novelty, settings, originals={original.ir})

    def loss(old, new):
        text = ROWS.replace(old, new)
        return filters.screen(with_ir(text, describe(OPENCL, text, None), "opencl", None))

    assert "same code as the original" in loss("in[column]", "in[column + row - row]").reason
    assert loss("in[column]", "in[column + row]") is None


def test_a_kernel_without_a_proof_is_named_with_its_line(vary, tmp_path, caplog):
    (path := tmp_path / "two.cl").write_text(f"#define N 1\n{ROWS}\n{RACY}")
    rows = vary(path, 4)
    assert re.search(r"two.cl:14: racy has no proof: work-items may race", caplog.text)
    assert {row["name"] for row in rows} == {"rows", "racy"}
    assert all(row["contract"] for row in rows if row["name"] == "rows")
    with pytest.raises(
        ProgsmithError, match=r"nothing can be varied: two\.cl:14: racy has no proof"
    ):
        vary(path, 1, names="racy", sampling={"sound": True})


def test_functions_of_c_get_its_model_and_inputs(vary, tmp_path):
    text = "#include <math.h>\nstruct point { double x, y; };\n"
    text += "double norm(const struct point* p, double w) { return sqrt(p->x * p->x + w * p->y); }"
    (path := tmp_path / "norm.C").write_text(text)
    for row in vary(path, 2, tmp_path / "out", model=None):
        assert "double norm(const struct point* p, double w) {" in row["text"] and row["inputs"]
    assert (
        json.loads((tmp_path / "out/manifest.jsonl").read_text().split("\n")[0])["file"]
        == "000001.c"
    )


@pytest.mark.parametrize(
    ("text", "names", "said"),
    [
        (ROWS.replace("scale * sum", "scale *"), (), r"bad\.cl:8: expected expression"),
        ("int f(void) { return 1; }", (), "no valid opencl program"),
        (ROWS, "row", "no 'row' to vary, only rows"),
        ("\nkernel void f() {}", (), r"bad\.cl:2: f has nothing that could change"),
        (RACY.replace("a[0] =", "a[i] *= b;" * 600 + "a[0] ="), (), "the limit is 4,000"),
    ],
)
def test_a_file_that_cannot_be_varied_is_refused(vary, tmp_path, text, names, said):
    (tmp_path / "bad.cl").write_text(text)
    with pytest.raises(ProgsmithError, match=said):
        vary(tmp_path / "bad.cl", 1, tmp_path / "out", names=names)
    assert not (tmp_path / "out").exists()
