"""Declares the options that commands share, and turns their values into settings."""

import functools
import inspect
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from progsmith.clgen.paths import is_clgen_config
from progsmith.cli.command import NOT_READ, long_spelling
from progsmith.cli.unused_options import SETTINGS_READ
from progsmith.errors import SettingsError

if TYPE_CHECKING:
    from progsmith.config import Settings

CommandFunction = Callable[..., None]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
Out = Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="Write into DIR.")]
KERNEL_PATHS = typer.Argument(metavar="PATH", help="Read OpenCL files, folders or archives.")


@dataclass(frozen=True)
class Flag:
    """An option that stands for a setting."""

    spellings: str
    setting: str
    type: Any
    metavar: str | None
    help: str
    value: Any = None
    """What a switch sets its setting to, if not to true."""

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
        return self.setting.replace(".", "_") + (f"_{self.value}" if self.value else "")

    def spelling_for(self, value: Any) -> str:
        on, _, off = long_spelling(self.spellings.split()).partition("/")
        return on if value or not off else off


_CONFIG = Flag("--config", "config", Path, "FILE", "Read settings from TOML or a CLgen config.")
_SET = Flag("--set", "set", list[str], "NAME=VALUE", "Change a setting, as in seed=3.")
_GENERAL = (
    Flag("--work-dir", "work_dir", Path, "DIR", "Keep work here between runs."),
    Flag("--language", "language", str, "NAME", "Use opencl, c, c++, python, rust, etc."),
    Flag("--workers", "workers", int, "N", "Run N compiler processes, not one for each core."),
    Flag("--cluster", "cluster", str, "ADDRESS", "Work on Ray: local, auto or HOST:PORT."),
)
NETWORK = (
    Flag("--seed", "seed", int, "N", "Fix every random choice."),
    Flag("--device", "device", str, "DEVICE", "Run the network on auto, cpu, cuda or cuda:N."),
)
PREPROCESSOR = (
    Flag("-I --include-dir", "corpus.include_dirs", list[Path], "DIR", "Find headers here too."),
    Flag("-D --define", "corpus.defines", list[str], "NAME[=VALUE]", "Define a macro."),
)
TIMING = (
    Flag("--size", "execution.sizes", list[int], "N", "Time N work-items. It may be repeated."),
    Flag("--runs", "execution.runs", int, "N", "Time N runs at each size."),
    Flag("--timeout", "execution.timeout_seconds", float, "SECONDS", "Limit a run of the check."),
    Flag("--seed", "seed", int, "N", "Fix the random input data."),
)
_TEXT = (
    Flag("--check", "text.check", str, "COMMAND", "Reject each {file} on which this fails."),
    Flag("--suffix", "text.suffixes", list[str], ".EXT", "Learn these files as plain text."),
)
CORPUS = (
    *_TEXT,
    *PREPROCESSOR,
    Flag("--include", "corpus.include", list[str], "GLOB", "Mine only these files or folders."),
    Flag("--exclude", "corpus.exclude", list[str], "GLOB", "Leave out these files or folders."),
    Flag("--licence --license", "corpus.licences", list[str], "SPDX", "Keep only these licences."),
)
_BASE = Flag("--base", "base.name", str, "NAME|DIR", "Use this pretrained language model.")
TRAINING = (
    _BASE,
    Flag("--start-from", "training.start_from", str, "MODEL", "Fine-tune this saved model."),
    Flag("--from-scratch", "training.start_from", bool, None, "Fine-tune no model.", "scratch"),
    Flag("--validate-on", "training.validation_sources", list[str], "SOURCE", "Hold this out."),
    Flag("--epochs", "training.epochs", int, "N", "Make N passes over the corpus."),
    Flag("--architecture", "model.architecture", str, "NAME", "Use transformer, lstm, gru or rnn."),
    Flag("--size", "model.size", str, "SIZE", "Use auto, tiny, small, medium or large."),
    Flag("--tokens", "tokens.kind", str, "KIND", "Use typed, subword or char tokens."),
)
_TEMPERATURE = Flag(
    "--temperature", "sampling.temperature", float, "X", "Take more risks as X grows."
)
_KEEPING = (
    Flag("--sound/--no-sound", "sampling.sound", bool, None, "Keep only proved programs, or not."),
    Flag("--runnable", "sampling.runnable", bool, None, "Keep only kernels that run and do work."),
)
SAMPLING = (
    _BASE,
    Flag("--server", "server.url", str, "URL", "Sample from an OpenAI-compatible server."),
    Flag("--prompt", "sampling.prompt", str, "TEXT", "Start with this text, and fill each <hole>."),
    Flag("--with", "sampling.with_traits", list[str], "TRAIT", "Require loop, 2d, atomic, etc."),
    Flag("--without", "sampling.without_traits", list[str], "TRAIT", "Forbid such a trait."),
    Flag("--guidance", "sampling.guidance", str, "LEVEL", "Help the model: none, masks or full."),
    Flag("--guided/--unguided", "sampling.guided", bool, None, "Use masks and filters, or not."),
    *_KEEPING,
    Flag("--like", "sampling.like", Path, "DIR|CSV", "Steer towards these kernels."),
    Flag("--min-tokens", "sampling.min_tokens", int, "N", "Write no smaller programs."),
    Flag("--max-tokens", "sampling.max_tokens", int, "N", "Write no larger programs."),
    _TEMPERATURE,
    Flag("--top-k", "sampling.top_k", int, "N", "Draw from the N likeliest tokens."),
    Flag("--top-p", "sampling.top_p", float, "X", "Draw from the likeliest tokens that sum to X."),
    Flag("--batch-size", "sampling.batch_size", int, "N", "Work on N samples at once."),
    *_TEXT,
)
VARYING = (
    Flag("--stray", "sampling.stray", float, "X", "Draw up to this share again, from 0 to 1."),
    *_KEEPING,
    _TEMPERATURE,
    *PREPROCESSOR,
)


