"""Describes a launch, with all that is needed to run a kernel again in the same way."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from progsmith.config.section import Section
from progsmith.config.settings import validated
from progsmith.errors import FormatError, SettingsError
from progsmith.formats.versions import check_version

GUARD_BYTES, MAX_GUARD_BYTES = 1 << 14, 1 << 24

Bytes = NDArray[np.uint8]
Kind = Literal["value", "global", "constant", "local", "image", "sampler"]
Shape = Annotated[tuple[PositiveInt, ...], Field(min_length=1, max_length=3)]
NumberType = Annotated[str, Field(pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64))$")]
Integer = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Image = Literal["1d", "1d_array", "2d", "2d_array", "3d"]


class Argument(Section):
    name: str
    kind: Kind
    writable: bool = False
    stride: PositiveInt = 1
    """The bytes of one element."""
    fields: tuple[tuple[NonNegativeInt, NumberType, PositiveInt], ...] = ()
    """Each run of numbers in an element: its offset in bytes, its type and its length."""
    shape: Shape = (1,)
    """The elements of a buffer, or the sides of an image."""
    image: Image | None = None
    margin: NonNegativeInt = 0
    """The elements before the first that may be read."""
    guard: int = Field(default=GUARD_BYTES, ge=1, le=MAX_GUARD_BYTES)
    """The bytes of each of the two guard zones."""
    integers: tuple[Integer, Integer] = (0, 0)
    """The least and the greatest value of its integers."""
    floats: tuple[float, float] = (0, 0)
    """The same for its floating-point numbers."""

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.stride

    def numbers_in(self, data: Bytes) -> Iterator[NDArray[Any]]:
        """Yield a view of each field in the bytes of some elements, with a row for each."""
        for offset, name, length in self.fields:
            of = np.dtype(name)
            shape = (len(data) // self.stride, length)
            yield np.ndarray(shape, of, data.data, offset, (self.stride, of.itemsize))

    def with_value(self, value: float) -> Self:
        """Give each of its numbers this value. Raise ValueError if one cannot hold it."""
        changes: dict[str, Any] = {}
        for _, of, _ in self.fields:
            if of.startswith("float"):
                changes["floats"] = (float(value),) * 2
                continue
            low, high = (0, 1) if of == "bool" else (np.iinfo(of).min, np.iinfo(of).max)
            if value % 1 or not low <= value <= min(high, 2**63 - 1):
                raise ValueError(f"{self.name} is of the type {of}, and cannot be {value}")
            changes["integers"] = (int(value),) * 2
        return self.model_copy(update=changes)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if any(at + np.dtype(of).itemsize * n > self.stride for at, of, n in self.fields):
            raise ValueError("a field ends beyond the stride")
        if self.integers[0] > self.integers[1] or self.floats[0] > self.floats[1]:
            raise ValueError("a range must have its least value first")
        if (self.kind == "image") != bool(self.image and self.fields):
            raise ValueError("an image, and nothing else, needs `image` and `fields`")
        return self


class Described(Section):
    """What a manifest holds as a JSON object that names its format and version."""

    FORMAT: ClassVar[str]
    VERSION: ClassVar[int] = 1

    def to_json(self) -> dict[str, Any]:
        content = self.model_dump(mode="json", exclude_defaults=True)
        return {"format": self.FORMAT, "version": self.VERSION, **content}

    @classmethod
    def from_json(cls, content: Any, where: str = "") -> Self:
        where = where or f"the {cls.__name__.lower()}"
        if not isinstance(content, dict) or content.get("format") != cls.FORMAT:
            raise FormatError(f"{where} is not a {cls.FORMAT} description")
        check_version(content.get("version"), cls.VERSION, where)
        try:
            return validated(cls, {k: content[k] for k in content.keys() - {"format", "version"}})
        except SettingsError as error:
            raise FormatError(f"{where} is damaged: {error}") from None


class Launch(Described):
    FORMAT: ClassVar[str] = "progsmith-launch"

    kernel: str
    global_size: Shape
    local_size: Shape
    seed: NonNegativeInt
    arguments: tuple[Argument, ...]

    @property
    def work_items(self) -> int:
        return math.prod(self.global_size)

    @property
    def group_items(self) -> int:
        return math.prod(self.local_size)

    @property
    def bytes(self) -> int:
        return sum(a.bytes + a.margin * a.stride for a in self.arguments if a.kind != "local")

    @property
    def transferred_bytes(self) -> int:
        """Every buffer is copied to the device, and those that may be written are copied back."""
        copied = (a for a in self.arguments if a.kind in ("global", "constant", "image"))
        return sum(a.bytes * (1 + a.writable) for a in copied)

    @model_validator(mode="after")
    def _groups_fill_the_range(self) -> Self:
        sides = zip(self.global_size, self.local_size, strict=False)
        if len(self.global_size) != len(self.local_size) or any(a % b for a, b in sides):
            raise ValueError("local_size must divide global_size in each dimension")
        return self
