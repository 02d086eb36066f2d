"""Failures reach the consumer, and nothing outlives the stream or grows with the data."""

import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from itertools import islice

import h5py
import numpy as np
import psutil
import pytest
from hdf5_files import corrupt_chunk, joined, streamed, write

from progsmith.stream import HDF5Stream, StreamError


@pytest.fixture(autouse=True)
def nothing_is_left_behind(tmp_path):
    before = set(threading.enumerate())
    yield
    assert set(threading.enumerate()) <= before
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]


@pytest.mark.parametrize("options", [{}, {"ordered": False}, {"shuffle": True}, {"workers": 0}])
def test_a_corrupt_chunk_names_file_dataset_and_rows(numbers, options):
    corrupt_chunk(numbers, "y", 7)
    with pytest.raises(StreamError, match=r"dataset 'y' of .*numbers\.h5.*rows 350 to 399"):
        list(HDF5Stream(numbers, ["x", "y"], 10, **options))


@pytest.mark.parametrize("transform", [None, dict])
def test_the_batches_before_a_failure_arrive(numbers, transform):
    corrupt_chunk(numbers, "y", 7)
    stream = HDF5Stream(numbers, "y", 10, block_rows=50, transform=transform)
    with pytest.raises(StreamError):
        list(stream)
    assert stream.position == 35


def test_a_failure_inside_h5py_is_reported_too(tmp_path):
    path = write(tmp_path / "a.h5", {"chunks": (10,), "compression": "gzip"}, x=np.arange(100))
    corrupt_chunk(path, "x", 2)
    with pytest.raises(StreamError, match=r"rows 20 to 29 of dataset 'x' of .*a\.h5"):
        streamed(path, block_rows=10)


@pytest.mark.parametrize("error", [ValueError, StopIteration, SystemExit, MemoryError])
@pytest.mark.parametrize("ordered", [True, False])
def test_a_failing_or_dying_transform_names_its_rows(numbers, error, ordered):
    def transform(batch):
        if batch["x"][0] == 300:
            raise error("boom")

    with pytest.raises(StreamError, match=r"rows 300 to 399 of dataset 'x' of .*boom") as raised:
        list(HDF5Stream(numbers, "x", 100, transform=transform, ordered=ordered))
    assert isinstance(raised.value.__cause__, error)


def test_a_failing_transform_names_shuffled_rows(numbers):
    row = next(iter(HDF5Stream(numbers, "x", 1, shuffle=True, start=5)))["x"][0]
    with pytest.raises(StreamError, match=f"rows {row} to {row} of"):
        list(HDF5Stream(numbers, "x", 1, shuffle=True, start=5, transform=lambda batch: 1 / 0))


def test_a_truncated_file_is_refused(numbers):
    stream = HDF5Stream(numbers, "x", 10)
    os.truncate(numbers, 5000)
    with pytest.raises(StreamError, match=r"rows 0 to 999 of dataset 'x'.*truncated"):
        list(stream)
    with pytest.raises(StreamError, match=r"numbers\.h5.*truncated"):
        HDF5Stream(numbers, "x", 10)


@pytest.mark.parametrize("name", ["x", "y"])
def test_a_file_that_shrinks_while_it_is_read(numbers, name):
    batches = iter(HDF5Stream(numbers, name, 10, block_rows=10))
    first = next(batches)
    os.truncate(numbers, 0)
    with pytest.raises(StreamError, match=rf"rows \d+ to \d+ of dataset '{name}'.*truncated"):
        list(batches)
    assert first[name].max() == 9


def test_a_replaced_file_is_not_read_at_its_old_addresses(tmp_path):
    path = write(tmp_path / "a.h5", x=np.arange(100))
    with HDF5Stream(path, "x", 10) as stream:
        list(stream)
        write(tmp_path / "b.h5", first=np.zeros(50), x=-np.arange(100)).replace(path)
        with pytest.raises(StreamError, match="changed while the stream was open"):
            list(stream)
    assert joined(stream).min() == -99
    stream.close()
    write(tmp_path / "b.h5", x=np.zeros(100)).replace(path)
    with pytest.raises(StreamError, match="shape or type changed"):
        list(stream)


def test_breaking_off_ends_the_threads_and_the_next_iteration_starts_over(numbers):
    stream, before = HDF5Stream(numbers, "x", 10, block_rows=10), threading.active_count()
    for _ in stream:
        assert threading.active_count() > before
        break
    assert threading.active_count() <= before
    assert joined(stream).tolist() == list(range(1000))


