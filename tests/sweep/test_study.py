import itertools
import json
import math

import pytest
from sweep_files import write_sweep

from progsmith.errors import FormatError
from progsmith.formats.sweep import ranked
from progsmith.sweep import Sweep, Trial
from progsmith.sweep.study import open_study

SPACE = {
    "training.learning_rate": {"low": 1e-5, "high": 1.0, "log": True},
    "model.width": {"low": 16, "high": 64, "integer": True, "step": 16},
}


def draw(sweep, folder, count, abandon_next=False):
    """Go on to `count` trials, whose score is best at a learning rate of 1e-3."""
    folder.mkdir(exist_ok=True)
    with open_study(sweep, folder) as study:
        for number in range(len(study.finished()), count):
            handle, values = study.begin(number)
            score = abs(math.log10(values.get("training.learning_rate", 1)) + 3)
            study.finish(handle, Trial(handle.number, values, "complete", score=score))
        if abandon_next:
            study.begin(count)
        return study.finished()


@pytest.mark.parametrize(("method", "count"), [("random", 4), ("tpe", 12)])  # TPE starts at 10
def test_a_resumed_sweep_draws_what_an_unbroken_one_does(tmp_path, method, count):
    path = write_sweep(tmp_path, "kernels", SPACE, method=method)
    sweep = Sweep.load(path)
    unbroken = draw(sweep, tmp_path / "unbroken", count)
    draw(sweep, tmp_path / "broken", count - 2, abandon_next=True)
    assert draw(sweep, tmp_path / "broken", count) == unbroken
    assert len({trial.score for trial in unbroken}) == count
    assert {trial.values["model.width"] for trial in unbroken} <= {16, 32, 48, 64}
    assert draw(Sweep.load(path, {"seed": 1}), tmp_path / "reseeded", 1) != unbroken[:1]


def test_a_grid_visits_each_point_once(tmp_path):
    channels = [["tsv"], ["tsv", "sqlite"]]
    space = {"metrics.channels": channels, "model.layers": {"low": 1, "high": 3, "integer": True}}
    sweep = Sweep.load(write_sweep(tmp_path, "kernels", space, trials=99))
    folder = tmp_path / "odd? 100%41 name"
    draw(sweep, folder, 2, abandon_next=True)
    points = [tuple(trial.values.values()) for trial in draw(sweep, folder, sweep.trials)]
    assert points == list(itertools.product(channels, [1, 2, 3]))
    assert (folder / "study.sqlite").exists()


def test_a_damaged_study_is_named(tmp_path):
    sweep = Sweep.load(write_sweep(tmp_path, "kernels", SPACE, method="random"))
    (tmp_path / "study.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(FormatError, match=r"study\.sqlite: file is not a database"):
        draw(sweep, tmp_path, 1)


@pytest.mark.parametrize(
    ("objective", "order"), [("validation_loss", [3, 4, 5]), ("useful_per_second", [4, 5, 3])]
)
def test_only_finite_scores_compete(objective, order):
    scores = [math.nan, math.inf, -math.inf, 0.0, 2.0, 2.0, None]
    trials = [Trial(number, {}, "complete", score=score) for number, score in enumerate(scores)]
    ranking = ranked(trials[::-1], objective)
    assert [trial.number for trial in ranking] == [*order, 0, 1, 2, 6]
    assert [trial.competes for trial in ranking] == [True] * 3 + [False] * 4


def test_a_score_never_reported_is_stored_apart_from_nan():
    trials = [Trial(0, {}, "diverged", score=math.nan), Trial(1, {}, "crashed")]
    stored = json.dumps([trial.to_json() for trial in trials], allow_nan=False)
    diverged, crashed = map(Trial.from_json, json.loads(stored))
    assert math.isnan(diverged.score)
    assert crashed.score is None
