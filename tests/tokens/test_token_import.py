import json

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from progsmith.config import TokenSettings
from progsmith.errors import ProgsmithError, SourceError
from progsmith.tokens import foreign
from progsmith.tokens.foreign import import_tokens, is_token_file
from progsmith.tokens.vocabulary import END, PAD, SPECIAL_LABELS, START

LABELS = ["a", "b", "é", ";"]


def hdf5(folder, attributes=None, **datasets):
    path = folder / "ids.h5"
    with h5py.File(path, "w") as file:
        file.update(datasets)
        file.attrs.update({"vocabulary": LABELS} if attributes is None else attributes)
    return path


def imported(path, context=4, **settings):
    return import_tokens(path, path.with_name("store.h5"), context, TokenSettings(**settings))


def texts(store, *splits):
    return [store.vocabulary.decode(ids) for ids in store.programs(*splits)]


def rows(store, split):
    with h5py.File(store.path) as file:
        return file[split][()].tolist()


@pytest.mark.parametrize("dtype", ["i1", "u1", ">i2", "u4", "i8", ">u8"])
def test_a_plain_stream_becomes_rows_that_begin_with_start(tmp_path, dtype):
    store = imported(hdf5(tmp_path, ids=np.array([0, 1, 2, 3, 0, 1, 2], dtype)))
    assert store.vocabulary.labels == [*SPECIAL_LABELS, *LABELS]
    assert rows(store, "train") == [[START, 3, 4, 5, 6], [START, 3, 4, PAD, PAD]]
    assert rows(store, "validation") == [[START, 5, PAD, PAD, PAD]]
    assert store.train_tokens == 6


def test_a_separator_becomes_end_then_start_and_places_the_split(tmp_path):
    path = hdf5(tmp_path, ids=[3, 0, 1, 3, 3, 2, 2, 2, 3, 1, 0, 0])
    store = imported(path, separator=";")
    assert rows(store, "train") == [[START, 3, 4, END, START], [START, 5, 5, 5, END]]
    assert texts(store, ["validation"]) == ["baa"]


def test_a_separator_that_does_not_occur_is_a_warning(tmp_path, caplog):
    store = imported(hdf5(tmp_path, ids=[0, 1] * 20), separator=";")
    assert "no separator" in caplog.text
    assert "".join(texts(store)) == "ab" * 20


def test_rows_are_programs_and_a_separator_strips_their_padding(tmp_path):
    path = hdf5(tmp_path, ids=[[0, 1, 3, 3], [2, 2, 2, 2], [1, 3, 3, 3]])
    assert texts(imported(path)) == ["ab;;", "éééé", "b;;;"]
    store = imported(path, separator=";")
    assert (texts(store, ["train"]), texts(store, ["validation"])) == (["ab", "éééé"], ["b"])
    assert imported(hdf5(tmp_path, ids=[[0, 1]])).validation_rows == 0


