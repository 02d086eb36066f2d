import copy
import math

import pytest
import torch
from small_training import make_spec

from progsmith.models import build_network
from progsmith.training.optimizers import Optimizer, flatten, orthogonalise
from progsmith.training.plan import TrainingRecipe

RATE, DECAY, CLIP, BETAS, RHO = 0.01, 0.1, 1.0, (0.8, 0.999), 0.9
OPTIMIZERS = ["adam", "adamw", "rmsprop", "muon"]


def make_optimizer(name, clip=CLIP):
    torch.manual_seed(0)
    recipe = TrainingRecipe(name, 4, RATE, DECAY, clip, None, 0, "cpu", betas=BETAS, rho=RHO)
    return Optimizer(build_network(make_spec(architecture="lstm", layers=2)), recipe)


def random_gradients(optimizer, size=1.0):
    return [size * torch.randn_like(parameter) for parameter in optimizer.parameters]


def step(optimizer, gradients, loss=1.0):
    return optimizer.step(torch.tensor(loss), flatten(gradients), torch.tensor(RATE))


def twin_in_torch(name, role, parameters):
    options = {"lr": RATE, "weight_decay": 0 if role == "vectors" else DECAY}
    if name == "rmsprop":
        return torch.optim.RMSprop(parameters, alpha=RHO, **options)
    if name == "muon" and role == "hidden":
        if not hasattr(torch.optim, "Muon"):
            pytest.skip("this torch has no Muon")
        return torch.optim.Muon(parameters, adjust_lr_fn="match_rms_adamw", **options)
    rule = torch.optim.Adam if name == "adam" else torch.optim.AdamW
    return rule(parameters, betas=BETAS, **options)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_agrees_with_torch(name):
    optimizer = make_optimizer(name)
    groups = {role: copy.deepcopy(group.parameters) for role, group in optimizer.groups.items()}
    assert set(groups) == {"tokens", "hidden", "vectors"}
    twins = [twin_in_torch(name, role, parameters) for role, parameters in groups.items()]
    theirs = [parameter for parameters in groups.values() for parameter in parameters]
    start = flatten(theirs).detach()
    for size in (1.0, 1e-3, 0.1, 1e-3):  # clipped and not
        gradients = random_gradients(optimizer, size)
        step(optimizer, gradients)
        for parameter, gradient in zip(theirs, gradients, strict=True):
            parameter.grad = gradient
        torch.nn.utils.clip_grad_norm_(theirs, CLIP)
        for twin in twins:
            twin.step()
    error = (flatten(optimizer.parameters) - flatten(theirs)).norm()
    tolerance = 0.03 if name == "muon" else 1e-4  # torch orthogonalises in bf16
    assert error < tolerance * (flatten(theirs) - start).norm()


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("clip", [0.0, CLIP])
@pytest.mark.parametrize(
    ("loss", "value"), [(math.nan, 0), (math.inf, 0), (1.0, math.nan), (1.0, math.inf), (1.0, 1e30)]
)
def test_a_bad_step_changes_no_bit(name, clip, loss, value):
    optimizer = make_optimizer(name, clip)
    tensors = [*optimizer.parameters, *optimizer.state().values()]
    for _ in range(2):  # as the very first step, and with moments built up
        before = copy.deepcopy(tensors)
        gradients = random_gradients(optimizer)
        gradients[-1].view(-1)[0] = value
        gate, _ = step(optimizer, gradients, loss)
        assert gate == 0
        assert all(map(torch.equal, before, tensors))
        gate, _ = step(optimizer, random_gradients(optimizer))
        assert gate == 1
        assert not any(map(torch.equal, before, tensors))


@pytest.mark.parametrize("shape", [(2, 16, 48), (2, 48, 16)])
def test_orthogonalising_comes_close_to_the_polar_factor(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    distance = torch.linalg.matrix_norm(orthogonalise(matrices) - left @ right, ord=2)
    assert distance.max() < 0.35
    assert not orthogonalise(torch.zeros(shape)).any()
