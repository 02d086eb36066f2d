"""The models in the package."""

import pytest

import progsmith
from progsmith.config import SamplingSettings
from progsmith.models.ready_made import FOLDER, ready_made_models


def test_they_fit_in_15_megabytes():
    assert ready_made_models().keys() == {"c", "opencl"}
    assert sum(path.stat().st_size for path in FOLDER.glob("*/*")) < 15_000_000


@pytest.mark.parametrize(("language", "suffix"), [("opencl", ".cl"), ("c", ".c")])
def test_they_write_programs_that_compile(language, suffix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = progsmith.sample(count=2, settings={"language": language, "workers": 1})
    assert report.funnel["compiled"] >= len(list(report.out.glob(f"*{suffix}"))) == 2


def test_a_faulty_kernel_is_mended_only_if_more_than_usual_is_asked(tmp_path):
    def report(name, **settings):
        return progsmith.sample(count=8, out=tmp_path / name, settings={"workers": 1, **settings})

    plain = report("plain")
    assert plain.funnel["started"] > plain.emitted and not plain.rewinds
    assert report("checked", language="opencl", text={"check": "true {file}"}).rewinds


@pytest.mark.parametrize(
    ("given", "rewinds"),
    [
        ({"sound": True, "min_tokens": 64, "batch_size": 7}, 0),
        ({"max_rewinds": 8}, 8),
        ({"min_tokens": 400}, 8),
        ({"temperature": 1.5}, 8),
        ({"runnable": True}, 8),
        ({"without_traits": "float"}, 8),
    ],
)
def test_what_counts_as_asking_more(given, rewinds):
    assert SamplingSettings(**given).for_a_reinforced_model().max_rewinds == rewinds
