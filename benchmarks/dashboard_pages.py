"""How long each dashboard page takes with many samples stored, while a training run is writing.

    python benchmarks/dashboard_pages.py [--samples 100000] [--source examples/opencl/kernels]

Each page is asked of a server that has just started, then again until it has filled itself in.
The peer of the search is grep over the same files. The samples are copies of a few real ones.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from urllib.request import urlopen

from measure import print_table

from progsmith.dashboard.app import PENDING_REFRESH_MS
from progsmith.formats.run import read_run
from progsmith.inventory import scan

QUERY = "get_global_id"
REPEATS = 5
TINY = ("--size", "tiny", "--device", "cpu", "--set", "training.patience=0")


def progsmith(work: Path, *arguments: object) -> list[str]:
    return [sys.executable, "-m", "progsmith", *map(str, arguments), "--work-dir", str(work)]


@contextmanager
def running(command: list[str]) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def multiply(folder: Path, count: int) -> None:
    """Also gives each sample a row of `drive.csv`."""
    entries = list(map(json.loads, (folder / "manifest.jsonl").read_text().splitlines()))
    texts = [(folder / entry["file"]).read_text() for entry in entries]
    with (folder / "manifest.jsonl").open("w") as lines, (folder / "drive.csv").open("w") as table:
        print("file,outcome", file=table)
        for number, (entry, text) in enumerate(
            islice(cycle(zip(entries, texts, strict=True)), count)
        ):
            name = f"{number + 1:06}.cl"
            (folder / name).write_text(text)
            print(json.dumps(entry | {"file": name}), file=lines)
            print(f"{name},{'PASS' if number % 3 else 'NO_OUTPUT'}", file=table)


def run_in_training(work: Path, trainer: "subprocess.Popen[bytes]") -> str:
    while trainer.poll() is None:
        for run in (read_run(entry.path) for entry in scan(work, ["models"])):
            if run.state == "training" and (run.path / "checkpoints").exists():
                return run.id
        time.sleep(0.5)
    raise SystemExit("the training run has ended")


def pages(work: Path, run: str, count: int) -> dict[str, str]:
    corpus, samples = (f"{kind}/{scan(work, [kind])[0].id}" for kind in ("corpora", "samples"))
    return {
        "Overview": "",
        "Corpus": corpus,
        "File": f"{corpus}/files/random",
        "Model in training": f"models/{run}",
        "Samples, last page": f"{samples}?page={count}",
        "Search": f"{samples}?q={QUERY}&order=similar&outcome=PASS",
        "One sample": f"{samples}/{count}",
        "Features": f"{samples}/features",
    }


def fetch(url: str) -> tuple[float, str, bool]:
    """The seconds, the address after redirects, and whether the page is complete."""
    started = time.perf_counter()
    with urlopen(url) as response:
        page = response.read().decode()
    if problem := re.search(r'role="alert">([^<]*)', page):
        raise SystemExit(f"{url}: {problem[1]}")
    return time.perf_counter() - started, response.url, 'role="status"' not in page


def time_page(work: Path, address: str, before: str = "") -> list[float]:
    """The page `before` is filled in first, and is not timed."""
    with running(progsmith(work, "dashboard", "--port", 0, "--json")) as server:
        assert server.stdout
        url = json.loads(server.stdout.readline())["url"]
        while before and not fetch(url + before)[2]:
            time.sleep(PENDING_REFRESH_MS / 1000)
        started = time.perf_counter()
        first, url, is_complete = fetch(url + address)
        later = []
        while not is_complete:
            time.sleep(PENDING_REFRESH_MS / 1000)
            seconds, _, is_complete = fetch(url)
            later.append(seconds)
        filled = time.perf_counter() - started
        later += [fetch(url)[0] for _ in range(REPEATS)]
    return [first, max(later), filled]


def time_grep(folder: Path) -> float:
    started = time.perf_counter()
    subprocess.run(["grep", "-rliF", QUERY, folder], stdout=subprocess.PIPE, check=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100_000)
    parser.add_argument("--source", default=Path(__file__).parents[1] / "examples/opencl/kernels")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work, out = Path(scratch, "work"), Path(scratch, "programs")
        job = ("run", options.source, *TINY, "--set", "training.batch_rows=4")
        job += ("--epochs", 10, "--count", 20, "--min-tokens", 100, "--out", out)
        subprocess.run(progsmith(work, *job), stdout=subprocess.DEVNULL, check=True)
        multiply(out, options.samples)
        endless = ("train", options.source, *TINY, "--epochs", 100_000, "--out", f"{scratch}/model")
        with running(progsmith(work, *endless, "--set", "metrics.every_steps=1")) as trainer:
            addresses = pages(work, run_in_training(work, trainer), options.samples)
            rows = [[name, *time_page(work, address)] for name, address in addresses.items()]
            search, folder = addresses["Search"], addresses["Samples, last page"]
            rows.append(["Search, from the samples' page", *time_page(work, search, folder)])
            rows.append(["grep -rli", time_grep(out), time_grep(out), ""])
            run_in_training(work, trainer)
        rows.append(["Search, once training has stopped", *time_page(work, search)])
    print_table(
        f"Seconds for a page, with {options.samples:,} samples and a run in training",
        ["Page", "First answer", "Slowest later answer", "Until it is filled in"],
        rows,
    )


if __name__ == "__main__":
    main()
