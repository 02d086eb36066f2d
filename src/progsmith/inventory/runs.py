"""What a training run, or a saved model, says about itself."""

from pathlib import Path
from typing import Any

from pydantic import AliasPath, BaseModel, Field

from progsmith.errors import FormatError
from progsmith.inventory.locks import is_locked
from progsmith.inventory.readers import validated
from progsmith.store import read_json
from progsmith.store.files import LOCK_NAME


class Run(BaseModel):
    """The keys of `run.json`. Without that file, the saved model gives some of them."""

    id: str
    path: Path
    state: str = "unknown"
    problem: str = ""
    """Why the run could not be read."""
    stopped: str | None = None
    epochs: int = 0
    planned_epochs: int | None = None
    steps: int = 0
    seconds: float | None = None
    best_epoch: int | None = None
    validation_loss: float | None = None
    held_out: bool = True
    divergences: list[str] = []
    corpus_digest: str | None = Field(None, validation_alias=AliasPath("corpus", "digest"))
    corpus_path: Path | None = Field(None, validation_alias=AliasPath("corpus", "path"))
    tokens_folder: Path | None = Field(None, validation_alias=AliasPath("tokens", "folder"))
    tokens_count: int | None = Field(None, validation_alias=AliasPath("tokens", "count"))
    language: str | None = None
    network: dict[str, Any] = {}
    settings: dict[str, Any] = {}

    @property
    def shape(self) -> str:
        if not self.network:
            return ""
        return "{} {} x {}".format(*map(self.network.get, ("architecture", "layers", "width")))

    @property
    def model(self) -> Path | None:
        """The model in the run's folder. With `--out`, it was saved elsewhere."""
        return self.path / "model" if (self.path / "model" / "model.json").exists() else None


def read_run(folder: Path, name: str | None = None) -> Run:
    """A run that cannot be read has a `problem`."""
    where, path = {"id": name or folder.name, "path": folder}, folder / "run.json"
    try:
        if path.exists():
            run = validated(Run, read_json(path, "progsmith run", 1) | where, path)
        elif (folder / "model").exists():
            run = read_model(folder / "model").model_copy(update=where)
        else:
            run = validated(Run, where, path)
    except (FormatError, OSError) as error:
        return validated(Run, where | {"state": "damaged", "problem": str(error)}, path)
    if run.state in ("training", "unknown"):  # A run that was killed could not say so.
        run.state = "training" if is_locked(folder / LOCK_NAME) else "interrupted"
    run.language = run.language or str(run.settings.get("language", "")) or None
    return run


def read_model(folder: Path) -> Run:
    """Its `id` is that of the run that made it, if the model knows."""
    path = folder / "model.json"
    model = read_json(path, "progsmith model", 1)
    training = validated(dict, model.get("training"), path)
    content = training | {
        "id": training.get("run") or folder.absolute().name,
        "path": folder,
        "state": "diverged" if training.get("stopped") == "diverged" else "finished",
        "corpus": {"digest": training.get("corpus")},
        "tokens": {"count": training.get("corpus_tokens")},
        "network": model.get("network"),
        "language": model.get("language"),
    }
    return validated(Run, content, path)
