"""Makes the programs that the OpenCL model is trained on: kernels in many spellings, and C."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np
from outlining import outlined
from reviews import OPENCL, verdicts
from rewrites import Rewriter
from variants import variants

from progsmith import Corpus
from progsmith.analysis.groups import near_copy_groups
from progsmith.analysis.traits import traits_of
from progsmith.config.traits import Trait
from progsmith.languages.opencl.checking import parse_together
from progsmith.languages.typed.parser.words import SPELL_WORD, size_label
from progsmith.models.novelty import NoveltyIndex, Origin
from progsmith.syntax.lexer import lex
from progsmith.syntax.nodes import TranslationUnit
from progsmith.tidying import find_flaws
from progsmith.tokens.marks import ALL_MARKS, EXEMPLARY, marks_for, with_marks
from progsmith.tokens.selection import PROGRAM_TOKENS
from progsmith.tokens.typed import TypedVocabulary
from progsmith.tokens.vocabulary import Ids

FROM_C = "<mark from C>"
"""This announces a function of the C corpus, which has no kernel."""
EXEMPLARY_SIZES = range(70, 400)
"""There are too few exemplary kernels that are larger, and smaller ones teach little."""
_MOST_UNKNOWN_WORDS = 2
_INDEXED_SPELLINGS = 4

# Shares of a kernel's showings: those in its author's own words, and those that have its mark.
_AS_WRITTEN, _MARKED = 0.15, 0.8
# Those that announce no trait, and all. The others announce each by chance.
_SILENT, _COMPLETE, _IF_PRESENT, _IF_ABSENT = 0.3, 0.2, 0.5, 0.05
# Factors on how often a kernel is shown.
_FOR_VARIANTS, _FOR_EXEMPLARY = 0.2, 2.2
_FOR_RARE_TRAITS = {
    **dict.fromkeys([Trait.ATOMIC, Trait.TRIPLE_LOOP], 2.5),
    **dict.fromkeys([Trait.BARRIER, Trait.NESTED_LOOP, Trait.HELPER, Trait.GATHER], 1.5),
}

Sources = dict[str, tuple[Origin, float]]
"""Texts, each with its origin and its weight."""


@dataclass(frozen=True)
class Kernel:
    text: str
    origin: Origin
    tree: TranslationUnit
    rewriter: Rewriter
    weight: float
    traits: frozenset[Trait]
    is_exemplary: bool = False


def vocabulary_for(kernels: Sequence[str], helpers: Sequence[str]) -> TypedVocabulary:
    """The kernels count twice, so that the literals of C do not crowd theirs out."""
    labels = TypedVocabulary.fit([*kernels, *kernels, *helpers]).labels
    return TypedVocabulary([*labels, *ALL_MARKS, FROM_C])


def kernels_of(corpus: Corpus, random: Random) -> list[Kernel]:
    """Give the corpus's kernels, and those of their variants that have no flaw."""
    found = _weighed(corpus)
    kernels = _judged(found | _flawless(_varied(found, random)))
    with_helpers = {
        OPENCL.format(text): (kernel.origin, found[kernel.text][1] * _FOR_VARIANTS)
        for kernel in kernels
        if kernel.is_exemplary and kernel.text in found and (text := outlined(kernel.tree, random))
    }
    return kernels + _judged(_flawless(with_helpers))


def _flawless(made: Sources) -> Sources:
    reports = zip(made, find_flaws(OPENCL, list(made)), strict=True)
    return {text: made[text] for text, report in reports if report and not report.flaws}


def _judged(found: Sources) -> list[Kernel]:
    fitting = [text for text in found if OPENCL.size(text) in EXEMPLARY_SIZES]
    judged = zip(fitting, verdicts(fitting), strict=True)
    exemplary = {text for text, verdict in judged if verdict.is_exemplary}
    kernels = []
    for text, parsed in zip(found, parse_together(list(found), []), strict=True):
        if parsed:
            (origin, weight), tree = found[text], parsed.tree
            traits = frozenset(traits_of(tree))
            kernel = Kernel(text, origin, tree, Rewriter(text, tree), weight, traits)
            if text in exemplary:
                weight *= _FOR_EXEMPLARY * max([1, *(_FOR_RARE_TRAITS.get(t, 1) for t in traits)])
                kernel = replace(kernel, weight=weight, is_exemplary=True)
            kernels.append(kernel)
    return kernels


def _weighed(corpus: Corpus) -> Sources:
    """Near copies share their weight in part."""
    programs = list(corpus.programs())
    texts = [OPENCL.condense(program.text) for program in programs]
    groups = near_copy_groups([OPENCL.fingerprints(text)[-1].grams for text in texts])
    members = Counter(groups)
    return {
        text: (Origin(program.origin, program.name, program.sha256), members[group] ** -0.5)
        for text, program, group in zip(texts, programs, groups, strict=True)
    }


def _varied(found: Sources, random: Random) -> Sources:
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


def spellings(
    kernels: Iterable[Kernel], passes: float, vocabulary: TypedVocabulary, random: Random
) -> Iterator[Ids]:
    """Show each kernel as often as its weight says, each time in other words."""
    for kernel in kernels:
        for _ in range(int(passes * kernel.weight + random.random())):
            yield spelling(kernel, vocabulary, random)


def spelling(
    kernel: Kernel, vocabulary: TypedVocabulary, random: Random, with_traits: bool = True
) -> Ids:
    is_plain = random.random() < _AS_WRITTEN
    ids = vocabulary.encode(kernel.text if is_plain else kernel.rewriter.rewritten(random))
    marks = _some_marks(kernel.traits, random) if with_traits else []
    marks += [EXEMPLARY] * (kernel.is_exemplary and random.random() < _MARKED)
    return with_marks(ids, marks, vocabulary)[:PROGRAM_TOKENS]


def _some_marks(traits: frozenset[Trait], random: Random) -> list[str]:
    if (chance := random.random()) < _SILENT:
        return []
    told = (
        each
        for each in Trait
        if chance < _SILENT + _COMPLETE
        or random.random() < (_IF_PRESENT if each in traits else _IF_ABSENT)
    )
    return marks_for({each: each in traits for each in told})


def readable(helpers: Iterable[str], vocabulary: TypedVocabulary) -> Iterator[Ids]:
    """Give those functions of C that the parser can follow as OpenCL."""
    for text in helpers:
        ids = vocabulary.encode(text)
        unknowns = np.count_nonzero(ids == vocabulary.ids[SPELL_WORD])
        if unknowns <= _MOST_UNKNOWN_WORDS and not vocabulary.codec.read(text).fault:
            ids[1] = vocabulary.ids[size_label(len(ids))]
            yield with_marks(ids, [FROM_C], vocabulary)[:PROGRAM_TOKENS]
