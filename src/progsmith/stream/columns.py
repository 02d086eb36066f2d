"""From arrays as they are stored to what the caller gets: tables become mappings of columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from progsmith.stream.errors import StreamError, abridged

Batch = dict[str, Any]
"""Names mapped to arrays, or for tables and nested records to further such mappings."""

Columns = str | Sequence[str] | Mapping[str, str | Sequence[str]]

Selection = dict[str, "Selection"]
"""The chosen fields of a record; a field that is no record maps to an empty selection."""


def select_columns(dtypes: Mapping[str, np.dtype], columns: Columns | None) -> Selection:
    """Decide what to deliver of each dataset. A plain list of columns applies to every table."""
    tables = [key for key, dtype in dtypes.items() if dtype.names]
    if columns is None:
        columns = {}
    elif not isinstance(columns, Mapping):
        columns = dict.fromkeys(tables or dtypes, columns)
    selection = {key: _everything(dtype) for key, dtype in dtypes.items()}
    for key, names in columns.items():
        if key not in tables:
            raise StreamError(f"columns were chosen for {key!r}, which is no table of this stream")
        if not len(names):
            raise StreamError(f"no column was chosen for the table {key!r}")
        available, selection[key] = selection[key], {}
        for name in [names] if isinstance(names, str) else names:
            _choose(name, available, selection[key], key)
    return selection


def _everything(dtype: np.dtype) -> Selection:
    return {name: _everything(dtype[name].base) for name in dtype.names or ()}


def _choose(name: str, available: Selection, chosen: Selection, table: str) -> None:
    record, _, rest = str(name).partition("/")
    if name in available:
        chosen[name] = available[name]
    elif available.get(record):
        _choose(rest, available[record], chosen.setdefault(record, {}), f"{table}/{record}")
    else:
        known = abridged([repr(column) for column in available], 30)
        raise StreamError(f"the table {table!r} has no column {name!r}; it has {known}")


def split_columns(records: Any, selection: Selection) -> Any:
    """Give each column as a contiguous array in native byte order, as PyTorch requires."""
    if selection:
        return {name: split_columns(records[name], inner) for name, inner in selection.items()}
    if not records.dtype.isnative:
        return records.astype(records.dtype.newbyteorder("="))
    return np.ascontiguousarray(records)


def row_of(batch: Any, index: int) -> Any:
    if isinstance(batch, Mapping):
        return {name: row_of(value, index) for name, value in batch.items()}
    if isinstance(batch, tuple):
        return tuple(row_of(value, index) for value in batch)
    return batch[index]


def rows_in(batch: Any) -> int:
    if isinstance(batch, Mapping):
        return rows_in(next(iter(batch.values())))
    return rows_in(batch[0]) if isinstance(batch, tuple) else len(batch)
