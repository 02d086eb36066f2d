import threading

import numpy as np
import pytest
from hdf5_files import corrupt_chunk, write

from progsmith.stream import HDF5Stream, StreamError

ROWS = np.arange(1000)


@pytest.fixture(autouse=True)
def many_small_reads(monkeypatch):
    monkeypatch.setattr("progsmith.stream.lookup._NEIGHBOURHOOD_BYTES", 1)
    monkeypatch.setattr("progsmith.stream.lookup._GROUP_BYTES", 80_000)


@pytest.mark.parametrize(
    "rows",
    [
        0,
        -1,
        np.uint64(7),
        slice(None),
        slice(5, 900, 7),
        slice(None, None, -3),
        slice(990, 2000),
        slice(5, 5),
        [],
        [999, 3, -1, 3, 0, 512],
        np.array([127, -128], np.int8),
        np.random.default_rng(0).integers(-1000, 1000, 700),
        ROWS % 3 == 0,
    ],
)
def test_rows_are_chosen_as_in_numpy(numbers, rows):
    with HDF5Stream([numbers], ["x", "y"], 10, shuffle=True) as stream:
        batch = stream.read(rows).result()
    assert np.array_equal(batch["x"], ROWS[rows])
    assert np.array_equal(batch["y"], np.tile(ROWS[:, None], 64)[rows])


def test_rows_are_counted_across_files(numbers):
    with HDF5Stream([numbers, numbers], "x", 10) as stream:
        assert stream.read([1999, 999, 1000]).result()["x"].tolist() == [999, 999, 0]


def test_a_table_by_column_condition_and_sorted_order(tmp_path):
    records = np.rec.fromarrays([ROWS, ROWS * 7 % 10], names="id,score")
    with HDF5Stream(write(tmp_path / "a.h5", t=records), "t", 10) as stream:
        assert stream.read(3, columns="score").result() == {"t": {"score": 1}}
        found = stream.read(
            slice(500),
            columns=["id"],
            where=lambda batch: batch["t"]["score"] >= 8,
            order_by=lambda batch: -batch["t"]["score"],
        ).result()
        assert list(found["t"]) == ["id"]
        assert found["t"]["id"].tolist() == [*range(7, 500, 10), *range(4, 500, 10)]
        nothing = stream.read(where=lambda b: b["t"]["id"] < 0, order_by=lambda b: b["t"]["id"])
        assert nothing.result()["t"]["id"].shape == (0,)


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"rows": 1000}, r"row 1000 is out of range: .*numbers\.h5 has 1000 rows"),
        ({"rows": [0, -1001]}, "row -1001 is out of range"),
        ({"rows": [True, False]}, "mask of shape"),
        ({"rows": [0.5]}, "rows are chosen with"),
        ({"rows": slice(0, 5, 0)}, "cannot be zero"),
        ({"rows": [60]}, r"rows 60 to 60 of dataset 'y'.*corrupt"),
        ({"rows": [0], "columns": "a"}, "no table"),
        ({"rows": [0], "where": lambda batch: batch["z"]}, "where failed on rows 0 to 0.*KeyError"),
        ({"rows": [0], "where": lambda batch: batch["x"]}, "must give booleans"),
        ({"rows": [0], "order_by": lambda batch: batch["y"]}, "one value a row"),
    ],
)
def test_a_bad_request_fails_alone(numbers, workers, request_, message):
    corrupt_chunk(numbers, "y", 1)
    with HDF5Stream(numbers, ["x", "y"], 10, workers=workers) as stream:
        bad, good = stream.read(**request_), stream.read([49, 100])
        with pytest.raises(StreamError, match=message):
            bad.result()
        assert good.result()["x"].tolist() == [49, 100]


def test_a_request_waits_in_the_background_with_its_own_copy_of_the_rows(numbers):
    go_on, rows = threading.Event(), [1, 2]
    with HDF5Stream(numbers, "x", 10, workers=1) as stream:
        stream.read([0], where=lambda batch: [go_on.wait(60)])
        queued = stream.read(rows)
        rows[0] = 5
        assert not queued.done()
        go_on.set()
        assert queued.result()["x"].tolist() == [1, 2]
