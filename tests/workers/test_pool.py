import operator
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import worker_tasks
from time_limits import scaled
from waiting import has_ended, wait_for

from progsmith.workers import Pool, WorkerLost, results_of


def loss(future):
    with pytest.raises(WorkerLost) as caught:
        future.result()
    return caught.value


@pytest.fixture
def pool():
    with Pool(1, timeout_seconds=60, memory_bytes=1 << 30) as pool:
        yield pool


def test_workers_start_when_needed_run_side_by_side_and_are_reused(tmp_path):
    before = set(psutil.Process().children())  # An earlier test's may end at any time.
    with Pool(2, timeout_seconds=60) as pool:
        assert set(psutil.Process().children()) <= before
        meetings = [pool.submit(worker_tasks.meet, tmp_path, 2) for _ in range(2)]
        pids = {future.result() for future in meetings}
        later = [pool.submit(os.getpid) for _ in range(50)]
        assert len(pids) == 2
        assert {future.result() for future in later} <= pids
    assert set(psutil.Process().children()) <= before


def test_large_values_travel_both_ways(pool):
    assert pool.submit(bytes.upper, b"a" * 5_000_000).result() == b"A" * 5_000_000


def test_an_exception_reaches_the_future_and_spares_the_worker(pool):
    pid = pool.submit(os.getpid).result()
    with pytest.raises(ValueError, match="invalid literal"):
        pool.submit(int, "x").result()
    with pytest.raises(RuntimeError, match="TwoPartError: this and that"):
        pool.submit(worker_tasks.raise_what_cannot_be_unpickled).result()
    with pytest.raises(TypeError, match="pickle"):
        pool.submit(memoryview, b"").result()
    assert pool.submit(os.getpid).result() == pid


def test_a_crash_is_silent_and_costs_only_its_own_task(pool, capfd):
    crash, after = pool.submit(worker_tasks.crash_noisily), pool.submit(abs, -1)
    assert loss(crash).reason == "crash"
    assert str(loss(crash)).endswith("last words")
    assert after.result() == 1
    assert capfd.readouterr() == ("", "")


def test_a_hang_ends_the_whole_process_group_and_its_temporary_files(pool, tmp_path):
    report = tmp_path / "report"
    hang = pool.submit(worker_tasks.hang_with_a_child, report, timeout_seconds=scaled(1))
    assert pool.submit(abs, -1).result() == 1
    assert loss(hang).reason == "timeout"
    *pids, folder = report.read_text().split(maxsplit=2)
    wait_for(lambda: all(map(has_ended, pids)))
    assert not Path(folder).exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_of_many_calls_only_a_crash_is_lost_and_a_kill_is_tried_again(pool, tmp_path):
    calls = [
        (abs, -1),
        (worker_tasks.crash_noisily,),
        (worker_tasks.be_killed_once, tmp_path / "x"),
    ]
    first, crashed, killed = results_of(pool, operator.call, calls)
    assert (first, crashed.reason, killed) == (1, "crash", "x")


def test_the_memory_limit(pool):
    assert loss(pool.submit(bytearray, 2 << 30)).reason == "memory"
    assert len(pool.submit(bytearray, 1 << 20).result()) == 1 << 20


def test_a_worker_ignores_ctrl_c_and_is_replaced_if_killed_while_idle(pool):
    pid = pool.submit(os.getpid).result()
    os.kill(pid, signal.SIGINT)
    assert pool.submit(os.getpid).result() == pid
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: has_ended(pid))
    assert pool.submit(os.getpid).result() != pid


def test_closing_does_not_wait_for_tasks(tmp_path):
    with Pool(1, timeout_seconds=600) as pool:
        running = pool.submit(worker_tasks.hang_with_a_child, tmp_path / "report")
        queued = pool.submit(abs, -1)
        wait_for((tmp_path / "report").exists)
    assert loss(running).reason == "killed"
    assert queued.cancelled()


def test_forked_tasks_share_their_imports_and_no_state():
    with Pool(1, timeout_seconds=60, fork=True) as pool:
        pool.submit(os.chdir, "/").result()
        assert pool.submit(os.getcwd).result() == str(Path.cwd())
        assert pool.submit(os.getpid).result() != pool.submit(os.getpid).result()
        pool.submit(worker_tasks.imported_modules).result()
        assert pool.submit(eval, "'worker_tasks' in __import__('sys').modules").result()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ((worker_tasks.crash_noisily,), "crashed (Segmentation fault): last words"),
        ((signal.raise_signal, signal.SIGKILL), "was killed, perhaps for want of memory"),
        ((os._exit, 3), "crashed (exit status 3)"),
        ((os._exit, 0), "crashed (exit status 0)"),
        ((sys.exit, 4), "crashed (exit status 4)"),
    ],
)
@pytest.mark.parametrize("fork", [False, True])
def test_a_fork_is_lost_in_the_same_words_as_a_worker(fork, call, message):
    with Pool(1, timeout_seconds=60, fork=fork) as pool:
        assert str(loss(pool.submit(*call))) == message
        assert pool.submit(abs, -1).result() == 1


def test_workers_import_nothing_heavy(pool):
    assert not {"torch", "numba"} & pool.submit(worker_tasks.imported_modules).result()


def test_a_script_needs_no_main_guard_and_its_workers_die_with_it(tmp_path):
    script, report = tmp_path / "script.py", tmp_path / "report"
    script.write_text(
        f"import sys; sys.path.append({str(Path(worker_tasks.__file__).parent)!r})\n"
        "import worker_tasks; from progsmith.workers import Pool\n"
        "open('runs', 'a').write('once')\n"
        "Pool(1, timeout_seconds=600).submit(worker_tasks.hang_with_a_child, 'report').result()\n"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, script], cwd=tmp_path, env=environment) as parent:
        try:
            wait_for(report.exists)
        finally:
            parent.kill()
    *pids, folder = report.read_text().split(maxsplit=2)
    wait_for(lambda: all(map(has_ended, pids)))
    assert not Path(folder).exists()
    assert (tmp_path / "runs").read_text() == "once"
