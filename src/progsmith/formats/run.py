"""A training run's folder, and `run.json`, in which the run describes itself."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from progsmith.errors import FormatError
from progsmith.formats import checkpoints, metrics
from progsmith.formats.model import DESCRIPTION, is_model, read_description
from progsmith.formats.versions import JsonFormat, parse
from progsmith.store.locks import LOCK_NAME, is_locked

_FORMAT, _FILE = JsonFormat("progsmith run", 1), "run.json"
LOG, MODEL, TSV, TENSORBOARD = "training.log", "model", "metrics.tsv", "tensorboard"
_OF_CLGEN = "logs", "META.pbtxt"
CONTENTS = _FILE, LOG, MODEL, TSV, TENSORBOARD, *checkpoints.CONTENTS, *metrics.CONTENTS, *_OF_CLGEN


class RunCorpus(BaseModel):
    digest: str | None = None
    path: Path | None = None


class RunTokens(BaseModel):
    folder: Path | None = None
    digest: str | None = None
    count: int | None = None


class RunDescription(BaseModel):
    """Holds the keys of `run.json`, which is as new as the run's last checkpoint."""

    state: str = "unknown"
    stopped: str | None = None
    updated: str | None = None
    process: dict[str, Any] = {}
    epochs: int = 0
    planned_epochs: int | None = None
    steps: int = 0
    steps_per_epoch: int | None = None
    seconds: float | None = None
    best_epoch: int | None = None
    validation_loss: float | None = None
    held_out: bool = True
    divergences: list[str] = []
    identity: str | None = None
    corpus: Annotated[RunCorpus, BeforeValidator(lambda found: found or {})] = RunCorpus()
    tokens: RunTokens = RunTokens()
    network: dict[str, Any] = {}
    settings: dict[str, Any] = {}

    def write(self, folder: Path) -> None:
        _FORMAT.write(folder / _FILE, self.model_dump())


class RunSummary(RunDescription):
    """Describes a run as a reader finds it. Without `run.json`, its model says what it can."""

    id: str
    path: Path
    language: str | None = None
    problem: str = ""
    """Why the run could not be read."""

    @property
    def shape(self) -> str:
        if not self.network:
            return ""
        return "{} {} x {}".format(*map(self.network.get, ("architecture", "layers", "width")))

    @property
    def model(self) -> Path | None:
        """The model is in the run's folder, unless `--out` saved it elsewhere."""
        return self.path / MODEL if is_model(self.path / MODEL) else None


def has_description(folder: Path) -> bool:
    return (folder / _FILE).is_file()


def is_run(folder: Path) -> bool:
    """Tell a run from those of other tools, which keep checkpoints and logs too."""
    has_lock_and_log = (folder / LOCK_NAME).exists() and (folder / LOG).exists()
    return has_lock_and_log or _FORMAT.is_named_in(folder / _FILE)


def read_run(folder: Path, name: str | None = None) -> RunSummary:
    """Describe the run in a folder. One that cannot be read has a `problem`."""
    where, path = {"id": name or folder.name, "path": folder}, folder / _FILE
    try:
        if path.exists():
            run = parse(RunSummary, _FORMAT.read(path) | where, path)
        elif (folder / MODEL).exists():
            run = run_of_model(folder / MODEL).model_copy(update=where)
        else:
            run = parse(RunSummary, where, path)
    except (FormatError, OSError) as error:
        return parse(RunSummary, where | {"state": "damaged", "problem": str(error)}, path)
    if run.state in ("training", "unknown"):  # A run that was killed could not say so.
        run.state = "training" if is_locked(folder / LOCK_NAME) else "interrupted"
    run.language = run.language or str(run.settings.get("language", "")) or None
    return run


def run_of_model(folder: Path) -> RunSummary:
    """Describe the run that made a saved model, as far as the model knows it."""
    model = read_description(folder)
    content = {
        **model.training,
        "id": model.training.get("run") or folder.absolute().name,
        "path": folder,
        "state": "diverged" if model.training.get("stopped") == "diverged" else "finished",
        "corpus": {"digest": model.training.get("corpus")},
        "tokens": {"count": model.training.get("corpus_tokens")},
        "network": model.network,
        "language": model.language,
    }
    return parse(RunSummary, content, folder / DESCRIPTION)
