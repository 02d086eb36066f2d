"""Real sweeps of tiny models."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from full_disk import file_size_limit
from sweep_files import write_sweep
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from time_limits import scaled

import progsmith
from progsmith.errors import BusyError
from progsmith.metrics import MetricsReader
from progsmith.sweep import Sweep, run_sweep
from progsmith.sweep.study import open_study
from progsmith.workers import MachineError

FILTERS = ("compile", "initialised", "store", "novel", "distinct")


@contextmanager
def started(path, *options):
    """The command, running; and the folder of its sweep."""
    process = subprocess.Popen(
        [sys.executable, "-m", "progsmith", "sweep", path, *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    with process:
        try:
            line = next(line for line in process.stderr if line.startswith("The sweep is in "))
            yield process, Path(line.removeprefix("The sweep is in ").strip())
        finally:
            process.kill()


def wait_for(condition):
    deadline = time.monotonic() + 900  # a trial may have to compile the sampler
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.002)
    return result


def processes_of(trial_folder):
    log = trial_folder / "trial.log"
    return (
        list(map(int, re.findall(r"in process (\d+)\n", log.read_text()))) if log.exists() else []
    )


def test_of_diverging_crashing_and_healthy_trials_the_healthy_one_wins(tmp_path, small_corpus):
    space = {"training.learning_rate": [1e6, 2e-2, 1e-2]}
    path, out = write_sweep(tmp_path, small_corpus, space), tmp_path / "best"
    with started(path, "--out", out, "--json") as (process, folder):
        os.kill(wait_for(lambda: processes_of(folder / "trials/0001"))[0], signal.SIGKILL)
        stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr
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
    assert exported == Sweep.load(path).settings.updated({"training.learning_rate": 1e-2})


def test_pytext_report_nan_and_inf_weights_with_tensorboard_on(tmp_path, small_corpus):
    # So large a decay overflows AdamW's weights to Inf, and makes Adam's NaN.
    settings = {
        "metrics": {"channels": ["tensorboard"]},
        "training": {"learning_rate": 1e30, "weight_decay": 1e30},
    }
    path = write_sweep(tmp_path, small_corpus, {"training.optimizer": ["adamw", "adam"]}, settings)
    with started(path, "--out", tmp_path / "best") as (process, folder):
        stdout, stderr = process.communicate()
    for trial, kind in [("0000", "inf"), ("0001", "nan")]:
        events = EventAccumulator(str(folder / "trials" / trial / "training/tensorboard")).Reload()
        assert events.Scalars(f"train/embedding.weight/{kind}")[-1].value > 0
        assert "channel" not in (folder / "trials" / trial / "trial.log").read_text()
    assert len(re.findall(r"^- +\d +diverged at step \d+ +nan ", stdout, re.M)) == 2
    assert process.returncode == 1
    assert "error: no trial succeeded" in stderr
    assert not (tmp_path / "best").exists()


def test_a_trial_that_takes_too_long_is_killed(tmp_path, small_corpus):
    settings = {"training": {"epochs": 100_000, "patience": 0}}
    space = {"model.layers": [1]}
    path = write_sweep(tmp_path, small_corpus, space, settings, time_limit_seconds=scaled(0.5))
    report = run_sweep(Sweep.load(path))
    assert [(trial.status, trial.score) for trial in report.trials] == [("timed out", None)]
    (process,) = processes_of(report.folder / "trials/0000")
    assert not psutil.pid_exists(process)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_trial_that_runs_out_of_memory_is_recorded(tmp_path, small_corpus):
    settings = {"model": {"width": 8192}}  # one of its matrices takes 1 GiB
    space = {"model.layers": [1]}
    path = write_sweep(tmp_path, small_corpus, space, settings, memory_limit_gib=1.5)
    report = run_sweep(Sweep.load(path))
    assert [trial.status for trial in report.trials] == ["out of memory"]
    assert report.best is report.model is None


def test_an_exception_in_a_trial_is_recorded(tmp_path, small_corpus):
    def block_the_trial(label, done, total):
        if label == "Running trials" and not done:
            (folder,) = (work / "sweeps").iterdir()
            (folder / "trials/0000").mkdir(parents=True)
            (folder / "trials/0000/training").write_text("a file where a folder belongs")

    work = tmp_path / "work"
    sweep = Sweep.load(
        write_sweep(tmp_path, small_corpus, {"model.layers": [1]}), {"work_dir": work}
    )
    report = run_sweep(sweep, progress=block_the_trial)
    assert report.trials[0].status == "crashed"
    assert "FileExistsError" in report.trials[0].reason
    assert "Traceback" in (report.folder / "trials/0000/trial.log").read_text()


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
    with started(path) as (process, folder):
        first, second = folder / "trials/0000", folder / "trials/0001"
        wait_for(lambda: processes_of(second))
        process.send_signal(signal.SIGSTOP)
        trial_process = psutil.Process(processes_of(second)[0])
        wait_for(lambda: "epoch 2," in (second / "trial.log").read_text())
        trial_process.suspend()
        with pytest.raises(BusyError, match="this sweep"):
            run_sweep(Sweep.load(path))
    wait_for(lambda: not trial_process.is_running() or trial_process.status() == "zombie")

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


def test_a_lagging_trial_is_pruned(tmp_path, small_corpus):
    space, settings = {"training.learning_rate": [1e-2, 1e-6]}, {"training": {"epochs": 4}}
    path = write_sweep(tmp_path, small_corpus, space, settings, prune_after_trials=1)
    report = run_sweep(Sweep.load(path))
    assert [trial.status for trial in report.trials] == ["complete", "pruned"]
    losses = MetricsReader(report.folder / "trials/0001/training").scalars("eval", "loss")
    assert len(losses) == 2
    assert (report.trials[1].step, report.trials[1].score) == (losses[-1][0], None)


def test_a_model_that_writes_nothing_useful_does_not_compete(tmp_path, small_corpus):
    settings = {"sampling": {"max_tokens": 16, "max_rewinds": 0}}
    space = {"model.layers": [1]}
    path = write_sweep(tmp_path, small_corpus, space, settings, objective="useful_per_second")
    (trial,) = run_sweep(Sweep.load(path)).trials
    assert (trial.status, trial.score) == ("sampling failed", None)
    assert "acceptance has collapsed" in trial.reason


def test_the_speed_objective_ranks_sampling_settings_on_one_model(tmp_path, small_corpus):
    # So small a model writes nothing that compiles.
    sampling = {f"require_{name}": False for name in FILTERS} | {"min_tokens": 0, "max_tokens": 16}
    space = {"sampling.batch_size": [1, 32]}
    options = {"objective": "useful_per_second", "samples": 32}
    path = write_sweep(tmp_path, small_corpus, space, {"sampling": sampling}, **options)
    report = run_sweep(Sweep.load(path), tmp_path / "best")
    best, other = report.trials
    assert best.score > other.score > 0
    assert best.validation_loss == other.validation_loss
    assert not (report.folder / "trials/0001/training").exists()
    assert len(list((report.folder / "trials/0001/samples").glob("*.cl"))) == 32
    settings = progsmith.Settings.load(report.model / "settings.toml")
    assert settings.sampling.batch_size == best.values["sampling.batch_size"]
    assert progsmith.sample(report.model, 2, tmp_path / "out", settings=settings).emitted == 2
