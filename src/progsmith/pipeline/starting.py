"""Decides which saved model training starts from, and fits that model to the new tokens."""

from pathlib import Path

import torch

from progsmith.config import ModelSettings, Settings
from progsmith.errors import SettingsError
from progsmith.languages import Language
from progsmith.languages.scopes import MOST_MARKS
from progsmith.models.bundle import Model
from progsmith.models.ready_made import ready_made_model, ready_made_models
from progsmith.models.spec import PRESETS, ModelSpec
from progsmith.tokens.inheritance import ancestors
from progsmith.tokens.kinds import choose_kind
from progsmith.tokens.marks import EXEMPLARY
from progsmith.tokens.store import TokenStore
from progsmith.training.start import A_ROW_FOR_EACH_TOKEN, Start

_DROPOUT = PRESETS["small"].dropout  # That of the start suited another amount of data.
_FREE_TO_CHANGE = ("dropout", "context")


def find_start(settings: Settings, language: str) -> Path | None:
    """Give the folder of the model that `training.start_from` means, or None for scratch."""
    match chosen := settings.training.start_from:
        case "scratch":
            return None
        case "auto":
            is_shaped = settings.model.model_fields_set or settings.tokens.model_fields_set
            return None if is_shaped else ready_made_models().get(language)
        case "ready-made":
            return ready_made_model(language)
    return Path(chosen).expanduser().absolute()


def check_base(settings: Settings) -> None:
    """Refuse settings that ask for other tokens or another network than a base model has."""
    asked = {
        "training.start_from": settings.training.start_from != "auto",
        "tokens.kind": settings.tokens.kind != "auto",
        "tokens.layout": settings.tokens.layout != "rows",
    } | {f"model.{name}": name != "context" for name in sorted(settings.model.model_fields_set)}
    for name in filter(asked.get, asked):
        raise SettingsError(f"a base model brings its own network and tokens; leave {name} unset")


def check_start(start: Model, language: Language, settings: Settings) -> None:
    """Refuse settings that ask for other tokens or another network than the model has."""
    kind, own_kind = choose_kind(settings.tokens, language), start.vocabulary.kind
    if own_kind == "pretrained":
        raise SettingsError("training cannot start from a model's adapters; give its --base")
    if own_kind.startswith("typed"):
        suits = kind.startswith("typed")
    else:
        suits = settings.tokens.kind in ("auto", own_kind)
        suits &= not (start.vocabulary.cues and settings.tokens.layout == "stream")
    if not suits:
        raise SettingsError(
            f"the model to start from has {own_kind} tokens of {start.language}, "
            f"so it cannot go on with {kind} tokens of {language.name}"
        )
    given = settings.model.model_dump(exclude_unset=True, exclude_none=True)
    preset = PRESETS.get(given.pop("size", "auto"))
    for name, value in ((preset._asdict() if preset else {}) | given).items():
        if name not in _FREE_TO_CHANGE and value != (own := getattr(start.network.spec, name)):
            raise SettingsError(
                f"the model to start from has model.{name} = {own}, not {value}; "
                "leave its shape unset, or train --from-scratch"
            )


def inherited_spec(start: Model, store: TokenStore, settings: ModelSettings) -> ModelSpec:
    spec = start.network.spec
    changes = {
        "vocabulary_size": len(store.vocabulary),
        "context": store.context,
        "delimited": not store.is_stream,
        "marks": spec.marks or (spec.pointer and EXEMPLARY in store.vocabulary.ids),
        "dropout": _DROPOUT if settings.dropout is None else settings.dropout,
    }
    return spec.model_copy(update=changes)


def inherited_weights(start: Model, store: TokenStore) -> Start:
    """A token keeps its rows. A new one starts as the mean of the tokens that are most like it."""
    weights = dict(start.network.state_dict())
    sources = ancestors(store.vocabulary, start.vocabulary)
    for name in A_ROW_FOR_EACH_TOKEN:
        weights[name] = torch.stack([weights[name][rows].mean(dim=0) for rows in sources])
    if (spec := inherited_spec(start, store, ModelSettings())).marks:
        weights.setdefault("embedding.marks", torch.zeros(MOST_MARKS, spec.width))
    return Start(start.digest, weights, _tokens_to_train(start, store))


def _tokens_to_train(start: Model, store: TokenStore) -> torch.Tensor:
    """Spare the tokens that the corpus lacks, or every step would make them less likely.

    Those of another dialect are not spared: what is absent here is better forgotten.
    """
    is_used = torch.full([len(store.vocabulary)], store.vocabulary.kind != start.vocabulary.kind)
    for ids in store.programs(["train"]):
        is_used[ids] = True
    return is_used
