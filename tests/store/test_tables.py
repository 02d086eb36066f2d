import gzip

import pytest

from progsmith.errors import SourceError
from progsmith.store.tables import TableWriter, read_table

CLEAN = "name,time\ncafé,1.5\n"


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(CLEAN.encode()),
        "sep=;\nname;time\ncafé;1,500\n".encode(),
        "NAME;Time\ncafé;1,5\n;\n".encode("latin-1"),
        'time\t"name"\n 1.5\tcafé \t\n'.encode(),
    ],
    ids=range(6),
)
def test_tables_as_spreadsheets_save_them(tmp_path, data):
    (tmp_path / "t").write_bytes(data)
    assert [(row.text("name"), row.number("time")) for row in read_table(tmp_path / "t")] == [
        ("café", 1.5)
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("name\na", "no column named time"),
        ("time,Time\n1,2", "two columns named time"),
        ("name,time\na", "line 2: 1 cells under 2 columns"),
        ("name,time\na,nan", "line 2: time is 'nan', not a number"),
        ('\nname,time\na,"2,048"', "line 3: time is '2,048', which can be read in two ways"),
        ('name,time\n"a,1', "line 2: unexpected end"),
    ],
)
def test_bad_tables(tmp_path, text, message):
    (tmp_path / "t").write_text(text)
    with pytest.raises(SourceError, match=message):
        [row.number("time") for row in read_table(tmp_path / "t", ["time"])]


def test_text_stays_text_and_reads_back(tmp_path):
    texts = ["=1+1", "@a", "-b", "'=c", "'plain", 'a,"b"\nc']
    with (tmp_path / "t").open("w") as file:
        table = TableWriter(file, ["text", "number"])
        for text in texts:
            table.write({"text": text, "number": -1})
    assert (tmp_path / "t").read_text().startswith("text,number\n'=1+1,-1\n'@a,-1\n")
    assert [row.text("text") for row in read_table(tmp_path / "t")] == texts
