"""The models in the package."""

import pytest

import progsmith
from progsmith.models.ready_made import FOLDER, ready_made_models


def test_they_fit_in_15_megabytes():
    assert ready_made_models().keys() == {"c", "opencl"}
    assert sum(path.stat().st_size for path in FOLDER.glob("*/*")) < 15_000_000


@pytest.mark.parametrize(("language", "suffix"), [("opencl", ".cl"), ("c", ".c")])
def test_they_write_programs_that_compile(language, suffix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = progsmith.sample(count=2, settings={"language": language, "workers": 1})
    assert report.funnel["compiled"] >= len(list(report.out.glob(f"*{suffix}"))) == 2