def test_closing_is_repeatable_and_never_looks_like_the_end_of_the_data(numbers):
    with HDF5Stream(numbers, "x", 10, memory_map=True) as stream:
        batches = iter(stream)
        next(batches)
        stream.read(0).result()
    stream.close()
    with pytest.raises(StreamError, match="closed"):
        next(batches)
    with stream:
        assert len(joined(stream)) == 1000
        assert stream.read(5).result() == {"x": 5}


def test_closing_does_not_wait_for_a_stuck_transform(numbers, monkeypatch):
    monkeypatch.setattr("progsmith.stream.pool._CLOSE_SECONDS", 0.01)
    stuck, go_on, threads = threading.Event(), threading.Event(), set()

    def transform(batch):
        threads.add(threading.current_thread())
        if batch["x"][0]:
            stuck.set()
            go_on.wait()

    try:
        with HDF5Stream(numbers, "x", 10, workers=1, transform=transform) as stream:
            batches = iter(stream)
            next(batches)
            stuck.wait()
        (worker,) = threads
        assert worker.is_alive()
    finally:
        go_on.set()
    worker.join()


def test_a_stream_works_inside_an_h5py_callback(numbers):
    lengths = {}

    def visit(name, _):
        with HDF5Stream(numbers, name, 100) as stream:
            lengths[name] = len(joined(stream, name)), len(stream.read().result()[name])

    with h5py.File(numbers) as file:
        file.visititems(visit)
    assert lengths == {"x": (1000, 1000), "y": (1000, 1000)}


def test_a_callback_does_not_wait_for_a_thread_that_waits_for_h5py(numbers):
    background = HDF5Stream(numbers, "x", 100, workers=1)
    opening = threading.Thread(target=HDF5Stream, args=(numbers, "y", 100))
    seen = []

    def visit(*_):
        opening.start()
        opening.join(0.1)  # It now holds the stream's lock, and waits for h5py's.
        seen.append(int(background.read(7).result()["x"]))
        return True

    with background, h5py.File(numbers) as file:
        file.visititems(visit)
    opening.join()
    assert seen == [7]


PROGRAM = """
import sys
from progsmith.stream import HDF5Stream
batches = iter(HDF5Stream(sys.argv[1], ["x", "y"], 10, cyclic=True))
next(batches)
print("torch" in sys.modules, flush=True)
"""


def test_a_program_exits_without_closing_and_never_imports_torch(numbers):
    command = [sys.executable, "-c", PROGRAM, numbers]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stdout, result.stderr) == (0, "False\n", "")


def test_ctrl_c_ends_a_program(numbers):
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
        f"{PROGRAM}for batch in batches: pass"
    )
    with subprocess.Popen([sys.executable, "-c", program, numbers], stdout=subprocess.PIPE) as run:
        try:
            run.stdout.readline()
            run.send_signal(signal.SIGINT)
            assert run.wait(60) == -signal.SIGINT
        finally:
            run.kill()


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """32 MiB in rows of 4 KiB, each filled with its number."""
    rows = np.tile(np.arange(8192, dtype=np.int32)[:, None], 1024)
    return write(tmp_path_factory.mktemp("large") / "a.h5", x=rows)


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"memory_map": True}], ids=str)
@pytest.mark.parametrize("batch_size", [1, 32, 100])
def test_a_batch_that_is_kept_never_changes(large, options, batch_size):
    with HDF5Stream(large, "x", batch_size, block_rows=64, **options) as stream:
        kept = [
            (batch["x"][:, 5:], batch["x"][:, 0].copy()) for batch in islice(stream, 0, None, 7)
        ]
    assert all((view == ids[:, None]).all() for view, ids in kept)


def test_a_batch_can_be_changed_in_place(numbers):
    with HDF5Stream(numbers, "y", 10, block_rows=10) as stream:
        for batch in stream:
            batch["y"][...] = -1
        assert joined(stream, "y").min() == 0


@pytest.mark.parametrize("ordered", [True, False])
def test_a_slow_consumer_does_not_grow_memory(large, ordered):
    seen = []
    options = {"workers": 2, "block_rows": 64, "ordered": ordered, "cyclic": True}
    tracemalloc.start()
    try:
        with HDF5Stream(large, "x", 64, transform=lambda b: seen.append(1) or b, **options) as s:
            for _ in islice(s, 200):
                time.sleep(0.001)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 200 <= len(seen) <= 210
    assert peak < large.stat().st_size / 4


@pytest.mark.skipif(sys.platform != "linux", reason="reads the mappings from /proc")
def test_mapped_pages_are_given_back(large):
    def resident():
        return [area.rss for area in psutil.Process().memory_maps() if area.path == str(large)]

    with HDF5Stream(large, "x", 256, block_rows=256, memory_map=True) as stream:
        assert sum(int(batch["x"].max()) > 0 for batch in stream) == 32
        assert resident()[0] < large.stat().st_size / 4
    assert not resident()
