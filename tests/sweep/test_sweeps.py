"""Real sweeps of tiny models."""

import json
import os
import re
import shutil
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from cli_process import _main as run_main
from forking import forked, status_of
from full_disk import file_size_limit
from sweep_files import write_sweep
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from time_limits import scaled
from waiting import has_ended, wait_for

import progsmith
from progsmith.errors import BusyError
from progsmith.metrics import MetricsReader
from progsmith.sweep import Sweep, run_sweep
from progsmith.sweep.study import open_study
from progsmith.workers import MachineError

FILTERS = ("compile", "initialised", "store", "novel", "distinct")


@contextmanager
def started(path, *options):
    """Yield the running command, a function that waits for its end, and its sweep's folder."""
    stdout, stderr = path.with_suffix(".out"), path.with_suffix(".err")
    stdout.touch(), stderr.touch()
    words = list(map(str, ["progsmith", "sweep", path, *options]))
    with forked(run_main, words, None, stdout, stderr) as process:

        def finish():
            return status_of(process), stdout.read_text(), stderr.read_text()

        def folder():
            assert process.is_alive(), stderr.read_text()
            return re.search(r"^The sweep is in (.*)\n", stderr.read_text(), re.M)

        yield process, finish, Path(wait_for(folder)[1])


def processes_of(trial_folder):
    log = trial_folder / "trial.log"
    return (
        list(map(int, re.findall(r"in process (\d+)\n", log.read_text()))) if log.exists() else []
    )


def test_of_diverging_crashing_and_healthy_trials_the_healthy_one_wins(tmp_path, small_corpus):
    space = {"training.learning_rate": [1e6, 2e-2, 1e-2]}
    path, out = write_sweep(tmp_path, small_corpus, space), tmp_path / "best"
    with started(path, "--out", out, "--json") as (_, finish, folder):
        os.kill(wait_for(lambda: processes_of(folder / "trials/0001"))[0], signal.SIGKILL)
        status, stdout, stderr = finish()
    assert status == 0, stderr
    summary = json.loads(stdout)
    healthy, diverged, crashed = summary["trials"]
    assert summary["best"] == healthy
    assert (healthy["number"], healthy["status"]) == (2, "complete")
    assert (diverged["status"], diverged["score"]) == ("diverged", "nan")
    assert f"step {diverged['step']} " in diverged["reason"]
    assert (crashed["status"], crashed["score"]) == ("crashed", None)
    assert "killed" in json.loads((folder / "trials/0001/trial.json").read_text())["reason"]
    assert re.search(r"^1 +2 +complete .*\n- +0 +diverged at step \d+ +nan ", stderr, re.M)
    with open_study(Sweep.load(path), folder) as study:  # A rerun would try the killed one again.
        assert [trial.number for trial in study.finished()] == [0, 2]
    shutil.rmtree(folder)
    assert progsmith.Model.load(out).training["validation_loss"] == healthy["score"]
    exported = progsmith.Settings.load(out / "settings.toml")
    assert exported == Sweep.load(path).settings_at({"training.learning_rate": 1e-2})


def test_pytext_report_nan_and_inf_weights_with_tensorboard_on(tmp_path, small_corpus):
    # So large a decay overflows AdamW's weights to Inf, and makes Adam's NaN.
    settings = {
        "metrics": {"channels": ["tensorboard"]},
        "training": {"learning_rate": 1e30, "weight_decay": 1e30},
    }
    path = write_sweep(tmp_path, small_corpus, {"training.optimizer": ["adamw", "adam"]}, settings)
    with started(path, "--out", tmp_path / "best") as (_, finish, folder):
        status, stdout, stderr = finish()
    for trial, kind in [("0000", "inf"), ("0001", "nan")]:
        events = EventAccumulator(str(folder / "trials" / trial / "training/tensorboard")).Reload()
        assert events.Scalars(f"train/embedding.weight/{kind}")[-1].value > 0
        assert "channel" not in (folder / "trials" / trial / "trial.log").read_text()
    assert len(re.findall(r"^- +\d +diverged at step \d+ +nan ", stdout, re.M)) == 2
    assert status == 1
    assert "error: no trial succeeded" in stderr
    assert not (tmp_path / "best").exists()


def test_a_trial_that_takes_too_long_is_killed(tmp_path, small_corpus):
    settings = {"training": {"epochs": 100_000, "patience": 0}}
    space = {"model.layers": [1]}
    path = write_sweep(tmp_path, small_corpus, space, settings, time_limit_seconds=scaled(0.5))
    report = run_sweep(Sweep.load(path))
    assert [(trial.status, trial.score) for trial in report.trials] == [("timed out", None)]
    (process,) = processes_of(report.folder / "trials/0000")
    wait_for(lambda: has_ended(process))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_trial_that_runs_out_of_memory_is_recorded(tmp_path, small_corpus):
    settings = {"model": {"width": 8192}}  # one of its matrices takes 1 GiB
    space = {"model.layers": [1]}
    path = write_sweep(tmp_path, small_corpus, space, settings, memory_limit_gib=1.5)
    report = run_sweep(Sweep.load(path))
    assert [trial.status for trial in report.trials] == ["out of memory"]
    assert report.best is report.model is None


