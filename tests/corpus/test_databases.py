import array
import sqlite3
from contextlib import closing

import pytest
from corpus_sources import text_by_file

from progsmith.corpus.databases import stored_vocabulary
from progsmith.errors import ProgsmithError, SourceError

VOCABULARY = ["int", " ", "é", "\r", "\n\n"]
META = [("vocab_size", "5"), *((f"vocab_{n}", token) for n, token in enumerate(VOCABULARY))]


@pytest.fixture
def database(tmp_path):
    """Makes one from {"table(columns)": rows}."""

    def database(tables):
        path = tmp_path / "data" / "a b.db"
        path.parent.mkdir(exist_ok=True)
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
            for table, rows in tables.items():
                connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")
                marks = ",".join("?" * (table.count(",") + 1))
                connection.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        return path

    return database


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        (
            {
                "ContentFiles(id, contents)": [("x/1.cl", b"caf\xe9\r\n"), ("http://blob", "b")],
                "ContentMeta(id, path, repo_url)": [("http://blob", "b.cl", "http://me:pw@r")],
            },
            {"x/1.cl": "café\n", "http://r/b.cl": "b"},
        ),
        (
            {
                "ContentFiles(id, contents)": [],
                "PreprocessedFiles(id, status, contents)": [("a", 0, "a"), ("b", 1, "[DELETED]")],
            },
            {"a": "a"},
        ),
        (
            {
                "contentfiles(id, clone_from_url, relpath, active, text)": [
                    (1, "r", "a.cl", 1, "a"),
                    (2, "r", "b.cl", 0, "b"),
                ]
            },
            {"r/a.cl": "a"},
        ),
        (
            {
                "preprocessed_contentfiles(id, input_relpath, text, preprocessing_succeeded)": [
                    (1, "./a.cl", "a", 1),
                    (2, "./b.cl", "an error", 0),
                ]
            },
            {"a.cl": "a"},
        ),
        (
            {
                "meta(key, value)": META,
                "encoded_contentfiles(id, data, tokencount)": [
                    (1, "0.1.2.4", 3),
                    (2, array.array("i", [2, 0]).tobytes(), 2),
                    (3, "0.5", 2),
                    (4, "wrong", 1),
                ],
            },
            {"row-1": "int é", "row-2": "éint"},
        ),
    ],
)
def test_each_kind_is_read_by_path_url_or_file(database, build_whole, tmp_path, tables, expected):
    path = database(tables)
    (tmp_path / "url").write_text(f"# The corpus\nsqlite:///{path}\n")
    for source in (path, f"sqlite:///{path}", (tmp_path / "url").as_uri()):
        found = {p.origin.removeprefix("a b.db/"): p.text for p in build_whole(source).programs()}
        assert found == expected
    assert list(path.parent.iterdir()) == [path]


def test_an_edit_is_noticed(database, build_whole):
    for number in (1, 2):
        path = database({"samples(id, text)": [(number, str(number))]})
        assert len(text_by_file(build_whole(path))) == number


def test_what_is_missing_is_named(database, build_whole, tmp_path):
    with pytest.raises(SourceError, match="does not exist"):
        build_whole(f"sqlite:///{tmp_path}/typo.db")
    assert not (tmp_path / "typo.db").exists()
    steps = [
        ({"other(a)": []}, "has no table.*its tables: other"),
        ({"encoded_contentfiles(id, data)": []}, "lacks vocab_size"),
        ({"meta(key, value)": META[:-1]}, "lacks vocab_4"),
        ({"meta(key, value)": META[-1:]}, "lacks tokencount"),
    ]
    for tables, message in steps:
        with pytest.raises(SourceError, match=message):
            build_whole(path := database(tables))
    assert stored_vocabulary(f"sqlite:///{path}") == VOCABULARY


@pytest.mark.parametrize("url", ["nosql://me:hunter2@h/a", "x://me:hunter2@h:p/a?password=hunter2"])
def test_a_password_is_never_shown(build_whole, url):
    with pytest.raises(ProgsmithError) as error:
        build_whole(url)
    assert "hunter2" not in str(error.value)
