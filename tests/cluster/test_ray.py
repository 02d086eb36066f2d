"""All on one private Ray instance, with two CPUs and a GPU that torch cannot use."""

import os
import signal
import socket
import sys
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import optuna
import psutil
import pytest
import torch
import worker_tasks
from fuzz_tools import FUNCTIONS, campaign_in, failing_on, write_testbeds
from sweep_files import write_sweep
from waiting import has_ended, wait_for

import progsmith
from progsmith.analysis.inputs import ProgramFile
from progsmith.errors import SettingsError, ToolchainError
from progsmith.execution import Driver
from progsmith.models.gpus import device_type_on_cluster
from progsmith.sweep import Sweep, run_sweep
from progsmith.sweep.pool import open_trial_pool
from progsmith.workers import (
    Allocation,
    ClusterError,
    RayPool,
    WorkerLost,
    join_cluster,
    open_pool,
    worker_state,
)

ON_RAY = {"cluster": "local", "workers": 2}


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        # Only a count, as it is for the GPU of another maker.
        patch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 1}')
        joined = join_cluster(progsmith.Settings(**ON_RAY))
    yield joined
    sys.modules["ray"].shutdown()


def descendants():
    """Yield each with its command line, which Ray sets to the task that a worker is in."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            yield process, " ".join(process.cmdline())


def kill_a_worker():
    """Kill one of Ray's workers, which is a busy one unless all the work is already done."""
    workers = {process: line for process, line in descendants() if line.startswith("ray::")}
    busy = [process for process, line in workers.items() if line.startswith("ray::run_task")]
    idle = [process for process, line in workers.items() if line.startswith("ray::IDLE")]
    (busy or idle)[0].kill()


# These three come before the cluster is started, since a process stays with its first.
@pytest.mark.parametrize("name", ["head", "ray://head:10001", "head:99999"])
def test_a_malformed_address_is_refused(name):
    with pytest.raises(SettingsError, match="HOST:PORT"):
        progsmith.Settings().updated({"cluster": name})


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ToolchainError, match=r"pip install .*\[ray\]"):
        join_cluster(progsmith.Settings(**ON_RAY))


def test_an_address_where_nothing_listens_is_named():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ClusterError, match=f"{address}: .*refused"):
            join_cluster(progsmith.Settings(cluster=address))


def test_the_private_instance_keeps_to_loopback(cluster):
    addresses = []
    for process, command in descendants():
        assert "dashboard.py" not in command
        with suppress(psutil.Error):
            if "raylet" in command:
                assert process.environ()["RAY_USAGE_STATS_ENABLED"] == "0"
            addresses += [ip_address(link.laddr.ip) for link in process.net_connections()]
    assert addresses
    assert all((getattr(ip, "ipv4_mapped", None) or ip).is_loopback for ip in addresses)


def test_a_crash_or_a_hang_is_the_outcome_of_its_task(cluster, tmp_path):
    settings = progsmith.Settings(cluster="local", workers=1)
    with open_pool(settings, timeout_seconds=60) as pool:
        crash = pool.submit(worker_tasks.crash_noisily)
        hang = pool.submit(worker_tasks.hang_with_a_child, tmp_path / "ids", timeout_seconds=0.2)
        hunger = pool.submit(bytearray, 8 << 30)
        assert pool.submit(abs, -3).result() == 3
        errors = [task.exception() for task in (crash, hang, hunger)]
    assert all(isinstance(error, WorkerLost) for error in errors)
    assert [error.reason for error in errors] == ["crash", "timeout", "memory"]


def test_a_campaign_finds_and_reduces_a_crash(cluster, tmp_path):
    crashing = failing_on(r"\] % ", f"echo $RAY_JOB_ID > {tmp_path}/job; kill -SEGV $$")
    options = {"testbeds": write_testbeds(tmp_path, "{source}", mine=crashing), "only": ["mine"]}
    [finding] = campaign_in(tmp_path, FUNCTIONS[:1], changes=ON_RAY, **options).findings
    assert (finding.kind, finding.is_reduced) == ("crash", True)
    assert (tmp_path / "job").read_text().strip()


def test_a_node_with_other_tools_is_refused(cluster):
    settings = progsmith.Settings(cluster="local", workers=1)
    with (
        open_pool(settings, timeout_seconds=60, tools=os.getpid) as pool,
        pytest.raises(ClusterError, match="same compilers"),
    ):
        pool.submit(abs, -3).result()


def test_a_process_is_initialised_once_and_replaced_when_it_is_always_killed(cluster):
    with RayPool(Allocation(1), os.getpid, timeout_seconds=60, retry_lost=True) as pool:
        assert pool.submit(worker_state).result() == pool.submit(os.getpid).result()
        with pytest.raises(ClusterError, match=r"4 Ray workers in a row .* was killed"):
            pool.submit(signal.raise_signal, signal.SIGKILL).result()


def test_a_process_sees_the_gpu_and_the_cpus_that_ray_reserved(cluster):
    with RayPool(Allocation(1, cpus=2, gpus=1)) as pool:
        assert pool.submit(os.getenv, "CUDA_VISIBLE_DEVICES").result() == "0"
        assert pool.submit(os.getenv, "OMP_NUM_THREADS").result() == "2"


