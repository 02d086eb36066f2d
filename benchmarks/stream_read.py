"""HDF5Stream beside a plain h5py loop, each summing every value of a file in the page cache.

python benchmarks/stream_read.py [--megabytes 300] [--batch-rows 1024] [--repeats 3]
"""

import argparse
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from measure import measure, print_table

from progsmith.stream import HDF5Stream

COLUMNS = 256
CHUNKS = (256, COLUMNS)
STORAGE: dict[str, dict[str, Any]] = {
    "gzip": {"chunks": CHUNKS, "compression": "gzip"},
    "gzip, byte shuffle": {"chunks": CHUNKS, "compression": "gzip", "shuffle": True},
    "uncompressed chunks": {"chunks": CHUNKS},
    "contiguous": {},
}


def write_file(path: Path, rows: int, storage: dict[str, Any]) -> int:
    """Write int32 token ids with Zipf frequencies, and return their checksum."""
    ids = np.random.default_rng(0).zipf(1.2, (16 * CHUNKS[0], COLUMNS)) % 4096
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("data", (rows, COLUMNS), np.int32, **storage)
        pieces = [(start, ids[: rows - start]) for start in range(0, rows, len(ids))]
        for start, piece in pieces:
            dataset[start : start + len(piece)] = piece
    return checksum(piece for _, piece in pieces)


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


def compare(path: Path, storage: str, options: argparse.Namespace) -> Iterable[list[Any]]:
    expected = write_file(path, options.megabytes * 10**6 // (4 * COLUMNS), STORAGE[storage])
    readers: dict[str, Any] = {
        "h5py loop": read_with_h5py,
        "stream": read_with_stream,
        "stream, shuffled": partial(read_with_stream, shuffle=True),
    }
    if storage == "contiguous":
        readers["stream, memory map"] = partial(read_with_stream, memory_map=True)
    # The readers take turns, so that a busy moment does not fall on one of them alone.
    rounds = [
        {name: measure(reader, path, options.batch_rows) for name, reader in readers.items()}
        for _ in range(options.repeats)
    ]
    baseline = min(runs["h5py loop"].wall_seconds for runs in rounds)
    for name in readers:
        if any(runs[name].result != expected for runs in rounds):
            raise SystemExit(f"{name} read wrong data from the {storage} file")
        best = min((runs[name] for runs in rounds), key=lambda run: run.wall_seconds)
        speed, ratio = options.megabytes / best.wall_seconds, baseline / best.wall_seconds
        yield [storage, name, speed, ratio, best.cpu_seconds, best.peak_mib]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=300)
    parser.add_argument("--batch-rows", type=int, default=1024)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.h5")
        rows = [row for storage in STORAGE for row in compare(path, storage, options)]
    print_table(
        f"{options.megabytes} MB of int32 in batches of {options.batch_rows} rows, "
        f"best of {options.repeats}",
        ["Storage", "Reader", "MB/s", "Times h5py", "CPU seconds", "Peak MiB"],
        rows,
    )


if __name__ == "__main__":
    main()
