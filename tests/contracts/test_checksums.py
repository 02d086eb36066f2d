import numpy as np
import pytest

from progsmith.contracts.checksums import checksum_of, host_data, perturbed
from progsmith.contracts.launch import Argument, Launch

SIZE = 4096


def launch_of(number, **ranges):
    buffer = Argument(
        name="a", kind="global", stride=4, fields=[(0, number, 1)], shape=[SIZE], **ranges
    )
    return Launch(kernel="k", global_size=[1], local_size=[1], seed=3, arguments=[buffer])


def checksum(launch, function):
    number, before = launch.arguments[0].fields[0][1], {0: host_data(launch, 0)}
    outputs = (function(p[0].view(number)) for p in (before, perturbed(launch, before)))
    return checksum_of(launch, before, *({0: o.astype(number).view(np.uint8)} for o in outputs))


def agree(launch, function, other):
    expected = checksum(launch, function)
    return abs(checksum(launch, other).value - expected.value) <= expected.slack(1e-4)


def test_integers_that_may_be_indices_do_not_collide():
    drawn = host_data(launch_of("int32", integers=(1, SIZE)), 0).view(np.int32)
    assert sorted(drawn) == list(range(1, SIZE + 1)) != list(drawn)


@pytest.mark.parametrize("function", [np.exp, lambda x: 1 / (x * x - np.float32(0.4)) ** 4])
def test_other_rounding_agrees(function):
    launch = launch_of("float32", floats=(0.25, 1))
    assert agree(launch, function, lambda x: function(x.astype(np.float64)))


@pytest.mark.parametrize(
    "wrong",
    [
        lambda x: np.exp(x) * 1.01,
        lambda x: np.exp(x)[::-1].copy(),
        lambda x: np.where(np.arange(SIZE) == 77, x, np.exp(x)),
        lambda x: np.where(np.arange(SIZE) == 77, np.nan, np.exp(x)),
    ],
)
def test_a_wrong_result_does_not(wrong):
    assert not agree(launch_of("float32", floats=(0.25, 1)), np.exp, wrong)


def test_the_last_bit_of_large_integers_counts():
    launch = launch_of("int32", integers=(1 << 29, 1 << 30))
    assert not agree(launch, lambda x: x * 2, lambda x: x * 2 + 1)
