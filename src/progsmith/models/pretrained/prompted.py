"""A pretrained model with all that sampling needs: what it is shown, and what it may not copy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from progsmith.models.novelty import NoveltyIndex
from progsmith.models.pretrained.network import PretrainedNetwork
from progsmith.tokens.vocabulary import Vocabulary


class Example(NamedTuple):
    misfit: float
    """It is 1 for a single function of the size that is wanted, and otherwise more."""
    sha256: str
    topic: str
    text: str


@dataclass(frozen=True)
class Examples:
    programs: Sequence[Example] = ()
    topics: Sequence[str] = ()
    """The names of the functions that the model may be asked for."""
    count: int = 0
    """How many programs one sample is shown."""
    padding: Sequence[Example] = ()
    """Programs of our own, which make up two thirds of those if there are any."""


@dataclass(frozen=True)
class PromptedModel:
    network: PretrainedNetwork | str
    """The network, or a server's name for its model."""
    vocabulary: Vocabulary | None
    """None for a server, which takes and gives text."""
    language: str
    novelty: NoveltyIndex
    examples: Examples
    training: Mapping[str, Any]
    digest: str
