"""Data that is missing is an error, and a fill value is given only where the file asks for it."""

import os
import subprocess
import sys

import h5py
import numpy as np
import pytest
from h5py import h5d, h5p, h5s, h5t
from hdf5_files import streamed, write

from progsmith.stream import HDF5Stream, StreamError

DATA = np.arange(1, 25).reshape(8, 3)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))


def virtual(path, *sources, rows=..., spare=0, **options):
    """`rows` of the dataset "x" of each source, end to end, and then `spare` rows of none."""
    count = len(DATA[rows])
    layout = h5py.VirtualLayout((count * len(sources) + spare, 3), DATA.dtype)
    for number, name in enumerate(sources):
        source = h5py.VirtualSource(name, "x", DATA.shape)
        layout[number * count : (number + 1) * count] = source if rows is ... else source[rows]
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("x", layout, **options)
    return path


def refused(path, message, name="x"):
    with pytest.raises(StreamError, match=message):
        HDF5Stream(path, name, 4)


def shorten(path, by):
    os.truncate(path, path.stat().st_size - by)


HARMS = {
    "removed": lambda path: path.unlink(),
    "emptied": lambda path: h5py.File(path, "w").close(),
    "overwritten": lambda path: path.write_text("not HDF5"),
    "truncated": lambda path: shorten(path, 8),
    "shorter": lambda path: path.unlink() or write(path, {"chunks": (2, 3)}, x=DATA[:5]),
    "narrower": lambda path: path.unlink() or write(path, {"chunks": (2, 2)}, x=DATA[:, :2]),
    "flat": lambda path: path.unlink() or write(path, x=DATA[0]),
}


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("rows", [..., slice(1, 8, 2)], ids=["all", "some"])
def test_a_harmed_source_is_named_at_any_depth_and_time(tmp_path, harm, rows):
    write(tmp_path / "good.h5", x=DATA)
    source = write(tmp_path / "bad.h5", x=DATA)
    path = virtual(tmp_path / "v.h5", "good.h5", "bad.h5", rows=rows)
    virtual(tmp_path / "inner.h5", "bad.h5")
    outer = virtual(tmp_path / "outer.h5", "inner.h5", rows=rows)
    assert np.array_equal(streamed(path), np.tile(DATA[rows], (2, 1)))
    with HDF5Stream(path, "x", 4) as unread, HDF5Stream(outer, "x", 4) as begun:
        assert np.array_equal(begun.read(slice(None)).result()["x"], DATA[rows])
        HARMS[harm](source)
        for stream in (unread, begun):
            with pytest.raises(StreamError, match=r"bad\.h5"):
                stream.read(-1).result()
    refused(path, r"bad\.h5")
    refused(outer, r"bad\.h5")


def test_sources_are_found_where_hdf5_finds_them(tmp_path, monkeypatch):
    for folder in ("data", "prefix", "links"):
        (tmp_path / folder).mkdir()
    for place in ("data/beside.h5", "data/moved.h5", "data/5%.h5", "prefix/prefixed.h5"):
        write(tmp_path / place, x=DATA)
    write("current.h5", x=DATA)
    names = ["beside.h5", "/no/such/folder/moved.h5", "5%%.h5", "current.h5", "prefixed.h5"]
    link = tmp_path / "links/v.h5"
    link.symlink_to(virtual(tmp_path / "data/v.h5", *names))
    refused(link, r"prefixed\.h5, a source of .* is missing")
    monkeypatch.setenv("HDF5_VDS_PREFIX", f"/no/such/folder:{tmp_path / 'prefix'}")
    assert np.array_equal(streamed(link), np.tile(DATA, (5, 1)))
    write(tmp_path / "prefix/beside.h5", x=DATA[:2])
    refused(link, r"prefix/beside\.h5 has the shape \(2, 3\)")


def test_prefixes_that_start_at_the_files_own_folder(tmp_path):
    (tmp_path / "parts").mkdir()
    write(tmp_path / "parts/a.h5", {"external": "raw.bin"}, x=DATA)
    os.renames("raw.bin", tmp_path / "parts/raw/raw.bin")
    path = virtual(tmp_path / "v.h5", "a.h5")
    script = f"from progsmith.stream import *; print(*HDF5Stream({str(path)!r}, 'x', 8))"
    env = os.environ | {
        "HDF5_VDS_PREFIX": "${ORIGIN}/parts",
        "HDF5_EXTFILE_PREFIX": "${ORIGIN}/raw",
    }
    said = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert said.strip() == str({"x": DATA})


def test_a_source_may_be_in_the_same_file_or_empty_or_have_grown(tmp_path):
    write(tmp_path / "grown.h5", x=np.tile(DATA, (2, 1)))
    path = write(tmp_path / "v.h5", own=DATA)
    layout = h5py.VirtualLayout((16, 3), DATA.dtype)
    layout[:8] = h5py.VirtualSource(".", "own", DATA.shape)
    layout[8:8] = h5py.VirtualSource("unused.h5", "x", (0, 3))
    layout[8:] = h5py.VirtualSource("grown.h5", "x", DATA.shape)
    with h5py.File(path, "a") as file:
        file.create_virtual_dataset("x", layout)
    assert np.array_equal(streamed(path, block_rows=4), np.tile(DATA, (2, 1)))


