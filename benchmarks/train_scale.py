"""Peak memory and time spent waiting for data, when training on a token file and on a larger one.

The files are written just before they are read, so the system may serve them from its cache.
"""

import argparse
import tempfile
from pathlib import Path

from measure import measure, print_table
from random_tokens import VOCABULARY_SIZE, random_store

from progsmith.config import ModelSettings, Settings
from progsmith.models import ModelSpec, derive_spec
from progsmith.tokens.store import TokenStore
from progsmith.training import train_network


def train(path: Path, spec: ModelSpec, settings: Settings) -> tuple[int, float]:
    """Tokens trained, and the percentage of the call spent waiting for data."""
    result = train_network(TokenStore.open(path), spec, settings, path.parent / "run")
    waiting = 100 * result.seconds_waiting_for_data / result.seconds
    return result.tokens_trained, waiting


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--gigabytes", type=float, nargs="+", default=[0.2, 2])
    parser.add_argument("--seconds", type=float, default=35, help="of training on each file")
    arguments = parser.parse_args()
    spec = derive_spec(ModelSettings(size="small"), VOCABULARY_SIZE, 0, "cpu")
    settings = Settings(device=arguments.device, training={"time_limit_seconds": arguments.seconds})
    runs = []
    for gigabytes in arguments.gigabytes:
        with tempfile.TemporaryDirectory() as folder:
            store = random_store(Path(folder, "tokens.h5"), int(gigabytes * 1e9), spec.context)
            runs.append(measure(train, store.path, spec, settings))
    print_table(
        f"Training on {arguments.device} for {arguments.seconds:g} s, then validating",
        ["Tokens, GB", "Peak MiB", "Relative", "Tokens trained", "Waiting for data, %"],
        [
            [gigabytes, run.peak_mib, run.peak_bytes / runs[0].peak_bytes, *run.result]
            for gigabytes, run in zip(arguments.gigabytes, runs, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
