import json
import shutil

import numpy as np
import pytest
import torch

import progsmith
from progsmith.config import SamplingSettings
from progsmith.errors import FormatError
from progsmith.languages import get_language
from progsmith.languages.inspection import inspect
from progsmith.models import build_network
from progsmith.sampling import Reviewer
from progsmith.sampling.batch import Batch
from progsmith.sampling.drawing import draw_plainly, to_weights, truncate
from progsmith.sampling.filters import Filters

GOOD = (
    "kernel void A(global int* a, int b) { if (b > 3) { a[b ^ 1] = rotate(b, 2) % (a[0] | 5); } "
    "else { a[7] <<= clz(b); } }"
)


def verdict(model, text, **settings):
    filters = Filters(
        get_language("opencl"), model.novelty, SamplingSettings(**{"min_tokens": 40} | settings)
    )
    [found] = inspect(get_language("opencl"), [text])
    if problem := filters.fault(found):
        return problem.message
    loss = filters.screen(found) or filters.admit(found) or filters.admit(found)
    return loss and loss.reason


@pytest.mark.parametrize(
    ("text", "reason", "switch"),
    [
        (GOOD.replace("clz(b)", "c"), "undeclared", {"require_compile": False}),
        (GOOD.replace("if (b", "int c; if (c"), "uninitialized", {"require_initialised": False}),
        (GOOD.replace("global", "local"), "stores nothing", {"require_store": False}),
        ("kernel void A(global int* a) { *a = ~*a; }", "smaller", {"min_tokens": 5}),
    ],
)
def test_each_filter_drops_its_case_unless_switched_off(model, text, reason, switch):
    assert verdict(model, GOOD, require_distinct=False) is None
    assert reason in verdict(model, text, require_distinct=False)
    assert verdict(model, text, require_distinct=False, **switch) is None


def test_copies_are_dropped_in_disguise_too(model, small_corpus, tiny_settings):
    programs = progsmith.build_corpus(small_corpus, settings=tiny_settings).programs()
    text = next(p.text for p in programs if "float " in p.text and p.text.count("{\n") > 1)
    disguised = text.replace("(0)", "(1)").replace("const ", "")
    assert verdict(model, disguised) == "near copy of a training program"
    assert verdict(model, disguised, require_novel=False) == "near copy of an earlier sample"
    assert verdict(model, disguised, require_novel=False, require_distinct=False) is None


def test_a_sample_that_crashes_the_compiler_fails_alone():
    deep = f"kernel void A(global int* a) {{ *a = {'!' * 200_000}1; }}"
    with Reviewer(get_language("opencl"), workers=1) as reviewer:
        assert [found.compiles for found in reviewer.submit([GOOD, deep, GOOD])()] == [
            True,
            False,
            True,
        ]


@pytest.mark.parametrize("architecture", ["transformer", "lstm"])
def test_a_rewound_slot_goes_on_as_if_it_had_started_there(model, architecture):
    heads = model.network.spec.heads if architecture == "transformer" else 1
    spec = model.network.spec.model_copy(update={"architecture": architecture, "heads": heads})
    torch.manual_seed(0)
    network = model.network if architecture == "transformer" else build_network(spec).eval()
    greedy = SamplingSettings(top_k=1, min_tokens=200)
    with Batch(network, model.vocabulary, greedy, 1, torch.device("cpu")) as batch:
        batch.start(0, seed=0, number=0)
        while len(batch.ids(0)) < 70:
            assert not batch.step()
        first = batch.spelling(0)
        batch.rewind(0, 45)
        while len(batch.ids(0)) < 70:
            batch.step()
        assert batch.spelling(0) == first
        assert batch.tokens_generated == 68 + 25


@pytest.mark.parametrize(
    ("top_k", "top_p", "kept"),
    [
        (2, 1, [0, 5, 0, 3]),
        (0, 0.5, [0, 5, 0, 0]),
        (0, 0.81, [0, 5, 1.5, 3]),
        (9, 1, [0.5, 5, 1.5, 3]),
    ],
)
def test_truncation_by_hand(top_k, top_p, kept):
    weights = np.array([[0.5, 5, 1.5, 3]], np.float32)
    truncate(weights, top_k, top_p)
    assert weights[0].tolist() == kept


def test_weights_are_the_exponentials_of_the_logits():
    logits = np.random.default_rng(0).normal(0, 12, (5, 333)).astype(np.float32)
    expected = np.exp(np.maximum((logits - logits.max(axis=1, keepdims=True)) / 0.8, -60))
    assert to_weights(logits, 0.8) == pytest.approx(expected, rel=1e-4, abs=0)


def test_plain_draws_follow_the_weights():
    weights = np.tile(np.array([1, 0, 3], np.float32), (8000, 1))
    drawn = draw_plainly(np.zeros(8000, np.int32), weights, np.zeros(1, np.uint64))
    assert np.bincount(drawn) / 8000 == pytest.approx([0.25, 0, 0.75], abs=0.02)


def test_a_saved_model_loads_whole_and_keeps_its_neighbours(model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    model.save(tmp_path)
    loaded = progsmith.Model.load(tmp_path)
    assert (loaded.digest, loaded.training) == (model.digest, model.training)
    assert loaded.novelty.origins == model.novelty.origins
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors", "novelty.safetensors"])
def test_any_damage_to_a_model_is_noticed(tiny_model, tmp_path, name):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    data = bytearray((folder / name).read_bytes())
    data[data.index(b"while") if name == "model.json" else -9] ^= 1
    (folder / name).write_bytes(data)
    with pytest.raises(FormatError, match=f"damaged: {name}"):
        progsmith.Model.load(folder)


def test_a_newer_model_is_refused(tiny_model, tmp_path):
    path = shutil.copytree(tiny_model, tmp_path / "model") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99}))
    with pytest.raises(FormatError, match="upgrade progsmith"):
        progsmith.Model.load(path.parent)
