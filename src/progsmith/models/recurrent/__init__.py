"""Recurrent cores, ways to combine and unroll them, and initial states that are learned."""

from progsmith.models.recurrent.cells import GRU, LSTM, RNN, LSTMState
from progsmith.models.recurrent.core import Core, unroll
from progsmith.models.recurrent.dropout import RecurrentDropout
from progsmith.models.recurrent.nests import CoreError, detach
from progsmith.models.recurrent.stacks import ResidualStack, SkipStack, Stack
from progsmith.models.recurrent.trainable import TrainableState

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "Core",
    "CoreError",
    "LSTMState",
    "RecurrentDropout",
    "ResidualStack",
    "SkipStack",
    "Stack",
    "TrainableState",
    "detach",
    "unroll",
]
