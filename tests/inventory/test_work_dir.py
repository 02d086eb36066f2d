import json
import os
import time

import pytest
from typer.testing import CliRunner
from used_work_dir import SAMPLES, SWEEP, copy_of_used, snapshot

from progsmith.cli.app import app
from progsmith.errors import BusyError, SettingsError
from progsmith.formats.samples import open_output
from progsmith.inventory import plan_removal, remove, scan
from progsmith.store import exclusive

OTHER = "f" * 16


@pytest.fixture
def used(tmp_path_factory):
    return copy_of_used(tmp_path_factory)


@pytest.fixture(autouse=True)
def logging_left_alone(monkeypatch):
    monkeypatch.setattr("progsmith.cli.app.start_logging", lambda: None)


def progsmith(work, *arguments, typed=""):
    arguments = [*map(str, arguments), "--work-dir", str(work), "--json"]
    return json.loads(CliRunner().invoke(app, arguments, typed, catch_exceptions=False).stdout)


def kinds(rows):
    return {row["kind"] for row in rows}


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def write(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("somebody's")


def test_the_list_gives_sizes_and_origins(used):
    listed, run = progsmith(used.work, "list"), used.only("training")
    [model], [corpus], [samples], [sweep] = (
        listed[kind] for kind in ("models", "corpora", "samples", "sweeps")
    )
    assert listed["bytes"] == sum((used.work / name).stat().st_size for name in files_in(used.work))
    assert (model["epochs"], model["planned_epochs"], model["model"]) == (2, 2, str(run / "model"))
    assert model["validation_loss"] == json.loads((run / "run.json").read_text())["validation_loss"]
    assert (model["corpus"], corpus["sources"]) == (corpus["id"], ["kernels"])
    assert (samples["count"], samples["run"], sweep["best_score"]) == (SAMPLES, run.name, 2.5)
    assert progsmith(used.work, "list", "runs").keys() == {"work_dir", "bytes", "models"}


def test_old_and_damaged_runs_are_listed(used):
    description = used.only("training") / "run.json"
    description.write_text(description.read_text().replace('"version": 1', '"version": 9'))
    assert "newer format" in progsmith(used.work, "list")["models"][0]["problem"]
    description.unlink()
    assert progsmith(used.work, "list")["models"][0]["epochs"] == 2


def test_removal_asks_first(used):
    before, run = snapshot(used.root), used.only("training")
    assert kinds(progsmith(used.work, "remove", run.name[:6], "--dry-run")["removed"]) == {"models"}
    for answer in ("", "n\n"):
        with pytest.raises(SettingsError, match="nothing was removed"):
            progsmith(used.work, "remove", "--all", typed=answer)
    assert snapshot(used.root) == before
    progsmith(used.work, "remove", run.name[:6], typed="y\n")
    assert snapshot(used.root) == {p: v for p, v in before.items() if not p.is_relative_to(run)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give either"),
        ([SWEEP, "--all"], "give either"),
        ([SWEEP, ""], "no id begins"),
        (["../programs"], "no id begins"),
        (["0123"], "could be any of"),
        (["--older-than", "nan"], "number of days"),
    ],
)
def test_an_unclear_request_removes_nothing(used, arguments, message):
    write(used.work, f"tokens/0123{OTHER[4:]}/tokens.h5")
    before = snapshot(used.root)
    with pytest.raises(SettingsError, match=message):
        progsmith(used.work, "remove", *arguments, "--yes")
    assert snapshot(used.root) == before


def test_all_removes_what_is_progsmiths_and_nothing_else(used):
    theirs = [
        *("notes.txt", "cache/corpus2.sqlite", "cache/opencl/mine", "downloads/film.mp4"),
        *("corpora/brown/corpus.json", f"samples/{OTHER}.json", "downloads/git/mine.git/HEAD"),
        *(f"training/{OTHER}/run.json", f"training/{OTHER}/checkpoints/1", f"model/{'a' * 40}/x"),
        f"training/{used.only('training').name}/samples/000001.cl",
    ]
    write(used.work, *theirs, f"downloads/silx==3.1.3/{'a' * 64}/silx.whl")
    samples = snapshot(used.samples)
    progsmith(used.work, "remove", "--all", "--yes")
    assert files_in(used.work) == {*theirs, "corpora/.lock"}
    assert snapshot(used.samples) == samples


def test_caches_leaves_results_alone(used):
    assert kinds(progsmith(used.work, "remove", "--caches", "--yes")["removed"]) == {"caches"}
    assert files_in(used.work / "cache") == set()


def test_older_than_spares_what_a_recent_model_was_trained_on(used):
    run, long_ago = used.only("training"), time.time() - 10 * 86_400
    for path in used.work.rglob("*"):
        if path != run / "run.json":
            os.utime(path, (long_ago, long_ago))
    assert progsmith(used.work, "remove", "--older-than", 11, "--yes")["removed"] == []
    progsmith(used.work, "remove", "--older-than", 9, "--yes")
    assert [entry.kind for entry in scan(used.work)] == ["corpora", "tokens", "models"]


def test_what_is_in_use_stays(used):
    run, plan = used.only("training"), plan_removal(used.work, scan(used.work))
    with exclusive(run, "this run"), open_output(used.samples, ".cl", ""):
        with pytest.raises(BusyError, match=f"in use by models/{run.name}"):
            progsmith(used.work, "remove", SWEEP, used.only("tokens").name, "--yes")
        done = remove(used.work, plan)
    assert {entry.kind for entry in done.entries} == {"sweeps", "caches"}
    assert [entry.kind for entry in scan(used.work)] == ["corpora", "tokens", "models", "samples"]


def test_no_link_is_followed(used):
    (outside := used.root / "outside").mkdir()
    for path in (used.work / "corpora", used.only("tokens"), used.only("training") / "model"):
        path.symlink_to(path.rename(outside / path.name))
    before = snapshot(outside)
    assert kinds(progsmith(used.work, "remove", "--all", "--yes")["kept"]) == {"corpora", "tokens"}
    assert snapshot(outside) == before
    assert files_in(used.work / "training") == set()


def test_only_clgens_dangling_links_are_cleared(used):
    run, links = used.only("training"), [used.work / "model" / (digit * 40) for digit in "123"]
    links[0].parent.mkdir()
    for link, target in zip(links, [f"../training/{run.name}", "../sweeps", "gone"], strict=True):
        link.symlink_to(target)
    progsmith(used.work, "remove", run.name, "--yes")
    assert [link.is_symlink() for link in links] == [False, True, True]
