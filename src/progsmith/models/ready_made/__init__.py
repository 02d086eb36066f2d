"""Finds the models that come with the package. Each is a saved model, named by its language."""

from pathlib import Path

from progsmith.errors import SettingsError
from progsmith.formats.model import is_model
from progsmith.store.folders import children

FOLDER = Path(__file__).parent


def ready_made_models() -> dict[str, Path]:
    return {folder.name: folder for folder in children(FOLDER, r"\w+") if is_model(folder)}


def ready_made_model(language: str) -> Path:
    models = ready_made_models()
    if language not in models:
        others = f", only of {' and '.join(models)}" if models else ""
        raise SettingsError(
            f"there is no ready-made model of {language}{others}; `progsmith train` makes a model"
        )
    return models[language]
