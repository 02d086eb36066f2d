"""progsmith learns from real source code and writes new programs that compile.

The names below load on first use, because `--help` and every compiler worker import this file.
"""

TYPE_CHECKING = False  # Until a command handles Ctrl-C, it should load as little as it can.
if TYPE_CHECKING:
    from typing import Any

    from progsmith.config import Settings
    from progsmith.corpus import Corpus, build_corpus
    from progsmith.errors import ProgsmithError
    from progsmith.models.bundle import Model
    from progsmith.pipeline import run, sample, train
    from progsmith.pipeline.evaluation import evaluate_samples
    from progsmith.pipeline.interactive import dataset, features, iter_samples, vary
    from progsmith.sampling import SampleReport

__version__ = "0.1.0"

__all__ = [
    "Corpus",
    "Model",
    "ProgsmithError",
    "SampleReport",
    "Settings",
    "__version__",
    "build_corpus",
    "dataset",
    "evaluate_samples",
    "features",
    "iter_samples",
    "run",
    "sample",
    "train",
    "vary",
]

_HOMES = {
    "Corpus": "corpus",
    "Model": "models.bundle",
    "ProgsmithError": "errors",
    "SampleReport": "sampling",
    "Settings": "config",
    "build_corpus": "corpus",
    "evaluate_samples": "pipeline.evaluation",
    "run": "pipeline",
    "sample": "pipeline",
    "train": "pipeline",
    **dict.fromkeys(("dataset", "features", "iter_samples", "vary"), "pipeline.interactive"),
}


def __getattr__(name: str) -> "Any":
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
