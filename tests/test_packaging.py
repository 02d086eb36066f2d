import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from cli_process import progsmith

from progsmith.errors import ToolchainError
from progsmith.extras import needing

ROOT = Path(__file__).parents[1]


def test_the_wheel_built_from_the_sdist_holds_the_whole_package(tmp_path):
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(command, check=True, capture_output=True)
    assert len(list(tmp_path.glob("*.tar.gz"))) == 1
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if name.startswith("progsmith/")}
    files = (p for p in (ROOT / "src").rglob("*") if p.is_file() and "__pycache__" not in p.parts)
    assert packed == {path.relative_to(ROOT / "src").as_posix() for path in files}
    assert "progsmith/py.typed" in packed


def test_a_missing_extra_is_named_with_its_install_command():
    message = r"reading needs the package not_there; run pip install '\.\[parquet\]'"
    with pytest.raises(ToolchainError, match=message), needing("parquet", "reading"):
        __import__("not_there")


def test_the_shell_completes_commands():
    asking = {
        "_PROGSMITH_COMPLETE": "complete_bash",
        "COMP_WORDS": "progsmith hi",
        "COMP_CWORD": "1",
    }
    assert progsmith(env=asking).stdout.split() == ["history"]
