"""Loads the slow things that pages share. Each is worked out once, in the background."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from progsmith.dashboard.background import Answer, Deadline, Value
from progsmith.dashboard.catalog import Catalog, SampleFolder
from progsmith.dashboard.corpora import CorpusIndex
from progsmith.dashboard.curves import Curves, read_curves, read_previews
from progsmith.dashboard.features import MeasuredPrograms, measure_some, plotted
from progsmith.dashboard.samples import MAX_SAMPLE_BYTES, read_sample, read_samples
from progsmith.dashboard.search import ManifestColumns, read_columns
from progsmith.dashboard.tokenising import Tokenised, tokenise
from progsmith.formats.corpus import MANIFEST, read_corpus
from progsmith.formats.drive_table import BESIDE_SAMPLES, FileOutcomes, read_outcomes
from progsmith.formats.metrics import MetricsReader
from progsmith.store.files import file_stamp
from progsmith.store.searching import files_holding

_NEIGHBOURS_TRIED = 5
_GROWTH_BEFORE_MEASURING_AGAIN = 1.25
_REST_SECONDS_PER_SAMPLE = 1e-4  # about ten times as long as it takes to read one


@dataclass(frozen=True)
class Loader:
    """Loads what one page needs, and waits for it no longer than the page's deadline."""

    catalog: Catalog
    deadline: Deadline

    def ask(
        self,
        key: Hashable,
        version: Hashable,
        work: Callable[[], Value],
        lifetime: float = math.inf,
    ) -> Answer[Value]:
        return self.catalog.background.answer(key, version, work, self.deadline, lifetime)

    def curves(self, run: Path) -> Answer[Curves]:
        metrics = MetricsReader(run)
        return self.ask(("curves", run), file_stamp(metrics.path), lambda: read_curves(metrics))

    def previews(self, run: Path, step: int) -> Answer[list[str]]:
        metrics, key = MetricsReader(run), ("previews", run, step)
        return self.ask(key, file_stamp(metrics.path), lambda: read_previews(metrics, step))

    def corpus_index(self, path: Path) -> Answer[CorpusIndex]:
        version = file_stamp(path / MANIFEST)
        return self.ask(("corpus", path), version, lambda: CorpusIndex(read_corpus(path)))

    def tokens(self, index: CorpusIndex, store: Path | None, number: int) -> Answer[Tokenised]:
        def work() -> Tokenised:
            text = index.program(number).text
            return self.catalog.tokeniser.submit(tokenise, index.corpus, store, text).result()

        return self.ask(("tokens", index.corpus.digest, store, number), None, work)

    def driven(self, folder: SampleFolder) -> Answer[FileOutcomes]:
        table = folder.path / BESIDE_SAMPLES
        return self.ask(("driven", table), file_stamp(table), lambda: read_outcomes(table))

    def columns(self, folder: SampleFolder) -> Answer[ManifestColumns]:
        manifest = folder.manifest
        return self._ask_of_all("columns", folder, lambda: read_columns(manifest), math.inf)

    def matches(self, folder: SampleFolder, query: str) -> Answer[set[str]]:
        """Any file may have been edited, so the answer expires, and sooner in a small folder."""
        search = partial(
            self.catalog.searcher.submit, files_holding, folder.path, query, MAX_SAMPLE_BYTES
        )
        return self._ask_of_all(
            ("matches", query), folder, lambda: search().result(), _rest(folder)
        )

    def _ask_of_all(
        self, key: Hashable, folder: SampleFolder, work: Callable[[], Value], lifetime: float
    ) -> Answer[Value]:
        """A manifest that is being written has always changed, so there time alone counts."""
        if folder.is_being_written:
            return self.ask((key, folder.path), None, work, _rest(folder))
        return self.ask((key, folder.path), file_stamp(folder.manifest.path), work, lifetime)

    def corpus_of(self, folder: SampleFolder) -> Answer[CorpusIndex]:
        """Find the corpus that the note names, or else one that holds the samples' neighbours."""
        corpora = self.catalog.corpora()
        if folder.note.corpus in corpora:
            return self.corpus_index(corpora[folder.note.corpus])
        first = read_samples(folder.manifest, range(min(len(folder.manifest), _NEIGHBOURS_TRIED)))
        hashes = [sample.entry.nearest.sha256 for sample in first if sample.entry.nearest]
        for path in corpora.values() if hashes else ():
            answer = self.corpus_index(path)
            if answer.is_pending or (answer.value and all(map(answer.value.neighbour, hashes))):
                return answer
        return Answer(problem="The corpus is not in this work directory.")

    def sample_features(self, folder: SampleFolder) -> Answer[MeasuredPrograms]:
        manifest, language, pool = folder.manifest, folder.language, self.catalog.compiler

        def read(number: int) -> tuple[str, str]:
            sample = read_sample(manifest, number)
            return sample.entry.file, sample.text

        size = int(math.log(len(manifest) + 1, _GROWTH_BEFORE_MEASURING_AGAIN))
        first_line = tuple(manifest.read(range(min(len(manifest), 1))))
        version: Hashable = (first_line, size)
        if not folder.is_being_written:
            files = tuple(read_sample(manifest, n).stamp for n in plotted(len(manifest)))
            version = (file_stamp(manifest.path), files)
        return self.ask(
            ("features", folder.path),
            version,
            lambda: measure_some(len(manifest), read, language, pool),
        )

    def corpus_features(self, index: CorpusIndex) -> Answer[MeasuredPrograms]:
        corpus, pool = index.corpus, self.catalog.compiler

        def read(number: int) -> tuple[str, str]:
            program = index.program(number)
            return f"{program.name} in {program.origin}", program.text

        return self.ask(
            ("features", corpus.digest),
            None,
            lambda: measure_some(corpus.summary.programs, read, corpus.language, pool),
        )


def _rest(folder: SampleFolder) -> float:
    return _REST_SECONDS_PER_SAMPLE * len(folder.manifest)