def test_a_full_disk_stops_the_sweep_and_is_no_trials_result(tmp_path, small_corpus):
    path = write_sweep(tmp_path, small_corpus, {"model.width": [256]})
    sweep = Sweep.load(path, {"work_dir": tmp_path / "work"})
    # The tokens and the study fit, and a checkpoint does not.
    with file_size_limit(1 << 20), pytest.raises(MachineError, match="cannot save a checkpoint"):
        run_sweep(sweep)
    (folder,) = (tmp_path / "work/sweeps").iterdir()
    with open_study(sweep, folder) as study:
        assert study.finished() == []
        assert study.begin(0)[0].number == 0


def test_a_killed_sweep_resumes_and_can_be_extended(tmp_path, small_corpus):
    space, settings = {"training.epochs": [1, 16, 2]}, {"training": {"patience": 0}}
    path = write_sweep(tmp_path, small_corpus, space, settings, trials=2, pruning=False)
    with started(path) as (process, _, folder):
        first, second = folder / "trials/0000", folder / "trials/0001"
        wait_for(lambda: processes_of(second))
        os.kill(process.pid, signal.SIGSTOP)
        trial_process = psutil.Process(processes_of(second)[0])
        wait_for(lambda: "epoch 2," in (second / "trial.log").read_text())
        trial_process.suspend()
        with pytest.raises(BusyError, match="this sweep"):
            run_sweep(Sweep.load(path))
    wait_for(lambda: has_ended(trial_process.pid))

    report = run_sweep(
        Sweep.load(write_sweep(tmp_path, small_corpus, space, settings, trials=3, pruning=False))
    )
    assert (report.folder, report.resumed) == (folder, 1)
    assert (len(processes_of(first)), len(processes_of(second))) == (1, 2)
    beginnings = re.findall(r"from step (\d+)", (second / "training/training.log").read_text())
    assert [int(step) > 0 for step in beginnings] == [False, True]
    # The trial of two epochs gains nothing from the one of sixteen before it.
    assert [trial.values["training.epochs"] for trial in report.trials] == [16, 2, 1]
    assert progsmith.Model.load(folder / "trials/0002/model").training["epochs"] == 2


@pytest.fixture(scope="module")
def three_endings(tmp_path_factory, small_corpus):
    """Run a sweep whose first trial is good, whose second lags, and whose third raises."""

    def block_the_third(label, done, total):
        if label == "Running trials" and not done:
            (folder,) = (work / "sweeps").iterdir()
            (folder / "trials/0002").mkdir(parents=True)
            (folder / "trials/0002/training").write_text("a file where a folder belongs")

    work = tmp_path_factory.mktemp("work")
    space, settings = {"training.learning_rate": [1e-2, 1e-6, 1e-3]}, {"training": {"epochs": 4}}
    path = write_sweep(work, small_corpus, space, settings, prune_after_trials=1)
    return run_sweep(Sweep.load(path, {"work_dir": work}), progress=block_the_third)


def test_a_lagging_trial_is_pruned(three_endings):
    good, lagging, _ = three_endings.trials
    assert (good.status, lagging.status) == ("complete", "pruned")
    losses = MetricsReader(three_endings.folder / "trials/0001/training").scalars("eval", "loss")
    assert len(losses) == 2
    assert (lagging.step, lagging.score) == (losses[-1][0], None)


def test_an_exception_in_a_trial_is_recorded(three_endings):
    assert three_endings.trials[2].status == "crashed"
    assert "FileExistsError" in three_endings.trials[2].reason
    assert "Traceback" in (three_endings.folder / "trials/0002/trial.log").read_text()


def test_the_speed_objective_ranks_sampling_settings_on_one_model(tmp_path, small_corpus):
    # So small a model writes nothing that compiles.
    sampling = {f"require_{name}": False for name in FILTERS} | {"min_tokens": 0, "max_tokens": 16}
    # Of this grid's first three points, the last asks for a size that few samples have.
    space = {"sampling.min_tokens": [0, 16], "sampling.batch_size": [32, 1]}
    options = {"objective": "useful_per_second", "samples": 32, "trials": 3}
    path = write_sweep(tmp_path, small_corpus, space, {"sampling": sampling}, **options)
    report = run_sweep(Sweep.load(path), tmp_path / "best")
    best, other, useless = report.trials
    assert (useless.status, useless.score) == ("sampling failed", None)
    assert "acceptance has collapsed" in useless.reason
    assert best.score > other.score > 0
    assert best.validation_loss == other.validation_loss
    assert not (report.folder / "trials/0001/training").exists()
    assert len(list((report.folder / "trials/0001/samples").glob("*.cl"))) == 32
    settings = progsmith.Settings.load(report.model / "settings.toml")
    assert settings.sampling.batch_size == best.values["sampling.batch_size"]
    assert progsmith.sample(report.model, 2, tmp_path / "out", settings=settings).emitted == 2