def test_a_virtual_dataset_that_is_its_own_source(tmp_path):
    virtual(tmp_path / "a.h5", "b.h5")
    refused(virtual(tmp_path / "b.h5", "a.h5"), "its own source")


def unlimited(path, names, *, numbered):
    """Two sources, or two numbered series of them, take turns at two rows each."""
    space = h5s.create_simple((0, 3), (h5s.UNLIMITED, 3))
    source = h5s.create_simple((2, 3), (2 if numbered else h5s.UNLIMITED, 3))
    if not numbered:
        source.select_hyperslab((0, 0), (1, 1), block=(h5s.UNLIMITED, 3))
    properties = h5p.create(h5p.DATASET_CREATE)
    for turn, name in enumerate(names):
        space.select_hyperslab((2 * turn, 0), (h5s.UNLIMITED, 1), (4, 1), (2, 3))
        properties.set_virtual(space, name.encode(), b"x", source)
    with h5py.File(path, "w") as file:
        h5d.create(file.id, b"x", h5t.NATIVE_INT64, space, properties)
    return path


def test_a_growing_source_that_lags_behind_the_other(tmp_path, caplog):
    path = unlimited(tmp_path / "v.h5", ["a.h5", "b.h5"], numbered=False)
    write(tmp_path / "a.h5", x=DATA[[0, 1, 4, 5]])
    write(tmp_path / "b.h5", x=DATA[[2, 3]])
    assert np.array_equal(streamed(path), DATA[:6])
    assert not caplog.records
    (tmp_path / "b.h5").unlink()
    write(tmp_path / "b.h5", x=DATA[[2]])
    refused(path, r"b\.h5 has the shape \(1, 3\)")


def test_a_numbered_series_of_sources_with_a_gap(tmp_path):
    path = unlimited(tmp_path / "v.h5", ["a%b.h5", "b%b.h5"], numbered=True)
    for number, name in enumerate(["a0", "b0", "a1", "b1"]):
        write(tmp_path / f"{name}.h5", x=DATA[2 * number : 2 * number + 2])
    assert np.array_equal(streamed(path), DATA)
    (tmp_path / "a1.h5").unlink()
    refused(path, r"a1\.h5, a source")


def test_raw_files_that_are_short_or_missing(tmp_path):
    first, second = tmp_path / "first.bin", tmp_path / "second.bin"
    external = [(first, 16, 96), (second, 0, 1000), (tmp_path / "unused.bin", 0, 1000)]
    path = write(tmp_path / "a.h5", {"external": external}, x=DATA)
    with HDF5Stream(path, "x", 8, workers=0) as stream:
        assert np.array_equal(next(iter(stream))["x"], DATA)
        shorten(second, 1)
        with pytest.raises(StreamError, match=r"second\.bin was truncated"):
            list(stream)
    refused(path, r"second\.bin has 95 bytes")
    first.unlink()
    refused(path, r"first\.bin, .* is missing")


def test_a_link_that_leads_nowhere_names_its_target(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["x"] = h5py.ExternalLink("gone.h5", "data")
        file["group"] = h5py.ExternalLink("lost.h5", "/")
        file["soft"] = h5py.SoftLink("/nothing")
        file["real"] = DATA
    refused(path, r"'data' of gone\.h5")
    refused(path, r"lost\.h5", "/group/inner/x")
    refused(path, "'/nothing'", "soft")
    refused(path, "has no dataset", "real/x")
    refused(virtual(tmp_path / "v.h5", "a.h5"), r"gone\.h5")


@pytest.mark.parametrize("fill", [None, 0, -1])
@pytest.mark.parametrize("kind", ["unmapped", "chunked", "contiguous"])
def test_gaps_are_silent_only_if_the_writer_chose_a_fill_value(tmp_path, caplog, kind, fill):
    path = tmp_path / "a.h5"
    if kind == "unmapped":
        virtual(path, write(tmp_path / "b.h5", x=DATA), spare=4, fillvalue=fill)
    else:
        with h5py.File(path, "w") as file:
            options = {"chunks": (4, 3), "compression": "gzip"} if kind == "chunked" else {}
            dataset = file.create_dataset("x", (12, 3), DATA.dtype, fillvalue=fill, **options)
            if options:
                dataset[:8] = DATA
    assert (streamed(path)[8:] == (fill or 0)).all()
    gap = {"unmapped": "12 values have no", "chunked": "1 of 3 chunks", "contiguous": "nothing"}
    assert [gap[kind] in message for message in caplog.messages] == [True] * (fill is None)


def test_unwritten_chunks_that_hdf5_never_fills(tmp_path):
    properties = h5p.create(h5p.DATASET_CREATE)
    properties.set_chunk((4, 3))
    properties.set_fill_time(h5d.FILL_TIME_NEVER)
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        h5d.create(file.id, b"x", h5t.NATIVE_INT64, h5s.create_simple(DATA.shape), properties)
        file["x"][:4] = DATA[:4]
        refused(path, "no fill value, and 1 of 2 chunks were never written")
        file["x"][4:] = DATA[4:]
    assert np.array_equal(streamed(path), DATA)
