"""Writing HDF5 files for the tests of the stream, and gathering what a stream yields."""

import h5py
import numpy as np

from progsmith.stream import HDF5Stream


def write(path, options=None, **datasets):
    with h5py.File(path, "a") as file:
        for name, data in datasets.items():
            file.create_dataset(name, data=data, **(options or {}))
    return path


def joined(batches, key="x"):
    return np.concatenate([batch[key] for batch in batches])


def listed(batches, key="x"):
    return [batch[key].tolist() for batch in batches]


def streamed(path, name="x", batch_size=7, **options):
    with HDF5Stream(path, name, batch_size, **options) as stream:
        return joined(stream, name)


def corrupt_chunk(path, name, number):
    with h5py.File(path) as file:
        chunk = file[name].id.get_chunk_info(number)
    with path.open("r+b") as file:
        file.seek(chunk.byte_offset + chunk.size // 2)
        byte = file.read(1)[0]
        file.seek(-1, 1)
        file.write(bytes([byte ^ 0x55]))
