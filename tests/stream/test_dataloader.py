import multiprocessing
import pickle
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
from hdf5_files import joined, listed, write
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from progsmith.stream import HDF5Stream, StreamError

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")


def load(dataset, workers=2, context="fork"):
    context = context if workers else None
    return DataLoader(dataset, None, num_workers=workers, multiprocessing_context=context)


class Wrapper(IterableDataset):
    def __init__(self, make_stream):
        self.make_stream = make_stream

    def __iter__(self):
        yield from self.make_stream(get_worker_info())


@pytest.mark.parametrize(("workers", "context"), [(0, None), (3, "fork"), (2, "spawn")])
def test_a_loader_gives_the_batches_of_a_stream_that_is_in_use(numbers, workers, context):
    options = {"shuffle": True, "start": 2, "rank": 1, "world_size": 2}
    with HDF5Stream(numbers, ["x", "y"], 64, **options) as stream:
        expected = listed(stream, "y")
        unfinished = iter(stream)
        next(unfinished)
        stream.read(0).result()
        assert listed(load(stream, workers, context), "y") == expected
        assert listed(unfinished, "y") == expected[1:]


def test_a_cyclic_stream_goes_on_in_a_loader(numbers):
    stream = HDF5Stream(numbers, "x", 300, cyclic=True)
    assert joined(islice(load(stream), 10)).tolist() == list(range(1000)) * 3


@pytest.mark.parametrize("way", ["outside", "inside", "worker ranks", "own split"])
def test_a_wrapper_gives_each_row_once(numbers, way):
    stream = HDF5Stream(numbers, "x", 64)
    whole = HDF5Stream(numbers, "x", 64, split_workers=False)
    make_stream = {
        "outside": lambda _: stream,
        "inside": lambda _: HDF5Stream(numbers, "x", 64),
        "worker ranks": lambda w: HDF5Stream(numbers, "x", 64, rank=w.id, world_size=w.num_workers),
        "own split": lambda w: islice(whole, w.id, None, w.num_workers),
    }[way]
    assert sorted(joined(load(Wrapper(make_stream)))) == list(range(1000))


def test_a_rank_given_inside_a_worker_is_not_guessed_at(numbers):
    def rows(rank, **options):
        def make_stream(_):
            return HDF5Stream(numbers, "x", 50, rank=rank, world_size=2, **options)

        return joined(load(Wrapper(make_stream))).tolist()

    with pytest.raises(StreamError, match="split_workers"):
        rows(1)
    assert sorted(rows(0, split_workers=True) + rows(1, split_workers=True)) == list(range(1000))


def test_torch_can_be_imported_after_the_stream_is_made(numbers):
    program = """
import sys
from progsmith.stream import HDF5Stream
stream = HDF5Stream(sys.argv[1], "x", 600)
from torch.utils.data import DataLoader
print([len(batch["x"]) for batch in DataLoader(stream, batch_size=None)])
"""
    assert subprocess.check_output([sys.executable, "-c", program, numbers]) == b"[600, 400]\n"


def test_a_pickle_holds_no_data_and_no_open_file(numbers):
    with HDF5Stream(numbers, ["x", "y"], 64, shuffle=True, memory_map=True) as stream:
        expected = listed(stream)
        pickled = pickle.dumps(stream)
    assert len(pickled) < 4000
    assert listed(pickle.loads(pickled)) == expected


def test_forking_while_threads_are_inside_h5py(tmp_path):
    path = write(tmp_path / "a.h5", {"compression": "lzf"}, x=np.arange(200_000))
    with HDF5Stream(path, "x", 50_000, cyclic=True, workers=4) as stream:
        for _ in islice(stream, 10):
            child = multiprocessing.get_context("fork").Process(
                target=lambda: sys.exit(int(stream.read(7).result()["x"])), daemon=True
            )
            child.start()
            child.join()
            assert child.exitcode == 7
