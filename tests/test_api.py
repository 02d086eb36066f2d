import inspect
import subprocess
import sys
from importlib import import_module
from operator import attrgetter

import numpy as np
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


def test_what_stands_for_the_right_type_works(tiny_model, tiny_settings, small_corpus, tmp_path):
    table = tiny_settings.model_dump(exclude_unset=True) | {"sampling.top_k": 5}
    given = progsmith.sample(tiny_model, np.int64(2), tmp_path / "a", settings=table, progress=None)
    settings = tiny_settings.updated({"sampling.top_k": 5})
    assert given.example == progsmith.sample(tiny_model, 2, tmp_path, settings=settings).example
    assert progsmith.train(iter([small_corpus]), settings=tiny_settings).language == "opencl"
    assert "top_k" not in table["sampling"]
    for make in (
        lambda: progsmith.Settings(sed=1),
        lambda: progsmith.run("x", settings={"sed": 1}),
    ):
        with pytest.raises(progsmith.ProgsmithError, match=r"unknown setting sed \(did you mean"):
            make()


def test_bad_settings_are_a_value_error_too():
    with pytest.raises(ValueError, match="seed = -1: Input should be greater than or equal to 0"):
        progsmith.Settings(seed=-1)


# For each function, arguments of the right types. None gets as far as using them.
PUBLIC = {
    "run": ["source", 1, "out"],
    "train": ["source"],
    "sample": ["model", 1, "out"],
    "iter_samples": ["model", 1],
    "features": ["absent"],
    "dataset": ["absent"],
    "build_corpus": ["source"],
    "evaluate_samples": ["samples", "source"],
    "Settings.load": ["file"],
    "Settings.updated": [None, {}],
    "Corpus.open": ["folder"],
    "Corpus.export": [None, "folder"],
    "Corpus.copy_to": [None, "folder"],
    "Model.load": ["folder"],
    "Model.save": [None, "folder"],
    "observers:Count": [1],
    "observers:TextFiles": ["folder"],
    "observers:Database": ["file"],
    "clgen:load_settings": ["file"],
    "evaluation:evaluate_mapping": ["file"],
    "history:export_history": ["source", "destination", {}],
    "history:Rules": [],
    "execution:Driver": [{}],
    "execution:Driver.check": [None, []],
    "execution:read_kernel_files": [[], {}],
    "execution:screen": [""],
    "fuzz:run_campaign": ["out", 1],
    "fuzz:list_testbeds": [],
    "dashboard:serving": ["folder"],
    "dashboard:write_report": ["folder", "file"],
}


@pytest.mark.parametrize("name", PUBLIC)
def test_an_argument_of_the_wrong_type_is_named(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module, _, path = name.rpartition(":")
    function = attrgetter(path)(import_module(f"progsmith.{module}") if module else progsmith)
    signature = inspect.signature(function)
    for parameter in signature.parameters.keys() - {"self"}:
        arguments = signature.bind(*PUBLIC[name]).arguments | {parameter: object()}
        with pytest.raises(progsmith.ProgsmithError, match=f"{parameter} must be "):
            function(**arguments)
    assert not list(tmp_path.iterdir())
