"""What a comparison makes of its options and its times, without a device."""

import json
from random import Random

import pytest

from progsmith.errors import FormatError, SettingsError
from progsmith.execution import KernelFile, Launch
from progsmith.execution.choices import every_choice
from progsmith.execution.jobs import read_launches, sized_jobs
from progsmith.execution.measurements import Measurement, is_tie
from progsmith.execution.running import Timing

LAUNCH = Launch(kernel="k", global_size=[8], local_size=[4], seed=0, arguments=[])


def measured(*rounds, with_transfers=True):
    """Each run's kernel takes so many milliseconds, and its transfers one."""
    timings = [[Timing(0, 0, 0, 10**6, int(time * 1e6)) for time in own] for own in rounds]
    return Measurement.of(timings, with_transfers=with_transfers)


def test_a_measurement_by_hand():
    rounds = [[9, 9, 900], [8], [10, 10], [7], [30]]
    found = measured(*rounds)
    assert (found.median, found.low, found.high, found.kernel, found.runs) == (10, 8, 31, 9, 8)
    assert not found.has_settled
    assert measured(*rounds, with_transfers=False).median == 9
    assert measured(*[[9]] * 8, [90]).has_settled  # Of nine rounds, one may stray.


@pytest.mark.parametrize("rounds", [5, 8, 9])
def test_the_interval_holds_the_true_median_nine_times_in_ten(rounds):
    draw = Random(0).lognormvariate
    found = [measured(*([draw(0, 1)] for _ in range(rounds))) for _ in range(1000)]
    assert 900 <= sum(each.low <= 2 <= each.high for each in found) < 990


@pytest.mark.parametrize(
    ("other", "tie"), [([103] * 5, True), ([105] * 5, False), ([90, 200, 200, 200, 200], True)]
)
def test_times_within_the_margin_or_the_noise_are_a_tie(other, tie):
    best, slow = measured(*[[99]] * 5), measured(*[[999]] * 5)
    assert is_tie([slow, measured(*([time] for time in other)), best]) == tie


def test_choices_are_named_by_what_varies():
    options = [("", "-w"), ("-cl-mad-enable", "-w -cl-mad-enable")]
    choices = every_choice([("cpu:2", "cpu:2")], options, [8, 64])
    assert [choice.name for choice in choices] == [
        *("default_wg8", "default_wg64", "cl_mad_enable_wg8", "cl_mad_enable_wg64")
    ]
    for groups, message in {(8,): "nothing to compare", (8, 8): "both", (0, 8): "from 1"}.items():
        with pytest.raises(SettingsError, match=message):
            every_choice([("0", "0")], options[:1], groups)


def test_launches_go_to_the_kernels_that_they_name(tmp_path):
    larger = LAUNCH.model_copy(update={"global_size": (16,)})
    described = [{"file": "b/k.cl", "launch": larger.to_json()}, {"file": "c.cl", "launch": None}]
    text = "\r\n".join([json.dumps(LAUNCH.to_json(), indent=2), *map(json.dumps, described)])
    (path := tmp_path / "launches").write_text(text, encoding="utf-8-sig")
    files = [KernelFile("a/k.cl", "k(n)"), KernelFile("in/b/k.cl", "k()"), KernelFile("c.cl", "c")]

    def jobs(files, **scalars):
        return sized_jobs(files, 0, (64,), scalars=scalars, launches=read_launches(path))

    assert [(job.launches, job.scalars) for job in jobs(files, n=2)] == [
        *(((LAUNCH,), {"n": 2}), ((LAUNCH, larger), {}), ((), {}))
    ]
    with pytest.raises(SettingsError, match="no kernel has a scalar named m"):
        jobs(files, m=2)
    with pytest.raises(SettingsError, match=r"is for k in b/k\.cl, and there is none"):
        jobs(files[:1])
    path.write_text(text[:-1])
    with pytest.raises(FormatError, match="is not JSON"):
        read_launches(path)
