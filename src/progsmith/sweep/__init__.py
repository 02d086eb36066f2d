"""Hyperparameter search on Optuna. Each trial has its own process, so none can end the sweep."""

from progsmith.extras import needing
from progsmith.formats.sweep import Trial

with needing("sweep", "a sweep"):
    from progsmith.sweep.plan import Sweep
    from progsmith.sweep.results import SweepReport
    from progsmith.sweep.run import run_sweep

__all__ = ["Sweep", "SweepReport", "Trial", "run_sweep"]
