import os
import sys
from itertools import islice
from pathlib import Path

import nbformat
import pandas as pd
import psutil
import pytest
from nbclient import NotebookClient

import progsmith

ROOT = Path(__file__).parents[1]
TWICE = "kernel void twice(global int* a) { a[get_global_id(0)] *= 2; }"


def test_the_example_runs_in_jupyter_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell("print(len(features), *times.program)"))
    NotebookClient(notebook, timeout=300).execute()
    assert notebook.cells[-1].outputs[0].text.split() == ["3", "0", "1", "2"]
    assert not list(tmp_path.iterdir())


def test_the_iterator_gives_what_sample_writes_and_stops_its_workers(
    tiny_model, tiny_settings, tmp_path
):
    out = progsmith.sample(tiny_model, 3, tmp_path, settings=tiny_settings).out
    before = set(psutil.Process().children())
    samples = progsmith.iter_samples(tiny_model, settings=tiny_settings)
    table = pd.DataFrame(islice(samples, 3))
    assert list(table.text) == [path.read_text() for path in sorted(out.glob("*.cl"))]
    assert set(psutil.Process().children()) - before
    samples.close()
    assert not set(psutil.Process().children()) - before


def test_features_of_files_texts_and_rows(tmp_path):
    (path := tmp_path / "mine.cl").write_text(TWICE)
    rows = progsmith.features([path, TWICE, {"text": TWICE}, str(path)], llvm=False)
    assert [row.pop("program") for row in rows] == [None, 1, 2, None]
    assert [row.pop("file") for row in rows] == [str(path), "000002.cl", "000003.cl", str(path)]
    assert rows == [rows[0]] * 4 and (rows[0]["kernel"], rows[0]["mem"]) == ("twice", 1)


@pytest.mark.parametrize(
    ("programs", "said"),
    [([], "no program"), (3, "programs must be"), ("absent.cl", "does not exist")],
)
def test_what_is_no_program_is_refused(programs, said):
    with pytest.raises(progsmith.ProgsmithError, match=said):
        progsmith.features(programs)
