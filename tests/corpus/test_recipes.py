import runpy
import tomllib
from pathlib import Path

import pytest

from progsmith.languages.protocol import Unit

RECIPES = Path(__file__).parents[2] / "recipes"


def as_kernels(loop):
    text = f"void f(double* a, double* b, int n, int m) {{ int i, j; double s = 0; {loop} }}"
    return runpy.run_path(str(RECIPES / "loops.py"))["as_kernels"](text, unit=Unit("f.c", text))


def test_independent_loops_become_the_ids_of_a_kernel():
    kernel = as_kernels(
        "for (i = 0; i < n; i++) for (j = 0; j < m; j++) { s = b[j] * 0.5; a[i * m + j] = s; }"
    )
    assert "(global float* a, global float* b, int n, int m)" in kernel
    assert "int j = get_global_id(0);\n  int i = get_global_id(1);" in kernel
    assert "float s = b[j] * 0.5f;" in kernel


@pytest.mark.parametrize(
    "body",
    [
        "s += b[i]; a[i] = s * b[i];",
        "a[i] = a[i - 1] * b[i] + n;",
        "a[i / 2] += b[i] * b[i] + n;",
        "for (j = i; j < m; j++) a[j] += b[i];",
    ],
)
def test_a_loop_whose_iterations_meet_is_no_kernel(body):
    try:
        kernel = as_kernels(f"for (i = 1; i < n; i++) {{ {body} }}")
    except ValueError:
        kernel = ""
    assert "int i = get_global_id" not in kernel


@pytest.mark.parametrize("recipe", ["c.toml", "opencl.toml"])
def test_every_package_is_credited(recipe):
    root = RECIPES.parent
    card, notice = (root / "docs/models.md").read_text(), (root / "NOTICE").read_text()
    for source in tomllib.loads((RECIPES / recipe).read_text())["corpus"]["sources"]:
        name, version = source.partition(":")[2].partition("#")[0].split("==")
        assert f"| {name} | {version} |" in card
        assert f"\n{name} {version}: " in notice
