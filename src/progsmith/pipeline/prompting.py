"""Joins a base model, a fine-tuned one or a server to the examples that it is to be shown."""

from collections.abc import Sequence
from pathlib import Path

from progsmith.config import CorpusSettings, Settings
from progsmith.corpus import Corpus, build_corpus
from progsmith.errors import ModelError, SettingsError
from progsmith.languages import Language, get_language
from progsmith.models import derive_context
from progsmith.models.bundle import Model
from progsmith.models.novelty import NoveltyIndex
from progsmith.models.pretrained.files import BaseFiles, find_base
from progsmith.models.pretrained.network import PretrainedNetwork, spec_of
from progsmith.models.pretrained.prompted import Example, Examples, PromptedModel
from progsmith.pipeline.training_data import fingerprinted
from progsmith.progress import Progress
from progsmith.sampling.pretrained.examples import choose_examples
from progsmith.sampling.pretrained.opening import check_settings
from progsmith.store import digest_of
from progsmith.training import pick_device

_BUILT_IN = Path(__file__).with_name("examples")
_FEWEST_EXAMPLES, _FEWEST_TOPICS = 10, 16


def with_own_names(settings: Settings) -> Settings:
    """A pretrained model reads names for their meaning, so its corpus keeps them."""
    if "normalise" in settings.corpus.model_fields_set:
        return settings
    return settings.updated({"corpus.normalise": False})


def usable_base(settings: Settings) -> BaseFiles:
    """Find the base model, and refuse one that cannot be run before any corpus is built."""
    assert settings.base.name
    files = find_base(settings.base.name, settings.work_dir)
    from progsmith.models.pretrained.loading import require_room_for

    require_room_for(files, pick_device(settings.device))
    files.whole()
    return files


def untrained_model(
    sources: Sequence[str | Path], settings: Settings, progress: Progress
) -> PromptedModel:
    check_settings(settings)
    network: PretrainedNetwork | str
    if settings.server.url:
        network, vocabulary = settings.base.name or _only_model(settings), None
        identity = {"served": network}
    else:
        files = usable_base(settings)
        from progsmith.models.pretrained.loading import read_tokenizer

        network = PretrainedNetwork(spec_of(files, rank=0, context=derive_context(settings.model)))
        vocabulary, identity = read_tokenizer(files)[0], {"base": files.revision}
    settings = with_own_names(settings)
    sources = sources or settings.corpus.sources
    corpus = build_corpus(sources, settings, progress) if sources else _built_in(settings)
    examples, novelty = _read(corpus, settings, progress)
    digest = digest_of(identity, corpus.digest, settings.base.examples, settings.base.pads)
    training = {"corpus": corpus.digest}
    return PromptedModel(network, vocabulary, corpus.language, novelty, examples, training, digest)


def fine_tuned_model(model: Model, settings: Settings) -> PromptedModel:
    """It has learned its corpus, so it is shown no examples. `base.name` can relocate its base."""
    check_settings(settings)
    network = model.network
    assert isinstance(network, PretrainedNetwork)
    pinned = found = network.files
    if settings.base.name not in (None, pinned.name) or pinned.is_folder:
        found = find_base(settings.base.name or pinned.name, settings.work_dir)
    if found.revision != pinned.revision:
        raise ModelError(
            f"the model was trained on revision {pinned.revision[:12]} of {pinned}, and {found} "
            f"is at {found.revision[:12]}"
        )
    spec = network.spec.model_copy(update={"base": found.name})
    network = PretrainedNetwork(spec, network.state_dict())
    return PromptedModel(
        network,
        model.vocabulary,
        model.language,
        model.novelty,
        Examples(),
        model.training,
        model.digest,
    )


def _only_model(settings: Settings) -> str:
    from progsmith.models.pretrained.server import connect

    with connect(settings.server) as connection:
        return connection.only_model()


def _built_in_file(language: Language) -> Path:
    return _BUILT_IN / (language.name + language.suffix)


def _built_in(settings: Settings) -> Corpus:
    """Mine progsmith's own few examples, whatever the user has said of their sources."""
    language = get_language(settings.language, settings)
    if not (file := _built_in_file(language)).exists():
        raise SettingsError(f"a pretrained model needs examples of {language.name}; name a source")
    corpus = CorpusSettings(normalise=False, clang=settings.corpus.clang)
    return build_corpus(file, settings.model_copy(update={"corpus": corpus}))


def _read(corpus: Corpus, settings: Settings, progress: Progress) -> tuple[Examples, NoveltyIndex]:
    """Choose examples and topics. If the corpus has few that suit, ours are added."""
    language, count = get_language(corpus.language, settings), settings.base.examples
    least = settings.sampling.for_a_pretrained_model(language.name).min_tokens
    can_pad = settings.base.pads and _built_in_file(language).exists()
    chosen = choose_examples(corpus.programs(), language, least, count)
    corpora, topics, padding = [corpus], list(chosen.topics), list[Example]()
    if can_pad and len(chosen.programs) < _FEWEST_EXAMPLES:
        own = _built_in(settings.updated({"language": corpus.language}))
        if own.digest != corpus.digest:
            padding += choose_examples(own.programs(), language, least, _FEWEST_EXAMPLES).programs
            corpora.append(own)
    if settings.base.pads and (padding or len(topics) < _FEWEST_TOPICS):
        topics += (_BUILT_IN / "topics.txt").read_text(encoding="utf-8").split()
    novelty = NoveltyIndex.of(fingerprinted(corpora, language, progress))
    # A prompt says what is wanted, and a topic would contradict it.
    topics = [] if settings.sampling.prompt else topics
    return Examples(chosen.programs, topics, count, padding), novelty
