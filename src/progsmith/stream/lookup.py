"""Random access: rows chosen by number, by condition or in sorted order."""

import reprlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from progsmith.stream.aligned import AlignedDatasets, Arrays
from progsmith.stream.columns import (
    Batch,
    Columns,
    Selection,
    row_of,
    select_columns,
    split_columns,
)
from progsmith.stream.errors import StreamError
from progsmith.stream.pool import ThreadPool

Rows = int | slice | Sequence[int] | np.ndarray
RowFunction = Callable[[Batch], np.ndarray]
"""Gives one value for each row of a batch."""

_NEIGHBOURHOOD_BYTES = 64 << 10
_GROUP_BYTES = 4 << 20


@dataclass(frozen=True)
class Lookup:
    data: AlignedDatasets
    selection: Selection
    pool: ThreadPool

    def read(
        self,
        rows: Rows,
        columns: Columns | None,
        where: RowFunction | None,
        order_by: RowFunction | None,
    ) -> Batch:
        chosen = self.selection if columns is None else select_columns(self.data.dtypes, columns)
        numbers = self._row_numbers(rows)
        if where:
            kept = [group[self._mask(where, group)] for group in self._groups(numbers)]
            numbers = np.concatenate([np.empty(0, np.int64), *kept])
        numbers = _as_array(numbers)
        if order_by and len(numbers):
            keys = [self._evaluate("order_by", order_by, group) for group in self._groups(numbers)]
            numbers = numbers[np.concatenate(keys).argsort(kind="stable")]
        batch = split_columns(self._gather(numbers), chosen)
        single = not (where or isinstance(rows, slice)) and np.ndim(rows) == 0
        return row_of(batch, 0) if single else batch

    def _row_numbers(self, rows: Rows) -> range | np.ndarray:
        count = self.data.rows
        try:
            if isinstance(rows, slice):
                return range(count)[rows]
            given = np.asarray(rows)
        except (TypeError, ValueError) as error:
            raise StreamError(f"cannot choose rows with {reprlib.repr(rows)}: {error}") from error
        if given.dtype == bool:
            if given.shape != (count,):
                raise StreamError(f"a mask of shape {given.shape} does not fit {count} rows")
            return np.flatnonzero(given)
        if given.ndim > 1 or (given.size and given.dtype.kind not in "iu"):
            raise StreamError(
                "rows are chosen with a number, a slice, a list of numbers or a mask, "
                f"not {reprlib.repr(rows)}"
            )
        for extreme in map(int, (given.min(), given.max()) if given.size else ()):
            if not -count <= extreme < count:
                raise StreamError(f"row {extreme} is out of range: {self.data} has {count} rows")
        return given.astype(np.int64).reshape(-1) % count

    def _groups(self, numbers: range | np.ndarray) -> Iterator[np.ndarray]:
        size = self.data.rows_in_block(_GROUP_BYTES)
        return (_as_array(numbers[start : start + size]) for start in range(0, len(numbers), size))

    def _mask(self, where: RowFunction, numbers: np.ndarray) -> np.ndarray:
        mask = self._evaluate("where", where, numbers)
        if mask.dtype != bool:
            raise StreamError(f"where must give booleans, not {mask.dtype}")
        return mask

    def _evaluate(self, name: str, function: RowFunction, numbers: np.ndarray) -> np.ndarray:
        batch = split_columns(self._gather(numbers), select_columns(self.data.dtypes, None))
        try:
            values = np.asarray(function(batch))
        except Exception as error:
            rows = self.data.describe(numbers)
            raise StreamError(f"{name} failed on {rows}: {error!r}") from error
        if values.shape != numbers.shape:
            raise StreamError(
                f"{name} must give one value a row, not shape {values.shape} for {len(numbers)}"
            )
        return values

    def _gather(self, numbers: np.ndarray) -> Arrays:
        """Visit the rows in disk order, reading neighbours together and a few megabytes at once."""
        result = self.data.allocate(len(numbers))
        if not len(numbers):
            return result
        places = numbers.argsort(kind="stable")
        ascending = numbers[places]
        reach = self.data.rows_in_block(_NEIGHBOURHOOD_BYTES)
        cuts = np.flatnonzero(np.diff(ascending // reach, prepend=-1, append=-1))
        at_once = max(1, self.data.rows_in_block(_GROUP_BYTES) // reach)
        for first in range(0, len(cuts) - 1, at_once):
            self.pool.check_usable()
            edges = cuts[first : first + at_once + 1]
            starts, stops = ascending[edges[:-1]], ascending[edges[1:] - 1] + 1
            arrays = self.data.read(list(zip(starts.tolist(), stops.tolist(), strict=True)))
            shifts = np.repeat(stops - (stops - starts).cumsum(), np.diff(edges))
            group = slice(edges[0], edges[-1])
            for key, array in arrays.items():
                result[key][places[group]] = array[ascending[group] - shifts]
        return result


def _as_array(numbers: range | np.ndarray) -> np.ndarray:
    if isinstance(numbers, range):
        return np.arange(numbers.start, numbers.stop, numbers.step)
    return numbers
