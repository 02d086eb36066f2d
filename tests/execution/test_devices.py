"""A device that does not work, or a machine that fails, is never a kernel's outcome."""

import csv
import resource
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from cli_process import command, progsmith, refusal, summary_of, without

from progsmith.config import Settings
from progsmith.errors import BrokenDevice, SettingsError
from progsmith.execution import Driver, KernelFile, read_kernel_files
from progsmith.execution.runtimes import how_to_get_a_device, packaged_libraries
from progsmith.pipeline.dataset import build_dataset
from progsmith.pipeline.sampling import open_sampler
from progsmith.workers import MachineError, Pool, surviving_kills

pytest.importorskip("pyopencl")

EXAMPLES = Path(__file__).parents[2] / "examples" / "drive"
TWICE = "kernel void twice(global int* a) { a[get_global_id(0)] *= 2; }"
# The first makes every runtime fail every build, and the second only PoCL.
NO_BUILDS = {"PYOPENCL_BUILD_OPTIONS": "-Dkernel=no_such_word"}
NO_POCL = {"POCL_EXTRA_BUILD_FLAGS": "-no-such-processor"}

needs_intel = pytest.mark.skipif(
    not any("intel" in library.name for library in packaged_libraries()),
    reason="needs the extra `intel`",
)


@pytest.fixture
def settings(tmp_path):
    return Settings(work_dir=tmp_path / "work", workers=1, execution={"sizes": [256], "runs": 1})


def outcomes_of_examples(driver, settings):
    rows = driver.time(read_kernel_files([EXAMPLES], settings.corpus))
    return [(Path(row.file).name, row.outcome, row.detail) for row in rows]


def test_commands_stop_once_if_no_device_can_build(tmp_path):
    message = refusal("drive", EXAMPLES, "--out", tmp_path / "times.csv", env=NO_BUILDS)
    assert message.startswith("no OpenCL device works")
    assert "cannot build a kernel that is known to be good" in message
    assert " install " in message.splitlines()[-1]
    assert not (tmp_path / "times.csv").exists()

    slow = without(tmp_path, "optuna", "pyarrow", "ray", "sklearn")["PYTHONPATH"]
    env = NO_BUILDS | {"PYTHONPATH": slow}
    summary = summary_of(progsmith("doctor", "--json", env=env, status=1))
    (broken,) = (check for check in summary["checks"] if check["broken"])
    assert (broken["name"], broken["detail"]) == ("opencl", message.strip())
    assert "[drive]" not in broken["detail"] + broken["remedy"]


def test_nothing_is_sampled_or_tabulated_on_a_device_that_cannot_build(
    settings, tmp_path, monkeypatch
):
    from progsmith.languages import get_language

    monkeypatch.setenv(*next(iter(NO_BUILDS.items())))
    with pytest.raises(BrokenDevice, match="known to be good"):
        build_dataset([EXAMPLES], tmp_path / "set.csv", gpu="0", settings=settings)
    runnable = settings.updated({"sampling.runnable": True, "execution.device": "0"})
    with pytest.raises(BrokenDevice), open_sampler(get_language("opencl"), runnable):
        pass


def test_the_advice_is_never_to_install_what_is_there():
    assert "[intel]" not in how_to_get_a_device(has_intel=True)


@needs_intel
def test_intels_runtime_takes_over_from_a_broken_pocl_and_agrees(settings, monkeypatch, caplog):
    with Driver(settings) as driver:  # PoCL, on every processor that it knows
        usual = outcomes_of_examples(driver, settings)
    with Driver(settings, "intel") as driver:  # PoCL's device may have that in its name too.
        assert "Intel(R)_OpenCL" in driver.device_name
    monkeypatch.setenv(*next(iter(NO_POCL.items())))
    with Driver(settings) as driver:
        assert "Intel(R)_OpenCL" in driver.device_name
        assert outcomes_of_examples(driver, settings) == usual
    assert [outcome for _, outcome, _ in usual] == ["PASS", "OUT_OF_BOUNDS", "PASS"]
    assert "is passed over, because it cannot build" in caplog.text


def test_a_device_that_stops_working_blames_no_kernel(settings, monkeypatch):
    with Driver(settings) as driver:
        monkeypatch.setenv(*next(iter(NO_BUILDS.items())))  # for the workers that start later
        with pytest.raises(BrokenDevice, match="has stopped working"):
            driver.check([TWICE])()


def test_build_options_that_no_kernel_could_have_are_refused(settings):
    with pytest.raises(SettingsError, match="with the build options '-cl-go-faster'"):
        Driver(settings.updated({"execution.build_options": "-cl-go-faster"}))
    with pytest.raises(SettingsError, match="closing quotation"):
        settings.updated({"execution.build_options": "-DA='"})


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")
def test_a_simulator_is_no_gpu_and_is_not_timed(settings):
    helper = "inline int twice(int x) { return 2 * x; }\n"  # which has no body unless inlined
    text = helper + "kernel void k(global int* a) { a[0] = twice(a[0]); }"
    with Driver(settings, "oclgrind") as driver:
        (row,) = driver.time([KernelFile("k.cl", text)])
    assert (row.device.partition("|")[0], row.outcome) == ("SIMULATOR", "PASS")
    assert row.kernel_time_ns is None


def test_a_write_that_fails_is_an_error_and_a_rerun_passes(tmp_path):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    (tmp_path / "odd\rname.cl").write_text(TWICE)
    arguments = ("drive", tmp_path, "--size", 256, "--runs", 1, "--out", tmp_path / "times.csv")
    ended = subprocess.run(
        command(*arguments), preexec_fn=small_files, capture_output=True, text=True
    )
    assert ended.returncode == 1
    assert ended.stderr.startswith("error: cannot write in")
    assert len(ended.stderr.splitlines()) == 1

    progsmith(*arguments)
    first = (tmp_path / "times.csv").read_bytes()
    assert "already has 1 of the 1" in progsmith(*arguments).stderr
    assert (tmp_path / "times.csv").read_bytes() == first
    with (tmp_path / "times.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert (Path(row["file"]).name, row["outcome"]) == ("odd\rname.cl", "PASS")


def test_a_worker_that_is_killed_in_a_kernel_is_replaced(settings):
    endless = "kernel void k(global int* a, int n) { while (n > 0) a[get_global_id(0)] += 2; }"
    with Driver(settings.updated({"execution.timeout_seconds": 0.5})) as driver:
        before = set(psutil.Process().children(recursive=True))
        with ThreadPoolExecutor(1) as threads:
            verdicts = threads.submit(driver.check([endless, TWICE]))
            # The journal's last entry is then a build or a run.
            journals = (settings.work_dir / "cache" / "opencl").glob
            while not any(b"build" in path.read_bytes() for path in journals("*/tmp*")):
                assert not verdicts.done()
                time.sleep(0.01)
            victims = set(psutil.Process().children()) - before
            for process in victims:
                process.kill()
            assert victims
            assert [verdict.outcome for verdict in verdicts.result()] == ["TIMEOUT", "PASS"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGXCPU])
def test_a_worker_that_is_always_killed_is_the_machines_failure(how):
    with Pool(1, timeout_seconds=60) as pool, pytest.raises(MachineError, match="was killed"):
        surviving_kills(lambda: pool.submit(signal.raise_signal, how).result())
