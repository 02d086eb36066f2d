"""Checkpoints and kept epochs are numbered, self-contained folders of JSON and safetensors."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from progsmith.errors import FormatError, TrainingError
from progsmith.formats.model import sha256
from progsmith.formats.versions import JsonFormat, NewerFormat
from progsmith.store import atomic_write, digest_of
from progsmith.store.folders import children

_CHECKPOINT, _EPOCH = JsonFormat("progsmith checkpoint", 1), JsonFormat("progsmith epoch", 1)
_CHECKPOINTS, _EPOCHS = CONTENTS = "checkpoints", "epochs"
_STATE, _TENSORS = "state.json", "tensors.safetensors"


class Saved(NamedTuple):
    state: dict[str, Any]
    """The records of `training.state`, as JSON."""
    tensors: bytes
    """The contents of a safetensors file."""


def write_checkpoint(run: Path, saved: Saved, keep: int) -> None:
    """Add a checkpoint, and only then remove all but the newest `keep`."""
    earlier = _newest_first(run)
    path = run / _CHECKPOINTS / f"{int(earlier[0].name) + 1 if earlier else 1:06}"
    _write(path, _CHECKPOINT, saved)
    # This also removes the drafts of runs that were killed while saving.
    for stale in set(path.parent.iterdir()) - {path, *earlier[: keep - 1]}:
        shutil.rmtree(stale, ignore_errors=True)


def read_checkpoint(run: Path, warn: Callable[[str], None]) -> Saved | None:
    """Return the newest checkpoint that is whole, or None if the run has saved none."""
    problems: list[str] = []
    for path in _newest_first(run):
        try:
            saved = _read(path, _CHECKPOINT)
        except NewerFormat:
            raise  # Falling back would go on to prune checkpoints that are whole.
        except FormatError as error:
            problems.append(str(error))
            continue
        if problems:
            warn(f"{'; '.join(problems)}; falling back to checkpoint {path.name}")
        return saved
    if problems:
        raise FormatError(f"{'; '.join(problems)}; delete {run} to train from the start")
    return None


def write_epoch(run: Path, epoch: int, saved: Saved) -> None:
    """Keep an epoch's weights for good, unless a recovery makes the run repeat that epoch."""
    _write(run / _EPOCHS / f"{epoch:06}", _EPOCH, saved)


def read_epoch(run: Path, epoch: int) -> Saved:
    try:
        return _read(run / _EPOCHS / f"{epoch:06}", _EPOCH)
    except FormatError as error:
        raise FormatError(f"{error}; delete {run} to train from the start") from None


def _newest_first(run: Path) -> list[Path]:
    return sorted(children(run / _CHECKPOINTS, r"\d+"), key=lambda path: -int(path.name))


def _write(folder: Path, kind: JsonFormat, saved: Saved) -> None:
    state = saved.state | {"tensors_sha256": sha256(saved.tensors)}
    try:
        with atomic_write(folder) as draft:
            draft.mkdir()
            (draft / _TENSORS).write_bytes(saved.tensors)
            kind.write(draft / _STATE, {"state": state, "sha256": digest_of(state)})
    except OSError as error:
        raise TrainingError(
            f"cannot save a checkpoint in {folder.parent}: {error.strerror or error}. "
            "Earlier checkpoints are whole: make room and run again to continue"
        ) from error


def _read(folder: Path, kind: JsonFormat) -> Saved:
    content = kind.read(folder / _STATE)
    if "state" not in content or content.get("sha256") != digest_of(content["state"]):
        raise FormatError(f"{folder / _STATE} is damaged: its checksum is wrong")
    try:
        tensors = (folder / _TENSORS).read_bytes()
    except OSError as error:
        raise FormatError(f"cannot read {folder / _TENSORS}: {error.strerror}") from None
    if sha256(tensors) != content["state"].pop("tensors_sha256"):
        raise FormatError(f"{folder / _TENSORS} is damaged: its checksum is wrong")
    return Saved(content["state"], tensors)
