from dataclasses import replace

import pytest
import torch
from small_training import make_settings, make_spec

from progsmith.config import Settings
from progsmith.errors import SettingsError
from progsmith.training import pick_device, run_identity
from progsmith.training.plan import plan_training


@pytest.mark.parametrize(
    ("tokens", "device", "epochs", "batch_rows"),
    [
        (20_000, "cpu", 14, 1),
        (180_000, "cpu", 12, 4),
        (500_000, "cpu", 4, 4),
        (10**9, "cpu", 1, 4),
        (500_000, "cuda", 14, 15),
        (10**7, "cuda", 5, 64),
    ],
)
def test_defaults_suit_the_corpus_and_the_device(store, tokens, device, epochs, batch_rows):
    store = replace(store, context=512, train_tokens=tokens, train_rows=tokens // 512)
    plan = plan_training(store, make_spec(layers=3, width=128), Settings(device=device))
    assert (plan.epochs, plan.recipe.batch_rows) == (epochs, batch_rows)


def test_weight_decay_is_strong_on_a_small_corpus_only(store):
    def decay(rows):
        sized = replace(store, context=512, train_tokens=512 * rows, train_rows=rows)
        return plan_training(
            sized, make_spec(width=128), Settings(device="cpu")
        ).recipe.weight_decay

    assert [decay(8), decay(500), decay(500_000)] == pytest.approx([1, 0.5, 0.0005])


def test_the_schedule_rises_and_then_falls_to_near_zero(store):
    plan = plan_training(store, make_spec(), make_settings(epochs=17, warmup_steps=4))
    shares = [plan.rate_share(step) for step in (0, 3, 4, 104, 203)]
    assert shares == pytest.approx([0.2, 0.8, 1, 0.5, 0.01])
    again = [plan.rate_share(step, warmup_start=103) for step in (103, 104, 105)]
    assert again == pytest.approx([0.2, 0.4, 0.495])


def test_the_identity_covers_what_shapes_the_weights(store):
    spec, settings = make_spec(), make_settings()
    identity = run_identity(store, spec, settings)
    harmless = make_settings(epochs=50, patience=1, time_limit_seconds=9, retries=9, channels=())
    assert run_identity(store, spec, harmless) == identity
    changes = {
        "seed": 1,
        "training.optimizer": "rmsprop",
        "training.learning_rate": 0.5,
        "training.weight_decay": 0,
        "training.gradient_clip": 0,
        "training.warmup_steps": 7,
        "training.batch_rows": 5,
    }
    others = {run_identity(store, spec, settings.updated({k: v})) for k, v in changes.items()}
    others.add(run_identity(store, make_spec(dropout=0.2), settings))
    others.add(run_identity(replace(store, digest="other"), spec, settings))
    assert len(others - {identity}) == len(changes) + 2


def test_picks_a_device():
    assert pick_device("cpu") == torch.device("cpu")
    assert pick_device("auto").type == ("cuda" if torch.cuda.is_available() else "cpu")


@pytest.mark.parametrize("name", ["cuda:999", "gpu", "cuda:x", "cuda:"])
def test_a_missing_device_is_named(name):
    with pytest.raises(SettingsError, match=name):
        pick_device(name)
