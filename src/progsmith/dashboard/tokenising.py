"""Shows a program as tokens. This runs in a worker, since a tokeniser may have to be compiled."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from progsmith.config import TokenSettings
from progsmith.formats.corpus import Corpus

if TYPE_CHECKING:
    from progsmith.tokens.vocabulary import Vocabulary

TOKENS_SHOWN, LABELS_SHOWN = 4000, 2000
_FITTED_PROGRAMS = 1000
_VISIBLE = str.maketrans({" ": "·", "\n": "↵", "\t": "→"})


@dataclass(frozen=True)
class Tokenised:
    kind: str
    vocabulary_size: int
    labels: list[str]
    """The first labels of the vocabulary."""
    count: int
    lines: list[list[tuple[int, str]]]
    """The ids and labels of the program's first tokens."""


def tokenise(corpus: Corpus, store: Path | None, text: str) -> Tokenised:
    """Use the vocabulary of a token store, or else one fitted as training would."""
    vocabulary = _stored(store) if store else _fitted(corpus, text)
    ids, labels = vocabulary.encode(text).tolist(), vocabulary.labels
    lines: list[list[tuple[int, str]]] = [[]]
    depth = 0
    for token in ids[:TOKENS_SHOWN]:
        label = labels[token]
        lines[-1].append((token, label.translate(_VISIBLE)))
        depth += (label == "(") - (label == ")")
        # Typed tokens have no white space to break lines at.
        ends_statement = vocabulary.kind == "typed" and label in (";", "{", "}") and depth <= 0
        if "\n" in label or ends_statement:
            lines.append([])
    shown = [label.translate(_VISIBLE) for label in labels[:LABELS_SHOWN]]
    return Tokenised(vocabulary.kind, len(labels), shown, len(ids), lines)


@lru_cache(maxsize=4)
def _stored(store: Path) -> "Vocabulary":
    from progsmith.tokens.store import TokenStore

    return TokenStore.open(store).vocabulary


def _fitted(corpus: Corpus, text: str) -> "Vocabulary":
    from progsmith.languages import get_language
    from progsmith.tokens.kinds import choose_kind, fit_vocabulary

    texts = [program.text for program in islice(corpus.programs(), _FITTED_PROGRAMS)]
    kind = choose_kind(TokenSettings(), get_language(corpus.language))
    return fit_vocabulary(kind, texts if text in texts else [*texts, text])
