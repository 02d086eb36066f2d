import json
import math
import signal

import numpy as np
import pytest
import torch
from small_training import (
    CONTEXT,
    LABELS,
    fault_at,
    make_settings,
    make_spec,
    make_stream,
    same_weights,
    stream_spec,
    train,
)
from torch.nn import functional

import progsmith
from progsmith.errors import DivergedError, FormatError, SettingsError
from progsmith.formats.token_store import Segment
from progsmith.metrics import MetricsReader
from progsmith.models import build_network
from progsmith.pipeline import locate
from progsmith.tokens.characters import CharacterVocabulary
from progsmith.tokens.store import TokenStore
from progsmith.training import run_identity
from progsmith.training.plan import plan_training

KEPT = {"keep": "every_epoch", "decay_per_epoch": 0.2, "optimizer": "adam", "spec": stream_spec()}


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    return make_stream(tmp_path_factory.mktemp("stream") / "tokens.h5")


def loss_in_one_pass(network, lanes):
    lanes = torch.from_numpy(np.array(lanes)).long()
    logits = network(lanes[:, :-1])
    return functional.cross_entropy(logits.flatten(0, 1), lanes[:, 1:].flatten()).item()


def interrupt(network):
    signal.raise_signal(signal.SIGINT)


def state_of(folder):
    return json.loads((folder / "run.json").read_text())["state"]


@pytest.mark.parametrize(
    ("context", "shape"),
    [
        (CONTEXT, {"architecture": "lstm", "embedding_width": 5, "connections": "skip"}),
        (CONTEXT, {"architecture": "lstm", "projection": 8, "learned_initial_state": True}),
        (CONTEXT, {"architecture": "gru"}),
        (1, {"architecture": "rnn"}),
    ],
)
def test_windows_with_carried_state_equal_whole_lanes_from_fresh_state(tmp_path, context, shape):
    store = make_stream(tmp_path / "tokens.h5", programs=8, context=context)
    spec, reports = stream_spec(layers=2, dropout=0.0, context=context, **shape), []
    options = {"learning_rate": 0, "shuffle": False, "epochs": 2}
    train(store, tmp_path / "run", spec=spec, on_epoch=reports.append, **options)
    ids = np.concatenate(list(store.programs(["train"])))
    length = (len(ids) - 1) // (4 * context) * context
    lanes = [ids[lane * length : (lane + 1) * length + 1] for lane in range(4)]
    for report in reports:
        assert report.training_loss == pytest.approx(loss_in_one_pass(report.network, lanes))
        held_out = list(store.programs(["validation"]))
        assert report.validation_loss == pytest.approx(loss_in_one_pass(report.network, held_out))


def test_each_window_gets_new_dropout_and_a_learned_start_gets_gradients():
    network = build_network(stream_spec(recurrent_dropout=0.5, learned_initial_state=True))
    ids, carried = torch.full((2, 3), 5), torch.zeros(2, network.carried_size)
    start = list(network.learned_state.parameters())
    first, second = (torch.autograd.grad(network(ids, carried).sum(), start) for _ in range(2))
    assert all(gradient.any() for gradient in first)
    assert not any(gradient.any() for gradient in second)
    network.embedding_dropout.p = network.core.dropout.p = 0
    assert not network(ids, carried.clone()).equal(network(ids, carried.clone()))


def test_the_embedding_is_dropped_out_too():
    network, seen = build_network(stream_spec(dropout=0.5)), []
    network.core.run = lambda inputs, state: (seen.append(inputs) or inputs, state)
    network(torch.full((8, 8), 5))
    assert 0.3 < (seen[0] == 0).float().mean() < 0.7


@pytest.mark.parametrize("architecture", ["lstm", "transformer"])
def test_resume_within_an_epoch_is_exact(stream, tmp_path, architecture):
    spec = stream_spec(architecture=architecture)
    whole = train(stream, tmp_path / "whole", spec=spec)
    with fault_at(17, interrupt) as progress, pytest.raises(KeyboardInterrupt):
        train(stream, tmp_path / "parts", spec=spec, progress=progress)
    assert state_of(tmp_path / "parts") == "interrupted"
    assert same_weights(train(stream, tmp_path / "parts", spec=spec).network, whole.network)
    assert state_of(tmp_path / "parts") == "finished"


def test_a_nan_in_the_carried_state_costs_one_step(stream, tmp_path):
    def spoil_once(network):
        def hook(module, inputs):
            handle.remove()
            inputs[1][0, 1] = math.nan

        handle = network.register_forward_pre_hook(hook)

    with fault_at(5, spoil_once) as progress:
        result = train(stream, tmp_path, spec=stream_spec(), progress=progress)
    assert result.recoveries == 0
    assert [step for step, _ in MetricsReader(tmp_path).scalars("train", "skipped/loss")] == [6]


