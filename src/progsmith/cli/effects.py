"""Which settings each command reads, and when one of those still has no effect."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from progsmith import Settings

_WORKERS = ("workers", "cluster")
_PREPROCESSOR = ("corpus.include_dirs", "corpus.defines")
_MEASURING = (*_PREPROCESSOR, "corpus.timeout_seconds", "corpus.clang")
_CHOICE_OF_FILES = tuple(
    f"corpus.{name}" for name in ("include", "exclude", "licences", "git_history", "text_column")
)
_MINING = ("work_dir", "language", *_WORKERS, "corpus", "text")
_LEARNING = ("tokens", "model", "training", "metrics")
_PREVIEWS = tuple(
    f"sampling.{name}"
    for name in ("temperature", "verbatim", "prompt", "guided", "require_compile")
)
_CHECKING = ("text.check", "text.error_line", "text.timeout_seconds")
_SAMPLING = ("work_dir", "language", *_WORKERS, "seed", "device", "sampling", "execution")
_DRIVING = ("work_dir", *_WORKERS, "seed", "execution", *_PREPROCESSOR)
_EVERYTHING = (*_MINING, *_LEARNING, *_SAMPLING)

USES: dict[str, tuple[str, ...]] = {
    "run": (*_EVERYTHING, "pretrained_model"),
    "build_corpus": _MINING,
    "train": (*_MINING, *_LEARNING, *_PREVIEWS, "seed", "device"),
    "sample": (*_SAMPLING, *_CHECKING, "text.suffixes", *_MEASURING),
    "sweep": _EVERYTHING,
    "drive": _DRIVING,
    "dataset": (*_DRIVING, *_MEASURING),
    "features": (*_WORKERS, *_MEASURING),
    "doctor": ("work_dir", "cluster", "execution", "corpus.clang"),
    "preprocess": (
        *("work_dir", *_WORKERS, *_CHOICE_OF_FILES),
        *("corpus.program_passes", "corpus.timeout_seconds"),
    ),
    "export": ("work_dir", "language", "text.suffixes", *_CHOICE_OF_FILES),
    **dict.fromkeys(("dashboard", "report", "list_entries", "remove"), ("work_dir",)),
}
"""Settings and whole sections, by the name of the command's function."""


def warn_of_sources(
    sources: Sequence[str], settings: "Settings", *, then_samples: bool = False
) -> str:
    """Gives the language of the corpus that they make."""
    from progsmith.corpus.folder import FORMAT, MANIFEST, VERSION, is_corpus
    from progsmith.store import read_json

    _unused(bool(sources), "the command names its sources", "corpus.sources")
    paths = [Path(source) for source in sources or settings.corpus.sources]
    language, corpus = settings.language.lower(), settings.corpus
    for_samples = _read_by_sampling(settings) if then_samples else ()
    if paths and all(map(is_corpus, paths)):
        language = str(read_json(paths[0] / MANIFEST, FORMAT, VERSION).get("language"))
        merging = ("corpus.keep_duplicates",) if len(paths) > 1 else ()
        still_read = ("corpus.sources", "corpus.licences", *merging, *for_samples)
        if language.startswith("text"):  # Its previews are checked.
            still_read += _CHECKING
        _unused(True, "the corpus is already built", "corpus", "text", *_WORKERS, but=still_read)
    is_text = language.startswith("text")
    _unused(not is_text, f"{language} is mined with its compiler", "text", but=for_samples)
    compiling = (*_PREPROCESSOR, "corpus.repair", "corpus.clang")
    _unused(is_text or language == "java", f"{language} is not preprocessed", *compiling)
    _unused(corpus.whole_files, "whole files are not compiled", *compiling, "text.programs")
    _unused(not settings.text.check, "no --check is given", *_CHECKING)
    return language


