"""Chooses the programs that a pretrained model is shown, and the topics that it is asked for."""

from collections.abc import Callable, Iterable

import numpy as np

from progsmith.formats.corpus_records import CorpusProgram
from progsmith.languages import Language
from progsmith.languages.protocol import Conventions
from progsmith.languages.text.shapes import lex
from progsmith.models.pretrained.prompted import Example, Examples
from progsmith.sampling.pretrained.flaws import runs_in

MOST_EXAMPLES, MOST_TOPICS = 256, 10_000
# Reading examples costs as much as writing a sample or two, so several samples share theirs.
SAMPLES_PER_DRAW = 16
Preamble = Callable[[int, int], tuple[list[str], str]]
"""`preamble`, of a seed and a sample's number."""

_LONGEST = 4000  # characters
_MOST_OVERHEAD = 1.3  # a plain program's lexemes, over those of its function
_MOST_LETTERS = 0.4  # the share of its words that are single letters


def choose_examples(
    programs: Iterable[CorpusProgram], language: Language, least: int, fewest: int
) -> Examples:
    """Choose plain programs somewhat above the least size, as the model imitates both.

    If there are fewer than `fewest`, the nearest are added. No two have a passage in common, which
    the model would take as a pattern to follow.
    """
    ranked, topics = [], dict[str, None]()
    for program in programs:
        if len(program.text) > _LONGEST:
            continue
        size, topic = max(language.size(program.text), 1), " ".join(program.name.split())[:80]
        clutter = _clutter(program.text, size, language)
        misfit = max(clutter, 1.2 * least / size, size / (2.5 * max(least, 16)), 1)
        ranked.append(Example(misfit, program.sha256, topic, program.text))
        if len(ranked) > 16 * MOST_EXAMPLES:
            ranked = sorted(ranked)[: 8 * MOST_EXAMPLES]
        if clutter <= 1 and size >= least and len(topics) < MOST_TOPICS:
            topics[topic] = None
    chosen, seen = list[Example](), set[tuple[str, ...]]()
    for example in sorted(ranked):
        is_wanted = len(chosen) < (MOST_EXAMPLES if example.misfit == 1 else fewest)
        if is_wanted and seen.isdisjoint(runs := runs_in(example.text, least)):
            chosen.append(example)
            seen |= runs
    return Examples(chosen, list(topics))


def _clutter(text: str, size: int, language: Language) -> float:
    """Give 1 for a plain program: one function, few declarations, and names that mean something."""
    lexemes = lex(text)
    words = {lexeme for lexeme in lexemes if lexeme.isidentifier()}
    letters = sum(len(word) == 1 for word in words) / max(len(words), 1)
    overhead = len(lexemes) / size
    return max(len(language.fingerprints(text)), overhead / _MOST_OVERHEAD, letters / _MOST_LETTERS)


def preamble(
    examples: Examples, conventions: Conventions, seed: int, number: int
) -> tuple[list[str], str]:
    """Give what a sample follows: its examples, and its own heading.

    A heading names a topic. Without one, a small model mostly writes its last example again.
    """
    shared = np.random.default_rng([seed, number // SAMPLES_PER_DRAW, 1])
    padded = min(2 * examples.count // 3, len(examples.padding))
    shown = [  # Ours come last, where they are imitated most.
        pool[n]
        for pool, count in (
            (examples.programs, examples.count - padded),
            (examples.padding, padded),
        )
        for n in shared.permutation(len(pool))[:count]
    ]
    names = {example.topic for example in shown}
    topics = [topic for topic in examples.topics if topic not in names] or [""]
    topic = topics[np.random.default_rng([seed, number, 2]).integers(len(topics))]
    texts = [f"{conventions.heading(each.topic)}{each.text.rstrip()}\n\n" for each in shown]
    return texts, conventions.heading(topic)
