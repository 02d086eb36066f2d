"""Training hands these records to its caller."""

from dataclasses import dataclass

from progsmith.metrics import Reporter
from progsmith.models import ModelSpec, Network, build_network
from progsmith.training.devices import pick_device, private_random_state
from progsmith.training.state import EpochSummary, StopReason
from progsmith.training.trainer import Tensors, copy_into


@dataclass(frozen=True)
class EpochReport(EpochSummary):
    epochs: int
    """The number of epochs planned."""
    network: Network
    """A copy of the current network, on the training device and in eval mode."""
    reporter: Reporter


@dataclass(frozen=True)
class TrainingResult:
    network: Network
    """It has the best weights or those of the epoch asked for, on the CPU and in eval mode."""
    validation_loss: float
    """The loss of those weights, in nats per token."""
    has_validation_rows: bool
    """If not, `validation_loss` is the mean training loss of their epoch."""
    best_epoch: int
    epochs: int
    """The number of epochs completed."""
    steps: int
    stopped: StopReason
    recoveries: int
    tokens_trained: int = 0
    """This and the two times count the present call only."""
    seconds: float = 0.0
    seconds_waiting_for_data: float = 0.0


def network_with(spec: ModelSpec, weights: Tensors) -> Network:
    with private_random_state(pick_device("cpu")):
        network = build_network(spec)
    copy_into(network.state_dict(), weights)
    return network.eval()
