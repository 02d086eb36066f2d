"""Gathers all settings in one object, and reads and writes them as TOML."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping, Set
from operator import attrgetter
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import (
    BaseModel,
    Field,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from progsmith.arguments import checked
from progsmith.config.addresses import anchored
from progsmith.config.corpus import CorpusSettings
from progsmith.config.execution import ExecutionSettings
from progsmith.config.metrics import MetricsSettings
from progsmith.config.model import ModelSettings
from progsmith.config.pretrained import BaseSettings, ServerSettings
from progsmith.config.sampling import SamplingSettings
from progsmith.config.section import Section
from progsmith.config.text import TextSettings
from progsmith.config.tokens import TokenSettings
from progsmith.config.training import NAMED_STARTS, TrainingSettings
from progsmith.errors import SettingsError
from progsmith.store.text import decode_text

MAX_FILE_BYTES = 1 << 20
ModelT = TypeVar("ModelT", bound=BaseModel)


class _InvalidSettings(SettingsError, ValueError):
    """Is a ValueError like pydantic's own error, because callers of `Settings()` may catch that."""


def _default_work_dir() -> Path:
    if chosen := os.environ.get("PROGSMITH_WORK_DIR"):
        return Path(chosen)
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "progsmith"
    except RuntimeError:  # as in a container, for a user who has no entry in /etc/passwd
        raise SettingsError(
            "there is no home folder to keep work in; name one with PROGSMITH_WORK_DIR"
        ) from None


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Settings(Section):
    """Everything that can be set. The sections are the tables of a settings file."""

    language: str = "opencl"
    """The programs' language: `opencl`, `c`, `c++`, `java`, `python`, `rust`, `cuda` or `text`.

    `cpp` and `cxx` mean `c++`.
    """
    seed: int = Field(default=0, ge=0, lt=2**32)
    """The seed of the validation split, of training and sampling, and of a kernel's inputs."""
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """The network runs on `cpu`, `cuda` or `cuda:N`. `auto` takes a free GPU if there is one."""
    work_dir: Path = Field(default_factory=_default_work_dir)
    """Where corpora, tokens and checkpoints are kept between runs."""
    workers: PositiveInt = Field(default_factory=_usable_cores)
    """The number of compiler processes, or of workers on a cluster."""
    cluster: str | None = None
    """Work on Ray: `local` starts a private instance; `auto` or `HOST:PORT` joins a cluster."""
    pretrained_model: Path | None = None
    """A saved model that `run` samples from without training, and `sample` by default."""
    corpus: CorpusSettings = CorpusSettings()
    text: TextSettings = TextSettings()
    tokens: TokenSettings = TokenSettings()
    model: ModelSettings = ModelSettings()
    base: BaseSettings = BaseSettings()
    server: ServerSettings = ServerSettings()
    training: TrainingSettings = TrainingSettings()
    metrics: MetricsSettings = MetricsSettings()
    sampling: SamplingSettings = SamplingSettings()
    execution: ExecutionSettings = ExecutionSettings()

    def __init__(self, /, **table: Any) -> None:
        """Accept dotted names too. Pydantic also calls this to turn a mapping into settings."""
        try:
            super().__init__(**_merged({}, table))
        except ValidationError as error:
            raise _InvalidSettings(_explain_all(type(self), error)) from None

    @field_validator("language")
    @classmethod
    def _one_name_for_cpp(cls, name: str) -> str:
        return "c++" if name.lower() in ("cpp", "cxx") else name

    @field_validator("cluster")
    @classmethod
    def _names_a_cluster(cls, name: str | None) -> str | None:
        found = re.fullmatch(r"local|auto|(?:[\w.-]+|\[[\w:.]+\]):(\d{1,5})", name or "auto")
        if not found or int(found[1] or 0) > 65535:
            raise ValueError("write local, auto, or the head node's HOST:PORT, as in head:6379")
        return name or None

    @model_validator(mode="after")
    def _text_settings_imply_text(self) -> Self:
        is_named = "language" in self.model_fields_set
        if self.text.suffixes and is_named and not self.language.lower().startswith("text"):
            raise ValueError(f"--suffix is for text, not for {self.language}")
        if self.text.suffixes or (self.text.check and not is_named):
            self.__dict__["language"] = self.text.language_name()
        return self

    @classmethod
    @checked
    def load(cls, path: str | Path) -> Self:
        """Read a TOML file. Relative folders in it are relative to the file."""
        return cls.from_table(read_toml(Path(path)), Path(path))

    @classmethod
    def from_table(cls, table: Mapping[str, Any], path: Path) -> Self:
        """Check a table that was read from `path`, and make its paths start from that folder."""
        settings = validated(cls, table, f"{path}: ")
        changes: dict[str, Any] = {}
        if folders := settings.corpus.include_dirs:
            changes["corpus.include_dirs"] = [path.parent / each.expanduser() for each in folders]
        for name in ("tokens.vocabulary_file", "sampling.like", "pretrained_model"):
            if given := attrgetter(name)(settings):
                changes[name] = path.parent / given.expanduser()
        for name in ("passes", "program_passes"):
            if steps := getattr(settings.corpus, name):
                changes[f"corpus.{name}"] = [step.relative_to(path.parent) for step in steps]
        if settings.text.check:
            changes["text.check"] = settings.text.check_from(path.parent)
        for name in ("corpus.sources", "training.validation_sources"):
            if sources := attrgetter(name)(settings):
                changes[name] = [anchored(source, path.parent) for source in sources]
        if (start := settings.training.start_from) not in NAMED_STARTS:
            changes["training.start_from"] = path.parent / Path(start).expanduser()
        if (base := settings.base.name) and not settings.server.url:
            changes["base.name"] = _anchored_if_there(base, path.parent)
        if "work_dir" in table:
            changes["work_dir"] = path.parent / settings.work_dir.expanduser()
        return settings.updated(changes)

    @property
    def names_a_base(self) -> bool:
        """Tell whether a pretrained language model is named, here or on a server."""
        return bool(self.base.name or self.server.url)

    def names_language(self, name: str) -> bool:
        """Tell whether `language` is this one. `text` stands for `text.py` and the like too."""
        return self.language.lower() in (name, name.partition(".")[0])

    def to_toml(self, *, exclude: Set[str] = frozenset()) -> str:
        """Write the settings that were given as TOML that `load` reads."""
        import tomli_w

        given = self.model_dump(
            mode="json", exclude={*exclude}, exclude_unset=True, exclude_none=True
        )
        return tomli_w.dumps(given)

    @checked
    def updated(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy with other values under dotted names, such as `{"training.epochs": 3}`."""
        return validated(type(self), _merged(self.model_dump(exclude_unset=True), changes))


def _anchored_if_there(name: str, folder: Path) -> str:
    """A name on Hugging Face looks like a relative path too."""
    return (
        str((folder / name).absolute())
        if name.startswith(".") or (folder / name).exists()
        else name
    )


def _merged(table: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in changes.items():
        *sections, key = name.split(".")
        target = table
        for section in sections:
            if not isinstance(inner := target.get(section, {}), dict):
                raise SettingsError(f"unknown setting {name}: {section} is not a section")
            target[section] = target = dict(inner)  # It may be the caller's.
        target[key] = value
    return table


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file in UTF-8, UTF-16 or Latin-1, with any line ending."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise SettingsError(f"{path}: a settings file may hold at most 1 MiB")
        return tomllib.loads(decode_text(data))
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None


def validated(model: type[ModelT], table: Mapping[str, Any], where: str = "") -> ModelT:
    """Build `model` from a table, or raise a SettingsError that names each bad setting."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        raise SettingsError(where + _explain_all(model, error)) from None


def _explain_all(model: type[BaseModel], error: ValidationError) -> str:
    return "; ".join(_explain(model, problem) for problem in error.errors())


def _explain(model: type[BaseModel], problem: Mapping[str, Any]) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = _dotted_names(model)
        misplaced = [other for other in known if other.split(".")[-1] == problem["loc"][-1]]
        close = misplaced or difflib.get_close_matches(name.lower(), known, n=1)
        return f"unknown setting {name}" + (f" (did you mean {close[0]}?)" if close else "")
    message = problem["msg"].removeprefix("Value error, ")
    if isinstance(problem["input"], dict) or name == "server.url":  # That may hold a key.
        return f"{name}: {message}" if name else message
    return f"{name} = {problem['input']!r}: {message}"


def _dotted_names(model: type[BaseModel]) -> list[str]:
    names = []
    for name, field in model.model_fields.items():
        names.append(name)
        if isinstance(field.default, BaseModel):
            names += [f"{name}.{inner}" for inner in _dotted_names(type(field.default))]
    return names
