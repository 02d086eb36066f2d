"""Derives the exact shape of a network from presets and settings, without importing torch."""

from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, PositiveInt, model_validator

from progsmith.config.model import (
    MIN_HEAD_SIZE,
    Context,
    Layers,
    ModelSettings,
    Rate,
    RecurrentOptions,
    Width,
)
from progsmith.config.settings import validated
from progsmith.errors import FormatError, SettingsError
from progsmith.languages.cues import MOST_CUES, TOKEN_BITS

MAX_VOCABULARY_SIZE = 1 << TOKEN_BITS
MAX_HIDDEN_AREA = 1 << 27  # layers x width x width: about 1.5 billion weights
_USUAL_CONTEXT = 512
_ADDED = {"embedding_width": None, "delimited": True, "pointer": False, "marks": False}


class Preset(NamedTuple):
    layers: int
    width: int
    dropout: float


PRESETS = {
    "tiny": Preset(layers=2, width=32, dropout=0.0),
    "small": Preset(layers=3, width=96, dropout=0.1),
    "medium": Preset(layers=6, width=256, dropout=0.1),
    "large": Preset(layers=8, width=512, dropout=0.1),
}


class ModelSpec(RecurrentOptions):
    """Holds all that is needed to build a network that saved weights fit."""

    vocabulary_size: int = Field(ge=2, le=MAX_VOCABULARY_SIZE)
    cues: int = Field(0, ge=0, le=MOST_CUES)
    """How many cues come with each token (see `languages.cues`)."""
    layers: Layers
    width: Width
    heads: int = Field(ge=1)
    """A transformer's query heads, which share one key and value head; otherwise 1."""
    context: Context
    dropout: Rate
    delimited: bool = True
    """Whether training saw START and END around each program. A stream has neither."""
    pointer: bool = False
    """Whether a transformer is given scopes, and points at names (see `models.pointer`)."""
    marks: bool = False
    """Whether such a transformer is told, at each token, the marks that its program opened with."""

    @model_validator(mode="after")
    def _is_buildable(self) -> Self:
        if self.architecture == "transformer" and self.width % (self.heads * MIN_HEAD_SIZE):
            raise ValueError(
                f"width {self.width} does not split into {self.heads} heads"
                f" whose size is a multiple of {MIN_HEAD_SIZE}"
            )
        if self.pointer and (self.architecture != "transformer" or self.cues != MOST_CUES):
            raise ValueError("a pointer head needs a transformer and typed tokens")
        if self.projection is not None and self.projection >= self.width:
            raise ValueError(f"projection {self.projection} must be less than width {self.width}")
        output_width = self.projection or self.width
        if self.connections == "residual" and self.embedding_width not in (None, output_width):
            raise ValueError(f"residual connections need an embedding_width of {output_width}")
        if self.layers * self.width**2 > MAX_HIDDEN_AREA:
            raise ValueError(
                f"{self.layers} layers of width {self.width} are too large:"
                f" layers x width x width may be at most {MAX_HIDDEN_AREA:,}"
            )
        return self

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    def to_json(self) -> dict[str, Any]:
        """Leave out what later versions added, if unused, so that earlier digests still hold."""
        unused = {name for name in _ADDED if getattr(self, name) == _ADDED[name]}
        return self.model_dump(mode="json", exclude=unused)

    @classmethod
    def from_json(cls, content: object) -> "ModelSpec":
        if not isinstance(content, dict):
            raise FormatError("the model's description is damaged: it is not a JSON object")
        kind = PretrainedSpec if content.get("architecture") == "pretrained" else ModelSpec
        try:
            return validated(kind, content, "the model's description is damaged: ")
        except SettingsError as error:
            raise FormatError(str(error)) from None


class PretrainedSpec(ModelSpec):
    """Names a base model and the size of its adapters. The shape is the base's."""

    architecture: Literal["pretrained"] = "pretrained"  # type: ignore[assignment]
    base: str = Field(min_length=1)
    """Its name on Hugging Face, or the absolute path of its folder."""
    revision: str = Field(pattern=r"^[0-9a-f]{40,64}$")
    """Its commit, or the digest of that folder."""
    rank: int = Field(ge=0)
    layers: PositiveInt
    width: PositiveInt

    @model_validator(mode="after")
    def _is_buildable(self) -> Self:
        return self


def derive_context(settings: ModelSettings) -> int:
    """Choose the length of a training row, which is needed before there is a vocabulary."""
    return settings.context or (128 if settings.size == "tiny" else _USUAL_CONTEXT)


def derive_spec(
    settings: ModelSettings,
    vocabulary_size: int,
    corpus_tokens: int,
    device_type: str,
    cues: int = 0,
    delimited: bool = True,
) -> ModelSpec:
    """Fill in from the size preset whatever the settings leave open."""
    size = _suitable_size(corpus_tokens, device_type) if settings.size == "auto" else settings.size
    fields = PRESETS[size]._asdict() | settings.model_dump(exclude={"size"}, exclude_none=True)
    fields["vocabulary_size"], fields["cues"] = vocabulary_size, cues
    fields["context"], fields["delimited"] = derive_context(settings), delimited
    fields["heads"] = _heads(fields["width"]) if settings.architecture == "transformer" else 1
    # A row that continues a program has no scopes, and a short context makes most rows such.
    can_point = settings.architecture == "transformer" and cues == MOST_CUES
    fields.setdefault("pointer", can_point and fields["context"] >= _USUAL_CONTEXT)
    return validated(ModelSpec, fields, "model")


def _suitable_size(corpus_tokens: int, device_type: str) -> str:
    if device_type == "cpu":
        return "small" if corpus_tokens < 20_000_000 else "medium"
    if corpus_tokens < 1_000_000:
        return "small"
    return "medium" if corpus_tokens < 20_000_000 else "large"


def _heads(width: int) -> int:
    """Count the heads, which are as large as they can be while there are at least three."""
    sizes = (size for size in (64, 32) if width % size == 0 and width >= 3 * size)
    return width // next(sizes, MIN_HEAD_SIZE)
