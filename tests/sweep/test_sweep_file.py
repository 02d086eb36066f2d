import subprocess
import sys
from pathlib import Path

import pytest
from sweep_files import write_sweep

from progsmith.errors import SettingsError, SourceError
from progsmith.sweep import Sweep, run_sweep

LAYERS = {"model.layers": [1, 2]}
SPEED = {"objective": "useful_per_second"}


def test_dotted_keys_and_nested_tables_mean_the_same(tmp_path):
    rate = {"low": 1e-4, "high": 1e-2, "log": True}
    dotted = {"model.layers": [1, 2], "training.learning_rate": rate}
    nested = {"model": {"layers": [1, 2]}, "training": {"learning_rate": rate}}
    first, second = (
        Sweep.load(write_sweep(tmp_path, "kernels", space, method="tpe"))
        for space in (dotted, nested)
    )
    assert first.space == second.space
    assert list(first.space) == list(dotted)
    assert first.sources == [str(tmp_path / "kernels")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_example_in_the_docs_loads_as_saved_on_windows(tmp_path, encoding):
    text = (Path(__file__).parents[2] / "examples/opencl/sweep.toml").read_text()
    path = tmp_path / "search.toml"
    path.write_text(text, encoding, newline="\r\n")
    sweep = Sweep.load(path, {"seed": 7})
    assert (sweep.trials, len(sweep.space), sweep.settings.seed) == (30, 3, 7)


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        ({"training.learnin_rate": [0.1]}, {}, "did you mean training.learning_rate"),
        ({"dropout": [0.1]}, {}, "did you mean model.dropout"),
        (LAYERS, {"trails": 3}, "did you mean sweep.trials"),
        (LAYERS, {"method": "bayes"}, "sweep.method"),
        (LAYERS, {"sources": []}, "sweep.sources"),
        ({}, {}, "nothing to search"),
        ({"model.layers": []}, {}, "1 to 1000 choices"),
        ({"model.layers": 2}, {}, "must be a list"),
        ({"model": [{"layers": 2}]}, {}, "must be a list"),
        ({"model.layers": [2, 2]}, {}, "lists 2 twice"),
        (LAYERS | {"model": {"layers": [3]}}, {}, "given twice"),
        ({"model.layers": [1, 99]}, {}, "model.layers = 99"),
        ({"model.layers": {"low": 1, "high": 4}}, {"method": "tpe"}, "valid integer"),
        ({"model.layers": {"low": 1, "hihg": 4}}, {}, "did you mean high"),
        ({"model.layers": {"low": 4, "high": 1}}, {}, "must be below"),
        ({"model.layers": {"low": 1, "high": 4, "integer": True, "step": 2}}, {}, "2 apart"),
        ({"model.dropout": {"low": 0, "high": 0.5, "log": True}}, {}, "above 0"),
        ({"model.dropout": {"low": 0, "high": 0.5}}, {}, "a grid needs a list"),
        (
            {
                "model.architecture": ["lstm", "transformer"],
                "model.width": {"low": 16, "high": 64, "integer": True},
            },
            {},
            "multiple of 16, not 17",
        ),
        (
            {name: list(range(1, 30)) for name in ("model.layers", "model.width", "workers")},
            {},
            "24,389 points",
        ),
        ({"corpus.defines": [["A"], ["B"]]}, {}, "share one corpus"),
        ({"tokens.kind": ["char", "typed"]}, {}, "not comparable"),
        ({"tokens.kind": ["char", "typed"]}, SPEED | {"pruning": True}, "not comparable"),
        ({"sampling.temperature": [0.5, 1]}, {}, "cannot change the validation loss"),
        ({"sampling.require_novel": [True, False]}, SPEED, "define what is useful"),
    ],
)
def test_mistakes_are_named(tmp_path, space, options, message):
    with pytest.raises(SettingsError, match=message):
        Sweep.load(write_sweep(tmp_path, "kernels", space, **options))


def test_an_ordinary_settings_file_is_no_sweep(tmp_path):
    (tmp_path / "plain.toml").write_text("seed = 1")
    with pytest.raises(SettingsError, match=r"no \[sweep\] table"):
        Sweep.load(tmp_path / "plain.toml")


def test_token_kinds_compare_by_speed_and_seeds_get_a_warning(tmp_path, caplog):
    kinds = {"tokens.kind": ["char", "typed"]}
    assert Sweep.load(write_sweep(tmp_path, "kernels", kinds, **SPEED)).trials == 2
    assert not caplog.text
    Sweep.load(write_sweep(tmp_path, "kernels", {"seed": [1, 2]}))
    assert "validated on different programs" in caplog.text


def test_a_bad_source_or_destination_is_found_before_any_trial(tmp_path):
    sweep = Sweep.load(write_sweep(tmp_path, "missing", LAYERS))
    with pytest.raises(SourceError, match="does not exist"):
        run_sweep(sweep)
    (tmp_path / "settings.toml").write_text("seed = 1")
    with pytest.raises(SettingsError, match="would overwrite"):
        run_sweep(sweep, tmp_path)


def test_a_model_too_large_to_build_is_found_before_any_trial(tmp_path, small_corpus):
    path = write_sweep(
        tmp_path, small_corpus, {"model.layers": [1, 64]}, {"model": {"width": 8192}}
    )
    with pytest.raises(SettingsError, match="too large"):
        run_sweep(Sweep.load(path))


def test_without_optuna_the_install_command_is_named():
    code = "import sys; sys.modules['optuna'] = None; from progsmith.cli import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", code, "sweep", "search.toml"], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "pip install '.[sweep]'" in result.stderr
    assert "Traceback" not in result.stderr
