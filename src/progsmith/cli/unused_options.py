"""Lists the settings that each command reads, and warns when one still has no effect."""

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
_LEARNING = ("tokens", "model", "base", "training", "metrics")
_PREVIEWS = tuple(
    f"sampling.{name}"
    for name in ("temperature", "verbatim", "prompt", "guidance", "guided", "require_compile")
)
_CHECKING = ("text.check", "text.error_line", "text.timeout_seconds")
_SAMPLING = ("work_dir", "language", *_WORKERS, "seed", "device", "sampling", "execution")
_DRIVING = ("work_dir", *_WORKERS, "seed", "execution", *_PREPROCESSOR)
_EVERYTHING = (*_MINING, *_LEARNING, *_SAMPLING)

SETTINGS_READ: dict[str, tuple[str, ...]] = {
    "run": (*_EVERYTHING, "server", "pretrained_model"),
    "build_corpus": _MINING,
    "train": (*_MINING, *_LEARNING, *_PREVIEWS, "seed", "device"),
    "sample": (*_SAMPLING, *_MINING, "base", "server", "pretrained_model"),
    "vary": (*_SAMPLING, *_CHECKING, *_MEASURING, "corpus.repair", "pretrained_model"),
    "samples": (*_MINING, "seed"),
    "augmentation": (*_WORKERS, "work_dir", "seed", "device", "corpus", "sampling", "execution"),
    "sweep": _EVERYTHING,
    "drive": _DRIVING,
    "dataset": (*_DRIVING, *_MEASURING),
    "export_programs": ("work_dir", "workers", "seed", "execution", *_MEASURING),
    "fuzz": (*_SAMPLING, "pretrained_model"),
    "features": (*_WORKERS, *_MEASURING),
    "doctor": ("work_dir", "cluster", "execution", "corpus.clang"),
    "preprocess": (
        *("work_dir", *_WORKERS, *_CHOICE_OF_FILES),
        *("corpus.program_passes", "corpus.timeout_seconds"),
    ),
    "export": ("work_dir", "language", "text.suffixes", *_CHOICE_OF_FILES),
    **dict.fromkeys(("dashboard", "report", "list_entries", "remove"), ("work_dir",)),
}
"""Maps the name of a command's function to the settings and whole sections that it reads."""


def warn_of_sources(
    sources: Sequence[str], settings: "Settings", *, then_samples: bool = False
) -> str:
    """Warn of options that do not apply to these sources, and return their language."""
    from progsmith.formats.corpus import is_corpus, read_corpus

    _warn_if(bool(sources), "the command names its sources", "corpus.sources")
    paths = [Path(source) for source in sources or settings.corpus.sources]
    language, corpus = settings.language.lower(), settings.corpus
    for_samples = _read_by_sampling(settings) if then_samples else ()
    if paths and all(map(is_corpus, paths)):
        language = read_corpus(paths[0]).language
        merging = ("corpus.keep_duplicates",) if len(paths) > 1 else ()
        still_read = ("corpus.sources", "corpus.licences", *merging, *for_samples)
        if language.startswith("text"):  # Its previews are checked.
            still_read += _CHECKING
        _warn_if(True, "the corpus is already built", "corpus", "text", *_WORKERS, but=still_read)
    is_text = language.startswith("text")
    _warn_if(not is_text, f"{language} is mined with its compiler", "text", but=for_samples)
    compiling = (*_PREPROCESSOR, "corpus.repair", "corpus.clang")
    _warn_if(language not in ("opencl", "c", "c++"), f"{language} is not preprocessed", *compiling)
    _warn_if(corpus.whole_files, "whole files are not compiled", *compiling, "text.programs")
    keeps_names = language not in ("opencl", "c", "c++", "java")
    _warn_if(keeps_names, f"{language} always keeps its names", "corpus.normalise")
    _warn_if(not settings.text.check, "no --check is given", *_CHECKING)
    return language


def warn_of_human_sources(sources: Sequence[str], settings: "Settings") -> None:
    """Warn of options in a command that mines its samples, whether or not the corpus is built."""
    from progsmith.formats.corpus import is_corpus

    if all(map(is_corpus, sources)):
        unread = ("corpus.sources", "corpus.include_dirs", "corpus.repair", *_CHOICE_OF_FILES)
        _warn_if(True, "the corpus is already built", *unread, but=("corpus.licences",))
    else:
        warn_of_sources(sources, settings)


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
        _warn_if(True, "the source holds tokens", "corpus", "tokens", *_WORKERS, but=but)
    else:
        _warn_if(True, "no source is a file of tokens", *of_a_file)
        _warn_if(tokens.layout == "rows", "rows have no separator", "tokens.separator")
        kind = choose_kind(tokens, get_language(language, settings))
        _warn_if(kind != "subword", "the tokens are not subwords", "tokens.subwords")
    is_spelled_out = None not in (model.layers, model.width, model.context, model.dropout)
    _warn_if(is_spelled_out, "all that it derives is given", "model.size")
    _warn_if(bool(training.validation_sources), "sources are held out", "tokens.validation_share")
    other = "training.betas" if training.optimizer == "rmsprop" else "training.rho"
    _warn_if(True, f"the optimizer is {training.optimizer}", other)
    _warn_if(training.keep == "every_epoch", "every epoch is kept", "training.patience")
    _warn_if(settings.device == "cpu", "the device is the CPU", "training.cuda_graph")
    _warn_if(not settings.metrics.previews, "there are no previews", "metrics.preview_tokens")


