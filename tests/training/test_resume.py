import json
import random
import signal
import time
from contextlib import contextmanager, suppress

import pytest
from forking import CONTEXT, forked, status_of
from small_training import make_spec, same_weights, train, train_and_tell

from progsmith.errors import BusyError, FormatError, TrainingError
from progsmith.metrics import MetricsReader
from progsmith.training import load_best


@contextmanager
def training_process(store, folder, file_limit=None, **options):
    """The process, and what it says: the number of each step that it takes, or an error."""
    ours, theirs = CONTEXT.Pipe(duplex=False)

    def said():
        with suppress(EOFError):
            while True:
                yield ours.recv()

    task = (store.path, folder, file_limit, options)
    with ours, forked(train_and_tell, theirs, *task) as process:
        theirs.close()
        yield process, said()


def wait_for_step(steps, step):
    assert any(done >= step for done in steps)


def signal_at(step, *numbers):
    def progress(label, done, total):
        for number in numbers if done == step else ():
            signal.raise_signal(number)

    return progress


def checkpoints(folder):
    return sorted((folder / "checkpoints").iterdir())


def final_tensors(folder):
    return (checkpoints(folder)[-1] / "tensors.safetensors").read_bytes()


def test_a_run_killed_at_random_moments_ends_bit_for_bit_as_an_unbroken_one(store, tmp_path):
    options = {"epochs": 30, "patience": 0, "optimizer": "muon"}
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    train(store, whole, **options)
    moments = random.Random(5)
    for round_number, step in enumerate(sorted(moments.sample(range(1, 200), 6))):
        # With a checkpoint at every step, most kills land in the middle of one.
        saving = {"checkpoint_seconds": 1e-9 if round_number % 2 else 0.03}
        with training_process(store, killed, **saving, **options) as (process, steps):
            wait_for_step(steps, step)
            time.sleep(moments.uniform(0, 0.02))
            process.kill()
            assert status_of(process) == -signal.SIGKILL
    result = train(store, killed, **options)
    assert 0 < result.tokens_trained < 25 * store.train_tokens
    assert final_tensors(killed) == final_tensors(whole)
    assert len(checkpoints(killed)) == 2
    for series in (("train", "epoch_loss"), ("eval", "loss")):
        assert MetricsReader(killed).scalars(*series) == MetricsReader(whole).scalars(*series)


def test_a_second_process_is_refused_and_sigterm_saves_first(store, tmp_path):
    with training_process(store, tmp_path, epochs=10_000, patience=0) as (process, steps):
        wait_for_step(steps, 14)
        with pytest.raises(BusyError):
            train(store, tmp_path)
        process.terminate()
        last_step = max([14, *steps])
        assert status_of(process) == 143
    assert load_best(tmp_path, make_spec()).steps == last_step


@pytest.mark.parametrize("step", [5, 12, 17, 36])
def test_ctrl_c_saves_first(store, tmp_path, unbroken, step):
    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        train(store, tmp_path, progress=signal_at(step, signal.SIGINT))
    assert signal.getsignal(signal.SIGINT) is handler
    assert (load_best(tmp_path, make_spec()) is None) == (step < 12)
    steps = []
    result = train(store, tmp_path, progress=lambda label, done, total: steps.append(done))
    assert steps == list(range(step + 1, 37))
    assert same_weights(result.network, unbroken.network)


@pytest.mark.usefixtures("two_threads")
def test_resuming_is_exact_with_several_threads(store, tmp_path):
    options = {"epochs": 1, "batch_rows": 16}
    with pytest.raises(KeyboardInterrupt):
        train(store, tmp_path / "stopped", progress=signal_at(1, signal.SIGINT), **options)
    for name in ("stopped", "whole"):
        train(store, tmp_path / name, **options)
    assert final_tensors(tmp_path / "stopped") == final_tensors(tmp_path / "whole")


def test_a_second_ctrl_c_does_not_wait(store, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(store, tmp_path, progress=signal_at(17, signal.SIGINT, signal.SIGINT))
    assert load_best(tmp_path, make_spec()).steps == 12


def test_ctrl_c_cuts_a_callback_short(store, tmp_path):
    def preview(report):
        signal.raise_signal(signal.SIGINT)
        pytest.fail("the callback went on")

    with pytest.raises(KeyboardInterrupt):
        train(store, tmp_path, on_epoch=preview)


def test_a_full_disk_leaves_the_last_checkpoint_whole(store, tmp_path, unbroken):
    with pytest.raises(KeyboardInterrupt):
        train(store, tmp_path, progress=signal_at(12, signal.SIGINT))
    before = checkpoints(tmp_path), final_tensors(tmp_path)
    with training_process(store, tmp_path, file_limit=1024, keep_checkpoints=1) as (process, said):
        *_, error = said
        assert status_of(process) == 0  # so it was a ProgsmithError
    assert "cannot save a checkpoint" in error
    assert (checkpoints(tmp_path), final_tensors(tmp_path)) == before
    assert same_weights(train(store, tmp_path).network, unbroken.network)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("tensors.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1])),
        ("tensors.safetensors", lambda data: b""),
        ("tensors.safetensors", None),
        ("state.json", lambda data: data.replace(b'"steps": 36', b'"steps": 37')),
        ("state.json", lambda data: data[:99]),
        ("state.json", None),
    ],
)
def test_a_damaged_checkpoint_falls_back(store, tmp_path, unbroken, caplog, name, damage):
    train(store, tmp_path)
    path = checkpoints(tmp_path)[-1] / name
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
    result = train(store, tmp_path)
    assert f"{path}" in caplog.text
    assert "falling back" in caplog.text
    assert result.tokens_trained == store.train_tokens
    assert same_weights(result.network, unbroken.network)


def test_no_whole_checkpoint_is_an_error(store, tmp_path):
    train(store, tmp_path, keep_checkpoints=1)
    (only,) = checkpoints(tmp_path)
    (only / "state.json").write_text("{")
    with pytest.raises(FormatError, match=r"damaged.*train from the start"):
        train(store, tmp_path)


def test_a_newer_checkpoint_is_refused(store, tmp_path):
    train(store, tmp_path)
    path = checkpoints(tmp_path)[-1] / "state.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2}))
    with pytest.raises(FormatError, match="newer"):
        train(store, tmp_path)


def test_the_folder_of_another_run_is_refused(store, tmp_path):
    train(store, tmp_path, epochs=1)
    with pytest.raises(TrainingError, match="other settings"):
        train(store, tmp_path, learning_rate=0.1)
    with pytest.raises(FormatError, match="another network"):
        load_best(tmp_path, make_spec(layers=2))


def test_changing_the_epoch_count(store, tmp_path, unbroken, caplog):
    train(store, tmp_path)
    for epochs in (3, 1):
        result = train(store, tmp_path, epochs=epochs)
        assert (result.epochs, result.tokens_trained) == (3, 0)
        assert same_weights(result.network, unbroken.network)
    assert "already trained for 3 epochs" in caplog.text
    longer = train(store, tmp_path, epochs=5)
    assert (longer.epochs, longer.tokens_trained) == (5, 2 * store.train_tokens)
    assert longer.validation_loss < unbroken.validation_loss


def test_a_lengthened_run_warms_up_again(store, tmp_path):
    options = {"warmup_steps": 39, "learning_rate": 0.002}
    train(store, tmp_path, epochs=3, **options)
    train(store, tmp_path, epochs=5, **options)
    rates = dict(MetricsReader(tmp_path).scalars("train", "learning_rate/hidden"))
    assert rates[46] == pytest.approx(0.002 * 10 / 40)
