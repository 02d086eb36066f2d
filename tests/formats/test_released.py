"""What earlier releases stored is used whole, and a later version of it is refused."""

import csv
import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import h5py
import pytest

import progsmith
from progsmith import Corpus, Model, Settings
from progsmith.errors import FormatError
from progsmith.execution import Driver, read_kernel_files
from progsmith.execution.results import drive_to_file
from progsmith.formats import token_cache
from progsmith.formats.run import read_run
from progsmith.formats.samples import manifest_lines, parse_entry
from progsmith.formats.sweep import SweepSummary, read_losses, trial_folder
from progsmith.history import Rules, export_history
from progsmith.inventory import describe, scan
from progsmith.metrics import MetricsReader
from progsmith.models.novelty import NoveltyIndex
from progsmith.observers import Database
from progsmith.sweep import Sweep, run_sweep
from progsmith.tokens.store import TokenStore

RELEASED = Path(__file__).parent / "released"
RULES = Rules(paths=["kernels"], extra_files={"README.md": b"# Kernels\n"})
NEWER = r"is of a newer format \(version 99\) than this progsmith reads .*; upgrade progsmith"


@pytest.fixture(autouse=True)
def release(request, tmp_path, monkeypatch):
    """The test runs in a copy of what a release wrote, beside the settings that it was given."""
    shutil.unpack_archive(RELEASED / f"{getattr(request, 'param', '7cf8d55')}.zip", tmp_path)
    for path in RELEASED.glob("*.toml"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)


def only(pattern):
    [path] = Path().glob(pattern)
    return path


def train(epochs):
    changes = {"training.keep": "every_epoch", "training.epochs": epochs}
    return progsmith.train(only("work/corpora/*"), settings=settings().updated(changes))


def settings(file="settings.toml"):
    return Settings.load(file)


def sample(count, **options):
    return progsmith.sample("model", count, "samples", settings=settings("typed.toml"), **options)


def kernel_files():
    return list(read_kernel_files(["samples"], Settings().corpus))


def drive():
    """The table is resumed as if this machine's device had been the one that it names."""
    path, chosen = Path("samples/drive.csv"), settings("typed.toml")
    with Driver(chosen) as driver:
        path.write_text(path.read_text().replace(table()[0]["device"], driver.device_name))
        earlier = table()
        return earlier, drive_to_file(driver, kernel_files(), path, chosen)


def table():
    return list(csv.DictReader(Path("samples/drive.csv").read_text().splitlines()))


def execute(database, statement):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(statement).fetchall()


def git(folder, *arguments):
    person = ["-c", "user.name=Example", "-c", "user.email=example@example.org"]
    command = ["git", "-C", folder, *person, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def clone_histories():
    for name in ("source", "export"):
        git(".", "clone", f"{name}.bundle", name)


@pytest.mark.parametrize(
    ("release", "kernels_in_source"), [("d5e6def", 0), ("7cf8d55", 10)], indirect=["release"]
)
def test_a_corpus_is_read_and_its_tokens_give_its_programs_back(kernels_in_source):
    """Version 1 does not keep the text of its sources."""
    corpus, folder = Corpus.open(only("work/corpora/*")), only("work/tokens/*")
    [file], programs = corpus.files(), list(corpus.programs())
    assert file.programs == len(programs) == 10
    assert (corpus.source_text(file) or "").count("kernel void") == kernels_in_source
    assert corpus.copy_to("copy").digest == corpus.digest == corpus.path.name
    store = TokenStore.open(folder / token_cache.TOKENS)
    texts = map(store.vocabulary.decode, store.programs())
    assert sorted("".join(text.split()) for text in texts) == sorted(
        "".join(program.text.split()) for program in programs
    )
    index = NoveltyIndex.from_bytes(token_cache.read_novelty(folder))
    assert {origin.sha256 for origin in index.origins} == {p.sha256 for p in programs}


@pytest.mark.parametrize("release", ["d5e6def"], indirect=True)
@pytest.mark.parametrize("source", ["work/corpora/*", "work/tokens/*/tokens.h5"])
def test_version_1_is_trained_on(source):
    assert progsmith.train(only(source), settings=settings()).training["epochs"] == 1


def test_a_run_gives_its_kept_epoch_and_goes_on_from_its_checkpoint():
    run, receipt = only("work/training/*"), only("work/tokens/*/material.json")
    saved, curve = Model.load(run / "model"), MetricsReader(run).scalars("eval", "loss")
    written = receipt.stat().st_mtime_ns
    assert curve == [(read_run(run).steps, saved.training["validation_loss"])]
    assert train(epochs=2).training["steps"] == 2 * saved.training["steps"]
    assert (read_run(run).epochs, receipt.stat().st_mtime_ns) == (2, written)
    assert MetricsReader(run).scalars("eval", "loss")[:-1] == curve
    assert train(epochs=1).digest == saved.digest


def test_the_model_adds_to_its_folder_of_samples_its_database_and_its_table():
    lines = manifest_lines(Path("samples")).read(range(3))
    report = sample(4, observers=[Database("samples.sqlite")])
    assert (report.resumed, report.emitted) == (3, 4)
    manifest = manifest_lines(Path("samples"))
    assert manifest.read(range(3)) == lines
    entries = [parse_entry(manifest[number], manifest.path, number) for number in range(4)]
    stored = execute("samples.sqlite", "SELECT sha256 FROM samples ORDER BY id")
    assert stored == [(entry.sha256,) for entry in entries]
    assert [file.launch.to_json() for file in kernel_files()] == [e.launch for e in entries]
    earlier, rows = drive()
    assert rows[: len(earlier)] == earlier
    assert {Path(row["file"]).name for row in rows[len(earlier) :]} == {"000004.cl"}


def test_a_sweep_goes_on():
    folder, path = only("work/sweeps/*"), Path("sweep.toml")
    [first] = SweepSummary.read(folder).trials
    assert read_losses(trial_folder(folder, 0)) == {1: first.validation_loss}
    text = path.read_text().replace("trials = 1", "trials = 2")
    path.write_text(text.replace('["kernels"]', json.dumps([str(only("work/corpora/*"))])))
    report = run_sweep(Sweep.load(path))
    assert (report.folder, report.resumed) == (folder.absolute(), 1)
    assert first in report.trials
    assert Settings.load(trial_folder(folder, 1) / "settings.toml").model.pointer is False
    assert SweepSummary.read(folder).trials == report.trials


def test_the_work_directory_is_listed():
    found = {entry.kind: describe(entry) for entry in scan(Path("work"))}
    assert found.keys() == {"corpora", "tokens", "models", "samples", "sweeps"}
    assert not any("problem" in description for description in found.values())
    assert found["models"]["corpus"] == found["tokens"]["corpus"] == only("work/corpora/*").name
    assert found["samples"]["folder"] == Path("/example/samples")
    assert found["samples"]["run"] == Model.load("model").training["run"]


def test_an_exported_history_goes_on_below_its_final_commit():
    clone_histories()
    first = git("export", "rev-parse", "HEAD^")
    git("source", "rm", "kernels/shift.cl")
    git("source", "commit", "--message=Remove a kernel")
    export_history("source", "export", RULES)
    assert git("export", "rev-parse", "HEAD~2") == first
    assert git("export", "log", "-1", "--format=%s", "HEAD^") == "Remove a kernel"


def raise_version(pattern):
    path = only(pattern)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99}))


