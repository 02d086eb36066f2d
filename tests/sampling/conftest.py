import json

import pytest

import progsmith
from progsmith.models.ready_made import ready_made_model


@pytest.fixture(scope="session")
def model(tiny_model):
    return progsmith.Model.load(tiny_model)


@pytest.fixture
def sample(model, tiny_settings, tmp_path):
    """Samples with changed settings, and gives the report, the programs and the manifest."""

    def sample(count, out="out", model=model, seed=0, device="cpu", workers=1, **sampling):
        changes = {f"sampling.{name}": value for name, value in sampling.items()}
        changes |= {"seed": seed, "device": device, "workers": workers}
        report = progsmith.sample(
            model, count, tmp_path / out, settings=tiny_settings.updated(changes)
        )
        texts = [path.read_text() for path in sorted(report.out.glob("*.cl"))]
        lines = (report.out / "manifest.jsonl").read_text().splitlines()
        return report, texts, [json.loads(line) for line in lines]

    return sample


@pytest.fixture(scope="session")
def ready_made():
    return progsmith.Model.load(ready_made_model("opencl"))


@pytest.fixture
def ask(ready_made):
    """Gives samples of the ready-made model, with the default checks."""

    def ask(count, model=ready_made, **sampling):
        settings = {"workers": 1, "device": "cpu", "sampling": sampling}
        return list(progsmith.iter_samples(model, count, settings=settings))

    return ask
