import os

import h5py
import numpy as np
import pytest
from hdf5_files import joined, listed, streamed, write

from progsmith.errors import ProgsmithError
from progsmith.stream import HDF5Stream, StreamError

RECORD = np.dtype(
    [
        ("id", ">u4"),
        ("big", "<u8"),
        ("name", "S5"),
        ("grid", ">f4", (2, 3)),
        ("at", [("x", "f8"), ("y", ">i2")]),
    ]
)


@pytest.fixture(params=[{}, {"chunks": (100,), "compression": "gzip", "shuffle": True}], ids=str)
def table(request, tmp_path):
    records, ids = np.zeros(250, RECORD), np.arange(250)
    records["id"] = records["name"] = records["at"]["x"] = ids
    records["big"] = np.uint64(2**64 - 1) - ids.astype("u8")
    records["grid"] = ids[:, None, None] + np.arange(3)
    records["at"]["y"] = -ids
    return write(tmp_path / "table.h5", request.param, t=records, x=ids), records


def test_a_table_becomes_nested_native_columns(table):
    path, records = table
    tables = [batch["t"] for batch in HDF5Stream(path, "t", 64, block_rows=100)]
    assert list(tables[0]) == list(RECORD.names)
    for name in ("id", "big", "name", "grid"):
        assert np.array_equal(joined(tables, name), records[name])
        assert tables[0][name].dtype == RECORD[name].base.newbyteorder("=")
        assert tables[0][name].flags.c_contiguous
    assert np.array_equal(joined([table["at"] for table in tables], "y"), records["at"]["y"])


@pytest.mark.parametrize("columns", [["id", "at/y"], {"t": ("id", "at/y")}])
def test_only_the_chosen_columns_are_streamed(table, columns):
    row = list(HDF5Stream(table[0], ["t", "x"], 64, columns=columns).rows())[70]
    assert row == {"t": {"id": 70, "at": {"y": -70}}, "x": 70}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("ID", "no column 'ID'; it has 'id', 'big'"),
        (["at/z"], "'t/at' has no column 'z'"),
        ({"x": "id"}, "'x', which is no table"),
        ([], "no column was chosen"),
    ],
)
def test_a_wrong_choice_of_columns_is_refused(table, columns, message):
    with pytest.raises(StreamError, match=message):
        HDF5Stream(table[0], ["t", "x"], 64, columns=columns)


def test_a_table_with_the_types_of_pytables(tmp_path):
    text = h5py.h5t.C_S1.copy()
    text.set_size(4)
    record = h5py.h5t.create(h5py.h5t.COMPOUND, 5)
    record.insert(b"text", 0, text)
    record.insert(b"flag", 4, h5py.h5t.STD_B8LE)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = h5py.h5d.create(file.id, b"t", record, h5py.h5s.create_simple((2,)))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.frombuffer(b"a\0zz\1full\0", "V5"), record)
    rows = [row["t"] for row in HDF5Stream(tmp_path / "a.h5", "t", 2).rows()]
    assert rows == [{"text": b"a", "flag": 1}, {"text": b"full", "flag": 0}]


@pytest.mark.parametrize("spell", [str, os.fsencode, lambda p: [p], lambda p: p.parent.glob("*")])
@pytest.mark.parametrize("name", ["group/é x", "/group/é x"])
def test_paths_and_names_as_people_give_them(tmp_path, spell, name):
    path = write(tmp_path / "dätä 1.h5", **{name: np.arange(9)})
    assert streamed(spell(path), name).tolist() == list(range(9))


def test_a_relative_path_survives_a_change_of_folder(numbers, monkeypatch):
    monkeypatch.chdir(numbers.parent)
    stream = HDF5Stream(numbers.name, "x", 100)
    monkeypatch.chdir("/")
    assert len(joined(stream)) == 1000


def test_without_a_batch_size_whole_blocks_are_delivered(numbers):
    stream = HDF5Stream(numbers, "x", None, block_rows=400)
    assert [len(batch["x"]) for batch in stream] == [400, 400, 200]