@pytest.mark.parametrize(
    ("file", "use"),
    [
        ("work/corpora/*/corpus.json", lambda: Corpus.open(only("work/corpora/*"))),
        ("work/tokens/*/material.json", lambda: token_cache.read_novelty(only("work/tokens/*"))),
        ("work/training/*/checkpoints/*/state.json", lambda: train(epochs=2)),
        ("work/training/*/epochs/*/state.json", lambda: train(epochs=1)),
        ("model/model.json", lambda: Model.load("model")),
        ("work/sweeps/*/trials/*/losses.json", lambda: read_losses(only("work/sweeps/*/trials/*"))),
    ],
    ids=["corpus", "novelty index", "checkpoint", "epoch", "model", "losses"],
)
def test_newer_json_is_refused(file, use):
    raise_version(file)
    with pytest.raises(FormatError, match=NEWER):
        use()


def test_a_newer_run_note_or_trial_is_listed_with_its_problem():
    for file in ("training/*/run.json", "samples/*.json", "sweeps/*/trials/*/trial.json"):
        raise_version(f"work/{file}")
    problems = [describe(entry)["problem"] for entry in scan(Path("work"), ["models", "samples"])]
    problems += [trial.reason for trial in SweepSummary.read(only("work/sweeps/*")).trials]
    assert ["newer format (version 99)" in problem for problem in problems] == [True] * 3


def test_a_newer_token_store_or_database_is_refused():
    with h5py.File(only("work/tokens/*/tokens.h5"), "a") as file:
        file.attrs["version"] = 99
    execute(only("work/training/*/metrics.sqlite"), "PRAGMA user_version = 99")
    execute("samples.sqlite", "UPDATE samples_format SET version = 99")
    with pytest.raises(FormatError, match=NEWER):
        TokenStore.open(only("work/tokens/*/tokens.h5"))
    with pytest.raises(FormatError, match=NEWER):
        MetricsReader(only("work/training/*")).tags("train")
    with pytest.raises(FormatError, match=NEWER), Database("samples.sqlite"):
        pass


@pytest.mark.parametrize(
    ("file", "old", "new", "use"),
    [
        ("manifest.jsonl", '"version": 1}', '"version": 99}', lambda: sample(4)),
        ("manifest.jsonl", '"version": 1}', '"version": 99}', kernel_files),
        ("manifest.jsonl", '"version": 1,', '"version": 99,', kernel_files),
        ("drive.csv", ",1:", ",99:", drive),
    ],
    ids=["manifest when sampling", "manifest when driving", "launch", "table"],
)
def test_newer_samples_are_refused(file, old, new, use):
    path = Path("samples", file)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(FormatError, match=NEWER):
        use()


def test_a_newer_final_commit_is_refused():
    clone_histories()
    message = git("export", "log", "-1", "--format=%B").replace("Commit: 1", "Commit: 99")
    git("export", "commit", "--amend", f"--message={message}")
    with pytest.raises(FormatError, match=NEWER):
        export_history("source", "export", RULES)
