import threading
from itertools import islice

import numpy as np
import pytest
from hdf5_files import corrupt_chunk, joined, listed, write
from hypothesis import given, settings
from hypothesis import strategies as st

from progsmith.stream import HDF5Stream, StreamError

REPORTED_ROWS = 68_933


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    ids = np.arange(REPORTED_ROWS, dtype=np.int32)
    path = write(tmp_path_factory.mktemp("reported") / "data.h5", id=ids)
    write(path, {"chunks": (32_768,), "compression": "gzip"}, label=ids.astype(np.uint8))
    return write(path, {"chunks": (5000, 2)}, pair=np.stack([ids, ~ids], 1).astype(np.int16))


@pytest.mark.parametrize("block_rows", [22_977, 22_978, 32_768])
@pytest.mark.parametrize("workers", range(1, 9))
@pytest.mark.parametrize("ordered", [True, False])
def test_the_reported_case_runs_200_passes(reported, ordered, workers, block_rows):
    names = ["id", "label", "pair"][: 2 + workers % 2]
    options = {"ordered": ordered, "workers": workers, "block_rows": block_rows}
    everything = np.arange(REPORTED_ROWS, dtype=np.int32)
    ids, passes = everything[:0], 0
    with HDF5Stream(reported, names, 10_000, cyclic=True, **options) as stream:
        for batch in stream:
            assert len(batch["id"]) == 10_000
            assert (batch["label"] == batch["id"].astype(np.uint8)).all()
            if "pair" in names:
                assert (batch["pair"][:, 1] == ~batch["id"].astype(np.int16)).all()
            ids = np.concatenate([ids, batch["id"]])
            if len(ids) >= REPORTED_ROWS:
                one_pass, ids = ids[:REPORTED_ROWS], ids[REPORTED_ROWS:]
                assert (
                    (one_pass if ordered else np.sort(one_pass, kind="stable")) == everything
                ).all()
                if (passes := passes + 1) == 200:
                    break
    assert passes == 200


@pytest.mark.parametrize("rows", [1, 3, 4, 5, 12])
@pytest.mark.parametrize("drop_last", [False, True])
def test_one_pass_keeps_the_short_batch_unless_asked(tmp_path, rows, drop_last):
    path = write(tmp_path / "a.h5", x=np.arange(rows))
    expected = [list(range(rows))[start : start + 4] for start in range(0, rows, 4)]
    expected = [batch for batch in expected if len(batch) == 4 or not drop_last]
    stream = HDF5Stream(path, "x", 4, drop_last=drop_last, workers=8)
    assert listed(stream) == expected
    assert len(stream) == stream.position == len(expected)


@pytest.mark.parametrize("shuffle", [False, True])
def test_batches_do_not_depend_on_the_workers(numbers, shuffle):
    runs = [
        listed(HDF5Stream(numbers, "x", 64, shuffle=shuffle, workers=workers, block_rows=400))
        for workers in range(9)
    ]
    assert all(run == runs[0] for run in runs)


@pytest.mark.parametrize("ordered", [True, False])
def test_a_cyclic_batch_can_be_longer_than_the_data(tmp_path, ordered):
    path = write(tmp_path / "a.h5", x=np.arange(3))
    stream = HDF5Stream(path, "x", 20, cyclic=True, ordered=ordered)
    assert joined(islice(stream, 33)).tolist() == [0, 1, 2] * 220


def test_each_shuffled_pass_is_a_new_aligned_permutation(reported):
    stream = HDF5Stream(reported, ["id", "label", "pair"], 9999, shuffle=True, cyclic=True)
    batches = list(islice(stream, 35))
    ids = joined(batches, "id")
    assert (joined(batches, "label") == ids.astype(np.uint8)).all()
    assert (joined(batches, "pair")[:, 0] == ids.astype(np.int16)).all()
    passes = ids[: 5 * REPORTED_ROWS].reshape(5, -1)
    assert (np.sort(passes) == np.arange(REPORTED_ROWS)).all()
    correlations = np.corrcoef([*passes, np.arange(REPORTED_ROWS)])
    assert np.abs(correlations - np.eye(6)).max() < 0.05


def test_a_seed_means_the_same_order_in_every_release(numbers):
    def first_batch(seed):
        return listed(HDF5Stream(numbers, "x", 5, shuffle=True, seed=seed))[0]

    assert first_batch(7) == [903, 245, 546, 711, 281]
    assert first_batch(8) != first_batch(7)


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr("progsmith.stream.stream._WINDOW_BYTES", 0)


