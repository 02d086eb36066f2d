import math
import signal

import pytest
import torch
from small_training import (
    CONTEXT,
    LABELS,
    counting_rows,
    make_settings,
    make_spec,
    make_stream,
    stream_spec,
    train,
)

from progsmith.errors import DivergedError
from progsmith.training import pick_device
from progsmith.training.plan import plan_training
from progsmith.training.ranks import Ranks
from progsmith.training.trainer import Trainer

pytestmark = [pytest.mark.cuda, pytest.mark.parametrize("architecture", ["transformer", "lstm"])]


def make_learner(store, spec, graph, **training):
    plan = plan_training(store, spec, make_settings("cuda", **training))
    trainer = Trainer(spec, plan.recipe, pick_device("cuda"), Ranks())
    if graph:
        trainer.capture_graph(plan.recipe.batch_rows, CONTEXT + 1)
    return trainer


@pytest.mark.parametrize("optimizer", ["adamw", "muon", "adam", "rmsprop"])
def test_the_graph_agrees_with_eager_steps(store, architecture, optimizer):
    losses = []
    for graph in (False, True):
        spec = make_spec(architecture=architecture, dropout=0.0)
        trainer = make_learner(store, spec, graph, optimizer=optimizer)
        for step, rows in enumerate([4, 4, 2, 4, 4]):
            trainer.step(counting_rows(rows, seed=step), 0.001 * (step + 1))
        losses.append([record.loss for record in trainer.collect()])
    assert losses[1] == pytest.approx(losses[0], rel=0.02)


def test_the_graph_carries_state_as_eager_steps_do(tmp_path, architecture):
    stream = make_stream(tmp_path / "tokens.h5")
    options = {"device": "cuda", "spec": stream_spec(architecture=architecture, dropout=0.0)}
    eager, replayed = (
        train(stream, tmp_path / str(graph), cuda_graph=graph, **options) for graph in (False, True)
    )
    assert replayed.validation_loss == pytest.approx(eager.validation_loss, rel=0.02)


def test_a_bad_step_is_skipped_inside_the_graph_without_waiting(store, architecture):
    trainer = make_learner(store, make_spec(architecture=architecture), graph=True)
    trainer.step(counting_rows(4), 0.01)
    trainer.network.head.weight.data[0, 0] = math.nan
    before = trainer.state()
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.step(counting_rows(4), 0.01)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert [record.applied for record in trainer.collect()] == [True, False]
    after = trainer.state()
    del before["random"], after["random"]
    torch.testing.assert_close(after, before, rtol=0, atol=0, equal_nan=True)


def test_learns_and_resumes(store, tmp_path, architecture):
    def interrupt(label, done, total):
        if done == 17:
            signal.raise_signal(signal.SIGINT)

    spec = make_spec(architecture=architecture)
    options = {"device": "cuda", "spec": spec, "epochs": 5, "learning_rate": 0.02}
    whole = train(store, tmp_path / "whole", **options)
    assert whole.validation_loss < math.log(len(LABELS)) / 3
    with pytest.raises(KeyboardInterrupt):
        train(store, tmp_path / "resumed", progress=interrupt, **options)
    resumed = train(store, tmp_path / "resumed", **options)
    assert resumed.validation_loss == pytest.approx(whole.validation_loss, abs=0.02)
    assert resumed.network.embedding.weight.device.type == "cpu"


def test_divergence_is_a_clear_stop(store, tmp_path, architecture):
    spec = make_spec(architecture=architecture)
    with pytest.raises(DivergedError):
        train(store, tmp_path, device="cuda", spec=spec, learning_rate=1e6)
