import io
import sqlite3
from contextlib import closing

import pytest

import progsmith
from progsmith.errors import SettingsError
from progsmith.observers import Count, Database, InMemory, Print, TextFiles


def test_every_observer_sees_every_sample_until_one_has_had_enough(
    model, tiny_settings, tmp_path, sample
):
    memory, printed = InMemory(), io.StringIO()
    observers = [
        Count(5),
        memory,
        Print("-", printed),
        TextFiles(tmp_path / "texts"),
        Database(tmp_path / "s.db"),
    ]
    report = progsmith.sample(model, observers=observers, settings=tiny_settings)
    texts = [sample.text for sample in memory.samples]
    assert report.emitted == 5
    assert texts == sample(5)[1]
    assert printed.getvalue() == "".join(f"-\n\n{text}\n\n" for text in texts)
    assert sorted(path.read_text() for path in (tmp_path / "texts").iterdir()) == sorted(texts)
    with Database(f"sqlite:///{tmp_path}/s.db") as again:
        again(memory.samples[0])
    with closing(sqlite3.connect(tmp_path / "s.db")) as database:
        rows = database.execute(
            "SELECT text, sha256, num_tokens FROM samples ORDER BY id"
        ).fetchall()
    assert rows == [(s.text, s.sha256, s.tokens) for s in [*memory.samples, memory.samples[0]]]


def test_requests_that_make_no_sense(model, tmp_path):
    with pytest.raises(SettingsError, match="or observers"):
        progsmith.sample(model)
    with pytest.raises(SettingsError, match="at least 1"):
        Count(0)
    (tmp_path / "notes").write_text("no database, but mine" * 9)
    with pytest.raises(SettingsError, match="not a database"), Database(tmp_path / "notes"):
        pass
    assert (tmp_path / "notes").read_text() == "no database, but mine" * 9
