import math
from concurrent.futures import ThreadPoolExecutor

import h5py
import pytest
import torch
from small_training import LABELS, make_settings, make_spec, make_store, same_weights, train
from torch.nn import functional

from progsmith.errors import TrainingError
from progsmith.metrics import MetricsReader
from progsmith.tokens.vocabulary import PAD
from progsmith.training import load_best
from progsmith.training.batches import Batches
from progsmith.training.plan import plan_training


def plain_loss(network, store, dataset):
    with h5py.File(store.path) as file:
        rows = torch.from_numpy(file[dataset][:]).long()
    logits = network(rows[:, :-1])
    return functional.cross_entropy(logits.mT, rows[:, 1:], ignore_index=PAD).item()


@pytest.mark.parametrize(
    ("architecture", "optimizer"),
    [
        *(("transformer", name) for name in ("adamw", "adam", "rmsprop", "muon")),
        ("lstm", "muon"),
        ("gru", "adam"),
        ("rnn", "rmsprop"),
    ],
)
def test_learns(store, tmp_path, architecture, optimizer):
    spec = make_spec(architecture=architecture)
    result = train(store, tmp_path, spec=spec, optimizer=optimizer, learning_rate=0.02, epochs=5)
    assert result.validation_loss < math.log(len(LABELS)) / 3
    assert result.recoveries == 0


def test_the_result_describes_the_run(store, unbroken):
    assert (unbroken.epochs, unbroken.steps, unbroken.stopped) == (3, 36, "epochs")
    assert unbroken.tokens_trained == 3 * store.train_tokens
    assert 0 < unbroken.seconds_waiting_for_data < unbroken.seconds
    assert not unbroken.network.training
    expected = plain_loss(unbroken.network, store, "validation")
    assert unbroken.validation_loss == pytest.approx(expected, rel=1e-5)


def test_the_epoch_loss_weighs_every_token_alike(store, tmp_path):
    reports = []
    options = {"learning_rate": 1e-12, "epochs": 1, "spec": make_spec(dropout=0.0)}
    train(store, tmp_path, on_epoch=reports.append, **options)
    expected = plain_loss(reports[0].network, store, "train")
    assert reports[0].training_loss == pytest.approx(expected, rel=1e-6)


def test_each_epoch_has_all_rows_in_a_new_order(store):
    batches = Batches(store, plan_training(store, make_spec(), make_settings()).recipe)
    first, second = (
        [row for rows in batches.training(epoch, 0) for row in rows.tolist()] for epoch in (0, 1)
    )
    assert first != second
    with h5py.File(store.path) as file:
        assert sorted(first) == sorted(second) == sorted(file["train"][:].tolist())


def test_overfitting_stops_early_with_the_best_weights(tmp_path):
    store = make_store(tmp_path / "tokens.h5", validation_stride=2)
    reports = []
    result = train(store, tmp_path / "run", epochs=20, patience=2, on_epoch=reports.append)
    best = min(reports, key=lambda report: report.validation_loss)
    assert (result.stopped, result.recoveries) == ("patience", 0)
    assert (result.best_epoch, result.epochs) == (best.epoch, best.epoch + 2)
    assert same_weights(result.network, best.network)


def test_a_tie_keeps_the_earlier_epoch(store, tmp_path):
    result = train(store, tmp_path, learning_rate=1e-30, patience=0)
    assert (result.best_epoch, result.epochs) == (1, 3)


def test_the_time_limit_gives_a_model_and_can_be_lifted(store, tmp_path, unbroken):
    result = train(store, tmp_path, time_limit_seconds=1e-9)
    assert (result.stopped, result.steps, result.epochs) == ("time limit", 1, 0)
    assert train(store, tmp_path, time_limit_seconds=1e-9).tokens_trained == 0
    assert same_weights(train(store, tmp_path).network, unbroken.network)


def test_a_callback_cannot_disturb_training(store, tmp_path, unbroken):
    def meddle(report):
        torch.manual_seed(report.epoch)
        report.network.embedding.weight.data.fill_(math.nan)
        report.reporter.text("other", report.step, "preview", "kernel")

    assert same_weights(train(store, tmp_path, on_epoch=meddle).network, unbroken.network)
    assert [step for step, _ in MetricsReader(tmp_path).texts("other", "preview")] == [12, 24, 36]


def test_a_callback_that_raises_ends_training_after_the_checkpoint(store, tmp_path, unbroken):
    def prune(report):
        raise LookupError

    with pytest.raises(LookupError):
        train(store, tmp_path, on_epoch=prune)
    best = load_best(tmp_path, make_spec())
    assert (best.epochs, best.stopped) == (1, "interrupted")
    assert same_weights(train(store, tmp_path).network, unbroken.network)


def test_the_callers_random_state_and_grad_mode_do_not_matter(store, tmp_path, unbroken):
    before = torch.manual_seed(99).get_state()
    with torch.no_grad():
        result = train(store, tmp_path)
    assert torch.equal(torch.get_rng_state(), before)
    assert same_weights(result.network, unbroken.network)


def test_trains_outside_the_main_thread(store, tmp_path):
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(train, store, tmp_path, epochs=1).result().epochs == 1


@pytest.mark.parametrize("rows", [1, 3])
def test_a_tiny_store_without_validation_rows(tmp_path, caplog, rows):
    store = make_store(tmp_path / "tokens.h5", rows, validation_rows=0)
    result = train(store, tmp_path / "run")
    assert (result.steps, result.has_validation_rows) == (3, False)
    losses = MetricsReader(tmp_path / "run").scalars("train", "epoch_loss")
    assert result.validation_loss == min(loss for _, loss in losses)
    assert "no rows are set aside for validation" in caplog.text


def test_an_empty_store_is_refused(tmp_path):
    with pytest.raises(TrainingError, match="no tokens to train on"):
        train(make_store(tmp_path / "tokens.h5", 0), tmp_path / "run")


def test_reports_metrics_progress_and_a_log(store, tmp_path):
    advance = []
    channels = ("sqlite", "tensorboard")
    train(store, tmp_path, channels=channels, progress=lambda *call: advance.append(call))
    assert advance == [("Training", step, 36) for step in range(1, 37)]
    metrics = MetricsReader(tmp_path)
    for tag in ("epoch_loss", "epoch_gradient_norm/mean_of/head.weight", "skipped_steps"):
        assert [step for step, _ in metrics.scalars("train", tag)] == [12, 24, 36]
    _, mean = metrics.scalars("train", "epoch_gradient_norm/mean")[0]
    assert metrics.scalars("train", "epoch_gradient_norm/sum")[0][1] == pytest.approx(12 * mean)
    rates = [rate for _, rate in metrics.scalars("train", "learning_rate/hidden")]
    assert rates == sorted(set(rates), reverse=True)
    assert len(metrics.histograms("train", "embedding.weight")) == 3
    assert "best_epoch: 3" in metrics.texts("test", "result")[0][1]
    assert (tmp_path / "tensorboard/projector_config.pbtxt").exists()
    assert "epoch 3, step 36" in (tmp_path / "training.log").read_text()
