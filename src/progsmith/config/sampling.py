"""Settings of the sampler and its filters."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from progsmith.config.section import Section
from progsmith.config.traits import Trait, implied, parse_traits

HOLE = re.compile(r"<hole>", re.IGNORECASE)
_LEAST_WHEN_STEERED = 50  # targets may be small
_USUAL_LEAST = 128
_ASK_NO_MORE = {"batch_size", "min_acceptance", "min_tokens", "sound"}


class SamplingSettings(Section):
    guidance: Literal["none", "masks", "full"] = "full"
    """How much help the model gets.

    `none` gives the raw model. `masks` adds the parser's masks, rewinds and the filters. `full`
    also refuses tokens that draw a warning, lead to a dead end or miss the size, and cleans up.
    """
    guided: bool = True
    """False is another way to say `guidance = "none"`."""
    prompt: str = Field(default="", max_length=100_000)
    """Text that every program starts with. Each `<hole>` in it is filled."""
    with_traits: tuple[Trait, ...] = ()
    """Emit only programs that have all of these traits, such as `nested-loop` or `atomic`."""
    without_traits: tuple[Trait, ...] = ()
    """Emit only programs that have none of these traits."""
    stray: float = Field(default=0.2, ge=0, le=1)
    """The share of a kernel's or function's body that `vary` may draw again for one variant."""
    fills: int = Field(default=4, ge=1, le=256)
    """How many fills are drawn for a hole. One is chosen by how well the code after it fits."""
    temperature: float = Field(default=0.85, ge=0.01, le=100)
    """Below 1 the model keeps to what it knows best; above 1 it takes more risks.

    For a pretrained model the default is 0.6.
    """
    top_k: int = Field(default=0, ge=0)
    """Draw from only this many of the likeliest allowed tokens; 0 is all."""
    top_p: float = Field(default=1.0, gt=0, le=1)
    """Draw from only the likeliest allowed tokens that make up this share."""
    min_tokens: int = Field(default=_USUAL_LEAST, ge=0)
    """The least size of a program, in lexical tokens of the kernel and the helpers it calls.

    With subword tokens the default is 32, and for a prompt with holes it is 0. For a pretrained
    model it is 64, except in OpenCL and C.
    """
    max_tokens: int = Field(default=2048, ge=16, le=8000)
    """The most lexical tokens in a program. With subword tokens the default is 200.

    For a pretrained model it is four times `min_tokens`, and at least 256.
    """
    stop_pairs: tuple[tuple[str, str], ...] = ()
    """Pairs such as `["{", "}"]`. A sample ends at a second token that leaves no first one open."""
    stop_length: int | None = Field(default=None, ge=2, le=131_072)
    """Cut a sample off at this many of the model's own tokens, with the prompt's."""
    verbatim: bool = False
    """Emit the text as the model drew it, without cleaning it up or laying it out."""
    tidy: bool | None = None
    """Remove dead code and unused names from OpenCL and C, and unused definitions given a grammar.

    By default it is on with full guidance, unless `require_store` or `require_initialised` is off.
    """
    sound: bool | None = None
    """Emit only OpenCL that has a proved contract, and C that has inputs for which it is defined.

    Its default is that of `tidy`. If the model or the prompt allows hardly any proof, sampling
    warns and goes on without, unless this is set to true.
    """
    runnable: bool = False
    """Emit only kernels that pass the driver's check, each with a launch that replays it."""
    like: Path | None = None
    """Steer towards these kernels, or towards the features in the rows of this CSV file."""
    like_attempts: int = Field(default=6, ge=1, le=1000)
    """How often a steered sample, or its end, is drawn. More come nearer and take longer."""
    require_compile: bool = True
    """Emit only programs that compile. Off together with `guided`, no compiler is started."""
    require_initialised: bool = True
    """Emit only programs in which the compiler sees no uninitialised read or similar fault."""
    require_flawless: bool | None = None
    """Emit no OpenCL or C with dead, unused or suspicious code. Its default is that of `tidy`.

    It also keeps a pretrained model from repeating itself or its examples.
    """
    require_store: bool = True
    """Emit only programs that write to global memory or an image."""
    require_novel: bool = True
    """Emit no near copy of a function in the corpus."""
    require_distinct: bool = True
    """Emit no near copy of an earlier program of the run."""
    max_rewinds: int = Field(default=8, ge=0, le=1000)
    """How often a sample may go back to a faulty statement before it is abandoned.

    With subword tokens the default is 64. The ready-made OpenCL model draws a new sample instead,
    unless you ask more of it, as with a prompt, a trait, a check or a higher `min_tokens`.
    """
    batch_size: int | None = Field(default=None, ge=1, le=65_535)
    """Samples in progress at once; by default it suits the device."""
    min_acceptance: float = Field(default=0.01, ge=0, le=1)
    """Stop if a smaller share of the last 1,000 samples was emitted; 0 never stops."""

    @property
    def compiles(self) -> bool:
        """Whether samples are given to the compiler."""
        return self.guided or self.require_compile

    @property
    def traits(self) -> dict[Trait, bool]:
        """The traits that are asked about, and whether programs are to have each."""
        return dict.fromkeys(self.with_traits, True) | dict.fromkeys(self.without_traits, False)

    @property
    def has_holes(self) -> bool:
        return bool(HOLE.search(self.prompt))

    @property
    def tidies(self) -> bool:
        return self._is_on(self.tidy) and not self.verbatim

    @property
    def refuses_flaws(self) -> bool:
        return self._is_on(self.require_flawless)

    @property
    def proves(self) -> bool:
        return self._is_on(self.sound)

    def _is_on(self, switch: bool | None) -> bool:
        wants_results = self.require_store and self.require_initialised
        by_default = self.guidance == "full" and wants_results and not self.verbatim
        return self.guided and (by_default if switch is None else switch)

    def with_room_for(self, given: int) -> Self:
        """Raise `max_tokens`, so that the guide does not hurry a long text to its end."""
        return self.model_copy(update={"max_tokens": min(max(self.max_tokens, 2 * given), 8000)})

    def for_unmasked_tokens(self) -> Self:
        """Without masks, only small programs come out valid, and those after many rewinds."""
        given = self.model_dump(exclude_unset=True)
        least = given.get("min_tokens", min(32, self.max_tokens // 2))
        defaults = {"min_tokens": least, "max_tokens": min(max(200, 3 * least), 8000)}
        return self.model_validate(defaults | {"max_rewinds": 64} | given)

    def for_a_reinforced_model(self) -> Self:
        """Most of its drafts are right, so unless more is asked, another beats mending one."""
        changed = self.model_dump(exclude_defaults=True).keys() - _ASK_NO_MORE
        if changed or self.min_tokens > _USUAL_LEAST or "max_rewinds" in self.model_fields_set:
            return self
        return self.model_copy(update={"max_rewinds": 0})

    def for_a_pretrained_model(self, language: str) -> Self:
        """Each token costs a thousand times as much, and the unlikely ones are mostly not code."""
        given = self.model_dump(exclude_unset=True)
        usual = self.min_tokens if language in ("opencl", "c") else min(64, self.max_tokens // 2)
        least = given.get("min_tokens", usual)
        defaults = {"min_tokens": least, "max_tokens": min(max(256, 4 * least), 8000)}
        return self.model_validate(defaults | {"temperature": 0.6} | given)

    @field_validator("with_traits", "without_traits", mode="before")
    @classmethod
    def _traits_by_name(cls, value: Any) -> Any:
        names = [value] if isinstance(value, str) else value
        is_listed = isinstance(names, list | tuple | set) and all(isinstance(n, str) for n in names)
        return parse_traits(names) if is_listed else value

    @model_validator(mode="after")
    def _guided_follows_guidance(self) -> Self:
        """Record `guided` as `guidance`, so that a later change of either overrides it."""
        given = self.model_fields_set
        if "guided" in given:
            if self.guided == (self.guidance == "none"):
                object.__setattr__(self, "guidance", "full" if self.guided else "none")
            given.remove("guided")
            given.add("guidance")
        object.__setattr__(self, "guided", self.guidance != "none")
        return self

    @model_validator(mode="after")
    def _sizes_leave_room(self) -> Self:
        if "min_tokens" not in self.model_fields_set:
            least = _LEAST_WHEN_STEERED if self.like else 0 if self.has_holes else self.min_tokens
            object.__setattr__(self, "min_tokens", min(least, self.max_tokens // 2))
        elif "max_tokens" not in self.model_fields_set:
            object.__setattr__(self, "max_tokens", min(max(2048, 2 * self.min_tokens), 8000))
        if self.min_tokens > self.max_tokens:
            raise ValueError(
                f"min_tokens ({self.min_tokens}) is above max_tokens ({self.max_tokens})"
            )
        return self

    @model_validator(mode="after")
    def _agree(self) -> Self:
        for name in ("like", "runnable", "with_traits", "without_traits"):
            if getattr(self, name) and not self.guided:
                raise ValueError(f"{name} needs guided sampling")
        for trait in self.with_traits:
            for other in implied([trait]) & {*self.without_traits}:
                raise ValueError(f"no program can be with {trait} and without {other}")
        if any(not all(pair) or pair[0] == pair[1] for pair in self.stop_pairs):
            raise ValueError("each of stop_pairs needs two different tokens")
        return self
