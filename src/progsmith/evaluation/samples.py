"""Compares samples with human programs, and human programs with each other in the same way."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from progsmith.analysis.features.constructs import count_constructs, count_operations
from progsmith.analysis.features.vectors import GreweCounts
from progsmith.analysis.nearness import Array
from progsmith.evaluation.classifier import Classifier, grams
from progsmith.evaluation.copying import nearness
from progsmith.evaluation.coverage import compare_features
from progsmith.evaluation.matching import Comparison, match
from progsmith.evaluation.report import EvaluationReport, Figure, Side
from progsmith.evaluation.specimens import Specimen
from progsmith.languages import Language, is_text
from progsmith.progress import Progress, silent
from progsmith.tidying import FlawReport

logger = logging.getLogger(__name__)

HALVINGS = 20
_FEW = 100


class Evaluation:
    """Matches the two sides once, and takes each measure of that match."""

    def __init__(self, language: Language, specimens: Sequence[Specimen], seed: int) -> None:
        self._language, self._specimens = language, specimens
        self._random = np.random.default_rng(seed)
        self._sides = match(specimens, self._random)
        self._distinct = self._sides.distinct().overlap()
        self._halvings = [self._distinct.halved(self._random) for _ in range(HALVINGS)]
        self._lexemes = {row: specimens[row].lexemes(language) for row in self._sides.rows}

    @property
    def texts(self) -> list[str]:
        """The programs that are compared, in the order in which measurements are handed in."""
        return [self._specimens[row].text for row in self._sides.rows]

    def classify(self, progress: Progress = silent) -> EvaluationReport:
        """Run the two-sample test, and start the report with it."""
        sides, random = self._distinct, self._random
        renamed = not is_text(self._language.name)
        ngrams = (grams(self._lexemes[row], renamed=renamed) for row in sides.rows)
        classifier = Classifier(sides, ngrams)
        scores, human = classifier.cross_validate(sides, random), []
        for halves in map(Comparison.overlap, self._halvings):
            human.append(classifier.cross_validate(halves, random).auc())
            progress("Classifying", len(human), HALVINGS)
        # A few files can be halved in few ways, so the spread is at least that of Wilcoxon's test.
        deviation = max(np.std(human, ddof=1), (3 * np.sum(~sides.is_sample)) ** -0.5)
        mean, margin = float(np.mean(human)), 2 * float(deviation)
        samples, humans = self._side(True), self._side(False)
        if (fewest := min(samples.families, humans.families)) < _FEW:
            logger.warning("one side has only %d distinct programs, so figures are rough", fewest)
        return EvaluationReport(
            self._language.name,
            samples,
            humans,
            auc=scores.auc(),
            auc_interval=scores.interval(random),
            human_auc=mean,
            human_auc_interval=(max(mean - margin, 0), min(mean + margin, 1)),
            giveaways=classifier.giveaways(sides) if scores.auc() > mean + margin else [],
        )

    def nearness(self) -> dict[str, Figure]:
        return _means(self._sides, nearness(self._specimens, self._sides.rows))

    def flaws(self, reports: Sequence[FlawReport | None]) -> dict[str, Figure]:
        """Return the rates of flaws, among the programs that have a report."""
        sides = self._sides[np.array([report is not None for report in reports])]
        if not sides.weights().any():
            return {}
        kinds = [Counter(flaw.kind for flaw in report.flaws) for report in reports if report]
        statements = np.array([report.statements for report in reports if report])
        unused, suspicious, dead = (
            np.array([each[kind] for each in kinds]) for kind in ("unused", "suspicious", "dead")
        )
        rates = {"unused": unused > 0, "suspicious": suspicious > 0}
        return _means(sides, rates | {"dead_statements": dead / statements.clip(1)})

    def constructs(self) -> dict[str, Figure]:
        """Return the share of programs that have each construct which either side uses."""
        counts = self._constructs
        has = {name: np.array([each[name] > 0 for each in counts]) for name in counts[0]}
        return _means(self._sides, {name: each for name, each in has.items() if each.any()})

    def features(self, measured: Sequence[GreweCounts | None]) -> dict[str, Figure]:
        """Return density and coverage, for the counts of the lexemes and Grewe's, if any."""
        rows = self._sides.rows
        counts = np.hstack(
            [
                [list(each.values()) for each in self._constructs],
                [list(count_operations(self._lexemes[row]).values()) for row in rows],
                [each or GreweCounts() for each in measured],
            ]
        )
        points = np.zeros((len(self._specimens), counts.shape[1]))
        points[rows] = np.log1p(counts)
        return compare_features(points, self._distinct, self._halvings, self._random)

    @cached_property
    def _constructs(self) -> list[dict[str, int]]:
        return [
            count_constructs(self._lexemes[row], self._language.name)
            | {"helper": max(self._specimens[row].functions - 1, 0)}
            for row in self._sides.rows
        ]

    def _side(self, is_sample: bool) -> Side:
        sizes = [specimen.size for specimen in self._specimens if specimen.is_sample == is_sample]
        families = self._sides.families[self._sides.is_sample == is_sample]
        return Side(len(sizes), float(np.median(sizes)), len(families), len(set(families)))


def _means(sides: Comparison, columns: Mapping[str, Array]) -> dict[str, Figure]:
    return {name: Figure(*map(float, sides.means(values))) for name, values in columns.items()}
