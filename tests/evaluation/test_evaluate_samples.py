"""The whole evaluation, from files to the report."""

import re
import sys

import pytest
from corpus_sources import write_tree
from sentences import write_sentences
from small_corpus import PROGRAMS

import progsmith
from progsmith.errors import SourceError, ToolchainError
from progsmith.evaluation import samples

SETTINGS = {"workers": 1}


@pytest.fixture(autouse=True)
def few_halvings(monkeypatch):
    monkeypatch.setattr(samples, "HALVINGS", 3)


@pytest.fixture(scope="module")
def corpus(small_corpus):
    return progsmith.build_corpus(small_corpus, SETTINGS)


def disguised(text):
    text = re.sub(r"\b(kernel|global)\b", r"__\1", text).replace("\n", "  // note\r\n")
    return re.sub(r"(?<![.\w])[a-h]\b", r"my_\g<0>", text)


def test_a_corpus_in_another_spelling_is_the_same_corpus(corpus, tmp_path):
    files = {f"{n}.txt": disguised(program.text) for n, program in enumerate(corpus.programs())}
    write_tree(tmp_path, files | {"broken.cl": "kernel void f(global int* a) { a[0] = b; }"})
    report = progsmith.evaluate_samples(tmp_path, corpus.path, settings=SETTINGS)
    assert (report.samples, report.samples.programs) == (report.humans, PROGRAMS)
    assert report.left_out == {"use of undeclared identifier '_'": 1}
    assert (report.auc, report.giveaways) == (pytest.approx(0.5), [])
    assert report.nearness["near_copy"].samples == pytest.approx(1)
    assert report.nearness["near_copy"].humans == 0
    barriers = sum("barrier(" in program.text for program in corpus.programs())
    assert report.constructs["barrier"].humans == pytest.approx(barriers / PROGRAMS)
    for figure in [*report.constructs.values(), *report.flaws.values()]:
        assert figure.samples == pytest.approx(figure.humans)
    assert (list(report.features), len(report.flaws)) == (["density", "coverage"], 3)


def test_plain_text_gets_the_measures_that_apply_to_a_seeded_part(tmp_path, monkeypatch):
    monkeypatch.setattr("progsmith.pipeline.evaluation.MAX_SAMPLES", 30)
    monkeypatch.setattr("progsmith.pipeline.evaluation.MAX_HUMANS", 35)
    settings = SETTINGS | {"language": "text"}
    made, human = (write_sentences(tmp_path / name, 40, name) for name in ("made", "human"))
    built = progsmith.build_corpus(made, settings).path
    first, second = (progsmith.evaluate_samples(built, human, settings=settings) for _ in range(2))
    assert (first.samples.programs, first.humans.programs, first) == (30, 35, second)
    assert (len(first.nearness), first.features, first.flaws, first.constructs) == (2, {}, {}, {})


def test_samples_of_another_language_are_refused(corpus, tmp_path):
    def refusal(folder):
        with pytest.raises(SourceError) as raised:
            progsmith.evaluate_samples(folder, corpus.path, settings=SETTINGS)
        return str(raised.value)

    folder = write_tree(tmp_path / "made", {"1.c": "int f(int a) { return a; }"})
    assert re.search("no file that ends in .cl .* human programs are opencl", refusal(folder))
    built = progsmith.build_corpus(folder, SETTINGS | {"language": "text"})
    assert refusal(built.path).endswith("is a corpus of text, not opencl")
    (folder / "1.c").rename(folder / "1.txt")
    assert re.search("no valid opencl program.*defines no kernel", refusal(folder))
    assert "does not exist" in refusal(tmp_path / "absent")


def test_the_missing_extra_is_named_before_anything_is_read(monkeypatch):
    for name in ("samples", "classifier"):
        monkeypatch.delitem(sys.modules, f"progsmith.evaluation.{name}")
    monkeypatch.setitem(sys.modules, "sklearn.linear_model", None)
    with pytest.raises(ToolchainError, match=r"needs the package sklearn.*\[evaluate\]"):
        progsmith.evaluate_samples("absent", "absent")