def test_files_join_end_to_end(tmp_path):
    pieces = np.split(np.arange(10), [3, 3, 4])
    paths = [write(tmp_path / f"{i}.h5", x=piece, y=-piece) for i, piece in enumerate(pieces)]
    stream = HDF5Stream(paths, ["x", "y"], 6)
    assert listed(stream) == [[0, 1, 2, 3, 4, 5], [6, 7, 8, 9]]
    assert np.array_equal(joined(stream, "y"), -np.arange(10))
    assert stream.row_count == 10


def test_files_join_side_by_side_and_tables_end_to_end(tmp_path):
    x = np.arange(10)
    left, right = write(tmp_path / "l.h5", a=x[:3], b=x[3:]), write(tmp_path / "r.h5", a=-x)
    stream = HDF5Stream({"x": left, "y": right}, {"x": ["a", "b"], "y": "a"}, 4, shuffle=True)
    assert sorted(joined(stream)) == x.tolist()
    assert np.array_equal(joined(stream), -joined(stream, "y"))


@pytest.mark.parametrize("other", [np.zeros((3, 2), "f4"), np.zeros((3, 5), "i4")])
def test_a_file_with_other_rows_is_named(tmp_path, other):
    paths = [write(tmp_path / "a.h5", x=np.zeros((3, 2), "i4")), write(tmp_path / "b.h5", x=other)]
    with pytest.raises(StreamError, match=r"b\.h5 has rows of shape"):
        HDF5Stream(paths, "x", 2)


def test_unequal_lengths_are_refused_even_if_the_totals_agree(tmp_path):
    first = write(tmp_path / "a.h5", x=np.zeros(3), y=np.zeros(4))
    second = write(tmp_path / "b.h5", x=np.zeros(4), y=np.zeros(3))
    for paths in (first, [first, second]):
        with pytest.raises(StreamError, match=r"3 rows in dataset 'x' of .*a\.h5, but 4 in"):
            HDF5Stream(paths, ["x", "y"], 2)
    with pytest.raises(StreamError, match="differ in length"):
        HDF5Stream({"x": first, "y": second}, {"x": "x", "y": "x"}, 2)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("empty", "is empty"),
        ("scalar", "no rows"),
        ("null", "no rows"),
        ("group", "is a group, not a dataset; it holds 'group/x'"),
        ("missing", "has no dataset 'missing'; it holds 'empty', 'group/x'"),
        ("dangling", "has no dataset"),
    ],
)
def test_what_has_no_rows_is_refused_at_open(tmp_path, name, message):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        file.update({"empty": np.zeros((0, 3)), "scalar": 1, "group/x": [1]})
        file.update(null=h5py.Empty("f"), dangling=h5py.SoftLink("/nowhere"))
    with pytest.raises(ProgsmithError, match=message) as raised:
        HDF5Stream(path, name, 2)
    assert str(path) in str(raised.value)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.write_text("a,b\n1,2\n"), "not an HDF5 file"),
        (os.mkdir, "not a regular file"),
        (os.mkfifo, "not a regular file"),
    ],
)
def test_what_is_no_hdf5_file_is_refused(tmp_path, make, message):
    make(tmp_path / "a.h5")
    with pytest.raises(StreamError, match=rf"a\.h5: .*{message}"):
        HDF5Stream(tmp_path / "a.h5", "x", 2)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"batch_size": 0}, "batch_size must be"),
        ({"batch_size": 2.5}, "batch_size must be"),
        ({"workers": -1}, "workers must be"),
        ({"block_rows": 0}, "block_rows must be"),
        ({"start": -1}, "start must be"),
        ({"start": 11}, "only 10 batches"),
        ({"rank": 2, "world_size": 2}, "below world_size"),
        ({"shuffle": True, "seed": None}, "seed must be"),
        ({"transform": 3}, "transform must be"),
        ({"datasets": []}, "no dataset name"),
        ({"path_or_paths": []}, "no path"),
        ({"path_or_paths": 3}, "expected a path"),
        ({"path_or_paths": {"z": "a.h5"}}, "paths are given for"),
    ],
)
def test_wrong_arguments_are_named(numbers, wrong, message):
    with pytest.raises(StreamError, match=message):
        HDF5Stream(**{"path_or_paths": numbers, "datasets": "x", "batch_size": 100, **wrong})
