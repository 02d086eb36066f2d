"""Gives each test its functions, from a model or from a folder."""

import logging
import threading
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from queue import Queue
from random import Random
from typing import NamedTuple

from progsmith.config import Settings
from progsmith.contracts.c.inputs import Inputs
from progsmith.errors import SettingsError, SourceError
from progsmith.export.functions import MAX_SOURCE_BYTES, Source, read_source
from progsmith.formats.campaign import SOURCES, Campaign
from progsmith.fuzz.languages import FuzzedLanguage
from progsmith.observers import Sample
from progsmith.store.folders import children

_LEAST_USES, _REMEMBERED = 4, 1000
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
    from progsmith.pipeline.interactive import iter_samples
    from progsmith.pipeline.jobs import load_model

    random = Random(f"{settings.seed} {campaign.starts}")  # Each start gets new functions.
    defaults = {"sampling.batch_size": _BATCH_SIZE, **language.sampling}
    given = {f"sampling.{name}" for name in settings.sampling.model_fields_set}
    changes = {name: value for name, value in defaults.items() if name not in given}
    settings = settings.updated(changes | {"seed": random.getrandbits(32)})
    if (loaded := load_model(model, settings)).language != language.name:
        raise SettingsError(f"the model writes {loaded.language}, and not {language.name}")
    return _mixed(iter_samples(loaded, settings=settings), language.functions_per_test, random)


def _mixed(samples: Iterator[Sample], size: int, random: Random) -> Supply:
    """Fill each test up with earlier functions, since sampling is slower than testing."""
    earlier, most = deque[Source](maxlen=_REMEMBERED), size // _LEAST_USES
    with _in_the_background(samples, 2 * most) as ready:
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
def _in_the_background(samples: Iterator[Sample], most: int) -> Iterator[Queue[Sample | Exception]]:
    ready, is_over = Queue[Sample | Exception](most), threading.Event()

    def work() -> None:
        try:
            for sample in samples:
                ready.put(sample)
                if is_over.is_set():
                    break
        except Exception as error:  # noqa: BLE001 - raised again where it is taken out
            ready.put(error)
        finally:
            assert isinstance(samples, Generator)
            samples.close()

    thread = threading.Thread(target=work, name="progsmith-sampler", daemon=True)
    # The sampler would take the time between two tests for a struggle of its own, and say so.
    (log := logging.getLogger("progsmith.sampling")).setLevel(logging.WARNING)
    thread.start()
    try:
        yield ready
    finally:
        is_over.set()
        while not ready.empty():
            ready.get()
        thread.join()
        log.setLevel(logging.NOTSET)
