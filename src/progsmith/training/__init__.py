"""Trains a network, recovers from divergence, resumes exactly, and keeps the best weights."""

from progsmith.training.devices import pick_device
from progsmith.training.plan import run_identity
from progsmith.training.ranks import join_ranks
from progsmith.training.results import EpochReport, TrainingResult
from progsmith.training.run import load_best, train_network
from progsmith.training.start import Start

__all__ = [
    "EpochReport",
    "Start",
    "TrainingResult",
    "join_ranks",
    "load_best",
    "pick_device",
    "run_identity",
    "train_network",
]
