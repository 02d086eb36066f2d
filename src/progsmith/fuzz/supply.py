"""Gives each test its functions, from a model or from a folder."""

import logging
import threading
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from queue import Queue
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from progsmith.config import Settings
from progsmith.contracts.c.inputs import Inputs
from progsmith.errors import SettingsError, SourceError
from progsmith.export.functions import MAX_SOURCE_BYTES, Source, read_source
from progsmith.formats.campaign import SOURCES, Campaign
from progsmith.fuzz.languages import FuzzedLanguage
from progsmith.languages import get_language
from progsmith.observers import Sample
from progsmith.progress import silent
from progsmith.store.folders import children

if TYPE_CHECKING:
    from progsmith.models.bundle import Model

_LEAST_USES, _REMEMBERED, _REST_SECONDS = 4, 1000, 0.1
_BATCH_SIZE = 48  # The first test waits for the sampler's first batch.


class Batch(NamedTuple):
    sources: list[Source]
    fresh: int
    """So many at the start have been in no earlier test."""


Supply = Generator[Batch, None, None]


def from_folder(folder: Path, language: FuzzedLanguage, campaign: Campaign) -> Supply:
    """Go through the files in order, and then again."""
    suffix, size = Path(SOURCES[language.name]).suffix, language.functions_per_test
    files = [path for path in children(folder, rf"(?i).*\{suffix}") if path.is_file()]
    if not (files := [path for path in files if path.stat().st_size <= MAX_SOURCE_BYTES]):
        state = f"has no {suffix} file" if folder.is_dir() else "is not a folder"
        raise SourceError(f"{folder} {state}; `progsmith sample --out` writes one")
    size = min(size, len(files))
    return (
        Batch(
            [read_source(files[at % len(files)]) for at in range(start, start + size)],
            max(min(size, len(files) - start), 0),
        )
        for start in count(campaign.drawn * size, size)
    )


def from_model(
    model: str | Path | None, language: FuzzedLanguage, campaign: Campaign, settings: Settings
) -> Supply:
    from progsmith.pipeline.jobs import load_model

    random = Random(f"{settings.seed} {campaign.starts}")  # Each start gets new functions.
    defaults = {"sampling.batch_size": _BATCH_SIZE, **language.sampling}
    given = {f"sampling.{name}" for name in settings.sampling.model_fields_set}
    changes = {name: value for name, value in defaults.items() if name not in given}
    settings = settings.updated(changes | {"seed": random.getrandbits(32)})
    if (loaded := load_model(model, settings)).language != language.name:
        raise SettingsError(f"the model writes {loaded.language}, and not {language.name}")
    return _mixed(loaded, settings, language.functions_per_test, random)


def _mixed(model: "Model", settings: Settings, size: int, random: Random) -> Supply:
    """Fill each test up with earlier functions, since sampling is slower than testing."""
    earlier, most = deque[Source](maxlen=_REMEMBERED), size // _LEAST_USES
    with _sampling(model, settings, 2 * most) as ready:
        while True:
            fresh: list[Source] = []
            while len(fresh) < most and (len(earlier) < size or not ready.empty()):
                if isinstance(sample := ready.get(), Exception):
                    raise sample
                inputs = sample.facts.get("inputs")
                fresh.append((sample.text, Inputs.from_json(inputs) if inputs else None))
            others = random.sample(earlier, min(size - len(fresh), len(earlier)))
            yield Batch([*fresh, *others], len(fresh))
            earlier += fresh


@contextmanager
def _sampling(
    model: "Model", settings: Settings, enough: int
) -> Iterator[Queue[Sample | Exception]]:
    """Sample in a thread, which rests while enough are ready."""
    from progsmith.pipeline.sampling import open_sampler

    ready, is_over = Queue[Sample | Exception](), threading.Event()

    def work() -> None:
        try:
            with (
                open_sampler(get_language(model.language, settings), settings) as sampler,
                closing(sampler.rounds(model, None, None, [ready.put], silent)) as rounds,
            ):
                while not is_over.wait(_REST_SECONDS * (ready.qsize() >= enough)):
                    if ready.qsize() < enough:
                        next(rounds)
        except Exception as error:  # noqa: BLE001 - raised again where it is taken out
            ready.put(error)

    # The sampler would take its rests for a struggle, and say so.
    (log := logging.getLogger("progsmith.sampling")).setLevel(logging.WARNING)
    (thread := threading.Thread(target=work, name="progsmith-sampler")).start()
    try:
        yield ready
    finally:
        is_over.set()
        thread.join()
        log.setLevel(logging.NOTSET)
