"""Chooses which of a corpus's programs are trained on, and which are held out for validation."""

import logging
import sys
import tempfile
from collections import Counter, defaultdict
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
from progsmith.tokens.marks import with_marks
from progsmith.tokens.store import TokenStore, write_store
from progsmith.tokens.vocabulary import Ids, Vocabulary

logger = logging.getLogger(__name__)

PROGRAMS_PER_GROUP = 3
PROGRAM_TOKENS = 512
CHARACTERS_PER_TOKEN = 3
FILE_CAP_IN_PROGRAMS = 20
FILE_CAP_IN_AVERAGE_FILES = 4
"""A corpus that comes as a few large files is not cut down to a few small ones."""
ENOUGH_TO_CHOOSE_FROM = 10
"""With fewer sources or files than this, none is held out whole, and no source is capped."""
SOURCE_CAP_SHARE, SOURCE_CAP_IN_AVERAGE_SOURCES = 0.2, 4
NO_CAP = sys.maxsize


class TrainingText(NamedTuple):
    text: str
    origin: str
    """The source file."""
    group: int
    """Near copies have the same group."""
    source: str = ""
    """The package, repository or folder that holds the file."""
    marks: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class _Entry:
    """Says where a program's first tokens wait in the spool file."""

    number: int
    offset: int
    tokens: int
    tokens_cut: int
    origin: str
    group: int
    source: str

    @property
    def folder(self) -> tuple[str, str]:
        """The source's top folder that holds the file. In a folder of clones, it is one of them."""
        return self.source, self.origin.removeprefix(f"{self.source}/").partition("/")[0]


def build_store(
    path: Path,
    programs: Iterable[TrainingText],
    vocabulary: Vocabulary,
    context: int,
    settings: TokenSettings,
    seed: int,
    progress: Progress = silent,
    *,
    validation: Iterable[TrainingText] = (),
    by_origin: bool = True,
) -> TokenStore:
    """Encode a corpus, cap the weight of its parts, hold some of them out, and write the store.

    If there are `validation` programs, they are what is held out, and their near copies are left
    out. Without `by_origin` no source is capped, and no source or file is held out whole.
    """
    scale = CHARACTERS_PER_TOKEN if vocabulary.kind in ("char", "greedy") else 1
    is_stream = settings.layout == "stream"
    program_cap = settings.max_program_tokens or (NO_CAP if is_stream else PROGRAM_TOKENS * scale)
    path.parent.mkdir(parents=True, exist_ok=True)
    with naming(path.parent), tempfile.TemporaryFile(dir=path.parent) as spool:
        entries, held_out = (
            _spool(spool, _encoded(texts, vocabulary, is_stream, progress), program_cap)
            for texts in (programs, validation)
        )
        if not entries:
            raise SourceError("the corpus holds no programs to train on")
        measured = {entry.group for entry in held_out}
        if not (entries := [entry for entry in entries if entry.group not in measured]):
            raise SourceError("every program is a near copy of one that is to be validated on")
        entries = [entries[i] for i in np.random.default_rng(seed).permutation(len(entries))]
        kept, left_out = _capped(entries, settings, program_cap, by_origin)
        share = 0 if held_out else settings.validation_share
        groups = _validation_groups(kept, share, by_origin)
        logger.debug("kept %d of %d programs; left out: %s", len(kept), len(entries), left_out)
        if is_stream:
            kept.sort(key=lambda entry: entry.number)
        train = _unspool(spool, (entry for entry in kept if entry.group not in groups))
        held = _unspool(spool, held_out or (entry for entry in kept if entry.group in groups))
        if is_stream:
            separator = vocabulary.encode(settings.stream_separator)[1:-1]
            segments = _separated((train, held), separator)
            return TokenStore.write_stream(path, vocabulary, context, segments, left_out)
        return write_store(path, vocabulary, context, train, held, seed=seed, left_out=left_out)


def _encoded(
    programs: Iterable[TrainingText], vocabulary: Vocabulary, is_stream: bool, progress: Progress
) -> Iterator[tuple[TrainingText, Ids]]:
    total = len(programs) if isinstance(programs, Sized) else None
    for done, program in enumerate(programs, 1):
        ids = with_marks(vocabulary.encode(program.text), program.marks, vocabulary)
        yield program, ids[1:-1] if is_stream else ids
        progress("Encoding programs", done, total)


