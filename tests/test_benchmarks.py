"""The benchmarks take too long to run here, but a rename must not leave one broken."""

import runpy
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "benchmarks"
SCRIPTS = [path.name for path in sorted(FOLDER.glob("*.py")) if "__main__" in path.read_text()]


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_benchmark_imports_and_gives_its_usage(script, monkeypatch, capsys):
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setattr("sys.argv", [script, "--help"])
    with pytest.raises(SystemExit) as ending:
        runpy.run_path(str(FOLDER / script), run_name="__main__")
    assert ending.value.code == 0
    assert capsys.readouterr().out.startswith("usage:")