def warn_of_previews(settings: "Settings") -> None:
    """Warn of sampling options, in a command whose only samples are previews."""
    _warn_if(not settings.metrics.previews, "there are no previews", "sampling")
    _warn_if(settings.tokens.layout == "rows", "previews of rows have no prompt", "sampling.prompt")


def warn_of_pretrained_model(settings: "Settings") -> None:
    unread = ("corpus", "text.programs", *_LEARNING)
    _warn_if(True, "a pretrained model is not trained", *unread, but=_read_by_sampling(settings))


def warn_of_model(language: str, settings: "Settings", is_pretrained: bool = False) -> None:
    """Warn of options that do not apply, in a command that samples and mines nothing."""
    _warn_if(True, "no source is read", "corpus", but=_read_by_sampling(settings))
    _warn_if(not language.startswith("text"), f"the model is of {language}", "text", but=_CHECKING)
    _warn_if(True, "no source is read", "text.programs", "base.examples", "base.pads")
    _warn_if(not is_pretrained, "the model is not a pretrained one", "base")
    tidying = ("sampling.tidy", "sampling.require_flawless", "sampling.sound")
    is_sliced = language in ("python", "rust", "cuda") or settings.text.grammar
    read = ("sampling.tidy",) * bool(is_sliced) + ("sampling.require_flawless",) * is_pretrained
    _warn_if(language not in ("opencl", "c"), f"the model is of {language}", *tidying, but=read)
    _warn_if(not settings.text.check, "no --check is given", *_CHECKING)
    _warn_if(not settings.sampling.compiles, "no sample is checked", *_CHECKING)
    _warn_if(not (settings.sampling.compiles or settings.cluster), "no compiler is run", "workers")


def warn_of_base(settings: "Settings", *, trains: bool) -> None:
    _warn_if(not settings.server.url, "no --server is given", "server")
    _warn_if(not settings.names_a_base, "no --base is given", "base", but=("base.check_every",))
    _warn_if(trains, "a fine-tuned model is shown no examples", "base.examples", "base.pads")
    _warn_if(not trains, "nothing is trained", *_LEARNING, but=("base",))
    _warn_if(not trains, "nothing is trained", "base.rank")
    _warn_if(bool(settings.server.url), "the server runs the model", "device")


def warn_of_varying(settings: "Settings") -> None:
    unread = ("prompt", "like", "min_tokens", "tidy")
    _warn_if(True, "a variant follows its original", *(f"sampling.{name}" for name in unread))
    warn_of_sampling(settings, varies=True)


def warn_of_sampling(settings: "Settings", *, varies: bool = False) -> None:
    sampling = settings.sampling
    _warn_if(not varies, "nothing is varied", "sampling.stray")
    _warn_if(not (varies or sampling.has_holes), "the prompt has no holes", "sampling.fills")
    filters = ("require_initialised", "require_store", "require_novel", "require_distinct")
    limits = ("min_tokens", "max_rewinds", "min_acceptance")
    guiding = (*filters, *limits, "require_flawless", "tidy", "sound")
    _warn_if(not sampling.guided, "sampling is unguided", *(f"sampling.{name}" for name in guiding))
    _warn_if(sampling.verbatim, "samples are emitted verbatim", "sampling.tidy")
    is_cut = not sampling.guided and bool(sampling.stop_length)
    _warn_if(is_cut, "stop_length ends unguided samples", "sampling.max_tokens")
    _warn_if(
        sampling.top_k == 1, "--top-k 1 leaves no choice", "sampling.temperature", "sampling.top_p"
    )
    _warn_if(not sampling.like, "no --like is given", "sampling.like_attempts")
    _warn_if(not sampling.runnable, "no --runnable is given", "execution")
    _warn_if(True, "samples are checked, and not timed", "execution.sizes", "execution.runs")
    _warn_if(sampling.runnable, "--runnable requires it", "sampling.require_initialised")


def _read_by_sampling(settings: "Settings") -> tuple[str, ...]:
    """Return the mining settings that sampling reads too."""
    preprocesses = settings.sampling.like or "#" in settings.sampling.prompt
    return (*_WORKERS, *_CHECKING, *(_MEASURING if preprocesses else ()))


def _warn_if(applies: bool, reason: str, *names: str, but: tuple[str, ...] = ()) -> None:
    from progsmith.config.unused import warn_unused

    if applies:
        warn_unused(reason, *names, but=but)
