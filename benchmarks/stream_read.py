"""HDF5Stream beside a plain h5py loop, each summing every value of a file in the page cache.

python benchmarks/stream_read.py [--megabytes 300] [--batch-rows 1024] [--repeats 5]

The shuffled stream's peer reads the same rows in the same batches, but only every tenth batch.
"""

import argparse
import tempfile
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from measure import measure, print_table

from progsmith.stream import HDF5Stream

IN_ORDER, SHUFFLED = "h5py loop", "h5py loop, shuffled"
COLUMNS = 256
CHUNKS = (256, COLUMNS)
STORAGE: dict[str, dict[str, Any]] = {
    "gzip": {"chunks": CHUNKS, "compression": "gzip"},
    "gzip, byte shuffle": {"chunks": CHUNKS, "compression": "gzip", "shuffle": True},
    "uncompressed chunks": {"chunks": CHUNKS},
    "contiguous": {},
}


def write_file(path: Path, rows: int, storage: dict[str, Any]) -> None:
    """Write int32 token ids with Zipf frequencies. Each row starts with its number."""
    ids = np.random.default_rng(0).zipf(1.2, (16 * CHUNKS[0], COLUMNS)) % 4096
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("data", (rows, COLUMNS), np.int32, **storage)
        for start in range(0, rows, len(ids)):
            ids[:, 0] = np.arange(start, start + len(ids))
            dataset[start : start + len(ids)] = ids[: rows - start]


def checksum(batches: Iterable[np.ndarray]) -> int:
    return sum(int(batch.sum(dtype=np.int32)) for batch in batches) % 2**32


def read_with_h5py(path: Path, batch_rows: int) -> int:
    with h5py.File(path) as file:
        dataset = file["data"]
        starts = range(0, len(dataset), batch_rows)
        return checksum(dataset[start : start + batch_rows] for start in starts)


def read_with_stream(path: Path, batch_rows: int, **options: Any) -> int:
    with HDF5Stream(path, "data", batch_rows, **options) as stream:
        return checksum(batch["data"] for batch in stream)


def read_rows_with_h5py(path: Path, batches: list[np.ndarray]) -> int:
    """h5py takes rows only in rising order."""
    with h5py.File(path) as file:
        dataset = file["data"]
        return checksum(dataset[np.sort(rows)][rows.argsort().argsort()] for rows in batches)


def compare(path: Path, storage: str, options: argparse.Namespace) -> Iterable[list[Any]]:
    batch_rows, rows = options.batch_rows, options.megabytes * 10**6 // (4 * COLUMNS)
    write_file(path, rows, STORAGE[storage])
    with HDF5Stream(path, "data", batch_rows, shuffle=True) as stream:
        some = [batch["data"].copy() for batch in islice(stream, 0, None, 10)]
    numbers, whole = [batch[:, 0] for batch in some], read_with_h5py(path, batch_rows)
    shuffled = partial(read_with_stream, path, batch_rows, shuffle=True)
    # Each reader has its peer, its number of rows and its checksum.
    readers: dict[str, Any] = {
        IN_ORDER: (partial(read_with_h5py, path, batch_rows), IN_ORDER, rows, whole),
        "stream": (partial(read_with_stream, path, batch_rows), IN_ORDER, rows, whole),
        SHUFFLED: (
            partial(read_rows_with_h5py, path, numbers),
            SHUFFLED,
            sum(map(len, some)),
            checksum(some),
        ),
        "stream, shuffled": (shuffled, SHUFFLED, rows, whole),
    }
    if storage == "contiguous":
        mapped = partial(read_with_stream, path, batch_rows, memory_map=True)
        readers["stream, memory map"] = (mapped, IN_ORDER, rows, whole)
    # The readers take turns, so that a busy moment does not fall on one of them alone.
    rounds = [
        {name: measure(read) for name, (read, *_) in readers.items()}
        for _ in range(options.repeats)
    ]
    speeds = {}
    for name, (_, peer, count, expected) in readers.items():
        if any(runs[name].result != expected for runs in rounds):
            raise SystemExit(f"{name} read wrong data from the {storage} file")
        best = min((runs[name] for runs in rounds), key=lambda run: run.wall_seconds)
        speeds[name] = 4e-6 * COLUMNS * count / best.wall_seconds
        yield [storage, name, speeds[name], speeds[name] / speeds[peer], best.peak_mib]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=300)
    parser.add_argument("--batch-rows", type=int, default=1024)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.h5")
        rows = [row for storage in STORAGE for row in compare(path, storage, options)]
    print_table(
        f"{options.megabytes} MB of int32 in batches of {options.batch_rows} rows, "
        f"best of {options.repeats}",
        ["Storage", "Reader", "MB/s", "Times h5py", "Peak MiB"],
        rows,
    )


if __name__ == "__main__":
    main()
