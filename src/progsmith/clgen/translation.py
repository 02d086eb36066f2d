"""Translates a CLgen config into progsmith's settings."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from progsmith.clgen import passes
from progsmith.clgen.flags import PREVIEWS, STEPS_PER_RECORD
from progsmith.clgen.messages import MICROS, Message
from progsmith.clgen.paths import PathExpander, describe_missing
from progsmith.clgen.positions import numbered
from progsmith.clgen.reading import read_config
from progsmith.clgen.schema import ENUMS
from progsmith.config import Settings
from progsmith.errors import ProgsmithError, SettingsError
from progsmith.formats.model import is_model

LENGTH_CEILING, LONGEST_SAMPLE = 8192, 131_072
PREVIEW_TOKENS = 512

Changes = Iterator[tuple[str, Any]]
_EARLIEST_FIELDS = (
    *("initial_learning_rate", "percent_learning_rate_decay_per_epoch"),
    *("gradient_clip", "save_intermediate_checkpoints"),
)
_RETRAIN = (
    "holds a TensorFlow 1 checkpoint and a pickled atomizer, which progsmith does not load. To "
    "retrain, put the `config` of its META.pbtxt under `model` in a config, with the corpus's "
    "files or database"
)


@dataclass(frozen=True)
class Config:
    """The translated settings, and the messages that they came from if the file has them."""

    settings: Settings
    corpus: Message | None
    model: Message | None
    sampler: Message | None

    @property
    def cache(self) -> Path:
        """The work directory that CLgen would use."""
        if "work_dir" in self.settings.model_fields_set:
            return self.settings.work_dir
        return Path(os.environ.get("CLGEN_CACHE") or "~/.cache/clgen").expanduser()


def load_config(path: str | Path, *, corpus_prefix: str = "", needs_data: bool = True) -> Config:
    """Read and check a config. Its settings name a work directory only if the file does.

    Without `needs_data`, a corpus or model that is not on this machine gets only a warning.
    """
    root = replace(read_config(Path(path)), needs_data=needs_data)
    expand = PathExpander(Path(path), corpus_prefix)
    bare = {root.kind: root}
    corpus, model, sampler = bare.get("Corpus"), bare.get("Model"), bare.get("Sampler")
    changes: dict[str, Any] = {}
    if root.kind == "Instance":
        changes.update(_instance(root, expand))
        model, sampler = root.child("model") if root.has("model") else None, root.child("sampler")
    if model:
        corpus = model.child("corpus")
        changes.update(_architecture(model.child("architecture")))
        changes.update(_training(model.child("training")))
    if corpus:
        changes.update(_corpus(corpus, expand))
    if sampler:
        changes.update(_sampler(sampler))
        if changes.get("language") == "text" and "kernel" in changes["sampling.prompt"]:
            changes["language"] = "opencl"  # A pre-encoded corpus has no pass to say so.
    try:
        return Config(Settings().updated(changes), corpus, model, sampler)
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def _instance(instance: Message, expand: PathExpander) -> Changes:
    if instance.proto.working_dir:
        yield "work_dir", expand.path(instance.path_text("working_dir"))
    if instance.choice("origin") == "pretrained_model":
        folder = expand.path(instance.path_text("pretrained_model"))
        if not folder.exists():
            instance.lacks_data("pretrained_model", describe_missing(folder))
        elif not is_model(folder):
            is_clgens = any((folder / name).exists() for name in ("atomizer", "checkpoints"))
            why = _RETRAIN if is_clgens else "is not a folder that --export_model wrote"
            instance.fail("pretrained_model", f"{folder} {why}")
        yield "pretrained_model", folder


def _corpus(corpus: Message, expand: PathExpander) -> Changes:
    yield from {"corpus.whole_files": True, "corpus.keep_duplicates": True}.items()
    yield from {"corpus.drop_secrets": False, "corpus.timeout_seconds": 60}.items()
    yield from {"tokens.layout": "stream", "tokens.validation_share": 0}.items()
    source = corpus.choice("source")
    if source == "pre_encoded_corpus_url":
        yield from _pre_encoded(corpus, expand)
        return
    if source != "content_id":
        yield "corpus.sources", [str(_local_source(corpus, source, expand))]
    if corpus.choice("atomizer") == "ascii_character_atomizer":
        yield "tokens.kind", "char"
    else:
        atomizer = corpus.child("greedy_multichar_atomizer")
        if not (tokens := atomizer.texts("tokens")) or not all(tokens):
            atomizer.fail("tokens", "needs at least one token, and none may be empty")
        yield "tokens.kind", "greedy"
        yield "tokens.candidates", list(dict.fromkeys(tokens))
    older_separator = "\n\n" if source == "path" else None
    yield "tokens.separator", corpus.value("contentfile_separator", older_separator)
    yield "corpus.passes", list(_passes(corpus, expand))
    yield "language", passes.language_of(corpus.proto.preprocessor)


def _local_source(corpus: Message, field: str, expand: PathExpander) -> Path:
    if field == "path":
        corpus.warn(field, "is an older name for local_directory")
    path = expand.corpus_path(corpus.path_text(field))
    if not path.exists():
        corpus.lacks_data(field, describe_missing(path))
    elif path.is_dir() == (field == "local_tar_archive"):
        other = "a folder: use local_directory" if path.is_dir() else "not a folder"
        corpus.fail(field, f"{path} is {other}")
    return path


def _pre_encoded(corpus: Message, expand: PathExpander) -> Changes:
    from progsmith.corpus.databases import stored_vocabulary

    url = corpus.path_text("pre_encoded_corpus_url")
    url = expand.variables(url) if url.startswith(("sqlite:", "file:")) else url
    yield from {"corpus.sources": [url], "language": "text"}.items()
    try:
        yield "tokens.candidates", list(filter(None, stored_vocabulary(url)))
        yield "tokens.kind", "greedy"
    except ProgsmithError as error:
        corpus.lacks_data("pre_encoded_corpus_url", f"gives no vocabulary: {error}")
        yield "tokens.kind", "char"
    if corpus.has("contentfile_separator"):
        yield "tokens.separator", corpus.value("contentfile_separator")


def _passes(corpus: Message, expand: PathExpander) -> Iterator[dict[str, Any]]:
    for index, name in enumerate(corpus.texts("preprocessor")):
        try:
            yield passes.resolve(str(expand.path(name)) if name.startswith(("$", "~")) else name)
        except SettingsError as error:
            corpus.fail(numbered("preprocessor", index), f"is unusable: {error}")


def _architecture(architecture: Message) -> Changes:
    is_keras = architecture.value("backend", "TENSORFLOW") == ENUMS["Backend"].index("KERAS")
    yield "model.architecture", ENUMS["NeuronType"][architecture.value("neuron_type")].lower()
    yield "model.width", architecture.number("neurons_per_layer", 1, 8192)
    yield "model.layers", architecture.number("num_layers", 1, 64)
    yield "model.dropout", architecture.fraction("post_layer_dropout_micros", 0)
    if is_keras:
        yield "model.embedding_width", architecture.number("embedding_size", 1, 8192)


def _training(training: Message) -> Changes:
    yield from {"training.keep": "every_epoch", "metrics.every_steps": STEPS_PER_RECORD}.items()
    yield from {"metrics.previews": PREVIEWS, "metrics.preview_tokens": PREVIEW_TOKENS}.items()
    has_optimizer = training.proto.WhichOneof("optimizer")
    is_earliest = training.has("initial_learning_rate") and not has_optimizer
    yield "training.epochs", training.number("num_epochs", 1, 1_000_000)
    yield "model.context", training.number("sequence_length", 1, 8192)
    yield "training.batch_rows", training.number("batch_size", 1)
    shuffle = "shuffle_corpus_contentfiles_between_epochs"
    yield "training.shuffle", training.value(shuffle, False if is_earliest else None)
    if is_earliest:
        yield from _earliest_optimizer(training)
        return
    optimizer = training.child(training.choice("optimizer"))
    for name in filter(training.has, _EARLIEST_FIELDS):
        training.warn(name, "is of the earliest dialect, and has no effect beside an optimizer")
    yield "training.learning_rate", optimizer.number("initial_learning_rate_micros", 0) / MICROS
    yield "training.decay_per_epoch", optimizer.fraction("learning_rate_decay_per_epoch_micros")
    if optimizer.kind == "RmsPropOptimizer":
        yield from {"training.optimizer": "rmsprop", "training.rho": 0.9}.items()
        yield "training.gradient_clip", 0
    else:
        yield "training.optimizer", "adam"
        yield "training.betas", [optimizer.fraction(f"beta_{n}_micros") for n in (1, 2)]
        clip = optimizer.number("normalized_gradient_clip_micros", 0)
        yield "training.gradient_clip", clip / MICROS


def _earliest_optimizer(training: Message) -> Changes:
    training.warn("initial_learning_rate", "and the fields beside it are of the earliest dialect")
    decay = training.number("percent_learning_rate_decay_per_epoch", 0, 99.9999, older_default=0)
    yield from {"training.optimizer": "adam", "training.betas": [0.9, 0.999]}.items()
    yield "training.learning_rate", training.number("initial_learning_rate", 0)
    yield "training.decay_per_epoch", decay / 100
    yield "training.gradient_clip", training.number("gradient_clip", 0, older_default=0)


def _sampler(sampler: Message) -> Changes:
    yield from {"sampling.guided": False, "sampling.verbatim": True}.items()
    # These matter only with guidance, under which a recurrent model needs many rewinds.
    yield from {"sampling.min_tokens": 50, "sampling.max_rewinds": 64}.items()
    yield "sampling.prompt", sampler.text("start_text")
    sampler.number("batch_size", 1)
    sampler.number("sequence_length", 1, older_default=1024)
    temperature = sampler.number("temperature_micros", 1, older_default=MICROS) / MICROS
    if (usable := min(max(temperature, 0.01), 100)) != temperature:
        sampler.warn("temperature_micros", f"means {temperature:g}; using {usable:g}")
    yield "sampling.temperature", usable
    lengths, pairs = [], []
    for criterion in sampler.children("termination_criteria"):
        rule = criterion.child(criterion.choice("criterion"))
        if rule.kind == "MaxTokenLength":
            lengths.append(rule.number("maximum_tokens_in_sample", 2))
        else:
            pairs.append([rule.text("depth_increase_token"), rule.text("depth_decrease_token")])
            if pairs[-1][0] == pairs[-1][1]:
                rule.fail("depth_decrease_token", "must differ from depth_increase_token")
    if (length := min(lengths, default=LENGTH_CEILING)) > LONGEST_SAMPLE:
        sampler.warn("termination_criteria", f"allows {length:,} tokens; using {LONGEST_SAMPLE:,}")
    yield "sampling.stop_pairs", pairs
    yield "sampling.stop_length", min(length, LONGEST_SAMPLE)
