import pytest

from progsmith.errors import FormatError
from progsmith.formats.versions import JsonFormat


def test_json_round_trips_and_an_older_version_is_read(tmp_path):
    JsonFormat("thing", 1).write(tmp_path / "a.json", {"é": [1, None]})
    assert JsonFormat("thing", 2).read(tmp_path / "a.json") == {"é": [1, None]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "is missing"),
        ('{"format": "thing", "ver', "is damaged"),
        ("[" * 100_000, "is damaged"),
        ("[]", "not a thing"),
        ('{"format": "other", "version": 1}', "not a thing"),
        ('{"format": "thing"}', "no version"),
        ('{"format": "thing", "version": 2}', "newer"),
    ],
    ids=["missing", "cut", "deep", "list", "other", "unversioned", "newer"],
)
def test_bad_json_names_its_fault(tmp_path, text, message):
    if text is not None:
        (tmp_path / "a.json").write_text(text)
    with pytest.raises(FormatError, match=message):
        JsonFormat("thing", 1).read(tmp_path / "a.json")
