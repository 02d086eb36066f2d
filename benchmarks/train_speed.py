"""Training with the guard and all metric channels, beside a plain eager PyTorch loop.

On rows, both train the same network for one epoch with AdamW and clipping, and then validate. On
a stream, both train a character LSTM with carried state and Adam for whole epochs, the plain loop
with torch's own `nn.LSTM`. Only progsmith also reads its tokens from disk, reports metrics and
saves checkpoints; the plain loop has all tokens on the device. The clock starts after a few steps.

The command line tunes its process's allocator, which a library may not do. So each loop runs both
ways.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import torch
from measure import Measurement, measure, print_table
from random_tokens import VOCABULARY_SIZE, random_store, random_stream
from torch import nn
from torch.nn import functional

from progsmith.cli.process import tune
from progsmith.config import ModelSettings, Settings
from progsmith.models import ModelSpec, build_network, derive_spec
from progsmith.tokens.store import TokenStore
from progsmith.training import pick_device, train_network
from progsmith.training.batches import VALIDATION_TOKENS

UNTIMED_STEPS = 5
CHANNELS = ("console", "sqlite", "tsv", "tensorboard")
LSTM = ModelSettings(architecture="lstm", layers=2, width=128, context=64, dropout=0)
STREAM = "LSTM 2 x 128, stream"
STREAM_EPOCHS, CHARACTERS = 2, 100
CASES = {
    # name: (model, rows in a batch, steps in an epoch by device type)
    "transformer 3 x 96": (ModelSettings(size="small"), 4, {"cpu": 150, "cuda": 1500}),
    "LSTM 2 x 128": (LSTM, 64, {"cpu": 250, "cuda": 3000}),
    STREAM: (LSTM, 64, {"cpu": 200, "cuda": 1500}),
}


def now(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def gpu_peak_mib(device: torch.device) -> float:
    return torch.cuda.max_memory_reserved(device) / 2**20 if device.type == "cuda" else 0


def progsmith_loop(path: Path, spec: ModelSpec, settings: Settings) -> tuple[float, float]:
    device, starts = pick_device(settings.device), []

    def progress(label: str, done: int, total: int | None) -> None:
        if done == UNTIMED_STEPS:
            starts.append(now(device))

    train_network(TokenStore.open(path), spec, settings, path.parent / "run", progress=progress)
    return now(device) - starts[0], gpu_peak_mib(device)


def plain_loop(path: Path, spec: ModelSpec, settings: Settings) -> tuple[float, float]:
    device, batch_rows = pick_device(settings.device), settings.training.batch_rows
    with h5py.File(path) as file:
        train = torch.from_numpy(file["train"][:]).long().to(device)
        validation = file["validation"][: VALIDATION_TOKENS // spec.context]
    network = build_network(spec).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), settings.training.learning_rate)

    def loss_of(rows: torch.Tensor) -> torch.Tensor:
        return functional.cross_entropy(network(rows[:, :-1]).flatten(0, 1), rows[:, 1:].flatten())

    for step, rows in enumerate(train[torch.randperm(len(train))].split(batch_rows)):
        if step == UNTIMED_STEPS:
            start = now(device)
        optimizer.zero_grad()
        loss_of(rows).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), settings.training.gradient_clip)
        optimizer.step()
    network.eval()
    with torch.no_grad():
        for rows in torch.from_numpy(validation).long().to(device).split(batch_rows):
            loss_of(rows)
    return now(device) - start, gpu_peak_mib(device)


def plain_stream_loop(path: Path, spec: ModelSpec, settings: Settings) -> tuple[float, float]:
    device, chosen = pick_device(settings.device), settings.training
    with h5py.File(path) as file:
        ids = torch.from_numpy(file["train"][:]).long().to(device)
    inputs, targets = (x.view(chosen.batch_rows, -1).T.contiguous() for x in (ids[:-1], ids[1:]))
    windows = list(zip(inputs.split(spec.context), targets.split(spec.context), strict=True))
    embedding = nn.Embedding(spec.vocabulary_size, spec.width)
    lstm = nn.LSTM(spec.width, spec.width, spec.layers)
    head = nn.Linear(spec.width, spec.vocabulary_size)
    parameters = list(nn.ModuleList([embedding, lstm, head]).to(device).parameters())
    optimizer = torch.optim.Adam(parameters, chosen.learning_rate)
    for epoch in range(chosen.epochs):
        state = None
        for step, (window, following) in enumerate(windows):
            if (epoch, step) == (0, UNTIMED_STEPS):
                start = now(device)
            outputs, state = lstm(embedding(window), state)
            state = tuple(part.detach() for part in state)
            optimizer.zero_grad()
            functional.cross_entropy(head(outputs).flatten(0, 1), following.flatten()).backward()
            nn.utils.clip_grad_norm_(parameters, chosen.gradient_clip)
            optimizer.step()
    return now(device) - start, gpu_peak_mib(device)


def after_tuning(loop: Callable[..., Any], *arguments: Any) -> Any:
    tune()
    return loop(*arguments)


def compare(name: str, device: torch.device, scale: float, repeats: int) -> list[list[object]]:
    model, batch_rows, steps_on = CASES[name]
    is_stream = name == STREAM
    size = CHARACTERS if is_stream else VOCABULARY_SIZE
    spec = derive_spec(model, size, 0, device.type, delimited=not is_stream)
    steps = UNTIMED_STEPS + max(round(steps_on[device.type] * scale), 1)
    batch_tokens = batch_rows * spec.context
    training = {"epochs": 1, "optimizer": "adamw", "learning_rate": 1e-3, "batch_rows": batch_rows}
    if is_stream:
        training |= {"epochs": STREAM_EPOCHS, "optimizer": "adam", "gradient_clip": 5}
        training |= {"keep": "every_epoch", "decay_per_epoch": 0.05}
    timed_steps = training["epochs"] * steps - UNTIMED_STEPS
    settings = Settings(device=str(device), training=training, metrics={"channels": CHANNELS})
    settings = settings.updated({"tokens.validation_share": 0} if is_stream else {})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tokens.h5")
        if is_stream:
            random_stream(path, steps * batch_tokens, spec.context, size)
        else:
            random_store(path, steps * batch_tokens, spec.context)
        peer = plain_stream_loop if is_stream else plain_loop
        loops: dict[str, tuple[Callable[..., Any], ...]] = {
            "plain PyTorch": (peer,),
            "plain PyTorch, tuned": (after_tuning, peer),
            "progsmith from Python": (progsmith_loop,),
            "progsmith's command": (after_tuning, progsmith_loop),
        }
        if device.type == "cuda":  # There the host's allocator does not matter.
            del loops["plain PyTorch, tuned"], loops["progsmith from Python"]
        runs: dict[str, list[Measurement]] = {label: [] for label in loops}
        for _ in range(repeats):  # in turns, so that a busy moment does not fall on one alone
            for label, call in loops.items():
                runs[label].append(measure(*call, path, spec, settings))
                shutil.rmtree(path.parent / "run", ignore_errors=True)
    best = {label: min(each, key=lambda run: run.result[0]) for label, each in runs.items()}
    rows, plain = [], best["plain PyTorch"]
    for label, run in best.items():
        seconds, gpu_mib = run.result
        speed, relative = timed_steps * batch_tokens / seconds, plain.result[0] / seconds
        rows.append([name, label, speed, relative, run.peak_mib, gpu_mib])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of steps")
    parser.add_argument("--repeats", type=int, default=3, help="of which the best counts")
    parser.add_argument("--case", choices=CASES, help="run only this one")
    arguments = parser.parse_args()
    device = pick_device(arguments.device)
    names = [arguments.case] if arguments.case else CASES
    where = torch.cuda.get_device_name(device) if device.type == "cuda" else "the CPU"
    print_table(
        f"Training speed on {where}",
        ["Network", "Loop", "Tokens/s", "Relative", "Peak MiB", "GPU peak MiB"],
        [
            row
            for name in names
            for row in compare(name, device, arguments.scale, arguments.repeats)
        ],
    )


if __name__ == "__main__":
    main()
