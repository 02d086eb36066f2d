"""Asks an OpenAI-compatible server for completions.

The `openai` client repeats a request as that API's documentation says: after a lost connection, a
time-out, 408, 409, 429 or 5xx, and as late as `Retry-After` asks, or else with a growing delay.
"""

import os
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from progsmith.config import ServerSettings
from progsmith.errors import ServerError
from progsmith.extras import needing

with needing("server", "sampling from a server"):
    import anyio.from_thread
    import openai

KEY_VARIABLE = "OPENAI_API_KEY"
_LISTING_SECONDS = 10
_LONGEST_DELAY = 120  # seconds that the client will wait before it repeats a request
_SHOWN = 200  # characters

Answer = TypeVar("Answer", bound=BaseModel)


class _Choice(BaseModel):
    text: str
    finish_reason: str | None = None


class _Usage(BaseModel):
    completion_tokens: NonNegativeInt | None = None


class Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class _Listed(BaseModel):
    id: str


class _Listing(BaseModel):
    data: list[_Listed]


@dataclass(frozen=True)
class Connection:
    """Runs the requests in a thread of its own, where leaving it cancels them at once."""

    settings: ServerSettings
    client: openai.AsyncOpenAI
    portal: anyio.from_thread.BlockingPortal

    def only_model(self) -> str:
        seconds = min(self.settings.timeout_seconds, _LISTING_SECONDS)
        listing = self._ask(self.client.get, "/models", _Listing, seconds).result()
        if len(listing.data) != 1:
            names = ", ".join(model.id for model in listing.data)[:_SHOWN] or "none"
            raise ServerError(
                f"name a model with --base; those of {self.settings.url} are: {names}"
            )
        return listing.data[0].id

    def complete(self, request: Mapping[str, Any]) -> Future[Completion]:
        # The client's own method for this is deprecated, though other servers keep the route.
        post = partial(self.client.post, body=request)
        return self._ask(post, "/completions", Completion, self.settings.timeout_seconds)

    def _ask(
        self, send: Callable[..., Awaitable[str]], route: str, kind: type[Answer], seconds: float
    ) -> Future[Answer]:
        async def ask() -> Answer:
            retries = self.settings.retries
            # The client's limit is on silence, and a server might answer drop by drop.
            with (
                self._explained(seconds),
                anyio.fail_after((retries + 1) * seconds + retries * _LONGEST_DELAY),
            ):
                text = await send(route, cast_to=str, options={"timeout": seconds})
            try:
                return kind.model_validate_json(text)
            except ValidationError:
                raise ServerError(
                    f"{self.settings.url}{route} does not answer as an OpenAI-compatible server "
                    f"does. It says: {self._shown(text)}"
                ) from None

        return self.portal.start_task_soon(ask)

    @contextmanager
    def _explained(self, seconds: float) -> Iterator[None]:
        url, tries = self.settings.url, f"attempts: {self.settings.retries + 1}"
        try:
            yield
        except (openai.APITimeoutError, TimeoutError):
            raise ServerError(
                f"{url} did not answer within {seconds:g} seconds ({tries}). If it is only slow, "
                "raise server.timeout_seconds or lower --batch-size"
            ) from None
        except openai.APIConnectionError as error:
            cause = self._shown(str(error.__cause__ or "") or "the connection was closed")
            raise ServerError(f"cannot reach {url} ({tries}): {cause}") from None
        except openai.APIStatusError as error:
            advice = {
                401: f"Set {KEY_VARIABLE} to its key",
                404: "Check the address and --base; the model must serve /v1/completions",
                429: f"Its rate limit held ({tries}); lower --batch-size or raise server.retries",
            }
            said = error.body.get("message") if isinstance(error.body, dict) else None
            raise ServerError(
                f"{error.request.url} answers with status {error.status_code}: "
                f"{self._shown(str(said or error.response.text))}"
                + (f". {advice[error.status_code]}" if error.status_code in advice else "")
            ) from None

    def _shown(self, text: str) -> str:
        """Servers repeat a key that they refuse, and messages end up in logs."""
        text = text.replace(key, "[the key]") if (key := _key()) else text
        return " ".join(text.split())[:_SHOWN].rstrip(".") or "nothing"


@contextmanager
def connect(settings: ServerSettings) -> Iterator[Connection]:
    if not (_key().isascii() and _key().isprintable()):
        raise ServerError(f"{KEY_VARIABLE} holds a character that no key has")
    client = openai.AsyncOpenAI(
        base_url=settings.url, api_key=_key() or "none", max_retries=settings.retries
    )
    with anyio.from_thread.start_blocking_portal() as portal:
        try:
            yield Connection(settings, client, portal)
        finally:
            portal.call(client.close)
            portal.call(portal.stop, True)


def _key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()
