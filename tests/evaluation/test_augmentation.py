from random import Random

from progsmith.evaluation.augmentation import Candidate, compare_trainings
from progsmith.evaluation.timings import TimingRow, Timings
from progsmith.progress import silent
from progsmith.store.tables import read_table


def row(name, x, suite=""):
    """The second choice is faster above 50."""
    return TimingRow(f"{name}-k", "", (x,), (2, 1) if x > 50 else (1, 2), suite=suite)


def kernels(values, suites=()):
    return [Candidate([row(f"made{x}", x)], frozenset(suites)) for x in values]


def accuracies(tmp_path, steered):
    """One suite lies far from the boundary, and so cannot teach where it is."""
    spread = {"far": (1, 2, 3, 198, 199, 200), "near": (46, 47, 53, 54, 55, 56)}
    rows = [row(f"{suite}{x}", x, suite) for suite, values in spread.items() for x in values]
    draw = Random(0).uniform
    easy = [draw(0, 5) for _ in range(20)]
    candidates = {"mined": kernels(easy[:8]), "unsteered": kernels(easy), "steered": steered}
    out = tmp_path / "predictions.csv"
    report = compare_trainings(Timings("ab", rows), candidates, 10, [0], out, silent)
    assert (report.added, report.suites, report.rows) == (8, ["far", "near"], 12)
    assert len(list(read_table(out, ["prediction_aimed"]))) == 12
    return {each.name: each.quality.accuracy.value for each in report.trainings}


def test_aiming_finds_the_few_kernels_that_help(tmp_path):
    found = accuracies(tmp_path, kernels([40, 45, 48, 51, 52, 60, 90]))
    assert found["benchmarks"] == found["mined"] == found["unsteered"] == 8 / 12
    assert found["aimed"] == 1


def test_what_resembles_the_held_out_suite_is_not_used(tmp_path):
    assert accuracies(tmp_path, kernels([40, 45, 48, 51, 52, 60, 90], ["near"]))["aimed"] == 8 / 12
