"""Defines the settings of a pretrained language model, here or behind a server."""

from urllib.parse import urlsplit

from pydantic import Field, field_validator

from progsmith.config.section import Section


class BaseSettings(Section):
    name: str | None = Field(default=None, min_length=1)
    """A causal language model: its folder, or `NAME[@REVISION]` on Hugging Face.

    With a server, it is the server's name for the model, and is needed only if there are several.
    """
    examples: int = Field(default=3, ge=0, le=64)
    """How many programs of the corpus the model is shown before it writes one."""
    pads: bool = True
    """If the corpus has few plain functions to show and to name, add some of progsmith's own."""
    check_every: int | None = Field(default=None, ge=0, le=8192)
    """Look for an error in a sample after every so many tokens; 0 checks only whole samples.

    The default is 24, and 96 for a server, to which each request sends the examples again.
    """
    rank: int = Field(default=16, ge=1, le=1024)
    """The rank of the LoRA adapters that training fits."""


class ServerSettings(Section):
    url: str | None = None
    """An OpenAI-compatible server, such as `http://localhost:8000/v1`.

    Its key, if it needs one, is read from the variable `OPENAI_API_KEY`.
    """
    timeout_seconds: float = Field(default=120, gt=0, le=86_400)
    """How long one attempt at a request may take."""
    retries: int = Field(default=4, ge=0, le=100)
    """How often a request is repeated after a time-out, a rate limit or a failure of the server."""

    @field_validator("url")
    @classmethod
    def _as_api_root(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("write an address such as http://localhost:8000/v1")
        if "@" in parts.netloc or parts.query:
            raise ValueError("an address is stored, so put the key in the variable OPENAI_API_KEY")
        path = parts.path.rstrip("/").removesuffix("/completions").removesuffix("/chat")
        return f"{parts.scheme}://{parts.netloc}{path or '/v1'}"
