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
        ("Times\n\nname,time\na,x", "line 4: time is 'x', not a number"),
        ("a,1,2\nname,time,size\nb,1,2", "line 1: a row of numbers lies above the header"),
    ],
)
def test_bad_tables(tmp_path, text, message):
    (tmp_path / "t").write_text(text)
    with pytest.raises(SourceError, match=message):
        [row.number("time") for row in read_table(tmp_path / "t", ["time"])]


@pytest.mark.parametrize(
    "title",
    [
        "Run times\n\n",
        "Run times,\n,\n",
        'Times; on a 15" laptop; March\r\n',
        '"Times, by\nname"\n',
        "# Exported: 2024-03-01\n# Source: time\n",
        "sep=,\nTable 3,2024\n",
    ],
)
def test_a_title_above_the_header_changes_nothing(tmp_path, title):
    (tmp_path / "t").write_bytes((title + CLEAN).encode())
    rows = read_table(tmp_path / "t", ["name", "time"])
    assert [(row.text("name"), row.number("time")) for row in rows] == [("café", 1.5)]


@pytest.mark.parametrize(
    "row", ["Total,,3", ",TOTAL:,3", "Grand total,,3", "Sum,,3", "Geomean,,1.4", "2,Gesamt,3"]
)
def test_a_row_that_sums_up_the_others_is_refused(tmp_path, row):
    kernels = "file,kernel,time\nsum,mean,1\nb.cl,Total,2\n"
    (tmp_path / "t").write_text(kernels)
    assert [row.text("kernel") for row in read_table(tmp_path / "t")] == ["mean", "Total"]
    (tmp_path / "t").write_text(kernels + row)
    with pytest.raises(SourceError, match=r"line 4: '.*' is no kernel; remove that row"):
        list(read_table(tmp_path / "t"))


def test_text_stays_text_and_reads_back(tmp_path):
    texts = ["=1+1", "@a", "-b", "'=c", "'plain", 'a,"b"\nc', "a\rb", "a\r\nb\r", "\na", " a"]
    with (tmp_path / "t").open("w") as file:
        table = TableWriter(file, ["text", "number"])
        for text in texts:
            table.write({"text": text, "number": -1})
    assert (tmp_path / "t").read_text().startswith("text,number\n'=1+1,-1\n'@a,-1\n")
    assert [row.text("text") for row in read_table(tmp_path / "t")] == texts
