"""What the server of `forking` does once, so that none of its processes has to."""

import gc
from importlib import import_module

from progsmith.cli.process import tune

tune()
for name in (
    "progsmith.cli.app",
    "progsmith.pipeline.jobs",
    "detect_secrets.core.plugins.util",
    "optuna",
):
    import_module(name)
import_module("numba").njit(lambda: 0)()  # The first call loads all of Numba's registries.
gc.freeze()
