"""Turns a run's state into the JSON and tensors of a stored checkpoint, and back."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import safetensors.torch

from progsmith.formats.checkpoints import (
    Saved,
    read_checkpoint,
    read_epoch,
    write_checkpoint,
    write_epoch,
)
from progsmith.formats.versions import parse
from progsmith.training.state import Checkpoint, EpochSummary, History, Position, TrainingSnapshot
from progsmith.training.trainer import Tensors, prefixed


def save_checkpoint(run: Path, checkpoint: Checkpoint, keep: int) -> None:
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
    write_checkpoint(run, Saved(state, safetensors.torch.save(tensors)), keep)


def load_checkpoint(run: Path, warn: Callable[[str], None]) -> Checkpoint | None:
    if not (saved := read_checkpoint(run, warn)):
        return None
    tensors = safetensors.torch.load(saved.tensors)
    snapshots = {
        name: TrainingSnapshot(parse(Position, position, run), _under(name, tensors))
        for name, position in saved.state["positions"].items()
    }
    return Checkpoint(
        history=parse(History, saved.state["history"], run),
        current=snapshots["current"],
        last_good=snapshots.get("last_good", snapshots["current"]),
        best_weights=_under("best", tensors),
    )


def save_epoch(run: Path, summary: EpochSummary, weights: Tensors) -> None:
    write_epoch(run, summary.epoch, Saved(asdict(summary), safetensors.torch.save(weights)))


def load_epoch(run: Path, epoch: int) -> tuple[EpochSummary, Tensors]:
    state, tensors = read_epoch(run, epoch)
    return parse(EpochSummary, state, run), safetensors.torch.load(tensors)


def _under(prefix: str, tensors: Tensors) -> Tensors:
    return {
        name.removeprefix(f"{prefix}/"): tensor
        for name, tensor in tensors.items()
        if name.startswith(f"{prefix}/")
    }
