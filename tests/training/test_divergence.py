import math
import signal

import pytest
import safetensors.torch
from small_training import fault_at, make_spec, make_store, same_weights, train
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from progsmith.errors import DivergedError
from progsmith.metrics import MetricsReader
from progsmith.training import load_best, loop
from progsmith.training.divergence import Divergence, DivergenceGuard
from progsmith.training.trainer import StepRecord


def assert_saved_tensors_are_finite(folder):
    paths = list(folder.glob("checkpoints/*/*.safetensors"))
    assert paths
    for path in paths:
        assert all(t.isfinite().all() for t in safetensors.torch.load_file(path).values())


def poison(network):
    network.head.weight.data[0, :3] = math.nan
    network.head.weight.data[1, :2] = math.inf


@pytest.mark.parametrize("optimizer", ["adamw", "muon", "adam", "rmsprop"])
@pytest.mark.parametrize("architecture", ["transformer", "lstm"])
def test_a_learning_rate_of_a_million_ends_in_a_clear_stop(
    store, tmp_path, optimizer, architecture
):
    spec = make_spec(architecture=architecture)
    options = {"learning_rate": 1e6, "optimizer": optimizer, "spec": spec, "keep_checkpoints": 99}
    with pytest.raises(DivergedError, match=r"step \d+ .*embedding.weight .*learning_rate"):
        train(store, tmp_path, checkpoint_seconds=1e-9, **options)
    assert_saved_tensors_are_finite(tmp_path)
    assert load_best(tmp_path, spec) is None


def test_with_enough_retries_it_recovers(store, tmp_path):
    for _ in range(2):  # the verdict is remembered
        with pytest.raises(DivergedError, match="Retries made: 3"):
            train(store, tmp_path, learning_rate=1e6)
    result = train(store, tmp_path, learning_rate=1e6, retries=20)
    assert result.stopped == "epochs"
    assert 3 < result.recoveries <= 20
    assert result.validation_loss < math.log(make_spec().vocabulary_size)


def test_weights_ruined_by_the_very_last_step_are_not_returned(tmp_path):
    store = make_store(tmp_path / "tokens.h5", train_rows=1)
    with pytest.raises(DivergedError, match="after step"):
        train(store, tmp_path / "run", learning_rate=1e6, epochs=1)


def test_clgen_report_a_nan_loss_reaches_sqlite_and_training_goes_on(store, tmp_path, caplog):
    with fault_at(14, poison) as progress:
        result = train(store, tmp_path, progress=progress)
    assert (result.epochs, result.recoveries, result.stopped) == (3, 1, "epochs")
    metrics = MetricsReader(tmp_path)
    step, loss = metrics.scalars("train", "skipped/loss")[0]
    assert step == 15
    assert math.isnan(loss)
    assert metrics.scalars("train", "recoveries")[-1][1] == 1
    assert metrics.scalars("train", "skipped_steps")[-1][1] == 5
    assert "head.weight" in metrics.texts("other", "divergence")[0][1]
    assert "channel" not in caplog.text


def test_pytext_report_nan_and_inf_weights_reach_tensorboard(store, tmp_path, caplog):
    def ruin(network):
        poison(network)
        network.embedding.weight.data.fill_(math.nan)

    with fault_at(14, ruin) as progress:
        result = train(store, tmp_path, progress=progress, channels=("tensorboard",))
    assert (result.epochs, result.recoveries) == (3, 1)
    events = EventAccumulator(str(tmp_path / "tensorboard"), {"histograms": 0}).Reload()

    def counts(tag):
        return [event.value for event in events.Scalars(f"train/{tag}")]

    size = result.network.head.weight.numel()
    assert counts("head.weight/nan") == [0, 3, 0, 0]
    assert counts("head.weight/inf") == [0, 2, 0, 0]
    assert counts("embedding.weight/nan") == [0, size, 0, 0]
    finite = [event.histogram_value.num for event in events.Histograms("train/head.weight")]
    assert finite == [size, size - 5, size, size]
    assert "channel" not in caplog.text


def test_one_infinite_gradient_costs_one_step(store, tmp_path):
    def overflow_once(network):
        def hook(gradient):
            handle.remove()
            return gradient + math.inf

        handle = network.head.weight.register_hook(hook)

    with fault_at(14, overflow_once) as progress:
        result = train(store, tmp_path, progress=progress)
    assert (result.steps, result.recoveries) == (36, 0)
    ((step, loss),) = MetricsReader(tmp_path).scalars("train", "skipped/loss")
    assert step == 15
    assert math.isfinite(loss)


def test_a_bad_weight_that_no_loss_shows_is_never_saved(store, tmp_path):
    def hide(network):
        network.embedding.weight.data[1] = math.nan  # no row holds this token

    with fault_at(14, hide) as progress:
        result = train(
            store, tmp_path, progress=progress, checkpoint_seconds=1e-9, keep_checkpoints=99
        )
    assert result.recoveries == 1
    assert "embedding.weight is not finite" in (tmp_path / "training.log").read_text()
    assert_saved_tensors_are_finite(tmp_path)


def test_the_last_good_model_outlives_the_retries(store, tmp_path):
    reports = []
    with fault_at(26, poison) as progress, pytest.raises(DivergedError) as raised:
        train(store, tmp_path, progress=progress, on_epoch=reports.append, retries=0)
    assert raised.match("at step 27 .* head.weight is not finite.*epoch 2 is kept")
    best = load_best(tmp_path, make_spec())
    assert (best.stopped, best.recoveries) == ("diverged", 0)
    assert same_weights(best.network, reports[-1].network)


def test_a_recovery_in_a_long_epoch_is_the_same_after_a_resume(store, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "VALIDATE_EVERY_STEPS", 4)
    with fault_at(18, poison) as progress:
        whole = train(store, tmp_path / "whole", progress=progress)
    assert whole.steps == 36 + (20 - 16)  # noticed at step 20, and wound back to step 16
    interrupt = fault_at(17, lambda network: signal.raise_signal(signal.SIGINT))
    with interrupt as progress, pytest.raises(KeyboardInterrupt):
        train(store, tmp_path / "resumed", progress=progress)
    with fault_at(18, poison) as progress:
        resumed = train(store, tmp_path / "resumed", progress=progress)
    assert (resumed.steps, resumed.recoveries) == (whole.steps, 1)
    assert same_weights(resumed.network, whole.network)


def observe(losses):
    guard = DivergenceGuard(guessing_loss=5.0, usual_loss=1.0)
    for step, loss in enumerate(losses, 1):
        guard.observe(step, StepRecord(loss, 10, math.isfinite(loss), {"w": 1.0}))
    return guard


@pytest.mark.parametrize("trouble", [[4.0] * 19, [math.nan] * 4, [1e9] * 4])
def test_passing_trouble_is_forgiven(trouble):
    assert observe((trouble + [1.0] * 20) * 3).strikes == 0


@pytest.mark.parametrize("trouble", [[4.0] * 20, [math.nan] * 5, [1e9] * 5, [math.inf, 1.0] * 7])
def test_lasting_trouble_is_divergence_from_its_first_step(trouble):
    with pytest.raises(Divergence, match="at step 3 "):
        observe([1.0, 1.0, *trouble])
