"""Checkpoints on disk: numbered folders of safetensors and JSON, each whole in itself."""

import hashlib
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
from pydantic import TypeAdapter

from progsmith.errors import FormatError, TrainingError
from progsmith.store import atomic_write, digest_of, read_json, write_json
from progsmith.training.learner import Tensors, prefixed
from progsmith.training.state import Checkpoint, EpochSummary, History, Position, Snapshot

FORMAT, VERSION = "progsmith checkpoint", 1
EPOCH_FORMAT = "progsmith epoch"
STATE_FILE, TENSORS_FILE = "state.json", "tensors.safetensors"


def save_checkpoint(run_folder: Path, checkpoint: Checkpoint, keep: int) -> None:
    """Add a checkpoint, and only then remove all but the newest `keep`."""
    folder = run_folder / "checkpoints"
    earlier = _newest_first(run_folder)
    path = folder / f"{int(earlier[0].name) + 1 if earlier else 1:06}"
    with _saving(path) as draft:
        _write_checkpoint(draft, checkpoint)
    # This also removes the drafts of runs that were killed while saving.
    for stale in set(folder.iterdir()) - {path, *earlier[: keep - 1]}:
        shutil.rmtree(stale, ignore_errors=True)


def load_checkpoint(run_folder: Path, warn: Callable[[str], None]) -> Checkpoint | None:
    """The newest checkpoint that is whole, or None if the run has saved none."""
    problems: list[str] = []
    for path in _newest_first(run_folder):
        try:
            checkpoint = _read_checkpoint(path)
        except FormatError as error:
            if _is_newer(path):
                raise
            problems.append(str(error))
            continue
        if problems:
            warn(f"{'; '.join(problems)}; falling back to checkpoint {path.name}")
        return checkpoint
    if problems:
        raise FormatError(f"{'; '.join(problems)}; delete {run_folder} to train from the start")
    return None


def save_epoch(run_folder: Path, summary: EpochSummary, weights: Tensors) -> None:
    """Keep an epoch's weights for good, unless a recovery makes the run repeat that epoch."""
    with _saving(_epoch_folder(run_folder, summary.epoch)) as draft:
        _write(draft, EPOCH_FORMAT, asdict(summary), weights)


def load_epoch(run_folder: Path, epoch: int) -> tuple[EpochSummary, Tensors]:
    try:
        state, weights = _read(_epoch_folder(run_folder, epoch), EPOCH_FORMAT)
    except FormatError as error:
        raise FormatError(f"{error}; delete {run_folder} to train from the start") from None
    return TypeAdapter(EpochSummary).validate_python(state), weights


def _epoch_folder(run_folder: Path, epoch: int) -> Path:
    return run_folder / "epochs" / f"{epoch:06}"


@contextmanager
def _saving(path: Path) -> Iterator[Path]:
    try:
        with atomic_write(path) as draft:
            draft.mkdir()
            yield draft
    except OSError as error:
        raise TrainingError(
            f"cannot save a checkpoint in {path.parent}: {error.strerror or error}. "
            "Earlier checkpoints are whole: make room and run again to continue"
        ) from error


def _newest_first(run_folder: Path) -> list[Path]:
    numbered = [path for path in run_folder.glob("checkpoints/*") if path.name.isdecimal()]
    return sorted(numbered, key=lambda path: int(path.name), reverse=True)


def _is_newer(folder: Path) -> bool:
    """Falling back from a newer format would go on to prune checkpoints that are whole."""

    def opens_as(version: int) -> bool:
        try:
            read_json(folder / STATE_FILE, FORMAT, version)
        except FormatError:
            return False
        return True

    return opens_as(sys.maxsize) and not opens_as(VERSION)


def _write_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    snapshots = {"current": checkpoint.current}
    if checkpoint.last_good is not checkpoint.current:
        snapshots["last_good"] = checkpoint.last_good
    tensors = prefixed("best", checkpoint.best_weights)
    for name, snapshot in snapshots.items():
        tensors |= prefixed(name, snapshot.tensors)
    state = {
        "history": asdict(checkpoint.history),
        "positions": {name: asdict(snapshot.position) for name, snapshot in snapshots.items()},
    }
    _write(folder, FORMAT, state, tensors)


def _write(folder: Path, name: str, state: dict[str, Any], tensors: Tensors) -> None:
    data = safetensors.torch.save(tensors)
    state = state | {"tensors_sha256": hashlib.sha256(data).hexdigest()}
    (folder / TENSORS_FILE).write_bytes(data)
    write_json(folder / STATE_FILE, name, VERSION, {"state": state, "sha256": digest_of(state)})


def _read(folder: Path, name: str) -> tuple[dict[str, Any], Tensors]:
    content = read_json(folder / STATE_FILE, name, VERSION)
    if "state" not in content or content.get("sha256") != digest_of(content["state"]):
        raise FormatError(f"{folder / STATE_FILE} is damaged: its checksum is wrong")
    state = content["state"]
    return state, _read_tensors(folder / TENSORS_FILE, state["tensors_sha256"])


def _read_checkpoint(folder: Path) -> Checkpoint:
    state, tensors = _read(folder, FORMAT)
    snapshots = {
        name: Snapshot(TypeAdapter(Position).validate_python(position), _under(name, tensors))
        for name, position in state["positions"].items()
    }
    return Checkpoint(
        history=TypeAdapter(History).validate_python(state["history"]),
        current=snapshots["current"],
        last_good=snapshots.get("last_good", snapshots["current"]),
        best_weights=_under("best", tensors),
    )


def _read_tensors(path: Path, sha256: str) -> Tensors:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise FormatError(f"cannot read {path}: {error.strerror}") from None
    if hashlib.sha256(data).hexdigest() != sha256:
        raise FormatError(f"{path} is damaged: its checksum is wrong")
    return safetensors.torch.load(data)


def _under(prefix: str, tensors: Tensors) -> Tensors:
    return {
        name.removeprefix(f"{prefix}/"): tensor
        for name, tensor in tensors.items()
        if name.startswith(f"{prefix}/")
    }
