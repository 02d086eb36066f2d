"""Makes the programs that the OpenCL model is trained on: kernels in many spellings, and C."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
from reviews import OPENCL, verdicts
from rewrites import Rewriter
from variants import variants

from progsmith import Corpus
from progsmith.analysis.groups import near_copy_groups
from progsmith.languages.opencl.checking import parse_together
from progsmith.languages.typed.codec import EXEMPLARY, marked
from progsmith.languages.typed.parser.words import SIZES, SPELL_WORD, size_label
from progsmith.models.novelty import NoveltyIndex, Origin
from progsmith.syntax.lexer import lex
from progsmith.tidying import find_flaws
from progsmith.tokens.selection import PROGRAM_TOKENS
from progsmith.tokens.typed import TypedVocabulary
from progsmith.tokens.vocabulary import Ids

HELPER = "helper"
"""This mark announces a function of the C corpus, which has no kernel."""
EXEMPLARY_SIZES = (100, 140, 200, 280)
"""There are too few exemplary kernels that are larger, and sampling seldom asks for smaller."""
_MOST_UNKNOWN_WORDS = 2
_INDEXED_SPELLINGS = 4

# Shares of a kernel's showings: those in its author's own words, and those that have its mark.
_AS_WRITTEN, _MARKED = 0.15, 0.6
# Factors on how often a kernel is shown.
_FOR_VARIANTS, _FOR_EXEMPLARY, _FOR_RARE_WORDS = 0.2, 1.4, 1.5
_RARE_WORDS = ("barrier", "atomic_")


@dataclass(frozen=True)
class Kernel:
    text: str
    origin: Origin
    rewriter: Rewriter
    weight: float
    is_exemplary: bool


def vocabulary_for(kernels: Sequence[str], helpers: Sequence[str]) -> TypedVocabulary:
    """The kernels count twice, so that the literals of C do not crowd theirs out."""
    labels = TypedVocabulary.fit([*kernels, *kernels, *helpers]).labels
    marks = [marked(size_label(size), EXEMPLARY) for size in EXEMPLARY_SIZES]
    return TypedVocabulary([*labels, *marks, *(marked(size_label(n), HELPER) for n in SIZES)])


def kernels_of(corpus: Corpus, random: Random) -> list[Kernel]:
    """Give the corpus's kernels, and those of their variants that have no flaw."""
    found = _weighed(corpus)
    made = _varied(found, random)
    reports = zip(made, find_flaws(OPENCL, list(made)), strict=True)
    found |= {text: made[text] for text, report in reports if report and not report.flaws}
    fitting = [text for text in found if _may_be_marked(text)]
    judged = zip(fitting, verdicts(fitting), strict=True)
    exemplary = {text for text, verdict in judged if verdict.is_exemplary}
    kernels = []
    for text, parsed in zip(found, parse_together(list(found), []), strict=True):
        origin, weight = found[text]
        if text in exemplary:
            is_rare = any(word in text for word in _RARE_WORDS)
            weight *= _FOR_EXEMPLARY * (_FOR_RARE_WORDS if is_rare else 1)
        if parsed:
            rewriter = Rewriter(text, parsed.tree)
            kernels.append(Kernel(text, origin, rewriter, weight, text in exemplary))
    return kernels


def _weighed(corpus: Corpus) -> dict[str, tuple[Origin, float]]:
    """Near copies share their weight in part."""
    programs = list(corpus.programs())
    texts = [OPENCL.condense(program.text) for program in programs]
    groups = near_copy_groups([OPENCL.fingerprints(text)[-1].grams for text in texts])
    members = Counter(groups)
    return {
        text: (Origin(program.origin, program.name, program.sha256), members[group] ** -0.5)
        for text, program, group in zip(texts, programs, groups, strict=True)
    }


def _varied(
    found: Mapping[str, tuple[Origin, float]], random: Random
) -> dict[str, tuple[Origin, float]]:
    return {
        OPENCL.format(variant): (origin, weight * (1 if "image" in variant else _FOR_VARIANTS))
        for text, (origin, weight) in found.items()
        for variant in variants(" ".join(lex(text)), random)
    }


def index_of(corpus: Corpus, kernels: Iterable[Kernel], random: Random) -> NoveltyIndex:
    """A variant is no more new than its kernel, and nor is another spelling."""
    texts = [(Origin(p.origin, p.name, p.sha256), p.text) for p in corpus.programs()]
    for kernel in kernels:
        others = _INDEXED_SPELLINGS * kernel.is_exemplary
        spelled = [kernel.text, *(kernel.rewriter.rewritten(random) for _ in range(others))]
        texts += [(kernel.origin, text) for text in spelled]
    return NoveltyIndex.of((origin, OPENCL.fingerprints(text)) for origin, text in texts)


def _may_be_marked(text: str) -> bool:
    return size_label(OPENCL.size(text)) in map(size_label, EXEMPLARY_SIZES)


def spellings(
    kernels: Iterable[Kernel], passes: float, vocabulary: TypedVocabulary, random: Random
) -> Iterator[Ids]:
    """Show each kernel as often as its weight says, each time in other words."""
    for kernel in kernels:
        for _ in range(int(passes * kernel.weight + random.random())):
            yield spelling(kernel, vocabulary, random)


def spelling(kernel: Kernel, vocabulary: TypedVocabulary, random: Random) -> Ids:
    is_plain = random.random() < _AS_WRITTEN
    ids = vocabulary.encode(kernel.text if is_plain else kernel.rewriter.rewritten(random))
    if kernel.is_exemplary and random.random() < _MARKED:
        ids[1] = vocabulary.ids.get(marked(vocabulary.labels[ids[1]], EXEMPLARY), ids[1])
    return ids[:PROGRAM_TOKENS]


def readable(helpers: Iterable[str], vocabulary: TypedVocabulary) -> Iterator[Ids]:
    """Give those functions of C that the parser can follow as OpenCL."""
    for text in helpers:
        ids = vocabulary.encode(text)
        unknowns = np.count_nonzero(ids == vocabulary.ids[SPELL_WORD])
        if unknowns <= _MOST_UNKNOWN_WORDS and not vocabulary.codec.read(text).fault:
            ids[1] = vocabulary.ids[marked(size_label(len(ids)), HELPER)]
            yield ids[:PROGRAM_TOKENS]
