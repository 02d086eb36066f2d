"""Every way of storing a dataset gives what h5py gives, through the reader that is meant to."""

import ctypes
import zlib

import h5py
import numpy as np
import pytest
from hdf5_files import corrupt_chunk, joined, streamed, write
from hypothesis import given, settings
from hypothesis import strategies as st

from progsmith.stream import HDF5Stream, StreamError
from progsmith.stream.chunks import ChunkReader, _list_chunks
from progsmith.stream.readers import ContiguousReader, PlainReader, choose_reader

DATA = np.arange(600, dtype=np.int32).reshape(100, 6)


@pytest.fixture(autouse=True)
def read_even_tiny_chunks_directly(monkeypatch):
    monkeypatch.setattr("progsmith.stream.chunks.MIN_CHUNK_BYTES", 1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.h5"


def check(path, reader=None, **options):
    with h5py.File(path) as file:
        expected = file["x"][...]
        chosen = choose_reader(path, "x", file["x"], memory_map=False, cache_bytes=0)
    assert reader in (None, type(chosen))
    actual = streamed(path, **options)
    assert actual.dtype == expected.dtype.newbyteorder("=")
    assert np.array_equal(actual, expected)
    return actual


@settings(max_examples=150)
@given(data=st.data())
def test_random_datasets_match_h5py(tmp_path_factory, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    shape = (data.draw(st.integers(1, 40)), *data.draw(st.lists(st.integers(1, 5), max_size=3)))
    dtype = pick("u1", "<i2", ">u2", "<u4", ">i4", "<u8", "<f2", ">f8", "c16", "?", "S3")
    options = {}
    if pick(True, True, True, False):
        options = {
            "chunks": tuple(data.draw(st.integers(1, size)) for size in shape),
            "maxshape": tuple(pick(size, size + 3, None) for size in shape),
            "compression": pick("gzip", "gzip", None, "lzf"),
            "shuffle": pick(False, True),
            "fletcher32": pick(False, True),
        }
    values = np.random.default_rng(0).integers(0, pick(2, 60_000), shape).astype(dtype)
    written = slice(pick(0, 0, shape[0] // 2), pick(None, None, -1))
    fill_value = None if dtype == "S3" else pick(None, np.ones((), dtype))
    path = tmp_path_factory.mktemp("random") / "a.h5"
    with h5py.File(path, "w", libver=pick(None, "latest"), userblock_size=pick(0, 512)) as file:
        dataset = file.create_dataset("x", shape, dtype, fillvalue=fill_value, **options)
        dataset[written] = values[written]
    batch_size, block_rows = data.draw(st.integers(1, 50)), pick(None, 1, 3, 16)
    check(path, batch_size=batch_size, block_rows=block_rows, memory_map=pick(False, True))


@pytest.mark.parametrize("chunks", [(7, 6), (7, 4), (100, 1)])
@pytest.mark.parametrize(
    "filters",
    [{}, {"compression": "gzip"}, {"fletcher32": True}, {"compression": 1, "shuffle": True}],
    ids=str,
)
def test_padded_and_split_chunks_are_read_directly(path, chunks, filters):
    check(write(path, {"chunks": chunks, **filters}, x=DATA), ChunkReader, block_rows=10)


def test_chunks_written_out_of_order(path):
    with h5py.File(path, "w", rdcc_nbytes=0) as file:
        dataset = file.create_dataset("x", DATA.shape, DATA.dtype, chunks=(10, 6), fillvalue=-1)
        for start in (50, 60, 0, 20, 10, 90):
            dataset[start : start + 10] = DATA[start : start + 10]
    check(path, ChunkReader)


@pytest.mark.parametrize(("chunks", "reader"), [((8, 4), ChunkReader), (None, PlainReader)])
def test_a_dataset_that_was_never_written_gives_its_fill_value(path, chunks, reader):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("x", (30, 6), "i2", chunks=chunks, fillvalue=-7)
    assert (check(path, reader) == -7).all()


def test_a_chunk_can_skip_a_filter(path):
    write(path, {"chunks": (10, 6), "compression": "gzip", "shuffle": True}, x=DATA)
    with h5py.File(path, "a") as file:
        file["x"].id.write_direct_chunk((10, 0), zlib.compress(DATA[:10]), filter_mask=0b01)
        file["x"].id.write_direct_chunk((20, 0), DATA[:10].tobytes(), filter_mask=0b11)
    assert np.array_equal(check(path, ChunkReader)[:30], np.tile(DATA[:10], (3, 1)))


def test_a_chunk_that_inflates_to_too_little_is_an_error(path):
    write(path, {"chunks": (10, 6), "compression": "gzip"}, x=DATA)
    with h5py.File(path, "a") as file:
        file["x"].id.write_direct_chunk((10, 0), zlib.compress(DATA[:9]))
    with pytest.raises(StreamError, match="rows 10 to 19 is corrupt"):
        streamed(path)


@pytest.mark.parametrize("value", [0, 255, None])
def test_fletcher32_of_a_large_odd_chunk(path, value):
    data = np.random.default_rng(0).integers(0, 256, 300_001, np.uint8)
    data = data if value is None else np.full_like(data, value)
    write(path, {"chunks": data.shape, "fletcher32": True}, x=data)
    check(path, ChunkReader, batch_size=100_000)
    corrupt_chunk(path, "x", 0)
    with pytest.raises(StreamError, match="Fletcher-32"):
        streamed(path)


def creation_properties():
    return h5py.h5p.create(h5py.h5p.DATASET_CREATE)


@pytest.mark.parametrize("dtype", ["i2", "i4", "i8"])
def test_the_filter_order_of_pytables(path, dtype):
    properties = creation_properties()
    properties.set_chunk((7, 6))
    properties.set_fletcher32()
    properties.set_shuffle()
    properties.set_deflate(5)
    check(write(path, {"dcpl": properties}, x=DATA.astype(dtype)), ChunkReader)


def test_edge_chunks_that_were_stored_unfiltered(path):
    properties = creation_properties()
    properties.set_chunk((7, 6))
    properties.set_shuffle()
    dont_filter_partial_chunks = 2
    library = ctypes.CDLL(h5py.h5p.__file__)
    assert library.H5Pset_chunk_opts(ctypes.c_int64(properties.id), dont_filter_partial_chunks) == 0
    assert np.array_equal(check(write(path, {"dcpl": properties}, x=DATA), PlainReader), DATA)


@pytest.mark.parametrize(("chunks", "reader"), [((7, 6), ChunkReader), (None, ContiguousReader)])
def test_a_user_block(path, chunks, reader):
    h5py.File(path, "w", userblock_size=1024).close()
    check(write(path, {"chunks": chunks}, x=DATA), reader)


def test_chunk_addresses_that_leave_out_the_user_block(path, monkeypatch):
    def as_older_hdf5_lists_them(dataset):
        index = _list_chunks(dataset)
        index["offset"] -= 1024
        return index

    if h5py.version.hdf5_version_tuple >= (2,):
        monkeypatch.setattr("progsmith.stream.chunks._list_chunks", as_older_hdf5_lists_them)
    h5py.File(path, "w", userblock_size=1024).close()
    check(write(path, {"chunks": (7, 6)}, x=DATA), ChunkReader)


def test_compact_storage(path):
    properties = creation_properties()
    properties.set_layout(h5py.h5d.COMPACT)
    check(write(path, {"dcpl": properties}, x=DATA), PlainReader)


def test_external_storage(path, tmp_path):
    check(write(path, {"external": str(tmp_path / "raw.bin")}, x=DATA), PlainReader)


def test_virtual_datasets_and_external_links(path, tmp_path):
    other = write(tmp_path / "other.h5", data=DATA)
    layout = h5py.VirtualLayout((150, 6), DATA.dtype)
    layout[25:125] = h5py.VirtualSource(other, "data", DATA.shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("x", layout, fillvalue=-1)
        file["link"] = h5py.ExternalLink(other, "data")
    assert np.array_equal(check(path, PlainReader)[25:125], DATA)
    assert np.array_equal(streamed(path, "link"), DATA)


@pytest.mark.parametrize("options", [{"compression": "lzf"}, {"scaleoffset": 0}], ids=str)
def test_other_filters_go_through_h5py(path, options):
    check(write(path, options, x=DATA), PlainReader)


def test_a_filter_that_h5py_lacks_is_named(path):
    with h5py.File(path, "w") as file:
        options = {"chunks": (4,), "compression": 32001, "allow_unknown_filter": True}
        file.create_dataset("x", (4,), "i4", **options).id.write_direct_chunk((0,), b"packed")
    with pytest.raises(StreamError, match=r"filter 32001.*hdf5plugin"):
        streamed(path)


def test_a_type_that_hdf5_must_convert(path):
    shifted = h5py.h5t.STD_I32LE.copy()
    shifted.set_precision(16)
    shifted.set_offset(8)
    with h5py.File(path, "w") as file:
        h5py.h5d.create(file.id, b"x", shifted, h5py.h5s.create_simple(DATA.shape))
        file["x"][...] = DATA
    assert np.array_equal(check(path, PlainReader), DATA)


def test_an_array_type_adds_axes(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (100,), np.dtype("(6,)i4"))[...] = DATA
    assert np.array_equal(check(path), DATA)


@pytest.mark.parametrize("shuffle", [False, True])
def test_variable_length_rows(path, shuffle):
    with h5py.File(path, "w") as file:
        file["text"] = ["é" * length for length in range(9)]
        dataset = file.create_dataset("x", (9,), h5py.vlen_dtype("i4"))
        for length in range(9):
            dataset[length] = np.arange(length)
    with HDF5Stream(path, ["x", "text"], 4, block_rows=1, shuffle=shuffle) as stream:
        rows = sorted((row["text"].decode(), row["x"].tolist()) for row in stream.rows())
        assert rows == [("é" * length, list(range(length))) for length in range(9)]
        assert [len(row) for row in stream.read([8, 0, 8]).result()["x"]] == [8, 0, 8]
        assert stream.read(3).result()["x"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("width", [0, 200_000, 5_000_000])
def test_rows_of_no_bytes_and_rows_larger_than_a_block(path, width):
    data = np.random.default_rng(0).integers(0, 256, (3, width), np.uint8)
    check(write(path, x=data), batch_size=2)


def test_a_memory_map_gives_read_only_views_that_outlive_the_stream(path):
    with HDF5Stream(write(path, x=DATA), "x", 50, memory_map=True) as stream:
        batches = list(stream)
    assert not any(batch["x"].flags.writeable for batch in batches)
    assert np.array_equal(joined(batches), DATA)


def test_a_file_that_this_process_is_still_writing(path):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", data=DATA, chunks=(10, 6), compression="gzip")
        dataset[:5] = -1
        assert np.array_equal(streamed(path), dataset[...])
