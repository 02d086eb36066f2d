import json
import subprocess
import sys

import pytest

from progsmith.config import ModelSettings, Settings
from progsmith.errors import FormatError, SettingsError
from progsmith.models import ModelSpec, derive_context, derive_spec


def spec_for(tokens=500_000, device="cpu", **options):
    return derive_spec(Settings().updated({"model": options}).model, 900, tokens, device)


@pytest.mark.parametrize(
    ("tokens", "device", "shape"),
    [
        (100, "cpu", (3, 96, 3)),
        (1_000_000, "cpu", (3, 96, 3)),
        (50_000_000, "cpu", (6, 256, 4)),
        (200_000, "cuda", (3, 96, 3)),
        (2_000_000, "cuda", (6, 256, 4)),
        (50_000_000, "cuda", (8, 512, 8)),
    ],
)
def test_auto_suits_the_corpus_and_the_device(tokens, device, shape):
    spec = spec_for(tokens, device)
    assert (spec.layers, spec.width, spec.heads) == shape
    assert spec.context == derive_context(ModelSettings()) == 512


def test_overrides_win_over_the_preset_even_when_zero():
    spec = spec_for(size="large", width=48, context=77, dropout=0.0)
    assert (spec.layers, spec.width, spec.heads, spec.context, spec.dropout) == (8, 48, 3, 77, 0)
    assert spec_for(size="tiny").context == 128


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": 0}, "model.layers"),
        ({"context": 10**6}, "model.context"),
        ({"dropout": 1.0}, "model.dropout"),
        ({"width": 100}, "multiple of 16"),
        ({"width": 8192, "layers": 64}, "too large"),
        ({"learned_initial_state": True}, "is for recurrent networks"),
        ({"connections": "skip"}, "is for recurrent networks"),
        ({"architecture": "gru", "projection": 8}, "is for the lstm"),
        ({"architecture": "lstm", "projection": 128}, "less than width 96"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(SettingsError, match=message):
        spec_for(**options)


def test_spec_survives_json():
    spec = spec_for(architecture="lstm", width=100, projection=10, learned_initial_state=True)
    assert ModelSpec.from_json(json.loads(json.dumps(spec.to_json()))) == spec


@pytest.mark.parametrize(
    "change",
    [
        {"heads": 4},
        {"heads": 0},
        {"width": None},
        {"layers": 10**9},
        {"colour": 1},
        {"dropout": []},
    ],
)
def test_damaged_spec_is_refused(change):
    with pytest.raises(FormatError, match=next(iter(change))):
        ModelSpec.from_json(spec_for().to_json() | change)


@pytest.mark.parametrize("content", [None, [], "small", {}])
def test_other_json_is_refused(content):
    with pytest.raises(FormatError, match="damaged"):
        ModelSpec.from_json(content)


def test_a_spec_needs_no_torch():
    code = "import sys; from progsmith.models import ModelSpec; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