def test_closing_a_pool_ends_its_running_task_and_leaves_nothing(cluster, tmp_path):
    with RayPool(Allocation(1), timeout_seconds=600) as pool:
        hang = pool.submit(worker_tasks.hang_with_a_child, tmp_path / "ids")
        wait_for((tmp_path / "ids").exists)
    assert isinstance(hang.exception(), ClusterError | WorkerLost)
    *processes, folder = (tmp_path / "ids").read_text().split()
    wait_for(lambda: all(map(has_ended, processes)) and not Path(folder).exists())


def test_a_node_without_the_shared_folder_is_refused(cluster, tmp_path):
    sweep = Sweep.load(write_sweep(tmp_path, "absent", {"model.layers": [1]}, ON_RAY))
    with (
        open_trial_pool(sweep, "cpu", 1, tmp_path / "absent", tmp_path) as (pool, _),
        pytest.raises(ClusterError, match=r"absent; this job needs .* a shared file system"),
    ):
        pool.submit(os.getpid).result()


def test_the_corpus_is_the_same_though_a_worker_is_killed(cluster, small_corpus, tmp_path):
    step = {"function": "worker_tasks:kill_parent_once", "options": {"mark": f"{tmp_path}/mark"}}
    settings = progsmith.Settings(work_dir=tmp_path / "local", workers=1, corpus={"passes": [step]})
    on_ray = progsmith.build_corpus(small_corpus, settings.updated(ON_RAY | {"work_dir": tmp_path}))
    assert (tmp_path / "mark").exists()
    local = progsmith.build_corpus(small_corpus, settings)
    assert on_ray.digest == local.digest
    assert on_ray.summary == local.summary


def test_samples_are_the_same_though_a_worker_is_killed(
    cluster, tiny_model, tiny_settings, tmp_path
):
    def sample(name, changes, observers=()):
        settings = tiny_settings.updated(changes)
        out = tmp_path / name
        report = progsmith.sample(tiny_model, 17, out, settings=settings, observers=observers)
        return report, {file.name: file.read_text() for file in out.glob("[!.]*")}

    kills = [kill_a_worker]
    few_slots = {"sampling.batch_size": 1}  # so that blocks are small, and work is left
    report, on_ray = sample("ray", ON_RAY | few_slots, [lambda _: kills and kills.pop()()])
    assert not kills
    assert report.tokens_generated >= report.tokens_emitted > 0
    assert len(on_ray) == 18
    assert on_ray == sample("local", {})[1]


def test_a_gpu_that_torch_cannot_use_is_passed_over(cluster, tiny_model, tmp_path, caplog):
    if torch.cuda.is_available():
        pytest.skip("the GPU is a real one")
    assert cluster.has_gpus
    assert device_type_on_cluster(progsmith.Settings(**ON_RAY)) == "cpu"
    assert "the cluster's GPUs cannot be used" in caplog.text
    settings = progsmith.Settings(device="cuda", work_dir=tmp_path / "work", **ON_RAY)
    with pytest.raises(ClusterError, match="the device is cuda, but"):
        progsmith.sample(tiny_model, 1, tmp_path / "out", settings=settings)


def test_kernels_are_driven_without_the_work_directory(cluster, tmp_path):
    bodies = {"PASS": "a[i] *= 2;", "CRASH": "a[(long)(i + 1) << 44] = a[i];", "NO_OUTPUT": ""}
    kernel = "kernel void k(global int* a) { int i = get_global_id(0); %s }"
    files = [ProgramFile(name, kernel % body) for name, body in bodies.items()]
    execution = {"sizes": [1024], "runs": 1, "attempts": 1}
    settings = progsmith.Settings(work_dir=tmp_path, execution=execution, **ON_RAY)
    with Driver(settings.updated({"workers": 1})) as driver:
        rows = list(driver.time(files))
    assert [(row.file, row.outcome) for row in rows] == [(name, name) for name in bodies]
    assert rows[0].kernel_time_ns > 0
    assert all(row.device.startswith("CPU|") for row in rows)
    assert not list(tmp_path.iterdir())


def test_a_data_set_is_timed_on_the_nodes(cluster, tmp_path):
    text = "kernel void k(global int* a) { a[get_global_id(0)] *= 2; }"
    settings = {"work_dir": tmp_path, "execution.sizes": [256], "workers": 1, **ON_RAY}
    [row] = progsmith.dataset(text, devices=["cpu:basic"], work_groups=[4, 64], settings=settings)
    assert min(row["runtime_wg4"], row["runtime_wg64"]) > 0
    assert not (tmp_path / "cache/opencl").exists()


def test_trials_run_at_once(cluster, small_corpus, tmp_path):
    space = {"training.learning_rate": [0.01, 1e-6]}
    settings = ON_RAY | {"work_dir": str(tmp_path / "work")}
    sweep = Sweep.load(write_sweep(tmp_path, small_corpus, space, settings))
    begun = []

    def progress(stage, done, total):
        if stage == "Running trials" and done:
            begun.append(len(list(tmp_path.glob("work/sweeps/*/trials/*"))))

    report = run_sweep(sweep, progress=progress)
    assert begun[0] == 2
    assert [(trial.number, trial.status) for trial in report.trials] == [
        (0, "complete"),
        (1, "complete"),
    ]
    assert "cluster" not in (report.model / "settings.toml").read_text()
    stored = optuna.load_study(study_name=None, storage=f"sqlite:///{report.folder}/study.sqlite")
    losses = [{1: pytest.approx(trial.score)} for trial in report.trials]
    assert [trial.intermediate_values for trial in stored.trials] == losses