def with_settings(*groups: tuple[Flag, ...]) -> Callable[[CommandFunction], CommandFunction]:
    """Replace a command's `settings` parameter with the general options and these groups.

    A command that reads a settings file of its own takes `changes` instead, and has no --config.
    An option for a setting that the command does not read, by `SETTINGS_READ`, gets a warning.
    """
    flags = list(dict.fromkeys(flag for group in (*groups, _GENERAL) for flag in group))

    def decorate(command: CommandFunction) -> CommandFunction:
        declared = inspect.signature(command).parameters
        sources = (_SET,) if "changes" in declared else (_CONFIG, _SET)
        read = SETTINGS_READ.get(command.__name__)

        @functools.wraps(command)
        def with_options(**arguments: Any) -> None:
            from progsmith.config.unused import given_options, warn_unused

            config, assignments = arguments.pop(_CONFIG.name, None), arguments.pop(_SET.name)
            values = {flag: arguments.pop(flag.name) for flag in flags}
            changes, spellings = _changes(assignments or (), values)
            if "changes" in declared:
                arguments["changes"] = changes
            else:
                arguments["settings"] = _settings(config, changes, read)
            with given_options(spellings):
                if read:
                    warn_unused(NOT_READ, *spellings, but=read)
                command(**arguments)

        def is_unread(flag: Flag) -> bool:
            return bool(read and flag in _GENERAL and flag.setting not in read)

        own = [p for p in declared.values() if p.name not in ("settings", "changes")]
        parameters = own + [flag.parameter(hidden=is_unread(flag)) for flag in (*flags, *sources)]
        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_options

    return decorate


def _changes(
    assignments: Sequence[str], values: Mapping[Flag, Any]
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return each setting's value, and the option that gave it. A named option beats --set."""
    from progsmith.config.unused import warn_of

    given = [
        (name, value, f"--set {name}")
        for assignment in assignments
        for name, value in _dotted(dict([_parse_assignment(assignment)]))
    ]
    given += [
        (flag.setting, flag.value or value, flag.spelling_for(value))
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
    config: Path | None, changes: dict[str, Any], read: tuple[str, ...] | None
) -> "Settings":
    from progsmith.config import Settings
    from progsmith.config.unused import is_among, warn_of

    from_file = load_settings(config) if config else Settings()
    settings = from_file.updated(changes)
    names = (name for name, _ in _dotted(from_file.model_dump(exclude_unset=True)))
    if config and read and not any(is_among(name, read) for name in names):
        warn_of("--config", f"this command reads none of the settings in {config}")
    return settings


def load_settings(path: Path) -> "Settings":
    """Read a settings file, which is TOML or a CLgen config."""
    from progsmith import Settings, clgen

    return clgen.load_settings(path) if is_clgen_config(path) else Settings.load(path)


def _parse_assignment(assignment: str) -> tuple[str, Any]:
    """Split NAME=VALUE. The value is read as TOML, or else taken as a string."""
    name, equals, text = assignment.partition("=")
    if not (equals and name.strip()):
        raise SettingsError(f"--set {assignment}: write NAME=VALUE, as in training.patience=3")
    try:
        table = tomllib.loads(f"value = {text}")
    except (ValueError, RecursionError):
        table = {}
    return name.strip(), table["value"] if len(table) == 1 else text
