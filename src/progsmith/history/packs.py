"""Gathers new git objects into a pack file (see gitformat-pack(5))."""

import hashlib
import struct
import zlib
from collections.abc import Iterator
from io import BufferedRandom
from typing import IO, cast

_TYPE_NUMBERS = {b"commit": 1, b"tree": 2, b"blob": 3}
_DELTA = 7
_LONGEST_CHAIN, _LEAST_FOR_A_DELTA = 50, 256
_LONGEST_COPY, _LONGEST_INSERT = 0xFFFFFF, 0x7F
_HEADER = struct.Struct(">4sII")


class PackWriter:
    """Holds objects until `keep` or `drop`, as only its id tells whether a commit is new."""

    def __init__(self, hash_name: str, pack: IO[bytes]) -> None:
        self._hash_name, self._pack = hash_name, pack
        self._pack.write(bytes(_HEADER.size))
        self._waiting: list[tuple[bytes, bytes, bytes, tuple[bytes, bytes]]] = []
        self._waiting_blobs: list[bytes] = []
        self._chain_lengths: dict[bytes, int] = {}  # of all that the pack holds
        self._made_blobs: set[bytes] = set()
        self.source_blobs: set[bytes] = set()

    def add(self, kind: bytes, data: bytes, like: tuple[bytes, bytes] = (b"", b"")) -> bytes:
        """Return the new object's id. `like` is the id and data of a base for a delta."""
        digest = hashlib.new(self._hash_name, b"%s %d\0" % (kind, len(data)))
        digest.update(data)
        id_ = digest.hexdigest().encode()
        self._waiting.append((id_, kind, data, like))
        if kind == b"blob":
            self._made_blobs.add(id_)
        return id_

    def copy_blob(self, id_: bytes) -> None:
        if id_ not in self._made_blobs:
            self._waiting_blobs.append(id_)

    def keep(self) -> None:
        for waiting in self._waiting:
            self._write(*waiting)
        self.source_blobs.update(self._waiting_blobs)
        self.drop()

    def drop(self) -> None:
        self._waiting.clear()
        self._waiting_blobs.clear()

    def finish(self) -> IO[bytes]:
        """Return the whole pack, to be read from its start."""
        self._pack.seek(0)
        self._pack.write(_HEADER.pack(b"PACK", 2, len(self._chain_lengths)))
        self._pack.seek(0)
        digest = hashlib.file_digest(cast(BufferedRandom, self._pack), self._hash_name)
        self._pack.write(digest.digest())
        self._pack.flush()
        self._pack.seek(0)
        return self._pack

    def _write(self, id_: bytes, kind: bytes, data: bytes, like: tuple[bytes, bytes]) -> None:
        if id_ in self._chain_lengths:
            return
        number, base = _TYPE_NUMBERS[kind], b""
        chain = self._chain_lengths.get(like[0], _LONGEST_CHAIN) + 1
        if chain <= _LONGEST_CHAIN and len(data) >= _LEAST_FOR_A_DELTA:
            number, base, data = _DELTA, bytes.fromhex(like[0].decode()), delta(like[1], data)
        self._chain_lengths[id_] = chain if base else 0
        more = len(data) >> 4
        first = bytes([bool(more) << 7 | number << 4 | len(data) & 0xF])
        self._pack.write(first + (_varint(more) if more else b"") + base + zlib.compress(data, 1))


def delta(base: bytes, data: bytes) -> bytes:
    """Encode `data` as copies of the start and the end of `base`, with new bytes between."""
    head = _shared_start(base, data)
    tail = _shared_start(base[head:][::-1], data[head:][::-1])
    middle = data[head : len(data) - tail]
    pieces = (middle[at : at + _LONGEST_INSERT] for at in range(0, len(middle), _LONGEST_INSERT))
    inserts = (bytes([len(piece)]) + piece for piece in pieces)
    sizes = _varint(len(base)) + _varint(len(data))
    return b"".join([sizes, *_copies(0, head), *inserts, *_copies(len(base) - tail, len(base))])


def _shared_start(first: bytes, second: bytes) -> int:
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle - 1)
    return low


def _copies(start: int, stop: int) -> Iterator[bytes]:
    for at in range(start, stop, _LONGEST_COPY):
        yield (
            b"\xff" + at.to_bytes(4, "little") + min(stop - at, _LONGEST_COPY).to_bytes(3, "little")
        )


def _varint(number: int) -> bytes:
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
    )