@pytest.mark.usefixtures("small_windows")
def test_shuffling_moves_blocks_and_mixes_rows_between_them(numbers):
    batches = listed(HDF5Stream(numbers, "x", 40, shuffle=True, block_rows=10))
    blocks = [[row // 10 for row in batch] for batch in batches]
    assert all(len(set(window)) == 4 for window in blocks)
    assert all(np.count_nonzero(np.diff(window)) > 15 for window in blocks)
    assert np.mean([np.ptp(window) for window in blocks]) > 40


@pytest.mark.usefixtures("small_windows")
@settings(max_examples=60)
@given(data=st.data(), cyclic=st.booleans(), shuffle=st.booleans(), ordered=st.booleans())
def test_ranks_share_the_rows_and_resume(tmp_path_factory, data, cyclic, shuffle, ordered):
    world_size = data.draw(st.integers(1, 4))
    rows, batch_size = data.draw(st.integers(world_size, 60)), data.draw(st.integers(2, 12))
    cut = data.draw(st.integers(0, rows))
    folder = tmp_path_factory.mktemp("ranks")
    halves = np.split(np.arange(rows), [cut])
    paths = [write(folder / f"{index}.h5", x=half) for index, half in enumerate(halves)]
    options = {"cyclic": cyclic, "shuffle": shuffle, "block_rows": data.draw(st.integers(1, 20))}

    def run(count, **more):
        return listed(islice(HDF5Stream(paths, "x", batch_size, **options, **more), count))

    count = 6 if cyclic else None
    shares = [run(count, rank=rank, world_size=world_size) for rank in range(world_size)]
    in_turn = [batch for step in zip(*shares, strict=True) for batch in step]
    assert all(0 < len(batch) <= batch_size for batch in in_turn)
    alone = np.concatenate(run(count and count * world_size))
    assert np.concatenate(in_turn).tolist() == alone.tolist()
    for start in range(0, len(alone) - rows + 1, rows):
        assert sorted(alone[start : start + rows]) == list(range(rows))

    start = data.draw(st.integers(0, len(shares[-1])))
    last_rank = {"rank": world_size - 1, "world_size": world_size, "start": start}
    arrange = list if ordered or cyclic else sorted
    resumed = run(count and count - start, ordered=ordered or cyclic, **last_rank)
    assert arrange(resumed) == arrange(shares[-1][start:])


def test_ranks_that_cannot_be_equal_are_refused(numbers):
    with pytest.raises(StreamError, match="drop_last=True"):
        HDF5Stream(numbers, "x", 1, world_size=3)
    shares = [HDF5Stream(numbers, "x", 1, rank=r, world_size=3, drop_last=True) for r in range(3)]
    assert [joined(share).tolist() for share in shares] == [
        list(range(r, 999, 3)) for r in range(3)
    ]


def test_position_resumes_far_into_a_cycle(numbers):
    options = {"cyclic": True, "shuffle": True}
    stream = HDF5Stream(numbers, "x", 300, start=10**12, **options)
    batches = iter(stream)
    next(batches)
    assert stream.position == 10**12 + 1
    resumed = HDF5Stream(numbers, "x", 300, start=stream.position, **options)
    assert listed(islice(resumed, 9)) == listed(islice(batches, 9))


@pytest.mark.usefixtures("small_windows")
@pytest.mark.parametrize("shuffle", [False, True])
def test_resuming_does_not_read_what_it_skips(numbers, shuffle):
    options = {"shuffle": shuffle, "block_rows": 50 if shuffle else None}
    whole = list(HDF5Stream(numbers, "y", 100, **options))
    for chunk in np.unique(joined(whole[:4], "y") // 50):
        corrupt_chunk(numbers, "y", chunk)
    assert listed(HDF5Stream(numbers, "y", 100, start=4, **options), "y") == listed(whole[4:], "y")


def test_unordered_batches_overtake_a_slow_one_and_position_loses_none(numbers):
    go_on = threading.Event()

    def stall_the_second(batch):
        if batch["x"][0] == 100:
            go_on.wait()
        return int(batch["x"][0])

    with HDF5Stream(numbers, "x", 100, ordered=False, workers=2, transform=stall_the_second) as s:
        batches = iter(s)
        try:
            early = sorted(islice(batches, 3))
        finally:
            go_on.set()
        assert (early, s.position) == ([0, 200, 300], 1)
        assert sorted([*early, *batches]) == list(range(0, 1000, 100))
        assert s.position == 10


def test_an_unordered_batch_does_not_overtake_the_end_of_a_pass(numbers):
    next_pass_began, firsts = threading.Event(), []

    def stall_the_last(batch):
        firsts.append(first := int(batch["x"][0]))
        if first == 750:
            next_pass_began.wait()
        elif firsts.count(250) == 2:
            next_pass_began.set()
        return first

    options = {"ordered": False, "cyclic": True, "workers": 2, "transform": stall_the_last}
    with HDF5Stream(numbers, "x", 250, **options) as stream:
        assert sorted(islice(stream, 4)) == [0, 250, 500, 750]
