"""What every vocabulary offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from progsmith.config import SamplingSettings
from progsmith.errors import SettingsError

if TYPE_CHECKING:
    from progsmith.languages.guide import Guide

Ids = NDArray[np.int32]

PAD, START, END = 0, 1, 2
SPECIAL_LABELS = ("<pad>", "<start>", "<end>")


@dataclass(frozen=True)
class Prompt:
    """How samples begin. Of several openings, the model chooses by the token that differs."""

    openings: Sequence[Ids]
    preferences: Sequence[float] = (1,)
    """A factor on the model's odds for each opening."""
    names: Sequence[str] = ()
    """What the prompt's text calls the names that it declares."""
    choice_at: int = 0
    """The position at which the openings differ."""
    banned: Sequence[int] = ()
    """Tokens that are never to be drawn."""


class Vocabulary(ABC):
    """Maps programs to token ids and back."""

    kind: ClassVar[str]
    tokens_per_lexeme: ClassVar[int] = 4
    """Enough of these tokens for a lexical token, on average."""
    cues: ClassVar[int] = 0
    """How many cues go with each token (see `languages.cues`)."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = list(labels)
        self.ids = {label: number for number, label in enumerate(self.labels)}

    def __len__(self) -> int:
        return len(self.labels)

    def to_json(self) -> dict[str, Any]:
        """Give the arguments of `load_vocabulary`."""
        return {"kind": self.kind, "labels": self.labels}

    @abstractmethod
    def encode(self, text: str) -> Ids:
        """Give a whole program, from START to END."""

    @abstractmethod
    def spell(self, ids: Ids, names: Sequence[str] = ()) -> list[str]:
        """Give the text of each of any sequence of ids. `names` are those of its prompt."""

    def inputs(self, ids: Ids) -> NDArray[np.integer[Any]]:
        """Give what a network is fed for a program's ids."""
        return ids

    def with_scopes(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Give what a network with a pointer head is fed for rows of inputs."""
        raise SettingsError(f"a pointer head needs typed tokens, not {self.kind}")

    def decode(self, ids: Ids) -> str:
        """Give the text of any sequence of ids. Its layout is left to the language."""
        return "".join(self.spell(ids))

    def prompt(self, settings: SamplingSettings) -> Prompt:
        return Prompt([self.encode(settings.prompt)[:-1]])

    def guide(self, slots: int, settings: SamplingSettings, given: int = 0) -> "Guide | None":
        """Give what follows and judges these tokens, if there is anything.

        `given` counts the tokens that are the user's, if those are more than the prompt's.
        """
        return None
