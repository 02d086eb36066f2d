"""CLgen's demo recipe, rewritten in PyTorch with its learning-rate decay fixed.

A character LSTM of 2 x 128, trained for 32 epochs on one stream of the corpus's programs.
Samples start from `kernel void A(`, and end when their braces balance or at 500 characters.
"""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

WIDTH, LAYERS, BATCH, LENGTH, EPOCHS = 128, 2, 64, 64, 32
RATE, DECAY, CLIP = 0.002, 0.05, 5.0
START_TEXT, TEMPERATURE, LONGEST = "kernel void A(", 0.8, 500
COMPILE = "-x cl -cl-std=CL1.2 -target spir64 -S -emit-llvm -Werror=implicit-function-declaration"

State = tuple[Tensor, Tensor] | None


class CharacterLSTM(nn.Module):
    def __init__(self, characters: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(characters, WIDTH)
        self.lstm = nn.LSTM(WIDTH, WIDTH, LAYERS, batch_first=True)
        self.head = nn.Linear(WIDTH, characters)

    def forward(self, ids: Tensor, state: State) -> tuple[Tensor, State]:
        outputs, state = self.lstm(self.embedding(ids), state)
        return self.head(outputs), state


def compiles(text: str) -> bool:
    command = [os.environ.get("CLANG", "clang"), *COMPILE.split(), "-o", os.devnull, "-"]
    return subprocess.run(command, input=text.encode(), capture_output=True).returncode == 0


def train(programs: list[str], weights: Path) -> None:
    text = "\n\n".join(programs)
    characters = sorted(set(text))
    ids = torch.tensor([characters.index(character) for character in text])
    lanes = ids[: len(ids) // BATCH * BATCH].view(BATCH, -1)
    torch.manual_seed(0)
    network = CharacterLSTM(len(characters))
    optimizer = torch.optim.Adam(network.parameters(), RATE)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 1 - DECAY)
    for epoch in range(EPOCHS):
        state = None
        for start in range(0, lanes.shape[1] - LENGTH, LENGTH):
            window = lanes[:, start : start + LENGTH + 1]
            logits, state = network(window[:, :-1], state)
            loss = nn.functional.cross_entropy(logits.flatten(0, 1), window[:, 1:].flatten())
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), CLIP)
            optimizer.step()
            state = tuple(part.detach() for part in state)
        schedule.step()
        print(f"Epoch {epoch + 1}: loss {loss.item():.3f}", flush=True)
    save_file(network.state_dict(), weights, {"characters": json.dumps(characters)})


@torch.inference_mode()
def sample_batch(network: CharacterLSTM, characters: list[str]) -> list[str]:
    ids = torch.tensor([[characters.index(c) for c in START_TEXT]] * BATCH)
    texts, depths, running, state = [START_TEXT] * BATCH, [0] * BATCH, set(range(BATCH)), None
    while running:
        logits, state = network(ids, state)
        ids = torch.multinomial((logits[:, -1] / TEMPERATURE).softmax(-1), 1)
        drawn = ids[:, 0].tolist()
        for row in list(running):
            character = characters[drawn[row]]
            texts[row] += character
            depths[row] += (character == "{") - (character == "}")
            if (character == "}" and depths[row] <= 0) or len(texts[row]) >= LONGEST:
                running.remove(row)
    return texts


def generate(weights: Path, seconds: float, out: Path) -> float:
    """Write the samples that compile, and give the time. A batch compiles as the next is drawn."""
    with safe_open(weights, "pt") as file:
        characters = json.loads(file.metadata()["characters"])
    network = CharacterLSTM(len(characters))
    network.load_state_dict(load_file(weights))
    torch.manual_seed(0)
    torch.set_num_threads(1)  # a second thread only spins against the compilers
    samples, verdicts, pending = [], [], []
    started = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        while time.perf_counter() - started < seconds:
            samples += (texts := sample_batch(network, characters))
            verdicts += pending
            pending = pool.map(compiles, texts)
        verdicts += pending
    out.mkdir()
    for number, text in enumerate(compress(samples, verdicts), 1):
        (out / f"{number:06}.cl").write_text(text + "\n")
    print(f"{sum(verdicts)} of {len(samples)} samples of CLgen's recipe compile", flush=True)
    return time.perf_counter() - started
