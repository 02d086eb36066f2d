"""A batch of samples that a server writes, each in a series of requests."""

import logging
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

import numpy as np

from progsmith.config import SamplingSettings
from progsmith.errors import ServerError
from progsmith.models.pretrained.server import Completion, Connection
from progsmith.observers import Ending
from progsmith.sampling.batch import Drafts
from progsmith.sampling.pretrained.endings import Endings
from progsmith.sampling.pretrained.examples import Preamble

logger = logging.getLogger(__name__)

_MOST_CHARACTERS_PER_LEXEME = 8  # on average, with the layout
_USUAL_CHARACTERS_PER_TOKEN = 3
_PATIENCE_SECONDS = 30


@dataclass
class _Draft:
    context: str
    text: str
    random: np.random.Generator
    ending: Ending | None = None


class ServedBatch(Drafts):
    """Stands in for a `Batch`. It knows no tokens, so it spells and rewinds in characters."""

    steps_per_round = 1

    def __init__(
        self,
        connection: Connection,
        model: str,
        settings: SamplingSettings,
        slots: int,
        preamble: Preamble,
        endings: Endings,
        pause_every: int,
    ) -> None:
        self._connection, self._model, self._settings = connection, model, settings
        self._preamble, self._endings = preamble, endings
        self._prompt = settings.prompt.rstrip(" ")
        self._limit = settings.max_tokens * _MOST_CHARACTERS_PER_LEXEME
        self._tokens_per_request = pause_every or 2 * settings.max_tokens
        self._drafts: dict[int, _Draft] = {}
        self._pending: dict[Future[Completion], int] = {}
        self._characters_generated = 0
        self.slots, self.tokens_generated = slots, 0
        self.opening_lengths = np.full(slots, len(self._prompt))

    def start(self, slot: int, seed: int, number: int) -> None:
        examples, heading = self._preamble(seed, number)
        context = "".join(examples) + heading
        self._drafts[slot] = _Draft(context, self._prompt, np.random.default_rng([seed, number]))
        self.go_on(slot)

    def step(self) -> list[int]:
        """Wait for an answer, if any is due, and list the slots that have got one."""
        while self._pending and not wait(self._pending, _PATIENCE_SECONDS, FIRST_COMPLETED).done:
            logger.info("Waiting for %s", self._connection.settings.url)
        answered = {self._pending.pop(each): each for each in [*self._pending] if each.done()}
        for slot, answer in answered.items():
            self._append(self._drafts[slot], answer.result())
        return list(answered)

    def is_paused(self, slot: int) -> bool:
        return self._drafts[slot].ending is None

    def go_on(self, slot: int) -> None:
        draft, settings = self._drafts[slot], self._settings
        draft.ending = None
        request = {
            "model": self._model,
            "prompt": draft.context + draft.text,
            "max_tokens": self._tokens_per_request,
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "seed": int(draft.random.integers(2**31 - 1)),
            "stop": ["\n" + self._endings.language.conventions.heading_start],
        }
        if settings.top_k:  # OpenAI has no such parameter, and vLLM and llama.cpp have.
            request["top_k"] = settings.top_k
        self._pending[self._connection.complete(request)] = slot

    def forbid(self, slot: int, offset: int) -> None:
        """The API bans a token only for a whole request, so this leaves it to chance."""

    def rewind(self, slot: int, length: int) -> None:
        """Go back before the indentation too, which would tell the model whether a block ends."""
        draft = self._drafts[slot]
        draft.text = draft.text[: max(len(draft.text[:length].rstrip()), len(self._prompt))]
        self.go_on(slot)

    def ending(self, slot: int) -> Ending:
        return self._drafts[slot].ending or "stuck"

    def spelling(self, slot: int) -> list[str]:
        return list(self._drafts[slot].text)

    def token_counts(self, slot: int) -> tuple[int, int]:
        """Estimate them from the server's counts for all that it has written."""
        rate = self.tokens_generated / max(self._characters_generated, 1)
        length = len(self._drafts[slot].text)
        return round(rate * length), round(rate * (length - len(self._prompt)))

    def _append(self, draft: _Draft, completion: Completion) -> None:
        choice, usage = completion.choices[0], completion.usage
        is_over = choice.finish_reason not in ("length", None)
        if not (choice.text or is_over):
            url = self._connection.settings.url
            raise ServerError(f"{url} answers with no text, and does not say that the text is over")
        counted = usage.completion_tokens if usage else None
        self.tokens_generated += counted or len(choice.text) // _USUAL_CHARACTERS_PER_TOKEN
        self._characters_generated += len(choice.text)
        start, text = draft.text.rfind("\n"), (draft.text + choice.text)[: self._limit]
        if end := self._endings.find(text, start):
            draft.text, draft.ending = text[:end], "end"
        else:
            draft.text = text
            draft.ending = "length" if len(text) == self._limit else "end" if is_over else None
