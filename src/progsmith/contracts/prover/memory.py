"""Loads and stores, each of which must stay within its region."""

from collections.abc import Iterator
from functools import partial

from progsmith.contracts.prover.arithmetic import Arithmetic, limits, same
from progsmith.contracts.prover.evaluation import random_data
from progsmith.contracts.prover.polynomials import SEED, Atom, Polynomial
from progsmith.contracts.prover.trace import Access, Address, Fault, Region, Scalar, Space, Value
from progsmith.syntax import types
from progsmith.syntax.types import Type

ANY_INTEGER = (-(2**63), 2**64)
_MOST_ACCESSES = 1024  # They are compared in pairs.


def scalars(value: Value) -> Iterator[Value]:
    if isinstance(value, list):
        for part in value:
            yield from scalars(part)
    else:
        yield value


class Memory(Arithmetic):
    """Pointers keep their scalar type, so a load gives a number that was stored as that type.

    It is one that the host wrote or that lies earlier on the path. Any other would be a race.
    """

    def parts(self, of: Type) -> list[tuple[int, Type]]:
        """Give the offsets and types of a vector's lanes or a struct's fields, or else nothing."""
        match plain := of.plain:
            case types.Vector(element=lane, length=length):
                return [(n * lane.size, lane) for n in range(length)]
            case types.Record(is_union=False, fields=fields) if fields:
                self.solver.spend(len(fields))
                if all(field.bits is None for field in fields):
                    return [(field.offset, field.type) for field in fields]
        return self.refuse() if isinstance(plain, types.Record | types.Array) else []

    def access(self, address: Address, size: int, stored: Value = None, atomic: str = "") -> None:
        (region, offset), state = address, self.state
        if region.has_ended:
            self.refuse(Fault.OUT_OF_BOUNDS)
        if len(self.trace.accesses) >= _MOST_ACCESSES:
            self.refuse(Fault.TOO_COMPLEX)
        self.require(offset, Fault.OUT_OF_BOUNDS if region.size else Fault.NEGATIVE_INDEX)
        if region.size is not None:
            self.require(-offset + (region.size - size), Fault.OUT_OF_BOUNDS)
        if region.is_read_only and stored is not None:
            self.refuse()
        phase = state.phases.local if region.space is Space.LOCAL else state.phases.shared
        access = Access(region, offset, size, state.path, phase, self.place, stored, atomic)
        self.trace.accesses.append(access)

    def load(self, address: Address, of: Type) -> Value:
        self.access(address, of.size)
        return self.content(address, of)

    def content(self, address: Address, of: Type) -> Value:
        region, offset = address
        earlier: Value = None
        for each in self.trace.accesses:
            is_here = each.offset == offset or not region.is_initialised
            earlier = each.stored if each.region is region and each.writes and is_here else earlier
        numbers = [each for each in scalars(earlier) if isinstance(each, Polynomial | Atom)]
        return self._loaded(region, offset, of, numbers[0] if numbers else None)

    def _loaded(self, region: Region, offset: Polynomial, of: Type, like: Scalar | None) -> Value:
        if parts := self.parts(of):
            return [self._loaded(region, offset + at, part, like) for at, part in parts]
        source = partial(random_data, region, isinstance(of.plain, types.Floating))
        likely = (source, offset, SEED) if like is None else (same, like)
        value = self.unknown(of.plain, *likely)
        if isinstance(value, Polynomial):
            (low, high), (least, most) = limits(of.plain), self.state.contents.get(region, (1, 0))
            if max(low, least) <= min(high, most):
                value = self.between(max(low, least), min(high, most), *likely)
        (value.latest if isinstance(value, Polynomial) else value).is_uniform = False
        return value

    def store(self, address: Address, of: Type, value: Value) -> None:
        self.access(address, of.size, value)
        self.note_contents(address.region, value)

    def note_contents(self, region: Region, value: Value) -> None:
        for each in scalars(value):
            if isinstance(each, Polynomial):
                self.widen(region, self.extremes(each))
            elif not isinstance(each, Atom):
                self.refuse(Fault.UNINITIALISED if each is None else Fault.NOT_MODELLED)

    def widen(self, region: Region, bounds: tuple[int, int]) -> None:
        self.state.contents[region] = hull(bounds, self.state.contents.get(region, bounds))


def hull(one: tuple[int, int], other: tuple[int, int]) -> tuple[int, int]:
    return min(one[0], other[0]), max(one[1], other[1])
