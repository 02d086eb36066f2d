"""The `clgen` command."""

import json
import logging
import os
import secrets
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import progsmith
from progsmith.clgen.flags import flag_table, help_text, parse_flags
from progsmith.cli import process
from progsmith.cli.bars import showing_progress
from progsmith.cli.terminal import complain, explain, start_logging
from progsmith.errors import ProgsmithError, SettingsError
from progsmith.launch import launched_as, only_rank_zero_prints

if TYPE_CHECKING:
    from progsmith import Model, Settings
    from progsmith.clgen.instance import Instance
    from progsmith.clgen.translation import Config
    from progsmith.observers import Observer

logger = logging.getLogger(__name__)

HEADING = "=== CLGEN SAMPLE ==="


def main() -> None:
    process.tune()
    process.unwind_on_sigterm()
    start_logging()
    sys.exit(run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> int:
    """The exit status."""
    flags = None
    try:
        flags = parse_flags(arguments)
        with only_rank_zero_prints():
            if not _answer_about_itself(flags):
                _act(flags)
    except BrokenPipeError:  # as with `clgen | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ProgsmithError, OSError, KeyboardInterrupt) as error:
        if flags is not None and flags.clgen_debug:
            raise
        complain("error", explain(error) or "interrupted; the same command continues")
        return 1
    return 0


def _answer_about_itself(flags: Any) -> bool:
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


def _act(flags: Any) -> None:
    from progsmith.clgen.instance import Instance

    _set_verbosity(flags.verbosity)
    config = _load_config(flags)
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
                _sample(model, instance, settings, flags, config.sampler.value("batch_size"))


def _load_config(flags: Any) -> "Config":
    from progsmith.clgen.nodes import DataMissing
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
    """The model to sample, unless the work ends earlier."""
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
    """CLgen samples even when nothing is to be kept, which serves to time it."""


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
