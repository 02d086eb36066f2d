"""The options that commands share, each declared once, and the settings that they add up to."""

import functools
import inspect
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from progsmith.cli.command import NOT_READ, long_spelling
from progsmith.cli.effects import USES
from progsmith.errors import SettingsError

if TYPE_CHECKING:
    from progsmith.config import Settings

_CLGEN_SUFFIXES = (".pbtxt", ".txt", ".textproto", ".txtpb", ".prototxt", ".json", ".pb", ".gz")

Command = Callable[..., None]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]


@dataclass(frozen=True)
class Flag:
    """An option that stands for a setting."""

    spellings: str
    setting: str
    type: Any
    metavar: str | None
    help: str

    def parameter(self, *, hidden: bool = False) -> inspect.Parameter:
        spellings = self.spellings.split()
        option = typer.Option(*spellings, metavar=self.metavar, help=self.help, hidden=hidden)
        return inspect.Parameter(
            self.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[self.type | None, option],
        )

    @property
    def name(self) -> str:
        return self.setting.replace(".", "_")

    def as_typed(self, value: Any) -> str:
        on, _, off = long_spelling(self.spellings.split()).partition("/")
        return on if value or not off else off


_CONFIG = Flag("--config", "config", Path, "FILE", "TOML, or a CLgen config. Options beat it.")
_SET = Flag("--set", "set", list[str], "NAME=VALUE", "Any setting, as in training.patience=3.")
_GENERAL = (
    Flag("--work-dir", "work_dir", Path, "DIR", "Where work is kept between runs."),
    Flag("--language", "language", str, "NAME", "opencl (the default), c, c++, java or text."),
    Flag("--workers", "workers", int, "N", "Compiler processes; by default one per core."),
    Flag("--cluster", "cluster", str, "ADDRESS", "Work on Ray: local, auto or HOST:PORT."),
)
NETWORK = (
    Flag("--seed", "seed", int, "N", "Fixes every random choice."),
    Flag("--device", "device", str, "DEVICE", "auto, cpu, cuda or cuda:N."),
)
PREPROCESSOR = (
    Flag("-I --include-dir", "corpus.include_dirs", list[Path], "DIR", "A folder of headers."),
    Flag("-D --define", "corpus.defines", list[str], "NAME[=VALUE]", "A macro."),
)
TIMING = (
    Flag("--size", "execution.sizes", list[int], "N", "Work-items to time; may be repeated."),
    Flag("--runs", "execution.runs", int, "N", "Timed runs at each size."),
    Flag("--timeout", "execution.timeout_seconds", float, "SECONDS", "For one run of the check."),
    Flag("--seed", "seed", int, "N", "Fixes the data."),
)
_TEXT = (
    Flag("--check", "text.check", str, "COMMAND", "A command that rejects a bad {file}."),
    Flag("--suffix", "text.suffixes", list[str], ".EXT", "Learn these files as plain text."),
)
CORPUS = (
    *_TEXT,
    *PREPROCESSOR,
    Flag("--include", "corpus.include", list[str], "GLOB", "Mine only these files or folders."),
    Flag("--exclude", "corpus.exclude", list[str], "GLOB", "Files or folders to leave out."),
    Flag("--licence --license", "corpus.licences", list[str], "SPDX", "Keep only these licences."),
)
TRAINING = (
    Flag("--epochs", "training.epochs", int, "N", "Passes over the corpus."),
    Flag("--architecture", "model.architecture", str, "NAME", "transformer, lstm, gru or rnn."),
    Flag("--size", "model.size", str, "SIZE", "auto, tiny, small, medium or large."),
    Flag("--tokens", "tokens.kind", str, "KIND", "typed, subword or char."),
)
SAMPLING = (
    Flag("--prompt", "sampling.prompt", str, "TEXT", "What every program starts with."),
    Flag("--guided/--unguided", "sampling.guided", bool, None, "With masks and filters, or raw."),
    Flag("--runnable", "sampling.runnable", bool, None, "Only kernels that run and do work."),
    Flag("--like", "sampling.like", Path, "DIR|CSV", "Steer towards these kernels' features."),
    Flag("--min-tokens", "sampling.min_tokens", int, "N", "The least size of a program."),
    Flag("--max-tokens", "sampling.max_tokens", int, "N", "The greatest size of a program."),
    Flag("--temperature", "sampling.temperature", float, "X", "Higher takes more risks."),
    Flag("--top-k", "sampling.top_k", int, "N", "Draw from the N likeliest tokens."),
    Flag("--top-p", "sampling.top_p", float, "X", "Draw from the likeliest with this share."),
    Flag("--batch-size", "sampling.batch_size", int, "N", "Samples in progress at once."),
    *_TEXT,
)