def test_a_hard_passage_in_one_lane_is_no_divergence(tmp_path):
    noise = np.random.default_rng(0).integers(3, len(LABELS), 30 * CONTEXT)
    ids = np.concatenate([np.tile([3, 4], 40 * CONTEXT), noise])
    vocabulary, segments = CharacterVocabulary(LABELS), [Segment("train", ids, [])]
    store = TokenStore.write_stream(tmp_path / "tokens.h5", vocabulary, CONTEXT, segments, {})
    options = {"batch_rows": 1, "epochs": 1, "schedule": "exponential", "optimizer": "adam"}
    assert train(store, tmp_path / "run", spec=stream_spec(), **options).recoveries == 0


def test_kept_epochs_do_not_depend_on_how_many_were_asked_for(stream, tmp_path):
    reports = []
    train(stream, tmp_path / "whole", epochs=4, patience=1, on_epoch=reports.append, **KEPT)
    for epochs, trains in [(2, True), (1, False), (4, True), (3, False), (4, False)]:
        result = train(stream, tmp_path / "parts", epochs=epochs, **KEPT)
        report = reports[epochs - 1]
        assert same_weights(result.network, report.network)
        assert (result.epochs, result.validation_loss) == (epochs, report.validation_loss)
        assert bool(result.tokens_trained) == trains
    rates = [report.learning_rate / reports[0].learning_rate for report in reports]
    assert rates == pytest.approx([1, 0.8, 0.64, 0.512])
    assert all(report.seconds > 0 for report in reports)
    (tmp_path / "parts/epochs/000002/tensors.safetensors").write_bytes(b"")
    with pytest.raises(FormatError, match="damaged"):
        train(stream, tmp_path / "parts", epochs=2, **KEPT)


def test_epochs_before_a_divergence_stay_usable(stream, tmp_path):
    def poison(network):
        network.head.weight.data.fill_(math.nan)

    with fault_at(14, poison) as progress, pytest.raises(DivergedError):
        train(stream, tmp_path, progress=progress, retries=0, **KEPT)
    assert state_of(tmp_path) == "diverged"
    assert train(stream, tmp_path, epochs=1, retries=0, **KEPT).best_epoch == 1


def test_the_exponential_schedule_by_hand(stream):
    plan = plan_training(stream, stream_spec(), make_settings(decay_per_epoch=0.05))
    steps = [(epoch - 1) * plan.steps_per_epoch for epoch in (1, 14, 32)]
    assert [round(0.002 * plan.rate_share(step), 6) for step in steps] == [2e-3, 1.027e-3, 4.08e-4]


@pytest.mark.parametrize(
    "changes",
    [
        {"training.decay_per_epoch": 1},
        {"training.decay_per_epoch": 0.1, "training.schedule": "linear"},
        {"training.betas": [0.9, 1]},
        {"tokens.kind": "greedy"},
        {"tokens.kind": "typed", "tokens.layout": "stream"},
        {"model.embedding_width": 8},
    ],
)
def test_impossible_settings_are_refused(changes):
    with pytest.raises(SettingsError):
        progsmith.Settings().updated(changes)


@pytest.mark.parametrize(("programs", "context", "lanes"), [(3, CONTEXT, 3), (1, 100, 1)])
def test_a_small_corpus_shrinks_the_batch(tmp_path, caplog, programs, context, lanes):
    store = make_stream(tmp_path / "tokens.h5", programs=programs, context=context)
    result = train(store, tmp_path / "run", spec=stream_spec(context=context), betas=(0, 0))
    assert (result.steps, result.recoveries) == (3, 0)
    assert f"shrunk to {lanes} x {context}" in caplog.text


def test_a_run_with_default_settings_keeps_its_name(store):
    assert run_identity(store, make_spec(), make_settings()).startswith("2546e9aec7db41eb")


def test_from_sources_to_a_model_and_a_folder_that_describes_itself(small_corpus, tiny_settings):
    tokens = {"layout": "stream", "kind": "greedy", "candidates": ["float"], "validation_share": 0}
    settings = tiny_settings.updated(
        {
            "tokens": tokens,
            "model.architecture": "lstm",
            "training.epochs": 1,
            "metrics.every_steps": 7,
        }
    )
    places = locate(small_corpus, settings)
    assert not places.run.exists()
    model = progsmith.train(small_corpus, settings=settings)
    assert not progsmith.Model.load(places.run / "model").network.spec.delimited
    corpus, run = (
        progsmith.Corpus.open(places.corpus),
        json.loads((places.run / "run.json").read_text()),
    )
    assert run["corpus"] == {"digest": corpus.digest, "path": str(corpus.path)}
    assert run["tokens"]["folder"] == str(places.tokens)
    assert progsmith.Settings.model_validate(run["settings"]) == settings
    assert (model.training["corpus"], model.training["run"]) == (corpus.digest, places.run.name)
    text = "".join(program.text + "\n\n" for program in corpus.programs())
    assert model.training["corpus_tokens"] == len(text.replace("float", "f")) - 1
    metrics = MetricsReader(places.run)
    assert [step for step, _ in metrics.scalars("train", "loss")][:2] == [7, 14]
    assert metrics.scalars("eval", "loss") == []
