import subprocess
import sys

import pytest
from small_corpus import PROGRAMS

import progsmith


def modules_after(code):
    script = f"import sys, progsmith\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_every_public_name_loads_and_no_other():
    assert all(getattr(progsmith, name) for name in progsmith.__all__)
    assert set(progsmith.__all__) <= set(dir(progsmith))
    with pytest.raises(AttributeError, match="no attribute 'fit'"):
        _ = progsmith.fit


def test_importing_the_package_loads_nothing_else():
    assert {name for name in modules_after("") if "progsmith." in name} == set()


def test_building_a_corpus_needs_neither_settings_nor_torch(small_corpus):
    code = f"assert progsmith.build_corpus({str(small_corpus)!r}).summary.programs == {PROGRAMS}"
    assert "torch" not in modules_after(code)


def test_a_model_and_its_folder_give_the_same_programs(tiny_model, tiny_settings, tmp_path, capsys):
    def programs(model, name, seed):
        settings = tiny_settings.updated({"seed": seed})
        report = progsmith.sample(model, 3, str(tmp_path / name), settings=settings)
        assert isinstance(report, progsmith.SampleReport)
        return [path.read_text() for path in sorted(report.out.glob("*.cl"))]

    first = programs(str(tiny_model), "first", seed=1)
    assert len(first) == 3
    assert programs(progsmith.Model.load(tiny_model), "second", seed=1) == first
    assert programs(tiny_model, "third", seed=2) != first
    assert capsys.readouterr().out == ""


def test_bad_input_raises_the_one_base_error(tiny_model, tmp_path):
    with pytest.raises(progsmith.ProgsmithError, match="count must be at least 1"):
        progsmith.sample(tiny_model, 0, tmp_path)
