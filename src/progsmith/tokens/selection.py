"""Chooses which of a corpus's programs are trained on, and which are held out for validation."""

import logging
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from progsmith.config.tokens import TokenSettings
from progsmith.errors import SourceError
from progsmith.formats.token_store import SPLITS, Segment
from progsmith.progress import Progress, silent
from progsmith.store.failures import naming
from progsmith.tokens.store import TokenStore, write_store
from progsmith.tokens.vocabulary import Ids, Vocabulary

logger = logging.getLogger(__name__)

PROGRAMS_PER_GROUP = 3
PROGRAM_TOKENS = 512
CHARACTERS_PER_TOKEN = 3
FILE_CAP_IN_PROGRAMS = 20
FILE_CAP_IN_AVERAGE_FILES = 4
"""A corpus that comes as a few large files is not cut down to a few small ones."""
NO_CAP = sys.maxsize


class TrainingText(NamedTuple):
    text: str
    origin: str
    """The source file."""
    group: int
    """Near copies have the same group."""


@dataclass(frozen=True, slots=True)
class _Entry:
    """Says where a program's first tokens wait in the spool file."""

    number: int
    offset: int
    tokens: int
    tokens_cut: int
    origin: str
    group: int


def build_store(
    path: Path,
    programs: Iterable[TrainingText],
    vocabulary: Vocabulary,
    context: int,
    settings: TokenSettings,
    seed: int,
    progress: Progress = silent,
) -> TokenStore:
    """Encode a corpus, cap the weight of its parts, hold some groups out, and write the store."""
    scale = CHARACTERS_PER_TOKEN if vocabulary.kind in ("char", "greedy") else 1
    is_stream = settings.layout == "stream"
    program_cap = settings.max_program_tokens or (NO_CAP if is_stream else PROGRAM_TOKENS * scale)
    path.parent.mkdir(parents=True, exist_ok=True)
    with naming(path.parent), tempfile.TemporaryFile(dir=path.parent) as spool:
        encoded = _encoded(programs, vocabulary, progress)
        if is_stream:
            encoded = ((program, ids[1:-1]) for program, ids in encoded)
        entries = _spool(spool, encoded, program_cap)
        if not entries:
            raise SourceError("the corpus holds no programs to train on")
        entries = [entries[i] for i in np.random.default_rng(seed).permutation(len(entries))]
        kept, left_out = _capped(entries, settings, program_cap)
        held_out = _validation_groups(kept, settings.validation_share)
        logger.debug("kept %d of %d programs; left out: %s", len(kept), len(entries), left_out)
        if is_stream:
            kept.sort(key=lambda entry: entry.number)
        train = _unspool(spool, (entry for entry in kept if entry.group not in held_out))
        validation = _unspool(spool, (entry for entry in kept if entry.group in held_out))
        if is_stream:
            separator = vocabulary.encode(settings.stream_separator)[1:-1]
            segments = _separated((train, validation), separator)
            return TokenStore.write_stream(path, vocabulary, context, segments, left_out)
        return write_store(
            path, vocabulary, context, train, validation, seed=seed, left_out=left_out
        )


def _encoded(
    programs: Iterable[TrainingText], vocabulary: Vocabulary, progress: Progress
) -> Iterator[tuple[TrainingText, Ids]]:
    total = len(programs) if isinstance(programs, Sized) else None
    for done, program in enumerate(programs, 1):
        yield program, vocabulary.encode(program.text)
        progress("Encoding programs", done, total)


def _spool(spool: IO[bytes], encoded: Iterable[tuple[TrainingText, Ids]], cap: int) -> list[_Entry]:
    entries = []
    for number, (program, ids) in enumerate(encoded):
        head = ids[:cap].astype(np.int32)
        cut = len(ids) - len(head)
        entries.append(_Entry(number, spool.tell(), len(head), cut, program.origin, program.group))
        spool.write(head.tobytes())
    return entries


def _unspool(spool: IO[bytes], entries: Iterable[_Entry]) -> Iterator[Ids]:
    for entry in entries:
        spool.seek(entry.offset)
        yield np.frombuffer(spool.read(entry.tokens * np.int32().itemsize), np.int32)


def _separated(splits: Iterable[Iterable[Ids]], separator: Ids) -> Iterator[Segment]:
    for split, programs in zip(SPLITS, splits, strict=True):
        for ids in programs:
            yield Segment(split, np.concatenate([ids, separator]), [len(ids) + len(separator)])


def _capped(
    entries: Sequence[_Entry], settings: TokenSettings, program_cap: int
) -> tuple[list[_Entry], dict[str, int]]:
    """Keep the entries within the caps on groups and files, and count what is left out."""
    all_tokens = sum(entry.tokens for entry in entries)
    is_stream = settings.layout == "stream"
    group_cap = settings.max_per_group or (NO_CAP if is_stream else PROGRAMS_PER_GROUP)
    distinct = _within(entries, group_cap, file_cap=all_tokens)
    average_file = sum(entry.tokens for entry in distinct) // len({e.origin for e in distinct})
    usual_cap = max(FILE_CAP_IN_PROGRAMS * program_cap, FILE_CAP_IN_AVERAGE_FILES * average_file)
    file_cap = settings.max_file_tokens or (NO_CAP if is_stream else usual_cap)
    kept = _within(entries, group_cap, file_cap)
    tokens_cut = sum(entry.tokens_cut for entry in entries)
    return kept, {
        "programs_over_group_cap": len(entries) - len(distinct),
        "programs_over_file_cap": len(distinct) - len(kept),
        "programs_cut_short": sum(entry.tokens_cut > 0 for entry in kept),
        "tokens": all_tokens + tokens_cut - sum(entry.tokens for entry in kept),
    }


def _within(entries: Sequence[_Entry], group_cap: int, file_cap: int) -> list[_Entry]:
    members: Counter[int] = Counter()
    file_tokens: Counter[str] = Counter()
    kept: set[_Entry] = set()
    # A file's budget goes to programs of new groups before it goes to near copies.
    for allowed in (1, group_cap):
        for entry in entries:
            used = file_tokens[entry.origin]
            fits = not used or used + entry.tokens <= file_cap
            if fits and members[entry.group] < allowed and entry not in kept:
                kept.add(entry)
                members[entry.group] += 1
                file_tokens[entry.origin] += entry.tokens
    return [entry for entry in entries if entry in kept]


def _validation_groups(entries: Sequence[_Entry], share: float) -> set[int]:
    """Take whole groups, in the entries' order, while they fit within the share."""
    if not share:
        return set()
    sizes: Counter[int] = Counter()
    for entry in entries:
        sizes[entry.group] += entry.tokens
    room = share * sizes.total()
    chosen = set()
    for group, size in sizes.items():
        if size <= room:
            chosen.add(group)
            room -= size
    if not chosen and len(sizes) > 1:
        return {min(sizes, key=sizes.__getitem__)}
    return chosen
