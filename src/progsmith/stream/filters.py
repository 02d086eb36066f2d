"""Undoing the HDF5 filters that nearly all files use: gzip, byte shuffle and Fletcher-32."""

from collections.abc import Sequence

import deflate
import h5py
import numpy as np
from h5py.h5z import FILTER_DEFLATE, FILTER_FLETCHER32, FILTER_SHUFFLE

KNOWN_FILTERS = {FILTER_DEFLATE, FILTER_SHUFFLE, FILTER_FLETCHER32}
_CHECKSUM_BYTES = 4
_FLETCHER_MODULUS = 65535
_FLETCHER_WORDS = 1 << 16


def filters_of(dataset: h5py.Dataset) -> list[int]:
    properties = dataset.id.get_create_plist()
    return [properties.get_filter(index)[0] for index in range(properties.get_nfilters())]


def decode(
    data: np.ndarray, filters: Sequence[int], skipped: int, item_bytes: int, chunk_bytes: int
) -> np.ndarray:
    """The plain bytes of a stored chunk. Bit i of `skipped` says that filter i was not applied."""
    for index in reversed(range(len(filters))):
        if skipped >> index & 1:
            continue
        if filters[index] == FILTER_DEFLATE:
            # PyTables adds the checksum before it compresses, h5py after.
            room = chunk_bytes + _CHECKSUM_BYTES * (FILTER_FLETCHER32 in filters[:index])
            data = np.frombuffer(deflate.zlib_decompress(data, room), np.uint8)
        elif filters[index] == FILTER_SHUFFLE:
            data = _unshuffle(data, item_bytes)
        else:
            data = _without_checksum(data)
    if len(data) != chunk_bytes:
        raise ValueError(f"it holds {len(data)} bytes instead of {chunk_bytes}")
    return data


def _unshuffle(data: np.ndarray, item_bytes: int) -> np.ndarray:
    if item_bytes == 1:
        return data
    whole = len(data) - len(data) % item_bytes
    if item_bytes in (2, 4) and whole == len(data):
        return _interleave(data.reshape(item_bytes, -1))
    plain = np.empty_like(data)
    for index, plane in enumerate(data[:whole].reshape(item_bytes, -1)):
        plain[index:whole:item_bytes] = plane
    plain[whole:] = data[whole:]
    return plain


def _interleave(planes: np.ndarray) -> np.ndarray:
    """Interleave by arithmetic, which NumPy vectorises, unlike a strided copy."""
    while len(planes) > 1:
        wider = planes[1::2].astype(f"<u{2 * planes.itemsize}")
        wider *= 256**planes.itemsize
        wider |= planes[::2].astype(wider.dtype)
        planes = wider
    return planes[0].view(np.uint8)


def _without_checksum(data: np.ndarray) -> np.ndarray:
    body, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
    sums = _fletcher_sums(body)
    # HDF5 before 1.6.3 swapped the bytes of each sum, and later versions accept both.
    if all(sums != (checksum.view(word) % _FLETCHER_MODULUS).tolist() for word in ("<u2", ">u2")):
        raise ValueError("its Fletcher-32 checksum is wrong")
    return body


def _fletcher_sums(data: np.ndarray) -> list[int]:
    words = (np.append(data, np.uint8(0)) if len(data) % 2 else data).view(">u2")
    first = second = 0
    for start in range(0, len(words), _FLETCHER_WORDS):
        running = words[start : start + _FLETCHER_WORDS].cumsum(dtype=np.uint64)
        second += first * len(running) + int(running.sum())
        first += int(running[-1])
    return [first % _FLETCHER_MODULUS, second % _FLETCHER_MODULUS]
