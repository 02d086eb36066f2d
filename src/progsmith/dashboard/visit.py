"""The slow things that pages share. Each is worked out once, in the background."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path

from progsmith.corpus.folder import MANIFEST
from progsmith.dashboard.background import Answer, Patience, Value, version_of
from progsmith.dashboard.corpora import CorpusIndex
from progsmith.dashboard.features import Cloud, measure_some, plotted
from progsmith.dashboard.history import History, read_history, read_previews
from progsmith.dashboard.library import Folder, Library
from progsmith.dashboard.samples import DRIVE_TABLE, Driven, read_driven, read_sample, read_samples
from progsmith.dashboard.tokenising import Tokenised, tokenise
from progsmith.inventory import read_corpus
from progsmith.metrics.sqlite import FILE_NAME

_NEIGHBOURS_TRIED = 5
_GROWTH_BEFORE_MEASURING_AGAIN = 1.25


@dataclass(frozen=True)
class Visit:
    """One page's use of the library."""

    library: Library
    patience: Patience

    def ask(self, key: Hashable, version: Hashable, work: Callable[[], Value]) -> Answer[Value]:
        return self.library.background.answer(key, version, work, self.patience)

    def history(self, run: Path) -> Answer[History]:
        return self.ask(("history", run), version_of(run / FILE_NAME), lambda: read_history(run))

    def previews(self, run: Path, step: int) -> Answer[list[str]]:
        version = version_of(run / FILE_NAME)
        return self.ask(("previews", run, step), version, lambda: read_previews(run, step))

    def corpus_index(self, path: Path) -> Answer[CorpusIndex]:
        version = version_of(path / MANIFEST)
        return self.ask(("corpus", path), version, lambda: CorpusIndex(read_corpus(path)))

    def tokens(self, index: CorpusIndex, store: Path | None, number: int) -> Answer[Tokenised]:
        def work() -> Tokenised:
            text = index.program(number).text
            return self.library.tokeniser.submit(tokenise, index.corpus, store, text).result()

        return self.ask(("tokens", index.corpus.digest, store, number), None, work)

    def driven(self, folder: Folder) -> Answer[Driven]:
        version = version_of(folder.path / DRIVE_TABLE)
        return self.ask(("driven", folder.path), version, lambda: read_driven(folder.path))

    def indexed(self, folder: Folder, *, with_edits: bool) -> Answer[None]:
        index = self.library.index_of(folder)
        version = version_of(folder.manifest.path), index.checks_wanted(one_more=with_edits)
        return self.ask(("index", folder.path), version, index.update)

    def corpus_of(self, folder: Folder) -> Answer[CorpusIndex]:
        """The corpus that the note names, or else one that holds the samples' neighbours."""
        corpora = self.library.corpora()
        if folder.note.corpus in corpora:
            return self.corpus_index(corpora[folder.note.corpus])
        first = read_samples(folder.manifest, range(min(len(folder.manifest), _NEIGHBOURS_TRIED)))
        hashes = [sample.facts.nearest.sha256 for sample in first if sample.facts.nearest]
        for path in corpora.values() if hashes else ():
            answer = self.corpus_index(path)
            if answer.is_pending or (answer.value and all(map(answer.value.neighbour, hashes))):
                return answer
        return Answer(problem="The corpus is not in this work directory.")

    def sample_features(self, folder: Folder) -> Answer[Cloud]:
        manifest, language, pool = folder.manifest, folder.language, self.library.compiler

        def read(number: int) -> tuple[str, str]:
            sample = read_sample(manifest, number)
            return sample.facts.file, sample.text

        size = int(math.log(len(manifest) + 1, _GROWTH_BEFORE_MEASURING_AGAIN))
        first_line = tuple(manifest.raw(range(min(len(manifest), 1))))
        version: Hashable = (first_line, size)
        if not folder.note.is_being_written:
            files = tuple(read_sample(manifest, n).version for n in plotted(len(manifest)))
            version = (version_of(manifest.path), files)
        return self.ask(
            ("features", folder.path),
            version,
            lambda: measure_some(len(manifest), read, language, pool),
        )

    def corpus_features(self, index: CorpusIndex) -> Answer[Cloud]:
        corpus, pool = index.corpus, self.library.compiler

        def read(number: int) -> tuple[str, str]:
            program = index.program(number)
            return f"{program.name} in {program.origin}", program.text

        return self.ask(
            ("features", corpus.digest),
            None,
            lambda: measure_some(corpus.summary.programs, read, corpus.language, pool),
        )
