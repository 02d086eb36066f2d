"""Does the work of the `clgen` command: builds the corpus, trains and samples."""

import json
import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import progsmith
from progsmith.clgen.flags import IGNORED, flag_table, help_text
from progsmith.cli.bars import showing_progress
from progsmith.errors import SettingsError
from progsmith.launch import launched_as

if TYPE_CHECKING:
    from progsmith import Model, Settings
    from progsmith.clgen.instance import Instance
    from progsmith.clgen.translation import Config
    from progsmith.observers import Observer

logger = logging.getLogger(__name__)

HEADING = "=== CLGEN SAMPLE ==="
_SAMPLING_FLAGS = ("min_samples", "print_samples", "cache_samples", "sample_text_dir", "seed")
_TRAINING_FLAGS = (
    "clgen_per_epoch_test_samples",
    "clgen_tf_backend_tensorboard_summary_step_count",
)
_WORKING_FLAGS = (
    "stop_after",
    "export_model",
    "clgen_profiling",
    *_TRAINING_FLAGS,
    *_SAMPLING_FLAGS,
)


def print_help_or_version(flags: Any) -> bool:
    if flags.help:
        print(help_text())
    elif flags.version:
        print(f"clgen (progsmith {progsmith.__version__})")
    elif flags.dump_flags_to_json:
        print(json.dumps(flag_table(flags), indent=2))
    elif flags.dump_flags:
        print(flags.flags_into_string(), end="")
    else:
        return False
    return True


def run_config(flags: Any) -> None:
    from progsmith.clgen.instance import Instance

    _set_verbosity(flags.verbosity)
    config = _load_config(flags)
    _warn_of_unused_flags(config, flags)
    settings = _settings(config, flags)
    if flags.clgen_dashboard_only:
        from progsmith.cli.dashboard import serve_until_interrupted

        serve_until_interrupted(settings.work_dir, flags.clgen_dashboard_port)
        raise KeyboardInterrupt  # Only Ctrl-C ends it, for which CLgen's status is 1.
    if flags.print_cache_path:
        print(getattr(Instance(config, settings), f"{flags.print_cache_path}_folder"))
        return
    with ExitStack() as stack:
        if flags.clgen_dashboard_port:
            from progsmith.dashboard import serving

            url = stack.enter_context(serving(settings.work_dir, flags.clgen_dashboard_port))
            logger.info("The dashboard is at %s", url)
        with showing_progress() as progress, _timed("Preparing the model", flags):
            instance = Instance(config, settings, progress)
            model = _prepare(instance, config, flags)
        if model and config.sampler and not ((launch := launched_as()) and launch.rank):
            with _timed("Sampling", flags):
                batch = config.sampler.value("batch_size")
                _sample(model, instance, settings, flags, batch)


def _warn_of_unused_flags(config: "Config", flags: Any) -> None:
    from progsmith.config.unused import given_options, warn_unused

    with given_options({name: f"--{name}" for name in flags if flags[name].present}):
        for name, reason in IGNORED.items():
            warn_unused(reason, name)
        if flags.clgen_dashboard_only:
            others = ("print_cache_path", "guided", "clgen_local_path_prefix")
            warn_unused("only the dashboard is served", *_WORKING_FLAGS, *others)
        if flags.print_cache_path:
            warn_unused("only a path is printed", *_WORKING_FLAGS, "clgen_dashboard_port")
        if flags.stop_after:
            warn_unused(f"the work stops after {flags.stop_after}", "export_model")
        if flags.stop_after == "corpus" or not config.model:
            warn_unused("nothing is trained", *_TRAINING_FLAGS)
        if flags.stop_after or flags.export_model or not config.sampler:
            warn_unused("nothing is sampled", *_SAMPLING_FLAGS)
            if flags.stop_after == "corpus" or flags.clgen_per_epoch_test_samples <= 0:
                warn_unused("nothing is sampled", "guided")  # It has previews compiled.
        if not (config.model or config.settings.pretrained_model):
            warn_unused("the config describes no model", "export_model")
        if not (config.corpus and config.settings.corpus.sources):
            warn_unused("the config names no local corpus", "clgen_local_path_prefix")


def _load_config(flags: Any) -> "Config":
    from progsmith.clgen.messages import DataMissing
    from progsmith.clgen.translation import load_config

    prefix, needs_data = flags.clgen_local_path_prefix, not flags.clgen_dashboard_only
    try:
        return load_config(flags.config, corpus_prefix=prefix, needs_data=needs_data)
    except DataMissing as error:
        if not flags.print_cache_path:
            raise
        raise DataMissing(f"{error}. Cache paths are named after its contents") from None


def _settings(config: "Config", flags: Any) -> "Settings":
    changes = {
        "metrics.previews": max(flags.clgen_per_epoch_test_samples, 0),
        "metrics.every_steps": flags.clgen_tf_backend_tensorboard_summary_step_count,
        "work_dir": config.cache,
        "sampling.guided": flags.guided,
        "sampling.require_compile": flags.guided,
    }
    return config.settings.updated(changes)


def _prepare(instance: "Instance", config: "Config", flags: Any) -> "Model | None":
    """Build and train. Return the model to sample, or None if the work ends before sampling."""
    if not (config.corpus or config.settings.pretrained_model):
        raise SettingsError(
            f"{flags.config} holds only a sampler; use: progsmith sample MODEL --config FILE"
        )
    if flags.stop_after == "corpus" or (config.corpus and not config.model):
        if config.corpus:
            instance.encode()
        return None
    export = Path(flags.export_model) if flags.export_model and not flags.stop_after else None
    model = instance.train(export)
    return None if export or flags.stop_after else model


def _sample(
    model: "Model", instance: "Instance", settings: "Settings", flags: Any, batch: int
) -> None:
    from progsmith import observers

    watching: list[Observer] = [observers.Print(HEADING) if flags.print_samples else _ignore]
    if flags.cache_samples:
        watching.append(instance.sample_cache())
    if flags.sample_text_dir:
        watching.append(observers.TextFiles(flags.sample_text_dir))
    if flags.min_samples <= 0:
        logger.warning("--min_samples is not set, so sampling goes on until it is interrupted")
    count = -(-flags.min_samples // batch) * batch if flags.min_samples > 0 else None
    seeded = settings.updated({"seed": flags.seed if flags.seed >= 0 else secrets.randbits(32)})
    logger.info("Sampling with --seed=%d", seeded.seed)
    progsmith.sample(model, count, observers=watching, settings=seeded)


def _ignore(sample: object) -> None:
    """Drop a sample. CLgen samples even when nothing is kept, which serves to time it."""


def _set_verbosity(verbosity: str) -> None:
    is_quiet = verbosity.lower().startswith(("-", "warn", "error", "fatal"))
    level = logging.INFO if verbosity.lower() in ("0", "info") else logging.DEBUG
    logging.getLogger("progsmith").setLevel(logging.WARNING if is_quiet else level)


@contextmanager
def _timed(stage: str, flags: Any) -> Iterator[None]:
    started = time.perf_counter()
    yield
    if flags.clgen_profiling:
        logger.info("%s took %.2f s", stage, time.perf_counter() - started)
