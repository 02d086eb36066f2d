"""Training from a saved model, and the choice between that, scratch and an earlier run."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from corpus_sources import write_tree

import progsmith
from progsmith import Model, Settings
from progsmith.config import SamplingSettings
from progsmith.errors import FormatError, SettingsError
from progsmith.languages import get_language
from progsmith.pipeline import locate
from progsmith.pipeline.setup import set_up
from progsmith.pipeline.training_data import gather, prepare
from progsmith.progress import silent
from progsmith.tokens.inheritance import ancestors, inherit_vocabulary
from progsmith.tokens.kinds import fit_vocabulary
from progsmith.tokens.marks import ALL_MARKS, EXEMPLARY, with_marks
from progsmith.tokens.source_tokens import targets_per_source_token
from progsmith.tokens.store import write_store
from progsmith.training import train_network

KERNEL = """kernel void waves(global float* out, float phase) {
  int i = get_global_id(0);
  while (phase < 9) phase += lgamma(out[i]) * tgamma(phase) - out[i + 2];
  out[i] = phase;
}"""
PLAIN = {"device": "cpu", "workers": 1, "metrics.previews": 0, "training.epochs": 1}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = write_tree(tmp_path_factory.mktemp("own"), {"waves.cl": KERNEL})
    return progsmith.build_corpus(folder, Settings(workers=1)).path


@pytest.fixture
def settings(tiny_is_ready_made, tmp_path):
    return Settings(**PLAIN, work_dir=tmp_path / "work")


def test_weights_are_carried_over_by_label_and_both_corpora_are_indexed(
    source, settings, tiny_model
):
    earlier = Model.load(tiny_model)
    tuned = progsmith.train(source, settings=settings.updated({"training.learning_rate": 0}))
    record = {"ready_made": True, "language": "opencl", "digest": earlier.digest}
    assert tuned.training["started_from"] == record
    assert tuned.vocabulary.ids.keys() - earlier.vocabulary.ids == {"lgamma", "tgamma"}
    kept = [tuned.vocabulary.ids[label] for label in earlier.vocabulary.labels]
    for name, before in earlier.network.state_dict().items():
        after = tuned.network.state_dict()[name]
        assert torch.equal(after if after.shape == before.shape else after[kept], before)
    assert set(tuned.novelty.origins) > set(earlier.novelty.origins)
    [own] = get_language("opencl").fingerprints(KERNEL)
    assert tuned.novelty.nearest([own.grams])["name"] == "waves"


def test_tokens_that_the_files_lack_keep_their_rows(source, settings, tiny_model):
    earlier, tuned = Model.load(tiny_model), progsmith.train(source, settings=settings)

    def has_moved(label):
        rows = (m.network.head.weight[m.vocabulary.ids[label]] for m in (earlier, tuned))
        return not torch.equal(*rows)

    assert [has_moved(label) for label in ("get_global_id", "barrier")] == [True, False]


@pytest.mark.parametrize(("given", "epoch"), [({}, 3), ({"training.keep": "best"}, 1)])
def test_the_last_weights_are_kept_unless_the_best_are_asked_for(source, settings, given, epoch):
    never_better = {"training.learning_rate": 0, "model.dropout": 0, "training.epochs": 3}
    never_better["training.start_from"] = "ready-made"
    tuned = progsmith.train(source, settings=settings.updated(never_better | given))
    assert tuned.training["best_epoch"] == epoch


def test_a_vocabulary_of_c_is_carried_over_to_opencl():
    of_c = fit_vocabulary("typed_c", ["int f(char* a) { return strlen(a) + cbrt(77); }"] * 2)
    vocabulary = inherit_vocabulary(of_c, "typed", [KERNEL])
    rows = dict(zip(vocabulary.labels, ancestors(vocabulary, of_c), strict=True))

    def parents(label):
        return {of_c.labels[row] for row in rows[label]}

    assert not vocabulary.codec.read(KERNEL).fault
    assert not {"strlen", "NULL", "<char* 0>"} & rows.keys()
    assert [parents(label) for label in ("cbrt", "77", "for")] == [{"cbrt"}, {"77"}, {"for"}]
    assert parents("<private float* 2>") == {"<float* 2>"}
    assert parents("lgamma") <= {"cbrt", "strlen", "malloc"}
    assert all(re.fullmatch(r"<.* 1>", label) for label in parents("<id 1>"))


def test_marks_open_a_sample_and_mean_nothing_to_the_parser():
    plain = fit_vocabulary("typed", [KERNEL])
    marked = type(plain)([*plain.labels, *ALL_MARKS])
    asked = SamplingSettings(with_traits="atomic", without_traits="loop", max_tokens=250)
    [opening] = marked.prompt(asked).openings
    marks = ["<mark no loop>", "<mark atomic>", EXEMPLARY]
    assert [marked.labels[token] for token in opening] == ["<start>", *marks, "<size 140>"]
    assert len(marked.prompt(SamplingSettings(sound=False)).openings[0]) == 2
    ids = with_marks(plain.encode(KERNEL), marks, marked)
    assert marked.decode(ids) == plain.decode(plain.encode(KERNEL))
    assert list(marked.inputs(ids)[4:]) == list(plain.inputs(plain.encode(KERNEL))[1:])
    assert inherit_vocabulary(marked, "typed", [KERNEL]).labels == plain.labels


def test_a_model_with_marks_is_fine_tuned_on_cleaned_and_marked_programs(tmp_path):
    head = "kernel void f(global float* a, int n) { int i = get_global_id(0);"
    (tmp_path / "proved.cl").write_text(f"{head} float idle = 77; if (i < n) a[i] *= 2; }}")
    (tmp_path / "racy.cl").write_text(f"{head} for (int k = 0; k < n; k++) a[0] += a[i + k]; }}")
    store = set_up(tmp_path, progsmith.Settings(workers=1), silent).data.store
    labels = [[store.vocabulary.labels[token] for token in ids] for ids in store.programs()]
    assert {("for" in each, EXEMPLARY in each) for each in labels} == {(True, False), (False, True)}
    assert not any("77" in store.vocabulary.decode(ids) for ids in store.programs())


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({}, "Fine-tuning the ready-made model"),
        ({"training.start_from": "scratch"}, "Training from scratch"),
        ({"model.size": "auto"}, "from scratch, because"),
        ({"tokens.validation_share": 0}, "from scratch, because"),
        ({"model.dropout": 0.3, "training.start_from": "ready-made"}, "Fine-tuning"),
    ],
)
def test_what_training_starts_from(source, settings, changes, said):
    setup = set_up(source, settings := settings.updated(changes), silent)
    assert said in setup.describe(settings)
    assert bool(setup.data.start) == said.startswith("Fine-tuning")
    assert setup.spec.dropout == changes.get("model.dropout", setup.spec.dropout)


def test_another_start_has_other_tokens_and_another_run(source, settings, tiny_model, tmp_path):
    other = Model.load(tiny_model)
    other.network.head.weight.data *= 2
    other.save(tmp_path / "other")
    first, copy, second = (
        locate(source, settings.updated({"training.start_from": start}))
        for start in ("auto", tiny_model, tmp_path / "other")
    )
    assert first == copy
    assert first.tokens != second.tokens
    assert first.run != second.run


def test_a_run_of_the_first_release_is_continued_even_without_its_tokens(source, settings):
    data = prepare(replace(gather([source], settings, silent), version=1), settings, silent)
    assert locate(source, settings).tokens != data.location.folder
    earlier = set_up(source, settings.updated({"training.start_from": "scratch"}), silent)
    assert earlier.data.location == data.location
    assert earlier.spec.pointer
    earlier = set_up(source, settings.updated({"model.pointer": False}), silent)
    train_network(data.store, earlier.spec, settings, earlier.folder)
    shutil.rmtree(data.location.folder)
    for changes in ({}, {"training.start_from": "scratch"}, {"model.size": "small"}):
        assert locate(source, settings.updated(changes)).run == earlier.folder
    for changes in ({"training.start_from": "ready-made"}, {"model.pointer": True}):
        assert locate(source, settings.updated(changes)).run != earlier.folder


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.width": 64}, "model.width = 32, not 64"),
        ({"model.size": "large"}, "model.layers = 2, not 8"),
        ({"tokens.kind": "char"}, "cannot go on with char tokens"),
        ({"training.start_from": "absent"}, "absent does not exist"),
    ],
)
def test_a_start_that_does_not_suit_is_refused(source, settings, changes, message):
    with pytest.raises((SettingsError, FormatError), match=message):
        locate(source, settings.updated({"training.start_from": "ready-made"} | changes))


def test_a_settings_file_names_a_start_beside_itself(tmp_path):
    for written, meant in (("scratch", "scratch"), ("./scratch", tmp_path / "scratch")):
        (path := tmp_path / "settings.toml").write_text(f'training.start_from = "{written}"')
        assert Path(Settings.load(path).training.start_from) == Path(meant)


@pytest.mark.parametrize(("kind", "targets"), [("char", 21 + 1), ("typed", 6 + 4 + 2)])
def test_source_tokens_do_not_depend_on_the_vocabulary(tmp_path, kind, targets):
    """Of six lexical tokens, the number is spelled out. The size and the end are predicted too."""
    text = "constant int a = 123;"
    vocabulary = fit_vocabulary(kind, [text])
    ids = vocabulary.encode(text)
    store = write_store(tmp_path / "tokens.h5", vocabulary, 64, [ids], [])
    assert targets_per_source_token(store, "train") == targets / 6