@settings(max_examples=60)
@given(
    ids=st.lists(st.integers(0, 3), min_size=6, max_size=60),
    width=st.sampled_from([None, 1, 3]),
    separator=st.sampled_from([None, ";"]),
    context=st.integers(1, 9),
    block=st.integers(1, 20),
)
def test_no_id_is_lost_or_repeated_between_blocks(
    tmp_path_factory, ids, width, separator, context, block
):
    array = np.array(ids[: len(ids) // 3 * 3]).reshape((-1, width) if width else -1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(foreign, "BLOCK_TOKENS", block)
        path = hdf5(tmp_path_factory.mktemp("import"), ids=array)
        store = imported(path, context, separator=separator, validation_share=0.3)
    expected = ["".join(LABELS[i] for i in row) for row in np.atleast_2d(array)]
    if separator:
        expected = [part for text in expected for part in text.split(separator) if part]
    assert "".join(texts(store)) == "".join(expected)
    if width:
        assert texts(store) == expected
    elif separator:
        train = texts(store, ["train"])[:-1]  # The split may fall within the last.
        assert train == expected[: len(train)]


def test_the_highest_id_of_a_narrow_type_is_shifted_without_wrapping(tmp_path):
    labels = [f"<{n}>" for n in range(256)]
    path = hdf5(tmp_path, {"vocabulary": labels}, ids=np.array([[255, 0]], np.uint8))
    assert texts(imported(path)) == ["<255><0>"]


@pytest.mark.parametrize(
    "stored",
    [
        LABELS,
        np.array([label.encode() for label in LABELS]),
        json.dumps(LABELS),
        json.dumps({";": 3, "é": 2, "b": 1, "a": 0}),
    ],
)
def test_the_vocabulary_may_be_a_dataset_or_an_attribute(tmp_path, stored):
    assert texts(imported(hdf5(tmp_path, {}, ids=[[2, 0]], vocabulary=stored))) == ["éa"]
    assert texts(imported(hdf5(tmp_path, {"vocabulary": stored}, ids=[[2, 0]]))) == ["éa"]
    with h5py.File(path := hdf5(tmp_path, {}, ids=[[2, 0]]), "a") as file:
        file["ids"].attrs["vocabulary"] = stored
    assert texts(imported(path)) == ["éa"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_json_vocabulary_wins_and_may_have_gaps(tmp_path, encoding):
    (vocabulary := tmp_path / "v.json").write_text('{\r\n"ü": 2,\r\n"x": 0}', encoding)
    assert texts(imported(hdf5(tmp_path, ids=[[2, 0]]), vocabulary_file=vocabulary)) == ["üx"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'["\xe9"]', "not UTF-8"),
        (b"a\nb\n", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", "list of strings"),
        (b"[1, 2]", "list of strings"),
        (b'{"0": "a"}', "the id of '0' must be a whole number"),
        (b'{"a": 99999999999}', "from 0 to 261,999"),
        (b'{"a": 0, "b": 0}', "'a' and 'b' share the id 0"),
        (None, "cannot read the vocabulary"),
    ],
    ids=range(9),
)
def test_a_bad_vocabulary_file_is_explained(tmp_path, content, message):
    if content:
        (tmp_path / "v.json").write_bytes(content)
    with pytest.raises(SourceError, match=message):
        imported(hdf5(tmp_path, ids=[0]), vocabulary_file=tmp_path / "v.json")


def test_the_dataset_is_the_chosen_one_or_tokens_or_the_only_one(tmp_path):
    path = hdf5(tmp_path, tokens=[[0]], **{"data/other": [[1]]})
    assert texts(imported(path)) == ["a"]
    assert texts(imported(path, dataset="data/other")) == ["b"]
    assert texts(imported(hdf5(tmp_path, weights=[0.5], size=4, **{"data/x": [[2]]}))) == ["é"]


@pytest.mark.parametrize(
    ("contents", "chosen", "message"),
    [
        ({"ids": [0] * 25 + [4]}, {}, "dataset 'ids', row 25: the id 4 is outside .* 0 to 3"),
        ({"ids": [[0, 0]] * 12 + [[0, -100]]}, {}, "row 12: the id -100"),
        ({"ids": np.array([2**63], np.uint64)}, {}, f"row 0: the id {2**63}"),
        ({"ids": [0], "attributes": {}}, {}, "has no vocabulary.*tokens.vocabulary_file"),
        ({"ids": [0], "vocabulary": np.array([b"\xe9"])}, {}, "not UTF-8"),
        ({"ids": [0], "attributes": {"vocabulary": 4}}, {}, "list of strings"),
        ({"x": [0], "y": [0]}, {}, r"several integer datasets \(x, y\); set tokens.dataset"),
        ({"x": [0.5]}, {}, "no dataset of integers"),
        ({"x": [0]}, {"dataset": "y"}, "dataset 'y' does not exist"),
        ({"tokens": [0.5]}, {}, "float64, not integers"),
        ({"ids": [[[0]]]}, {}, "3 axes"),
        ({"ids": np.zeros((3, 0), int)}, {}, "is empty"),
        ({"ids": [0]}, {"separator": "<eos>"}, "'<eos>', which is not in the vocabulary"),
    ],
)
def test_a_bad_file_is_explained_and_leaves_nothing(
    tmp_path, monkeypatch, contents, chosen, message
):
    monkeypatch.setattr(foreign, "BLOCK_TOKENS", 10)
    path = hdf5(tmp_path, **contents)
    with pytest.raises(SourceError, match=message):
        imported(path, **chosen)
    assert list(tmp_path.iterdir()) == [path]


def test_rows_too_long_to_hold_are_refused_unread(tmp_path):
    with h5py.File(path := hdf5(tmp_path), "a") as file:
        file.create_dataset("ids", (1, 1 << 40), np.uint8, chunks=(1, 1024))
    with pytest.raises(SourceError, match="store it with one axis"):
        imported(path)


def test_a_broken_file_is_named(tmp_path):
    with h5py.File(path := hdf5(tmp_path), "a") as file:
        ids = file.create_dataset("ids", data=[0, 1] * 100, chunks=(100,), compression="gzip")
        ids.id.write_direct_chunk((100,), b"not gzip")
    with pytest.raises(ProgsmithError, match=r"rows .* of dataset .ids. of .*ids\.h5"):
        imported(path)
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(SourceError, match=r"ids\.h5 is not a readable HDF5 file"):
        imported(path)


def test_a_store_is_taken_as_it_is_and_a_source_is_never_replaced(tmp_path):
    path = hdf5(tmp_path, ids=[0, 1, 2])
    store = imported(path)
    again = import_tokens(store.path, tmp_path / "unused.h5", 99, TokenSettings())
    assert (again.path, again.context, again.digest) == (store.path, 4, store.digest)
    with pytest.raises(SourceError, match="onto itself"):
        import_tokens(path, path, 4, TokenSettings())


def test_token_files_are_known_by_content_or_suffix(tmp_path):
    hdf5(tmp_path, ids=[0]).rename(tmp_path / "ids.data")
    (tmp_path / "broken.H5").touch()
    (tmp_path / "kernel.cl").write_text("kernel void f() {}")
    (tmp_path / "folder.h5").mkdir()
    assert {p.name for p in tmp_path.iterdir() if is_token_file(p)} == {"ids.data", "broken.H5"}
