"""Defines CLgen's flags. Abseil parses them, so that every spelling works as it did."""

from collections.abc import Sequence
from typing import Any

from absl import flags

from progsmith.errors import SettingsError

PREVIEWS, STEPS_PER_RECORD = 12, 25
_RESET = "clgen_tf_backend_reset_inference_state_between_batches"
_IGNORED_SWITCHES = (_RESET, "log_colors", "logtostderr", "alsologtostderr")
IGNORED = {
    "clgen_dashboard_db": "metrics are kept in the working directory",
    _RESET: "each sample starts afresh",
    **dict.fromkeys(("vmodule", "stderrthreshold"), "--verbosity chooses what is logged"),
    **dict.fromkeys(("log_dir", "logtostderr", "alsologtostderr"), "the log goes to stderr"),
    "log_colors": "the log has colours on a terminal",
}
# A default's type is the flag's type; a tuple holds a flag's choices.
_FLAGS: dict[str, tuple[Any, str]] = {
    "config": ("/clgen/config.pbtxt", "Read this config: protobuf text, JSON or binary."),
    "min_samples": (0, "Stop after the batch that reaches this count. At 0, sample for ever."),
    "print_samples": (True, "Print each sample."),
    "cache_samples": (False, "Save each sample as a message in the sampler's cache folder."),
    "sample_text_dir": ("", "Save each sample's text in this folder."),
    "stop_after": (("corpus", "train"), "Exit after this stage."),
    "print_cache_path": (("corpus", "model", "sampler"), "Print this folder, and build nothing."),
    "export_model": ("", "Train if need be, export the model to this folder, and exit."),
    "guided": (False, "Have the compiler guide sampling, and emit only new programs that compile."),
    "seed": (-1, "Fix the samples. By default each run has others."),
    "clgen_dashboard_only": (False, "Serve the dashboard, and do nothing else."),
    "clgen_dashboard_port": (0, "Serve the dashboard on this port of the loopback interface."),
    "clgen_local_path_prefix": ("", "Put this text before the corpus's path."),
    "clgen_per_epoch_test_samples": (PREVIEWS, "Draw this many samples after each epoch."),
    "clgen_tf_backend_tensorboard_summary_step_count": (
        STEPS_PER_RECORD,
        "Log the loss this often.",
    ),
    "clgen_debug": (False, "Show errors with their tracebacks."),
    "clgen_profiling": (False, "Log the time of each stage."),
    "help": (False, "Show this help."),
    "version": (False, "Show the version."),
    "dump_flags": (False, "Print the flags and their values."),
    "dump_flags_to_json": (False, "Print the flags and their values as JSON."),
    "verbosity": ("0", "Log only warnings if below 0, and details too if above."),
    **{
        name: (False if name in _IGNORED_SWITCHES else "", f"This has no effect: {why}.")
        for name, why in IGNORED.items()
    },
}
_ALIASES = {"helpfull": "help", "helpshort": "help"}
_SHORT_NAMES = {"verbosity": "v", "help": "h"}
_DEFINERS: dict[type, Any] = {
    bool: flags.DEFINE_boolean,
    int: flags.DEFINE_integer,
    str: flags.DEFINE_string,
}


def parse_flags(arguments: Sequence[str]) -> flags.FlagValues:
    values = flags.FlagValues()
    for name, (default, help_) in _FLAGS.items():
        options: dict[str, Any] = {"flag_values": values, "short_name": _SHORT_NAMES.get(name)}
        if isinstance(default, tuple):
            flags.DEFINE_enum(name, None, default, help_, **options)
        else:
            _DEFINERS[type(default)](name, default, help_, **options)
    for alias, name in _ALIASES.items():
        flags.DEFINE_alias(alias, name, flag_values=values)
    try:
        _, *leftover = values(["clgen", *arguments])
    except (flags.Error, UnicodeDecodeError) as error:
        raise SettingsError(f"{error} (see clgen --help)") from None
    if leftover:
        raise SettingsError(f"unexpected argument {leftover[0]!r} (see clgen --help)")
    return values


def flag_table(values: flags.FlagValues) -> dict[str, Any]:
    return {name: values[name].value for name in sorted(_FLAGS)}


def help_text() -> str:
    lines = ["Usage: clgen --config FILE [FLAGS]", "", "Builds a corpus, trains and samples.", ""]
    for name, (default, help_) in _FLAGS.items():
        if isinstance(default, tuple):
            usage = f"--{name}={'|'.join(default)}"
        elif isinstance(default, bool):
            usage = f"--[no]{name}  (default {str(default).lower()})"
        else:
            usage = f"--{name}={default if default not in ('', -1) else '...'}"
        lines += [f"  {usage}", f"      {help_}"]
    return "\n".join([*lines, "  --flagfile=...", "      Read more flags from this file."])