def with_settings(*groups: tuple[Flag, ...]) -> Callable[[Command], Command]:
    """Replace a command's `settings` parameter with the general options and these groups.

    A command that reads a settings file of its own takes `changes` instead, and has no --config.
    An option for a setting that the command does not read, by `USES`, gets a warning.
    """
    flags = list(dict.fromkeys(flag for group in (*groups, _GENERAL) for flag in group))

    def decorate(command: Command) -> Command:
        declared = inspect.signature(command).parameters
        sources = (_SET,) if "changes" in declared else (_CONFIG, _SET)
        uses = USES.get(command.__name__)

        @functools.wraps(command)
        def with_options(**arguments: Any) -> None:
            from progsmith.config.unused import given_options, warn_unused

            config, assignments = arguments.pop(_CONFIG.name, None), arguments.pop(_SET.name)
            values = {flag: arguments.pop(flag.name) for flag in flags}
            changes, spellings = _changes(assignments or (), values)
            if "changes" in declared:
                arguments["changes"] = changes
            else:
                arguments["settings"] = _settings(config, changes, uses)
            with given_options(spellings):
                if uses:
                    warn_unused(NOT_READ, *spellings, but=uses)
                command(**arguments)

        def is_idle(flag: Flag) -> bool:
            return bool(uses and flag in _GENERAL and flag.setting not in uses)

        own = [p for p in declared.values() if p.name not in ("settings", "changes")]
        parameters = own + [flag.parameter(hidden=is_idle(flag)) for flag in (*flags, *sources)]
        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_options

    return decorate


def _changes(
    assignments: Sequence[str], values: Mapping[Flag, Any]
) -> tuple[dict[str, Any], dict[str, str]]:
    """Each setting's value, and the option that gave it. A named option beats --set."""
    from progsmith.config.unused import warn_of

    given = [
        (name, value, f"--set {name}")
        for assignment in assignments
        for name, value in _dotted(dict([_parse_assignment(assignment)]))
    ]
    given += [
        (flag.setting, value, flag.as_typed(value))
        for flag, value in values.items()
        if value not in (None, [])
    ]
    changes: dict[str, Any] = {}
    spellings: dict[str, str] = {}
    for name, value, spelling in given:
        if changes.get(name, value) != value:
            later = "a later one" if spelling == spellings[name] else spelling
            warn_of(spellings[name], f"{later} overrides it")
        changes[name], spellings[name] = value, spelling
    return changes, spellings


def _dotted(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict) and value and "." not in name:
            yield from ((f"{name}.{key}", inner) for key, inner in value.items())
        else:
            yield name, value


def _settings(
    config: Path | None, changes: dict[str, Any], uses: tuple[str, ...] | None
) -> "Settings":
    from progsmith.config import Settings
    from progsmith.config.unused import is_among, warn_of

    from_file = load_settings(config) if config else Settings()
    settings = from_file.updated(changes)
    names = (name for name, _ in _dotted(from_file.model_dump(exclude_unset=True)))
    if config and uses and not any(is_among(name, uses) for name in names):
        warn_of("--config", f"this command reads none of the settings in {config}")
    return settings


def load_settings(path: Path) -> "Settings":
    """From TOML, unless the file's name or a byte of binary protobuf says that it is CLgen's."""
    from progsmith import Settings, clgen

    suffix = path.suffix.lower()
    is_binary = False
    if suffix != ".toml" and path.is_file():
        with path.open("rb") as file:
            is_binary = bool(re.match(rb"[^\0]*[\x12\x1a]", file.read(4096)))
    is_clgens = is_binary or suffix in _CLGEN_SUFFIXES
    return clgen.load_settings(path) if is_clgens else Settings.load(path)


def _parse_assignment(assignment: str) -> tuple[str, Any]:
    """The value is read as TOML, or else taken as a string."""
    name, equals, text = assignment.partition("=")
    if not (equals and name.strip()):
        raise SettingsError(f"--set {assignment}: write NAME=VALUE, as in training.patience=3")
    try:
        table = tomllib.loads(f"value = {text}")
    except (ValueError, RecursionError):
        table = {}
    return name.strip(), table["value"] if len(table) == 1 else text
