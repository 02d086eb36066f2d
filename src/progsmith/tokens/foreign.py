"""Turns a user's HDF5 file of token ids into a store, a block at a time.

The ids keep their order, and the end of the file is held out for validation.
"""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path

import h5py
import numpy as np

from progsmith.config.tokens import TokenSettings
from progsmith.errors import SourceError
from progsmith.formats.token_store import Rows, Segment, id_type
from progsmith.progress import Progress, silent
from progsmith.stream import HDF5Stream
from progsmith.tokens.foreign_layout import FileLayout, read_layout
from progsmith.tokens.kinds import load_vocabulary
from progsmith.tokens.packing import overlapping_rows
from progsmith.tokens.store import TokenStore
from progsmith.tokens.vocabulary import END, SPECIAL_LABELS, START

logger = logging.getLogger(__name__)

BLOCK_TOKENS = 1 << 20
SHIFT = len(SPECIAL_LABELS)


def is_token_file(path: Path) -> bool:
    """Tell whether a source is an HDF5 file, by its content or its suffix."""
    return path.is_file() and (path.suffix.lower() in (".h5", ".hdf5") or h5py.is_hdf5(path))


def import_tokens(
    source: Path,
    destination: Path,
    context: int,
    settings: TokenSettings,
    progress: Progress = silent,
) -> TokenStore:
    """Write a store from a file of ids. A source that is a store already is opened as it is."""
    layout = read_layout(source, settings)
    if layout is None:
        return TokenStore.open(source)
    if destination.exists() and destination.samefile(source):
        raise SourceError(f"{source} cannot be imported onto itself")
    vocabulary = load_vocabulary("given", [*SPECIAL_LABELS, *layout.labels])
    with HDF5Stream(source, [layout.dataset], max(1, BLOCK_TOKENS // layout.width)) as stream:
        cut = _validation_start(stream, layout, settings.validation_share)
        parts = _split(_shifted(stream, layout, id_type(vocabulary), progress), cut)
        if settings.layout == "stream":
            segments = (_as_segment(split, ids, layout) for split, ids in parts)
            return TokenStore.write_stream(destination, vocabulary, context, segments, left_out={})
        blocks = (
            (split, rows)
            for split, pairs in groupby(parts, itemgetter(0))
            for rows in _as_rows((ids for _, ids in pairs), layout, context)
        )
        return TokenStore.write_rows(destination, vocabulary, context, blocks, left_out={})


def _validation_start(stream: HDF5Stream, layout: FileLayout, share: float) -> int:
    """Return the row at which validation begins: after a separator, if one is close by."""
    if not share:
        return layout.rows
    cut = max(1, layout.rows - max(1, round(layout.rows * share)))
    if layout.rows_are_programs or layout.separator is None:
        return cut
    first = max(cut // 2, cut - BLOCK_TOKENS)
    ids = stream.read(slice(first, cut)).result()[layout.dataset]
    if len(separators := np.flatnonzero(ids == layout.separator)):
        return first + int(separators[-1]) + 1
    logger.warning(
        "%s has no separator in rows %d to %d, so validation begins within a program",
        *(layout.name, first, cut - 1),
    )
    return cut


def _shifted(
    stream: HDF5Stream, layout: FileLayout, dtype: type, progress: Progress
) -> Iterator[Rows]:
    """Yield the source's blocks in our ids, with END for the separator."""
    done = 0
    for batch in stream:
        given = batch[layout.dataset]
        _check_range(given, done, layout)
        ids = given.astype(dtype)
        ids += SHIFT
        if layout.separator is not None:
            ids[ids == layout.separator + SHIFT] = END
        yield ids
        done += len(ids)
        progress("Importing tokens", done, layout.rows)


def _check_range(ids: Rows, first_row: int, layout: FileLayout) -> None:
    size = len(layout.labels)
    if int(ids.min()) < 0 or int(ids.max()) >= size:
        place = tuple(np.argwhere((ids < 0) | (ids >= size))[0])
        raise SourceError(
            f"{layout.name}, row {first_row + place[0]}: the id {ids[place]} is outside the "
            f"vocabulary, whose ids run from 0 to {size - 1}"
        )


def _split(blocks: Iterable[Rows], cut: int) -> Iterator[tuple[str, Rows]]:
    for block in blocks:
        if cut > 0:
            yield "train", block[:cut]
        if cut < len(block):
            yield "validation", block[max(cut, 0) :]
        cut -= len(block)


def _as_segment(split: str, ids: Rows, layout: FileLayout) -> Segment:
    """Return the ids as they were given, except that a row's padding shrinks to one separator."""
    is_separator = ids == END
    if layout.rows_are_programs:
        is_kept = np.ones(ids.shape, bool)
        is_kept[:, 1:] = ~(is_separator[:, 1:] & is_separator[:, :-1])
        ends = is_kept.sum(axis=1).cumsum()
        ids, is_separator = ids[is_kept], is_separator[is_kept]
    else:
        ends = np.flatnonzero(is_separator) + 1
    if layout.separator is not None:
        ids[is_separator] = layout.separator + SHIFT
    return Segment(split, ids, ends.tolist())


def _as_rows(blocks: Iterable[Rows], layout: FileLayout, context: int) -> Iterator[Rows]:
    if layout.rows_are_programs:
        ended = (np.pad(block, ((0, 0), (0, 1)), constant_values=END).ravel() for block in blocks)
        return _cut_up(_as_programs(ended), context)
    if layout.separator is not None:
        return _cut_up(_as_programs(blocks), context)
    return _started_rows(blocks, context)


def _as_programs(blocks: Iterable[Rows]) -> Iterator[Rows]:
    """Put each stretch between ENDs within START and END. Empty ones are dropped."""
    after_end = True
    for ids in blocks:
        is_end = ids == END
        follows_end = np.concatenate([[after_end], is_end[:-1]])
        after_end = bool(is_end[-1])
        if (repeated := is_end & follows_end).any():
            ids, follows_end = ids[~repeated], follows_end[~repeated]
        yield np.insert(ids, np.flatnonzero(follows_end), START)
    if not after_end:
        yield np.array([END], np.uint8)


def _cut_up(blocks: Iterable[Rows], context: int) -> Iterator[Rows]:
    rest: Rows = np.zeros(0, np.uint8)
    for block in blocks:
        ids = np.concatenate([rest, block])
        targets = max(len(ids) - 1, 0) // context * context
        if targets:
            yield overlapping_rows(ids[: targets + 1], context)
        rest = ids[targets:]
    if len(rest) > 1:
        yield overlapping_rows(rest, context)


def _started_rows(blocks: Iterable[Rows], context: int) -> Iterator[Rows]:
    """Yield rows of START and the next `context` ids."""
    for rows in _cut_up(chain([np.array([START], np.uint8)], blocks), context):
        started = rows.copy()
        started[:, 0] = START
        yield started