def warn_of_training(
    sources: Sequence[str], language: str, settings: "Settings", *, then_samples: bool = False
) -> None:
    from progsmith.languages import get_language
    from progsmith.tokens.foreign import is_token_file
    from progsmith.tokens.kinds import choose_kind

    tokens, model, training = settings.tokens, settings.model, settings.training
    of_a_file = ("tokens.dataset", "tokens.vocabulary_file")
    if any(is_token_file(Path(source)) for source in sources or settings.corpus.sources):
        still_read = (*of_a_file, "tokens.separator", "tokens.layout", "tokens.validation_share")
        but = (
            *still_read,
            "corpus.sources",
            *(_read_by_sampling(settings) if then_samples else ()),
        )
        _unused(True, "the source holds tokens", "corpus", "tokens", *_WORKERS, but=but)
    else:
        _unused(True, "no source is a file of tokens", *of_a_file)
        _unused(tokens.layout == "rows", "rows have no separator", "tokens.separator")
        kind = choose_kind(tokens, get_language(language, settings))
        _unused(kind != "subword", "the tokens are not subwords", "tokens.subwords")
    is_spelled_out = None not in (model.layers, model.width, model.context, model.dropout)
    _unused(is_spelled_out, "all that it derives is given", "model.size")
    other = "training.betas" if training.optimizer == "rmsprop" else "training.rho"
    _unused(True, f"the optimizer is {training.optimizer}", other)
    _unused(training.keep == "every_epoch", "every epoch is kept", "training.patience")
    _unused(settings.device == "cpu", "the device is the CPU", "training.cuda_graph")
    _unused(not settings.metrics.previews, "there are no previews", "metrics.preview_tokens")


def warn_of_previews(settings: "Settings") -> None:
    """For a command that trains, and takes no other samples."""
    _unused(not settings.metrics.previews, "there are no previews", "sampling")
    _unused(settings.tokens.layout == "rows", "previews of rows have no prompt", "sampling.prompt")


def warn_of_pretrained_model(settings: "Settings") -> None:
    unread = ("corpus", "text.programs", *_LEARNING)
    _unused(True, "a pretrained model is not trained", *unread, but=_read_by_sampling(settings))


def warn_of_model(language: str, settings: "Settings") -> None:
    """For a command that samples, and mines nothing."""
    _unused(True, "no source is read", "corpus", but=_read_by_sampling(settings))
    _unused(not language.startswith("text"), f"the model is of {language}", "text.suffixes")
    _unused(not settings.text.check, "no --check is given", *_CHECKING)
    _unused(not settings.sampling.compiles, "no sample is checked", *_CHECKING)
    _unused(not (settings.sampling.compiles or settings.cluster), "no compiler is run", "workers")


def warn_of_sampling(settings: "Settings") -> None:
    sampling = settings.sampling
    filters = ("require_initialised", "require_store", "require_novel", "require_distinct")
    guiding = (*filters, "min_tokens", "max_rewinds", "min_acceptance")
    _unused(not sampling.guided, "sampling is unguided", *(f"sampling.{name}" for name in guiding))
    is_cut = not sampling.guided and bool(sampling.stop_length)
    _unused(is_cut, "stop_length ends unguided samples", "sampling.max_tokens")
    _unused(
        sampling.top_k == 1, "--top-k 1 leaves no choice", "sampling.temperature", "sampling.top_p"
    )
    _unused(not sampling.like, "no --like is given", "sampling.like_attempts")
    _unused(not sampling.runnable, "no --runnable is given", "execution")
    _unused(True, "samples are checked, and not timed", "execution.sizes", "execution.runs")
    _unused(sampling.runnable, "--runnable requires it", "sampling.require_initialised")


def _read_by_sampling(settings: "Settings") -> tuple[str, ...]:
    """Of the settings that are chiefly for mining."""
    preprocesses = settings.sampling.like or "#" in settings.sampling.prompt
    return (*_WORKERS, *_CHECKING, *(_MEASURING if preprocesses else ()))


def _unused(applies: bool, reason: str, *names: str, but: tuple[str, ...] = ()) -> None:
    from progsmith.config.unused import warn_unused

    if applies:
        warn_unused(reason, *names, but=but)
