"""These optimisers' steps can be called off by a flag on the device.

torch.optim can skip a step without asking the host only in fused Adam. Here every coefficient is
multiplied by a gate of 1 or 0, so all four optimisers run the same operations on a CPU and inside
a CUDA graph, and a closed gate changes no bit. The tests hold each to its twin in torch.optim.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from progsmith.models import Network
from progsmith.models.gpus import has_bfloat16
from progsmith.training.plan import TrainingRecipe

MUON_MOMENTUM = 0.95
EPSILON = 1e-8
NEWTON_SCHULZ_STEPS = 5
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.reshape(-1) for tensor in tensors])


class ParameterGroup(ABC):
    """Holds parameters that share an update rule. Gradients and moments are flat vectors."""

    moments: tuple[str, ...]

    def __init__(
        self, parameters: list[Tensor], weight_decay: float, recipe: TrainingRecipe
    ) -> None:
        self.parameters = parameters
        self.sizes = [parameter.numel() for parameter in parameters]
        self.weight_decay = weight_decay
        self.recipe = recipe
        self.decoupled = recipe.optimizer in ("adamw", "muon")
        self.state = {name: parameters[0].new_zeros(sum(self.sizes)) for name in self.moments}

    def update(self, gradient: Tensor, rate: Tensor, gate: Tensor, count: Tensor) -> None:
        """Take step number `count`. With a gate of 0, `gradient` and `rate` must be 0 too."""
        if self.weight_decay and self.decoupled:
            torch._foreach_mul_(self.parameters, 1 - rate * self.weight_decay)
        elif self.weight_decay:
            gradient.add_(flatten(self.parameters), alpha=self.weight_decay)
        torch._foreach_sub_(self.parameters, self.change(gradient, rate, gate, count))

    def unflatten(self, flat: Tensor) -> list[Tensor]:
        pieces = zip(flat.split(self.sizes), self.parameters, strict=True)
        return [piece.view(parameter.shape) for piece, parameter in pieces]

    @abstractmethod
    def change(self, gradient: Tensor, rate: Tensor, gate: Tensor, count: Tensor) -> list[Tensor]:
        """Update the moments and return what to subtract. May overwrite `gradient`."""


class Adam(ParameterGroup):
    moments = ("mean", "square")

    def change(self, gradient: Tensor, rate: Tensor, gate: Tensor, count: Tensor) -> list[Tensor]:
        first, second = self.recipe.betas
        mean = self.state["mean"].lerp_(gradient, gate * (1 - first))
        square = self.state["square"].lerp_(gradient.square_(), gate * (1 - second))
        spread = torch.div(square, _filled_share(second, count), out=gradient).sqrt_().add_(EPSILON)
        ratio = torch.div(mean, spread, out=spread)
        return self.unflatten(ratio.mul_(rate / _filled_share(first, count)))


def _filled_share(beta: float, count: Tensor) -> Tensor:
    """Compute 1 - beta**count, which corrects a moving average for having started at zero."""
    return -torch.expm1(count * (math.log(beta) if beta else -math.inf))


class RMSprop(ParameterGroup):
    moments = ("square",)

    def change(self, gradient: Tensor, rate: Tensor, gate: Tensor, count: Tensor) -> list[Tensor]:
        square = self.state["square"].lerp_(gradient.square(), gate * (1 - self.recipe.rho))
        return self.unflatten(gradient.div_(square.sqrt().add_(EPSILON)).mul_(rate))


class Muon(ParameterGroup):
    """Orthogonalises Nesterov momentum, and scales it so that AdamW's learning rates suit it."""

    moments = ("mean",)

    def change(self, gradient: Tensor, rate: Tensor, gate: Tensor, count: Tensor) -> list[Tensor]:
        mean = self.state["mean"].lerp_(gradient, gate * (1 - MUON_MOMENTUM))
        matrices = self.unflatten(gradient.lerp_(mean, MUON_MOMENTUM))
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        for shape, alike in by_shape.items():
            changes = orthogonalise(torch.stack(alike)) * (rate * (0.2 * math.sqrt(max(shape))))
            torch._foreach_copy_(alike, changes.unbind())
        return matrices


def orthogonalise(matrices: Tensor) -> Tensor:
    """Move the singular values of a batch of matrices close to 1, by Newton-Schulz iteration."""
    tall = matrices.shape[1] > matrices.shape[2]
    wide = matrices.mT if tall else matrices
    wide = wide / wide.norm(dim=(1, 2), keepdim=True).clamp(min=EPSILON)
    if wide.is_cuda and has_bfloat16(wide.device):  # on most CPUs bf16 is many times slower
        wide = wide.bfloat16()
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = wide @ wide.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        wide = torch.baddbmm(wide, polynomial, wide, beta=linear)
    return (wide.mT if tall else wide).to(matrices.dtype)


class Optimizer:
    """Clips the gradient and updates a network, unless the loss or the gradient is not finite."""

    def __init__(self, network: Network, recipe: TrainingRecipe) -> None:
        grouped = group_parameters(network)
        self.names = [name for members in grouped.values() for name in members]
        self.parameters = [member for members in grouped.values() for member in members.values()]
        self.groups = {
            role: _make_group(role, list(members.values()), recipe)
            for role, members in grouped.items()
        }
        self.clip = recipe.gradient_clip
        self.count = self.parameters[0].new_zeros((), dtype=torch.int64)

    def state(self) -> dict[str, Tensor]:
        """Return the live tensors, to be read or overwritten in place."""
        return {"count": self.count} | {
            f"{role}.{name}": moment
            for role, group in self.groups.items()
            for name, moment in group.state.items()
        }

    @torch.no_grad()
    def step(self, loss: Tensor, gradient: Tensor, rate: Tensor) -> tuple[Tensor, Tensor]:
        """Use up the flat gradient of `parameters`.

        Returns the gate (1 if the step was taken) and the norm of each parameter's gradient.
        """
        parts = gradient.split([parameter.numel() for parameter in self.parameters])
        norms = torch.stack(torch._foreach_norm(parts))
        norm = norms.norm()
        sound = loss.isfinite() & norm.isfinite()
        gate = sound.to(norm.dtype)
        shrink = (self.clip / (norm + 1e-6)).clamp(max=1) if self.clip else 1
        gradient.mul_(gate * shrink).nan_to_num_(0, 0, 0)
        count = self.count.add_(sound).clamp(min=1).to(norm.dtype)
        sizes = [sum(group.sizes) for group in self.groups.values()]
        for group, piece in zip(self.groups.values(), gradient.split(sizes), strict=True):
            group.update(piece, rate * gate, gate, count)
        return gate, norms


def group_parameters(network: Network) -> dict[str, dict[str, Tensor]]:
    """Sort trainable parameters into `hidden` matrices, `tokens` (a row each) and `vectors`."""
    grouped: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for name, parameter in network.named_parameters():
        if not parameter.requires_grad:
            continue
        if parameter.ndim != 2:
            role = "vectors"
        elif name.startswith(("embedding.", "head.")):
            role = "tokens"
        else:
            role = "hidden"
        grouped[role][name] = parameter
    return dict(grouped)


def _make_group(role: str, parameters: list[Tensor], recipe: TrainingRecipe) -> ParameterGroup:
    rule: type[ParameterGroup] = RMSprop if recipe.optimizer == "rmsprop" else Adam
    if recipe.optimizer == "muon" and role == "hidden":
        rule = Muon
    weight_decay = 0.0 if role == "vectors" else recipe.weight_decay
    return rule(parameters, weight_decay, recipe)
