"""What each of two ranks does under torchrun. It leaves what it saw in `rank-N.json`."""

import json
import math
import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

from small_training import make_spec, stream_spec, train
from torch.nn.modules.module import register_module_forward_pre_hook

from progsmith.cli import main
from progsmith.errors import ProgsmithError
from progsmith.models import Network
from progsmith.tokens.store import TokenStore

# Five rows do not divide by two, and the last batch of 46 rows leaves rank 1 with none.
PLAIN = {"batch_rows": 5, "epochs": 2, "optimizer": "adam"}
SPECS = {"rows": make_spec(dropout=0.0), "stream": stream_spec(dropout=0.0)}


@contextmanager
def on_rank_one(step, fault):
    """Apply `fault` to the network of rank 1, just before a step of training."""
    steps = []

    def count(module, inputs):
        if isinstance(module, Network) and module.training:
            steps.append(inputs)
            if len(steps) == step and os.environ["RANK"] == "1":
                fault(module)

    with register_module_forward_pre_hook(count):
        yield steps


def outcome(store, folder, step=0, fault=None, **options):
    with on_rank_one(step, fault) as steps:
        try:
            result = train(store, folder, **options)
        except (ProgsmithError, ZeroDivisionError, SystemExit) as error:
            return {"error": repr(error), "steps": len(steps)}
    return {
        "loss": result.validation_loss,
        "steps": result.steps,
        "recoveries": result.recoveries,
        "stopped": result.stopped,
        "weights": result.network.head.weight.flatten().tolist(),
        "first_rows": steps[0][0].tolist(),
    }


def scenarios(folder):
    def poison(network):
        network.head.weight.data[0, 0] = math.nan

    def terminate(network):
        signal.raise_signal(signal.SIGTERM)

    stores = {layout: TokenStore.open(folder / f"{layout}.h5") for layout in SPECS}
    for layout, store in stores.items():
        yield layout, outcome(store, folder / layout, spec=SPECS[layout], **PLAIN)
    stream, noisy = stores["stream"], PLAIN | {"spec": stream_spec(dropout=0.2)}
    plain = PLAIN | {"spec": SPECS["stream"]}
    yield "whole", outcome(stream, folder / "whole", **noisy)
    yield "stopped", outcome(stream, folder / "parts", 13, terminate, **noisy)
    yield "resumed", outcome(stream, folder / "parts", **noisy)
    yield "for one", outcome(stream, folder / "for one", 13, terminate, **plain)
    yield "from one", outcome(stream, folder / "from one", **plain)
    yield "nan", outcome(stream, folder / "nan", 11, poison, **plain)
    yield "time", outcome(stream, folder / "time", time_limit_seconds=1e-9, **plain)
    yield "failure", outcome(stream, folder / "failure", on_epoch=lambda _: 1 / 0, **plain)


if __name__ == "__main__":
    folder = Path(sys.argv.pop(1))
    (folder / f"rank-{os.environ['RANK']}.json").write_text(json.dumps(dict(scenarios(folder))))
    main()  # the remaining arguments are a command line