def _spool(spool: IO[bytes], encoded: Iterable[tuple[TrainingText, Ids]], cap: int) -> list[_Entry]:
    entries = []
    for number, (program, ids) in enumerate(encoded):
        head = ids[:cap].astype(np.int32)
        cut = len(ids) - len(head)
        whence = program.origin, program.group, program.source
        entries.append(_Entry(number, spool.tell(), len(head), cut, *whence))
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
    entries: Sequence[_Entry], settings: TokenSettings, program_cap: int, by_origin: bool
) -> tuple[list[_Entry], dict[str, int]]:
    """Keep the entries within the caps on groups, files and sources, and count what is left out."""
    all_tokens = sum(entry.tokens for entry in entries)
    is_stream = settings.layout == "stream"
    group_cap = settings.max_per_group or (NO_CAP if is_stream else PROGRAMS_PER_GROUP)
    distinct = _within(entries, group_cap, file_cap=all_tokens)
    average_file = sum(entry.tokens for entry in distinct) // len({e.origin for e in distinct})
    usual_cap = max(FILE_CAP_IN_PROGRAMS * program_cap, FILE_CAP_IN_AVERAGE_FILES * average_file)
    file_cap = settings.max_file_tokens or (NO_CAP if is_stream else usual_cap)
    within_files = _within(entries, group_cap, file_cap)
    source_cap = _usual_source_cap(within_files) if by_origin and not is_stream else NO_CAP
    kept = _within(entries, group_cap, file_cap, settings.max_source_tokens or source_cap)
    tokens_cut = sum(entry.tokens_cut for entry in entries)
    return kept, {
        "programs_over_group_cap": len(entries) - len(distinct),
        "programs_over_file_cap": len(distinct) - len(within_files),
        "programs_over_source_cap": len(within_files) - len(kept),
        "programs_cut_short": sum(entry.tokens_cut > 0 for entry in kept),
        "tokens": all_tokens + tokens_cut - sum(entry.tokens for entry in kept),
    }


def _usual_source_cap(entries: Sequence[_Entry]) -> int:
    sources, tokens = len({entry.source for entry in entries}), sum(e.tokens for e in entries)
    if sources < ENOUGH_TO_CHOOSE_FROM:
        return NO_CAP
    return int(tokens * max(SOURCE_CAP_SHARE, SOURCE_CAP_IN_AVERAGE_SOURCES / sources))


def _within(
    entries: Sequence[_Entry], group_cap: int, file_cap: int, source_cap: int = NO_CAP
) -> list[_Entry]:
    members: Counter[int] = Counter()
    file_tokens: Counter[str] = Counter()
    source_tokens: Counter[str] = Counter()
    kept: set[_Entry] = set()
    # A budget goes to programs of new groups before it goes to near copies.
    for allowed in (1, group_cap):
        for entry in entries:
            budgets = (
                (file_tokens[entry.origin], file_cap),
                (source_tokens[entry.source], source_cap),
            )
            fits = all(not used or used + entry.tokens <= cap for used, cap in budgets)
            if fits and members[entry.group] < allowed and entry not in kept:
                kept.add(entry)
                members[entry.group] += 1
                file_tokens[entry.origin] += entry.tokens
                source_tokens[entry.source] += entry.tokens
    return [entry for entry in entries if entry in kept]


def _validation_groups(entries: Sequence[_Entry], share: float, by_origin: bool) -> set[int]:
    """Hold out whole sources, or else their top folders, whole files or single groups.

    Programs of one origin resemble each other, so a split within it would flatter the model.
    """
    if not share:
        return set()
    sizes: Counter[int] = Counter()
    for entry in entries:
        sizes[entry.group] += entry.tokens
    room = share * sizes.total()
    for level in ("source", "folder", "origin") if by_origin else ():
        parts = defaultdict(set)
        for entry in entries:
            parts[getattr(entry, level)].add(entry.group)
        chosen = _fitting(parts.values(), sizes, room)
        if len(parts) >= ENOUGH_TO_CHOOSE_FROM and sum(sizes[g] for g in chosen) >= room / 2:
            return chosen
    chosen = _fitting(({group} for group in sizes), sizes, room)
    if not chosen and len(sizes) > 1:
        return {min(sizes, key=sizes.__getitem__)}
    return chosen


def _fitting(parts: Iterable[set[int]], sizes: Counter[int], room: float) -> set[int]:
    """Take the groups of each part in turn, if they all fit in the room that is left."""
    chosen: set[int] = set()
    for groups in parts:
        if (size := sum(sizes[group] for group in groups - chosen)) <= room:
            chosen |= groups
            room -= size
    return chosen
