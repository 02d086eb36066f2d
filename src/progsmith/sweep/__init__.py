"""Hyperparameter search on Optuna. Each trial has its own process, so none can end the sweep."""

from progsmith.errors import ToolchainError

try:
    from progsmith.sweep.plan import Sweep
    from progsmith.sweep.results import SweepReport, Trial
    from progsmith.sweep.run import run_sweep
except ModuleNotFoundError as error:
    if error.name not in ("optuna", "tomli_w"):
        raise
    raise ToolchainError(f"sweeps need {error.name}; run: pip install optuna tomli-w") from None

__all__ = ["Sweep", "SweepReport", "Trial", "run_sweep"]
